package filelock

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/padlock-kit/padlock/internal/scope"
)

// Guard returns nil if an agent working in sessionDir may now write to an
// absolute path, and [ErrRefused] if a lock or a scope forbids it. The locks that
// count are those of the projects that hold the file, wherever the agent works.
func Guard(sessionDir, path string) error { return NewBatch(sessionDir).MayWrite(path) }

// Batch judges many writes against one reading of each project's state. It
// serves one goroutine and one operation.
type Batch struct {
	sessionDir string
	folders    map[string]string   // a folder, and where it really is
	governing  map[string][]*rules // by real folder
	projects   map[string]*rules   // by root
}

// NewBatch starts a batch for an agent working in sessionDir.
func NewBatch(sessionDir string) *Batch {
	return &Batch{sessionDir, map[string]string{}, map[string][]*rules{}, map[string]*rules{}}
}

// MayWrite is [Guard].
func (b *Batch) MayWrite(path string) error {
	if err := checkText("the file's path", path, true); err != nil {
		return err
	}
	// A host may or may not drop "link/.." before it opens the file.
	for _, spelling := range slices.Compact([]string{path, filepath.Clean(path)}) {
		physical, err := followLinks(spelling, maxLinks)
		if err != nil {
			return fmt.Errorf("resolve %q: %w", path, err)
		}
		if err := b.judge(physical); err != nil {
			return err
		}
	}
	return nil
}

// MayCreate is a faster [Batch.MayWrite] for a clean path at which there is
// nothing, not even a link.
func (b *Batch) MayCreate(path string) (err error) {
	dir, base := filepath.Split(path)
	if b.folders[dir] == "" {
		if b.folders[dir], err = followLinks(dir, maxLinks); err != nil {
			return fmt.Errorf("resolve %q: %w", path, err)
		}
	}
	return b.judge(filepath.Join(b.folders[dir], base))
}

func (b *Batch) judge(physical string) (err error) {
	if within(filepath.ToSlash(physical), stateDir) {
		return fmt.Errorf("%w: %q is part of the lock state, "+
			"which only the file-lock tools and 'padlock files' may change", ErrRefused, physical)
	}
	dir := filepath.Dir(physical)
	if b.governing[dir] == nil {
		if b.governing[dir], err = b.rulesAbove(dir); err != nil {
			return err
		}
	}
	var outOfScope error
	for _, r := range b.governing[dir] {
		if err := r.judge(physical); errors.Is(err, ErrOutOfScope) {
			outOfScope = err
		} else if err != nil {
			return err
		}
	}
	return outOfScope
}

// rulesAbove falls back on the session's project, whose scope keeps an agent inside it.
func (b *Batch) rulesAbove(folder string) ([]*rules, error) {
	var all []*rules
	for dir := range upwards(folder) {
		if !exists(dir, StateFile) && !exists(scopeFile(dir), "") {
			continue
		}
		r, err := b.rulesOf(openAt, dir)
		if err != nil {
			return nil, err
		}
		if all = append(all, r); exists(dir, ".git") {
			break
		}
	}
	if all != nil {
		return all, nil
	}
	r, err := b.rulesOf(Open, b.sessionDir)
	if err != nil {
		return nil, err
	}
	return []*rules{r}, nil
}

// rules are one project's locks and scope.
type rules struct {
	project *Project // closed
	index   index
	inForce ScopeEvent
	allowed scope.Scope
}

func (b *Batch) rulesOf(open func(string) (*Project, error), dir string) (*rules, error) {
	p, err := open(dir)
	if err != nil {
		return nil, err
	}
	defer p.Close()
	if known := b.projects[p.dir]; known != nil {
		return known, nil
	}
	r := &rules{project: p}
	if r.index, err = p.loadIndex(); err != nil {
		return nil, err
	}
	if r.inForce, err = lookUp[ScopeEvent](r.index, ""); err != nil {
		return nil, err
	}
	if r.inForce, err = p.scopeOver(r.inForce); err != nil {
		return nil, err
	}
	if r.allowed, err = r.inForce.allows(); err != nil {
		return nil, err
	}
	b.projects[p.dir] = r
	return r, nil
}

func (r *rules) judge(physical string) error {
	name, inside := r.project.relative(physical)
	if !inside {
		name = filepath.ToSlash(physical)
	}
	lock, err := lookUp[indexedLock](r.index, name)
	switch {
	case err != nil:
		return err
	case lock.State == Locked:
		return fmt.Errorf("%w: %q is final, for %q. Do not change it by any other means; if it must change, "+
			"ask a person to run 'padlock files unlock'", ErrRefused, name, lock.Context)
	case r.inForce.InForce() && (!inside || !r.allowed.Allows(name)):
		refusal := ErrOutOfScope
		if lock.State == LockedContext {
			refusal = ErrRefused
		}
		return fmt.Errorf("%w: %q is %s. Keep to those paths, or ask a person to run 'padlock files scope clear'",
			refusal, name, r.inForce.outside())
	case lock.State == LockedContext && !time.Now().Before(lock.GrantedUntil):
		return fmt.Errorf("%w: %q is locked to the purpose %q. If the edit serves that purpose, "+
			"first call requestEdit ('padlock files request-edit') with your intent and confidence",
			ErrRefused, name, lock.Context)
	}
	return nil
}
