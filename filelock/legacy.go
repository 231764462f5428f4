package filelock

import (
	"bytes"
	"cmp"
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/uuid"
)

// readLegacy gives an entry of Locker-MCP's its file's one name. Of two entries
// for one file, the stronger lock stands and both histories are kept.
func (p *Project) readLegacy(doc *document, record Record) (Record, error) {
	if record.ContentHash != "" || slices.ContainsFunc(record.History,
		func(e Event) bool { return e != Event{State: e.State, Timestamp: e.Timestamp} }) {
		return record, errors.New(`it was written by Padlock, but the file's "version" is gone`)
	}
	record.FilePath = p.legacyName(record, doc.plain)
	twin := doc.get(record.FilePath)
	history := append(twin.History, record.History...)
	if twin.State.strength() > record.State.strength() {
		record = twin
	}
	record.History = history
	return record, nil
}

// legacyName also places an absolute path from another machine, by the ending
// of it that leads to a file with the entry's header. Failing that, it stays.
func (p *Project) legacyName(record Record, plain plainFiles) string {
	slashed := strings.ReplaceAll(record.FilePath, `\`, "/")
	name, ok := p.relative(filepath.Clean(p.absolute(slashed)))
	if hasDrive := strings.Index(slashed, ":/") == 1; ok && (!hasDrive || filepath.IsAbs(slashed)) {
		if !plain.has(filepath.Join(p.dir, name)) {
			if target, err := p.resolve(name); err == nil {
				return target
			}
		}
		return name
	}
	for ending, more := path.Clean(slashed), true; more; _, ending, more = strings.Cut(ending, "/") {
		if content, err := p.read(ending); err == nil && bytes.Contains(content, []byte("LOCKED: "+record.ID+" ")) {
			return ending
		}
	}
	if name, err := p.resolve(slashed); err == nil && filepath.IsAbs(slashed) {
		return name
	}
	return record.FilePath
}

// plainFiles holds, for each folder looked at, the regular files that no link
// leads to. Listing a folder once is far cheaper than resolving each path in it.
type plainFiles map[string]map[string]bool

func (f plainFiles) has(file string) bool {
	dir := filepath.Dir(file)
	if f[dir] == nil {
		f[dir] = map[string]bool{}
		if physical, _ := followLinks(dir, maxLinks); physical == dir {
			entries, _ := os.ReadDir(dir) // what is not listed gets resolved in full
			for _, entry := range entries {
				f[dir][entry.Name()] = entry.Type().IsRegular()
			}
		}
	}
	return f[dir][filepath.Base(file)]
}

// adopt chains each legacy history and records the content as it is now.
func (tx *transaction) adopt() error {
	for name, old := range tx.doc.records {
		record := Record{FilePath: name, ID: cmp.Or(old.ID, uuid.NewString())}
		for _, e := range old.History {
			record.add(e)
		}
		event := tx.event(ActionImport, old.State, "")
		event.Context, event.Confirmed = old.Context, ""
		if old.State != Unlocked {
			content, err := tx.read(name)
			if err == nil {
				event.ContentHash = digest(content)
			} else if !isGone(err) {
				return err
			}
		}
		record.add(event)
		tx.doc.records[name] = record
	}
	tx.doc.legacy = false
	return nil
}
