// Package state reads and encodes the committed lock state.
//
// Each lock has a file of its own, so locks on different files never conflict in a merge.
// locker.json holds the format's version, and whatever entries it had in an older format.
// Those entries are read but never rewritten, so a branch that still changes them merges too.
// A lock's history is the union of its entry and its own file.
package state

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"

	"github.com/padlock-kit/padlock/filelock/internal/checkout"
	"github.com/padlock-kit/padlock/filelock/internal/jsonedit"
	"github.com/padlock-kit/padlock/filelock/internal/record"
)

const foldersDir = checkout.LocksDir + "/folders"

// shortHash names a file after a path. A mirror of the project's tree would be
// easier to read, but ignore rules such as build/ and *.log would match it.
func shortHash(name string) string {
	sum := sha256.Sum256([]byte(name))
	return hex.EncodeToString(sum[:16])
}

// FileOf returns the file that holds a lock. The locks of folders and globs are
// grouped by the folder that they start in, so that a file's can be found quickly.
func FileOf(l record.Lock) string {
	if l.Kind == "" {
		return checkout.LocksDir + "/" + shortHash(l.Name) + ".json"
	}
	return foldersDir + "/" + shortHash(l.Base()) + "/" + shortHash(l.Kind+" "+l.Name) + ".json"
}

var lockFile = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\A` + regexp.QuoteMeta(checkout.LocksDir) +
		`/(?:folders/[0-9a-f]{32}/)?[0-9a-f]{32}\.json\z`)
})

// IsLockFile reports whether a name is one that [FileOf] could return.
func IsLockFile(name string) bool { return lockFile().MatchString(name) }

// Owns reports whether a name is part of the committed state.
func Owns(name string) bool { return name == checkout.StateFile || IsLockFile(name) }

// Damage is a part of the state that cannot be trusted.
type Damage struct {
	File string // the state file that is damaged
	Name string // the lock that it concerns, if that is known
	Err  error
}

func (d *Damage) Error() string {
	subject := d.File
	if d.Name != "" {
		subject += fmt.Sprintf(", for %.200q", d.Name)
	}
	return fmt.Sprintf("%v in %s: %v. It was left as it is; run 'padlock files repair', or restore it from git",
		record.ErrDamaged, subject, d.Err)
}

// Is makes the error match [record.ErrDamaged].
func (d *Damage) Is(target error) bool { return target == record.ErrDamaged }

type storedLock struct {
	FilePath string         `json:"filePath"`
	Kind     string         `json:"kind,omitempty"`
	History  []record.Event `json:"history"`
}

// Encode gives each event a line, so that a change is a small diff.
func Encode(l record.Lock) ([]byte, error) {
	stored := l.Record()
	name, err := json.Marshal(l.Name)
	if err != nil {
		return nil, err
	}
	out := fmt.Appendf(nil, "{\n  \"filePath\": %s,\n", name)
	if l.Kind != "" {
		out = fmt.Appendf(out, "  \"kind\": %q,\n", l.Kind)
	}
	lines := make([][]byte, len(stored.History))
	for i, e := range stored.History {
		if lines[i], err = json.Marshal(e); err != nil {
			return nil, err
		}
	}
	out = fmt.Appendf(out, "  \"history\": [\n    %s\n  ]\n}\n", bytes.Join(lines, []byte(",\n    ")))
	if len(out) > checkout.MaxFileBytes {
		return nil, fmt.Errorf("the history of %q %w", l.Name, checkout.ErrTooLarge)
	}
	return out, nil
}

// Decode verifies the content of a lock's file. Its errors are a [*Damage].
func Decode(file string, data []byte) (record.Lock, error) {
	data = jsonedit.TrimBOM(data)
	var stored storedLock
	if err := json.Unmarshal(data, &stored, json.RejectUnknownMembers(true)); err != nil {
		return record.Lock{}, &Damage{File: file, Err: jsonedit.Explain(data, err)}
	}
	l, err := record.Replay(stored.FilePath, stored.Kind, stored.History)
	if FileOf(l) != file || len(stored.History) == 0 {
		return record.Lock{}, &Damage{File: file, Err: errors.New("it has no history, or another lock's")}
	}
	if err != nil {
		return record.Lock{}, &Damage{File: file, Name: l.Name, Err: err}
	}
	return l, nil
}

// State is the locks in one version of a project. It reads a lock when it is first asked for it.
type State struct {
	*Root
	files   checkout.Files
	locks   map[string]record.Lock // by the lock's file
	folders map[string][]string    // the files in each group of folder locks
}

// Read opens the state among files, which are a version of the project in folder.
func Read(folder checkout.Folder, files checkout.Files) (*State, error) {
	data, err := files.Read(checkout.StateFile)
	if checkout.IsAbsent(err) {
		return With(&Root{}, files), nil
	}
	if err != nil {
		return nil, fmt.Errorf("read the lock state: %w", err)
	}
	root, err := ParseRoot(folder, files, data)
	return With(root, files), err
}

// With opens the state among files, with another locker.json than theirs.
func With(root *Root, files checkout.Files) *State {
	return &State{root, files, map[string]record.Lock{}, map[string][]string{}}
}

// Get returns a file's own lock or, given a kind, the lock of a folder or a glob.
func (s *State) Get(name, kind string) (record.Lock, error) {
	blank := record.New(name, kind)
	l, err := s.load(FileOf(blank), blank)
	if damage, ok := errors.AsType[*Damage](err); ok {
		damage.Name = name
	}
	return l, err
}

// load reads a lock's file and adds its entry. blank is what a missing file stands for.
func (s *State) load(file string, blank record.Lock) (record.Lock, error) {
	if l, ok := s.locks[file]; ok {
		return l, nil
	}
	l := blank
	data, err := s.files.Read(file)
	switch {
	case err == nil:
		l, err = Decode(file, data)
	case checkout.IsAbsent(err):
		err = nil
	case checkout.IsGone(err):
		err = &Damage{File: file, Err: err}
	}
	if err == nil && l.Kind == "" {
		var entry record.Lock
		entry, err = s.Entry(l.Name)
		l = record.Union(l, entry)
	}
	if err != nil {
		return blank, err
	}
	s.locks[file] = l
	return l, nil
}

// Put replaces a lock, in memory only.
func (s *State) Put(l record.Lock) {
	file := FileOf(l)
	s.locks[file] = l
	if group := path.Dir(file); l.Kind != "" {
		if files, err := s.group(group); err == nil && !slices.Contains(files, file) {
			s.folders[group] = append(files, file)
		}
	}
}

func (s *State) group(dir string) ([]string, error) {
	if files, listed := s.folders[dir]; listed {
		return files, nil
	}
	files, err := s.files.List(dir)
	if err == nil {
		s.folders[dir] = slices.DeleteFunc(files, func(file string) bool { return !IsLockFile(file) })
	}
	return s.folders[dir], err
}

// Covering returns the strongest lock of a folder or a glob that covers a file. It is unlocked if there is none.
func (s *State) Covering(name string) (record.Lock, error) {
	strongest := record.New("", record.KindFolder)
	if checkout.Within(name, checkout.StateDir) || checkout.Within(name, ".git") {
		return strongest, nil
	}
	for dir := range checkout.Upwards(path.Dir(name)) {
		files, err := s.group(foldersDir + "/" + shortHash(filepath.ToSlash(dir)))
		if err != nil {
			return strongest, err
		}
		for _, file := range files {
			l, err := s.load(file, record.New("", record.KindFolder))
			if err != nil {
				return strongest, err
			}
			if record.Weaker(strongest.State, l.State) && l.Covers(name) {
				strongest = l
			}
		}
	}
	return strongest, nil
}

// InForce returns the lock that applies to a file: its own, or that of a folder or a glob.
func (s *State) InForce(name string) (record.Lock, error) {
	own, err := s.Get(name, "")
	if err != nil || own.State != record.Unlocked {
		return own, err
	}
	folder, err := s.Covering(name)
	return own.Under(folder), err
}

// All returns every lock that has a history, in order of name, and the damage that hides any others.
func (s *State) All() (locks []record.Lock, damaged []*Damage, err error) {
	files, err := s.LockFiles()
	if err != nil {
		return nil, nil, fmt.Errorf("read the lock state: %w", err)
	}
	blanks := map[string]record.Lock{}
	for _, file := range slices.AppendSeq(files, maps.Keys(s.locks)) {
		blanks[file] = record.New("", "")
	}
	for _, name := range s.Names() {
		blank := record.New(name, "")
		blanks[FileOf(blank)] = blank
	}
	for _, file := range slices.Sorted(maps.Keys(blanks)) {
		l, err := s.load(file, blanks[file])
		if damage, ok := errors.AsType[*Damage](err); ok {
			damaged = append(damaged, damage)
		} else if err != nil {
			return nil, nil, err
		} else if len(l.Steps) > 0 || l.Legacy {
			locks = append(locks, l)
		}
	}
	slices.SortFunc(locks, func(a, b record.Lock) int { return strings.Compare(a.Name, b.Name) })
	return locks, damaged, nil
}

// Any reports whether anything in the project is, or ever was, locked.
func (s *State) Any() bool {
	files, err := s.LockFiles()
	return err != nil || len(files) > 0 || len(s.Names()) > 0
}

// LockFiles returns the names of the files that hold locks.
func (s *State) LockFiles() ([]string, error) {
	files, err := s.files.List(checkout.LocksDir)
	return slices.DeleteFunc(files, func(file string) bool { return !IsLockFile(file) }), err
}
