package filelock

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/padlock-kit/padlock/filelock/internal/checkout"
	"github.com/padlock-kit/padlock/filelock/internal/edit"
	"github.com/padlock-kit/padlock/filelock/internal/record"
	"github.com/padlock-kit/padlock/filelock/internal/state"
)

// Project is a folder whose files can be locked. A call whose paths lie in a git
// worktree inside the project, such as .claude/worktrees/NAME, acts on that worktree's locks.
type Project struct{ edit edit.Project }

// Open opens the project that holds dir: the nearest folder, at or above it,
// with lock state or a .git, or else dir itself. It writes nothing.
func Open(dir string) (*Project, error) {
	folder, err := checkout.Find(dir)
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(folder.Dir)
	if err != nil {
		return nil, fmt.Errorf("open the project: %w", err)
	}
	return &Project{edit.Project{Folder: folder, Root: root}}, nil
}

// Dir returns the project's root.
func (p *Project) Dir() string { return p.edit.Dir }

// Close releases the project's folder.
func (p *Project) Close() error { return p.edit.Root.Close() }

// Get returns each path's record, without looking at the file's content. A path
// that was never locked is unlocked and has an empty history.
func (p *Project) Get(paths ...string) (records []Record, err error) {
	err = p.holding(paths, func(in edit.Project, paths []string) error {
		return edit.View(in.Folder, func(locks *state.State) error {
			for _, path := range paths {
				l, err := edit.Find(in.Folder, locks, path)
				if err != nil {
					return err
				}
				records = append(records, l.Record())
			}
			return nil
		})
	})
	return unlessFailed(records, err)
}

// List returns every record in path order, including those now unlocked. If only some
// locks are damaged, it returns the others together with an [ErrDamaged].
func (p *Project) List() (records []Record, err error) {
	err = edit.View(p.edit.Folder, func(s *state.State) error {
		locks, damaged, err := s.All()
		if err != nil {
			return err
		}
		records = make([]Record, len(locks))
		for i, l := range locks {
			records[i] = l.Record()
		}
		for _, damage := range damaged {
			err = errors.Join(err, damage)
		}
		return err
	})
	return records, err
}

// Change is what to make of a lock: a new State, a new Context (the purpose), and
// a Reason for the history. An empty State or Context stays as it is.
type Change = edit.Change

// Lock locks files, folders and globs that are not locked yet. It needs a Context; the
// State defaults to [LockedContext]. The lock of a folder or a glob also covers files that
// are added later. Either everything is locked or nothing is.
func (p *Project) Lock(ctx context.Context, actor Actor, change Change, paths ...string) ([]Record, error) {
	if err := record.CheckText("context (the file's purpose)", change.Context, true); err != nil {
		return nil, err
	}
	return p.change(ctx, actor, paths, func(tx *edit.Tx, paths []string) ([]Record, error) {
		return tx.Lock(change, paths)
	})
}

// Update changes the state or purpose of locks, and so also finalizes and unlocks
// files. It accepts changed content only under a grant, which it uses up. A final
// lock gives way only to a confirmed actor, who may also unlock a changed file.
// Either every lock is updated or none is.
func (p *Project) Update(ctx context.Context, actor Actor, change Change, paths ...string) ([]Record, error) {
	return p.change(ctx, actor, paths, func(tx *edit.Tx, paths []string) ([]Record, error) {
		return tx.Update(change, paths)
	})
}

// Move moves a locked file, or a folder with locked files, together with the locks. If the
// files have been moved already, it only records that. A final lock needs a confirmed actor.
func (p *Project) Move(ctx context.Context, actor Actor, from, to, reason string) ([]Record, error) {
	return p.change(ctx, actor, []string{from, to}, func(tx *edit.Tx, paths []string) ([]Record, error) {
		return tx.Move(paths[0], paths[1], reason)
	})
}

// Decision answers a request to edit. Granted says whether the edit may be made, Expires
// until when, and Message gives the reason and the next step.
type Decision = edit.Decision

// RequestEdit asks to edit a file. confidence, from 0 to 100, is how sure the
// actor is that intent is in line with the file's purpose. A request for a locked
// file is recorded whatever the answer; a denial is not an error.
func (p *Project) RequestEdit(
	ctx context.Context, actor Actor, path, intent string, confidence float64,
) (decision Decision, err error) {
	if inRange := confidence >= 0 && confidence <= 100; !inRange {
		return Decision{}, fmt.Errorf("confidence must be from 0 to 100, not %v", confidence)
	}
	if err := record.CheckText("intent", intent, true); err != nil {
		return Decision{}, err
	}
	ask := func(in edit.Project, path string) error {
		return in.Run(ctx, actor, func(tx *edit.Tx) (err error) {
			decision, err = tx.RequestEdit(path, intent, confidence)
			return err
		})
	}
	err = p.holding([]string{path}, func(in edit.Project, paths []string) error {
		outer, nested := in.Enclosing()
		if err := ask(in, paths[0]); err != nil || !nested || !decision.Granted || decision.State != Unlocked {
			return err
		}
		// The worktree has no such lock, but the hook also holds it to the enclosing checkout's.
		project, err := Open(outer.Dir)
		if err != nil {
			return err
		}
		defer project.Close()
		return ask(project.edit, decision.FilePath)
	})
	return unlessFailed(decision, err)
}

// SetHeaders says whether the project's locked files get a header comment, and adds or
// removes the header of each one that is unchanged. It returns the files that it rewrote.
func (p *Project) SetHeaders(ctx context.Context, actor Actor, on bool) (rewritten []string, err error) {
	err = p.edit.Run(ctx, actor, func(tx *edit.Tx) (err error) {
		rewritten, err = tx.SetHeaders(on)
		return err
	})
	return unlessFailed(rewritten, err)
}

// Repair is one thing that [Project.Repair] did: a FilePath and a Message.
type Repair = edit.Repair

// Repair puts the state right during or after a merge, rebase, cherry-pick, revert or move,
// and stages the state files that it changes. It joins the histories of both sides, restores
// those that were lost since HEAD's parents or the optional ref base, and accepts content only
// if it is a clean merge of recorded versions. It never weakens a lock.
func (p *Project) Repair(ctx context.Context, actor Actor, base string) ([]Repair, error) {
	return unlessFailed(p.edit.Repair(ctx, actor, base))
}

func (p *Project) change(
	ctx context.Context, actor Actor, paths []string, change func(*edit.Tx, []string) ([]Record, error),
) (records []Record, err error) {
	err = p.holding(paths, func(in edit.Project, paths []string) error {
		return in.Run(ctx, actor, func(tx *edit.Tx) (err error) {
			records, err = change(tx, paths)
			return err
		})
	})
	return unlessFailed(records, err)
}

// holding calls use with the project that holds the paths: p, or a worktree inside it.
func (p *Project) holding(paths []string, use func(edit.Project, []string) error) error {
	var folders []checkout.Folder
	absolute, byDir := make([]string, len(paths)), map[string]checkout.Folder{}
	for i, path := range paths {
		absolute[i] = p.edit.Absolute(path)
		dir := filepath.Dir(absolute[i])
		if _, known := byDir[dir]; !known {
			byDir[dir] = p.edit.WorktreeHolding(dir)
			folders = append(folders, byDir[dir])
		}
	}
	folders = slices.Compact(folders)
	if len(folders) > 1 {
		return errors.New("the paths lie in different worktrees; name those of one worktree at a time")
	}
	if len(folders) == 0 || folders[0] == p.edit.Folder {
		return use(p.edit, paths)
	}
	worktree, err := Open(folders[0].Dir)
	if err != nil {
		return err
	}
	defer worktree.Close()
	return use(worktree.edit, absolute)
}

func unlessFailed[T any](result T, err error) (T, error) {
	if err != nil {
		var zero T
		return zero, err
	}
	return result, nil
}
