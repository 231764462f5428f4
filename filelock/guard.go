package filelock

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// EditTools are the Claude Code tools that [Hook] guards.
var EditTools = []string{"Edit", "MultiEdit", "Write", "NotebookEdit"}

type toolCall struct {
	Cwd   string         `json:"cwd"`
	Tool  string         `json:"tool_name"`
	Input jsontext.Value `json:"tool_input"`
}

type editInput struct {
	FilePath     string `json:"file_path"`
	NotebookPath string `json:"notebook_path"`
}

// Hook judges the Claude Code PreToolUse event in input. The call must be blocked
// on any error. sessionDir is the session's project; "" means the event's cwd.
func Hook(input io.Reader, sessionDir string) error {
	lenient := jsontext.AllowInvalidUTF8(true) // the new content may hold lone surrogates
	var call toolCall
	if err := json.UnmarshalRead(io.LimitReader(input, MaxFileBytes), &call, lenient); err != nil {
		return fmt.Errorf("standard input is not a PreToolUse event: %w", err)
	}
	if call.Tool == "" {
		return errors.New("standard input is not a PreToolUse event: it has no tool_name")
	}
	if !slices.Contains(EditTools, call.Tool) {
		return nil
	}
	var edit editInput
	if err := json.Unmarshal(call.Input, &edit, lenient); err != nil || edit == (editInput{}) {
		return errors.Join(fmt.Errorf("the %s call names no file", call.Tool), err)
	}
	cwd, err := filepath.Abs(call.Cwd)
	if err != nil {
		return err
	}
	if sessionDir == "" {
		sessionDir = cwd
	}
	for _, path := range []string{edit.FilePath, edit.NotebookPath} {
		if path != "" && !filepath.IsAbs(path) {
			path = cwd + string(filepath.Separator) + path
		}
		if path != "" {
			err = errors.Join(err, Guard(sessionDir, path))
		}
	}
	return err
}

// Guard returns nil if an agent working in sessionDir may now write to an
// absolute path, and [ErrRefused] if a lock or a scope forbids it. The locks that
// count are those of the projects that hold the file, wherever the agent works.
func Guard(sessionDir, path string) error {
	if err := checkText("the file's path", path, true); err != nil {
		return err
	}
	// A host may or may not drop "link/.." before it opens the file.
	for _, spelling := range slices.Compact([]string{path, filepath.Clean(path)}) {
		physical, err := followLinks(spelling, maxLinks)
		if err != nil {
			return fmt.Errorf("resolve %q: %w", path, err)
		}
		if within(filepath.ToSlash(physical), stateDir) {
			return fmt.Errorf("%w: %q is part of the lock state, which only the file-lock tools and 'padlock files' may change", ErrRefused, path)
		}
		if err := guardInProjects(sessionDir, physical); err != nil {
			return err
		}
	}
	return nil
}

func guardInProjects(sessionDir, physical string) error {
	governed := false
	for dir := range upwards(filepath.Dir(physical)) {
		if !exists(dir, StateFile) {
			continue
		}
		governed = true
		if err := guardIn(openAt, dir, physical); err != nil || exists(dir, ".git") {
			return err
		}
	}
	if governed {
		return nil
	}
	return guardIn(Open, sessionDir, physical)
}

func guardIn(open func(string) (*Project, error), dir, physical string) error {
	p, err := open(dir)
	if err != nil {
		return err
	}
	defer p.Close()
	idx, err := p.loadIndex()
	if err != nil {
		return err
	}
	name, inside := p.relative(physical)
	if !inside {
		name = filepath.ToSlash(physical)
	}
	inForce, scopeErr := lookUp[ScopeEvent](idx, "")
	allowed, patternErr := inForce.allows()
	lock, lockErr := lookUp[indexedLock](idx, name)
	switch err := errors.Join(scopeErr, patternErr, lockErr); {
	case err != nil:
		return err
	case lock.State == Locked:
		return fmt.Errorf("%w: %q is final, for %q. Do not change it by any other means; if it must change, ask a person to run 'padlock files unlock'", ErrRefused, name, lock.Context)
	case inForce.InForce() && (!inside || !allowed.Allows(name)):
		return fmt.Errorf("%w: %q is %s. Keep to those paths, or ask a person to run 'padlock files scope clear'", ErrRefused, name, inForce.outside())
	case lock.State == LockedContext && !time.Now().Before(lock.GrantedUntil):
		return fmt.Errorf("%w: %q is locked to the purpose %q. If the edit serves that purpose, first call requestEdit ('padlock files request-edit') with your intent and confidence", ErrRefused, name, lock.Context)
	}
	return nil
}
