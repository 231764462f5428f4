package edit

import (
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/padlock-kit/padlock/filelock/internal/checkout"
	"github.com/padlock-kit/padlock/filelock/internal/header"
	"github.com/padlock-kit/padlock/filelock/internal/jsonedit"
	"github.com/padlock-kit/padlock/filelock/internal/record"
)

const settingsFile = checkout.StateDir + "/settings.json"

// settings are a project's committed choices.
type settings struct {
	Headers bool `json:"headers"`
}

func readSettings(files checkout.Files) (settings, error) {
	s := settings{Headers: true}
	data, err := files.Read(settingsFile)
	if checkout.IsAbsent(err) {
		return s, nil
	}
	if err == nil {
		err = json.Unmarshal(jsonedit.TrimBOM(data), &s, json.RejectUnknownMembers(true),
			json.MatchCaseInsensitiveNames(true))
	}
	if err != nil {
		return s, fmt.Errorf("cannot read %s; correct or delete it: %w", settingsFile, jsonedit.Explain(data, err))
	}
	return s, nil
}

// SetHeaders records whether locked files get a header, and adds or removes the
// header of each one that is unchanged. It returns the files that it rewrote.
func (tx *Tx) SetHeaders(on bool) (rewritten []string, err error) {
	locks, damaged, err := tx.State.All()
	if len(damaged) > 0 {
		return nil, damaged[0]
	}
	tx.settings.Headers = on
	for _, l := range locks {
		if l.Kind != "" || l.State == record.Unlocked {
			continue
		}
		if content, err := tx.Read(l.Name); err != nil || !l.Legacy && !l.Holds(content) {
			continue
		}
		if err := tx.change(&l, Change{}, false); err != nil {
			return nil, err
		}
	}
	for _, w := range tx.writes {
		rewritten = append(rewritten, w.name)
	}
	tx.replaceState(settingsFile, fmt.Appendf(nil, "{\n  \"headers\": %t\n}\n", on))
	return rewritten, err
}

// stamped returns a file's body as it should be on the disk under a lock.
// The files of a locked folder get no header, since a folder may hold anything.
func (tx *Tx) stamped(name string, body []byte, s record.Standing) []byte {
	if s.State == record.Unlocked || s.Folder != "" || !tx.settings.Headers || !header.Harmless(name, body) {
		return body
	}
	return header.Add(name, body, s.ID, string(s.State))
}
