package state

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/padlock-kit/padlock/filelock/internal/checkout"
	"github.com/padlock-kit/padlock/filelock/internal/jsonedit"
	"github.com/padlock-kit/padlock/filelock/internal/record"
)

// Version is the format's version. A release that knows only an older one refuses the
// state, where it would otherwise overlook the locks that have files of their own.
const Version = 2

// Root is locker.json. The zero Root stands for a project that has none.
type Root struct {
	Data    []byte
	Version int // 0 for Locker-MCP's
	Scopes  record.ScopeHistory
	// entries are those of format version 1. Each is verified only when it is asked
	// for, so that the hook's time hardly grows with their number.
	entries map[string][]jsontext.Value
	legacy  map[string]record.Record // Locker-MCP's entries
}

// ParseRoot reads the locker.json of one version of the project in folder.
func ParseRoot(folder checkout.Folder, files checkout.Files, data []byte) (*Root, error) {
	root := &Root{Data: data, entries: map[string][]jsontext.Value{}, legacy: map[string]record.Record{}}
	data = jsonedit.TrimBOM(data)
	err := root.parse(data)
	if root.Version > Version {
		return &Root{}, fmt.Errorf("%s has format version %d and this release reads up to %d; upgrade Padlock",
			checkout.StateFile, root.Version, Version)
	}
	if err == nil {
		err = cmp.Or(root.Scopes.Verify(), root.readLegacy(locator{folder, files, map[string]map[string]bool{}}))
	}
	if err != nil {
		return &Root{}, &Damage{File: checkout.StateFile, Err: jsonedit.Explain(data, err)}
	}
	return root, nil
}

func (r *Root) parse(data []byte) error {
	// Names that appear twice are found when an entry is decoded, where that costs less.
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data), jsontext.AllowDuplicateNames(true))
	hasEntries := false
	err := eachMember(decoder, func(name string) error {
		switch name {
		case "version":
			return json.UnmarshalDecode(decoder, &r.Version)
		case "scopeHistory":
			return json.UnmarshalDecode(decoder, &r.Scopes)
		case "entries":
			hasEntries = true
			return r.splitEntries(decoder, data)
		}
		return decoder.SkipValue()
	})
	if err != nil {
		return err
	}
	if _, err := decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return errors.New("text follows its end")
	}
	if !hasEntries {
		return errors.New(`it has no "entries" list`)
	}
	return nil
}

// eachMember reads an object. read must consume the value of the member that it is given.
func eachMember(decoder *jsontext.Decoder, read func(name string) error) error {
	if token, err := decoder.ReadToken(); err != nil || token.Kind() != '{' {
		return cmp.Or(err, errors.New("it has another value where an object belongs"))
	}
	for {
		token, err := decoder.ReadToken()
		if err != nil || token.Kind() == '}' {
			return err
		}
		if err := read(token.String()); err != nil {
			return err
		}
	}
}

func (r *Root) splitEntries(decoder *jsontext.Decoder, data []byte) error {
	if token, err := decoder.ReadToken(); err != nil || token.Kind() != '[' {
		return cmp.Or(err, errors.New(`its "entries" are not a list`))
	}
	for decoder.PeekKind() != ']' {
		start, filePath := decoder.InputOffset(), ""
		err := eachMember(decoder, func(name string) error {
			if name == "filePath" {
				return json.UnmarshalDecode(decoder, &filePath)
			}
			_, err := decoder.ReadValue()
			return err
		})
		if err != nil {
			return err
		}
		if strings.TrimSpace(filePath) == "" {
			return errors.New("an entry has no filePath")
		}
		entry := bytes.TrimLeft(data[start:decoder.InputOffset()], ", \t\r\n")
		r.entries[filePath] = append(r.entries[filePath], entry)
	}
	_, err := decoder.ReadToken()
	return err
}

func decodeEntry(entry jsontext.Value) (record.Record, error) {
	var stored record.Record
	if err := json.Unmarshal(entry, &stored); err != nil {
		return stored, err
	}
	return stored, cmp.Or(record.CheckID(stored.ID), record.CheckState(stored.State))
}

// Names returns the files that have an entry.
func (r *Root) Names() []string {
	return slices.AppendSeq(slices.Collect(maps.Keys(r.entries)), maps.Keys(r.legacy))
}

// Entry returns what locker.json says of a file.
func (r *Root) Entry(name string) (record.Lock, error) {
	if stored, ok := r.legacy[name]; ok && r.entries[name] == nil {
		return record.FromLockerMCP(stored), nil
	}
	l := record.New(name, "")
	for _, entry := range r.entries[name] { // A merge can leave two.
		version, err := verifyEntry(entry)
		if err != nil {
			return l, &Damage{File: checkout.StateFile, Name: name, Err: err}
		}
		l = record.Union(l, version)
	}
	return l, nil
}

func verifyEntry(entry jsontext.Value) (record.Lock, error) {
	stored, err := decodeEntry(entry)
	if err != nil {
		return record.Lock{}, err
	}
	if len(stored.History) > 0 {
		stored.History[0].ID = stored.ID
	}
	l, err := record.Replay(stored.FilePath, "", stored.History)
	if err == nil && (l.State != stored.State || l.Context != stored.Context || l.ContentHash != stored.ContentHash) {
		err = errors.New("its state, context or contentHash is not what its history says")
	}
	return l, err
}

// Migrated returns locker.json with today's version. It changes one line, which
// git can merge with changes that another branch makes to the entries.
func (r *Root) Migrated() []byte {
	version := strconv.Itoa(Version)
	switch {
	case r.Data == nil:
		return []byte("{\n  \"version\": " + version + ",\n  \"entries\": []\n}\n")
	case r.Version == Version:
		return r.Data
	}
	if _, start, end, found := jsonedit.Find(r.Data, "/version"); found {
		return slices.Concat(r.Data[:start], []byte(version), r.Data[end:])
	}
	start := bytes.IndexByte(r.Data, '{') + 1
	return slices.Concat(r.Data[:start], jsonedit.InStyleOf(r.Data, "\n  \"version\": "+version+","), r.Data[start:])
}
