// Package guard decides, before a write, whether a lock or a scope forbids it.
// It reads only the locks that could concern the file, so its time does not grow with their number.
package guard

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/padlock-kit/padlock/filelock/internal/checkout"
	"github.com/padlock-kit/padlock/filelock/internal/record"
	"github.com/padlock-kit/padlock/filelock/internal/state"
)

// Batch judges many writes against one reading of each project's state.
type Batch struct {
	sessionDir string
	folders    map[string]string // a folder, and where it really is
	governing  map[string][]rule // by real folder
	projects   map[string]*project
}

// NewBatch starts a batch for an agent working in sessionDir.
func NewBatch(sessionDir string) *Batch {
	return &Batch{sessionDir, map[string]string{}, map[string][]rule{}, map[string]*project{}}
}

// project is one checkout's locks and scopes.
type project struct {
	locks   *state.State
	scopes  []record.Scope
	objects *checkout.Objects
}

// rule is a project that has a say over a folder.
type rule struct {
	*project
	// root is where names count from. It is a worktree, when the rules are those of another checkout.
	root checkout.Folder
}

// MayWrite returns nil if an agent may now write to an absolute path.
func (b *Batch) MayWrite(path string) error {
	if err := record.CheckText("the file's path", path, true); err != nil {
		return err
	}
	// A host may or may not drop "link/.." before it opens the file.
	for _, spelling := range slices.Compact([]string{path, filepath.Clean(path)}) {
		physical, err := checkout.FollowLinks(spelling)
		if err != nil {
			return fmt.Errorf("resolve %q: %w", path, err)
		}
		if err := b.judge(physical); err != nil {
			return err
		}
	}
	return nil
}

// MayCreate is a faster [Batch.MayWrite] for a clean path at which there is nothing, not even a link.
func (b *Batch) MayCreate(path string) (err error) {
	dir, base := filepath.Split(path)
	if b.folders[dir] == "" {
		if b.folders[dir], err = checkout.FollowLinks(dir); err != nil {
			return fmt.Errorf("resolve %q: %w", path, err)
		}
	}
	return b.judge(filepath.Join(b.folders[dir], base))
}

func (b *Batch) judge(physical string) error {
	slashed := filepath.ToSlash(physical)
	if checkout.Within(slashed, checkout.StateDir) || checkout.Within(slashed, checkout.ScopeDir) {
		return fmt.Errorf("%w: %q is part of the lock state, "+
			"which only the file-lock tools and 'padlock files' may change", record.ErrRefused, physical)
	}
	rules, err := b.rulesFor(filepath.Dir(physical))
	if err != nil {
		return err
	}
	var outside, ungranted error
	granted := map[checkout.Folder]bool{}
	for _, r := range rules {
		name, inside := r.root.Relative(physical)
		l := record.New(slashed, "")
		if inside {
			l, err = r.locks.InForce(name)
			r.objects.Close()
		}
		if err != nil {
			return err
		}
		if l.State == record.Locked {
			return fmt.Errorf("%w: %s is final, for %q. Do not change it by any other means; if it must change, "+
				"ask a person to run 'padlock files unlock'", record.ErrRefused, subject(l), l.Context)
		}
		if scope := record.Forbidding(r.scopes, l.Name); scope != nil {
			text := fmt.Sprintf("%q is %s. Keep to those paths, or ask a person to run 'padlock files scope clear'",
				l.Name, scope.Outside())
			if l.State == record.LockedContext {
				return fmt.Errorf("%w: %s", record.ErrRefused, text)
			}
			outside = fmt.Errorf("%w: %s", record.ErrOutOfScope, text)
		}
		// A worktree's own grant also answers the same lock in the checkout that it came from.
		granted[r.root] = granted[r.root] || l.IsGranted(time.Now())
		if l.State == record.LockedContext && !granted[r.root] {
			ungranted = fmt.Errorf("%w: %s is locked to the purpose %q. If the edit serves that purpose, first call "+
				"requestEdit ('padlock files request-edit') for %q, with your intent and confidence",
				record.ErrRefused, subject(l), l.Context, physical)
		}
	}
	return cmp.Or(ungranted, outside)
}

func subject(l record.Lock) string {
	if l.Folder != "" {
		return fmt.Sprintf("%q, like everything under %q,", l.Name, l.Folder)
	}
	return fmt.Sprintf("%q", l.Name)
}

// rulesFor returns the rules of the projects that hold a folder, innermost first. If there
// are none it falls back on the session's project, whose scope keeps an agent inside it.
func (b *Batch) rulesFor(dir string) ([]rule, error) {
	if rules, known := b.governing[dir]; known {
		return rules, nil
	}
	var rules []rule
	for above := range checkout.Upwards(dir) {
		root := checkout.Folder{Dir: above}
		if !root.IsRoot() {
			continue
		}
		for _, source := range b.sources(root) {
			p, err := b.open(source)
			if err != nil {
				return nil, err
			}
			if p.locks.Data != nil || len(p.scopes) > 0 || checkout.Exists(source.Dir, checkout.LocksDir) {
				rules = append(rules, rule{p, root})
			}
		}
		if _, nested := root.Enclosing(); checkout.Exists(above, ".git") && (len(rules) > 0 || nested) {
			break
		}
	}
	if rules == nil {
		session, err := checkout.Find(b.sessionDir)
		if err != nil {
			return nil, err
		}
		p, err := b.open(session)
		if err != nil {
			return nil, err
		}
		rules = []rule{{p, session}}
	}
	b.governing[dir] = rules
	return rules, nil
}

// sources returns a project and, if it is in a linked worktree, the same project in
// the checkout that encloses the worktree and in the checkout where the session began.
func (b *Batch) sources(root checkout.Folder) []checkout.Folder {
	sources := []checkout.Folder{root}
	if outer, nested := root.Enclosing(); nested {
		sources = append(sources, outer)
	}
	if session, err := checkout.Find(b.sessionDir); err == nil {
		if origin, related := root.Counterpart(session.Dir); related {
			sources = append(sources, origin)
		}
	}
	return slices.Compact(sources)
}

func (b *Batch) open(folder checkout.Folder) (*project, error) {
	if known := b.projects[folder.Dir]; known != nil {
		return known, nil
	}
	p := &project{objects: folder.Objects()}
	defer p.objects.Close()
	files, err := p.objects.Working(context.Background(), checkout.StateDir)
	if err != nil {
		return nil, err
	}
	if p.locks, err = state.Read(folder, files); err != nil {
		return nil, err
	}
	if p.scopes, err = p.locks.ScopesIn(folder); err != nil {
		return nil, err
	}
	b.projects[folder.Dir] = p
	return p, nil
}

// protects reports whether any lock or scope has a say over a folder.
func (b *Batch) protects(dir string) (bool, error) {
	physical, err := checkout.FollowLinks(dir)
	if err != nil {
		return false, err
	}
	rules, err := b.rulesFor(physical)
	return slices.ContainsFunc(rules, func(r rule) bool { return len(r.scopes) > 0 || r.locks.Any() }), err
}
