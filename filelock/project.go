// Package filelock keeps finished files finished. It records which files of a
// project are locked and why, and the scope of the handoff being worked on, and
// enforces both before an edit ([Guard]) and before a commit ([Project.Check]).
//
// Everything is local. Any number of goroutines and processes may use one
// project at once. Relative paths start at the project's root.
package filelock

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"time"
	"unicode/utf8"
)

// StateFile is where a project's locks live, from its root.
const StateFile = stateDir + "/locker.json"

const (
	stateDir = ".reporepo/locker"
	localDir = stateDir + "/local" // never committed
)

// IsState reports whether a slash-separated path from the project's root holds lock state.
// Recording a granted edit changes such files, so no scope applies to them.
func IsState(name string) bool { return name == StateFile }

// Limits and rules.
const (
	MinConfidence = 80 // the least confidence that earns a grant
	GrantLifetime = 15 * time.Minute
	MaxFileBytes  = 256 << 20 // of a locked file, and of the state file
	MaxTextBytes  = 4096      // of a purpose, intent, reason or name
)

// Actor is who makes a change.
type Actor struct {
	Name string
	// Confirmed says that a person confirmed this very call at a terminal.
	// Code that acts for an agent must never set it.
	Confirmed bool
}

// Project is a folder whose files can be locked.
type Project struct {
	dir  string // absolute, with no symbolic links
	root *os.Root
}

// Open opens the project that holds dir: the nearest folder, at or above it,
// with a state file or a .git, or else dir itself. It writes nothing.
func Open(dir string) (*Project, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return nil, fmt.Errorf("open the project: %w", err)
	}
	for folder := range upwards(dir) {
		if exists(folder, StateFile) || exists(folder, ".git") {
			return openAt(folder)
		}
	}
	return openAt(dir)
}

func openAt(dir string) (*Project, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, fmt.Errorf("open the project: %w", err)
	}
	return &Project{dir: dir, root: root}, nil
}

// Dir returns the project's root.
func (p *Project) Dir() string { return p.dir }

// Close releases the project's folder.
func (p *Project) Close() error { return p.root.Close() }

// Get returns each path's record, without looking at the file's content. A path
// that was never locked is unlocked and has an empty history.
func (p *Project) Get(paths ...string) ([]Record, error) {
	doc, err := p.load()
	if err != nil {
		return nil, err
	}
	records := make([]Record, len(paths))
	for i, path := range paths {
		if records[i], err = p.find(doc, path); err != nil {
			return nil, err
		}
	}
	return records, nil
}

// List returns every record in path order, including those now unlocked.
func (p *Project) List() ([]Record, error) {
	records, _, err := p.Overview()
	return records, err
}

// Overview is [Project.List] and [Project.Scope] in one reading of the state.
func (p *Project) Overview() ([]Record, ScopeEvent, error) {
	doc, err := p.load()
	if err != nil {
		return nil, ScopeEvent{}, err
	}
	inForce, err := p.scopeOver(scopeInForce(doc.scopes))
	return doc.sorted(), inForce, err
}

// find prefers a record under the very name given, so that a lock can still be
// reached after its file has been replaced by a link.
func (p *Project) find(doc *document, path string) (Record, error) {
	if name, ok := p.relative(filepath.Clean(p.absolute(path))); ok && doc.records[name].State.strength() > 0 {
		return doc.records[name], nil
	}
	name, err := p.resolve(path)
	if _, tracked := doc.records[path]; tracked && errors.Is(err, errOutside) {
		name, err = path, nil // Locker-MCP locked it on another machine
	}
	return doc.get(name), err
}

// checkText refuses text that is too long or, if needed, blank.
func checkText(what, text string, needed bool) error {
	switch {
	case needed && strings.TrimSpace(text) == "":
		return fmt.Errorf("%s must not be blank", what)
	case len(text) > MaxTextBytes:
		return fmt.Errorf("%s has %d bytes and the limit is %d; shorten it", what, len(text), MaxTextBytes)
	case !utf8.ValidString(text):
		return fmt.Errorf("%s is not valid UTF-8", what)
	}
	return nil
}

// UserActor returns the actor with this name or, if name is empty, the user who runs the program.
func UserActor(name string) Actor {
	if name != "" {
		return Actor{Name: name}
	}
	if account, err := user.Current(); err == nil {
		return Actor{Name: account.Username}
	}
	return Actor{Name: fmt.Sprint("uid ", os.Getuid())}
}
