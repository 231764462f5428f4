package state

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/padlock-kit/padlock/filelock/internal/checkout"
	"github.com/padlock-kit/padlock/filelock/internal/record"
)

// readLegacy finds the entries that Locker-MCP wrote, and gives each its file's one name.
// Of two entries for one file, the stronger lock stands and both histories are kept.
func (r *Root) readLegacy(places locator) error {
	if r.Version == 1 {
		return nil
	}
	var spellings []string
	for spelling := range maps.Keys(r.entries) {
		if r.Version == 0 || !bytes.Contains(r.entries[spelling][0], []byte(`"action"`)) {
			spellings = append(spellings, spelling)
		}
	}
	slices.Sort(spellings)
	for _, spelling := range spellings {
		for _, entry := range r.entries[spelling] {
			stored, err := decodeEntry(entry)
			if err == nil && (stored.ContentHash != "" || slices.ContainsFunc(stored.History, isPadlocks)) {
				err = errors.New(`it was written by Padlock, but the file's "version" is gone`)
			}
			if err != nil {
				return fmt.Errorf("entry %.200q: %w", spelling, err)
			}
			stored.FilePath = places.nameOf(stored)
			twin := r.legacy[stored.FilePath]
			history := append(twin.History, stored.History...)
			if record.Weaker(stored.State, twin.State) {
				stored = twin
			}
			stored.History = history
			r.legacy[stored.FilePath] = stored
		}
		delete(r.entries, spelling)
	}
	return nil
}

func isPadlocks(e record.Event) bool {
	return e != record.Event{State: e.State, Timestamp: e.Timestamp}
}

// locator finds the files of Locker-MCP's entries, whose paths are spelled as an agent gave them.
type locator struct {
	folder checkout.Folder
	files  checkout.Files
	// plain holds, for each folder looked at, the regular files that no link leads
	// to. Listing a folder once is far cheaper than resolving each path in it.
	plain map[string]map[string]bool
}

// nameOf also places an absolute path from another machine, by the ending of it that leads
// to a file with the entry's header, or to a lock with its id. Failing that, the path stays.
func (l locator) nameOf(entry record.Record) string {
	slashed := strings.ReplaceAll(entry.FilePath, `\`, "/")
	name, inside := l.folder.Relative(filepath.Clean(l.folder.Absolute(slashed)))
	if hasDrive := strings.Index(slashed, ":/") == 1; inside && (!hasDrive || filepath.IsAbs(slashed)) {
		if !l.isPlain(filepath.Join(l.folder.Dir, name)) {
			if target, err := l.folder.Resolve(name); err == nil {
				return target
			}
		}
		return name
	}
	for ending, more := path.Clean(slashed), true; more; _, ending, more = strings.Cut(ending, "/") {
		if l.holds(ending, "LOCKED: "+entry.ID+" ") || l.holds(FileOf(record.New(ending, "")), `"`+entry.ID+`"`) {
			return ending
		}
	}
	if name, err := l.folder.Resolve(slashed); err == nil && filepath.IsAbs(slashed) {
		return name
	}
	return entry.FilePath
}

// holds looks on the disk as well, so that an earlier commit's entry gets the same name as today's.
func (l locator) holds(name, text string) bool {
	return slices.ContainsFunc([]checkout.Files{l.files, l.folder}, func(files checkout.Files) bool {
		content, err := files.Read(name)
		return err == nil && bytes.Contains(content, []byte(text))
	})
}

func (l locator) isPlain(file string) bool {
	dir := filepath.Dir(file)
	if l.plain[dir] == nil {
		l.plain[dir] = map[string]bool{}
		if physical, _ := checkout.FollowLinks(dir); physical == dir {
			entries, _ := os.ReadDir(dir) // What is not listed gets resolved in full.
			for _, entry := range entries {
				l.plain[dir][entry.Name()] = entry.Type().IsRegular()
			}
		}
	}
	return l.plain[dir][filepath.Base(file)]
}
