package handoff

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strconv"

	"github.com/padlock-kit/padlock/internal/durable"
)

// apply makes the planned changes, and undoes them if one fails.
func (p *savePlan) apply(ctx context.Context) error {
	if len(p.writes) == 0 {
		return nil
	}
	change := changes{savePlan: p, stage: durable.PartialPrefix + rand.Text(), moved: map[string]bool{}}
	if err := p.root.Mkdir(change.stage, 0o700); err != nil {
		return fmt.Errorf("nothing was written: %w", err)
	}
	err := change.make(ctx)
	if err == nil {
		return p.root.RemoveAll(change.stage)
	}
	if undoErr := change.undo(); undoErr != nil {
		return fmt.Errorf("%w; putting things back failed too (%w), and replaced files are kept in %s",
			err, undoErr, change.stage)
	}
	return errors.Join(fmt.Errorf("nothing was written: %w", err), p.root.RemoveAll(change.stage))
}

// changes is what has been done so far, and how to reverse it.
//
// Every file is first written to the stage, under its own path. A new folder then moves into
// place whole, which takes a third of the time that moving each of its files would.
type changes struct {
	*savePlan
	stage string
	// moved holds the folders that have moved whole.
	moved     map[string]bool
	reversals []func() error
}

func (c *changes) make(ctx context.Context) error {
	for _, folder := range slices.Sorted(maps.Keys(c.folders)) {
		// It exists if it is another spelling of a folder, where letter case does not count.
		if err := c.root.Mkdir(c.staged(folder), 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	for _, w := range c.writes {
		if err := c.writeStaged(ctx, w); err != nil {
			return err
		}
	}
	for _, folder := range c.newFolders {
		if err := c.move(folder); err != nil {
			return err
		}
	}
	for i, w := range c.writes {
		if c.hasMoved(w.Path) {
			continue
		}
		if err := c.place(w, c.stage+"/"+strconv.Itoa(i)); err != nil {
			return err
		}
	}
	return nil
}

func (c *changes) staged(name string) string { return c.stage + "/new/" + name }

func (c *changes) hasMoved(name string) bool {
	return name != "" && (c.moved[name] || c.hasMoved(parent(name)))
}

// move puts a new folder in place, unless another program has just made it. Its files then join that one.
func (c *changes) move(folder string) error {
	if c.hasMoved(folder) {
		return nil
	}
	err := c.root.Rename(c.staged(folder), folder)
	if err != nil {
		if there, statErr := c.root.Lstat(folder); statErr != nil || !there.IsDir() {
			return err
		}
	}
	c.moved[folder] = err == nil || errors.Is(err, fs.ErrNotExist) // It has moved under another spelling.
	return nil
}

func (c *changes) writeStaged(ctx context.Context, w write) error {
	mode := fs.FileMode(0o666)
	if w.Executable {
		mode = 0o777
	}
	file, err := c.root.OpenFile(c.staged(w.Path), os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if errors.Is(err, fs.ErrExist) {
		return collision(w.Path)
	} else if err != nil {
		return err
	}
	err = writeItem(ctx, file, w.Item)
	if err == nil && w.replaces != nil {
		// A private file stays private, and a power cut leaves the old bytes or the new.
		mode = w.replaces.Mode().Perm() &^ 0o111
		if w.Executable {
			mode |= mode&0o444>>2 | 0o100
		}
		err = errors.Join(file.Chmod(mode), file.Sync())
	}
	return errors.Join(err, file.Close())
}

// writeItem stops soon after ctx ends, however large the item is.
func writeItem(ctx context.Context, file *os.File, item Item) error {
	for piece, err := range pieces(item.Open(), false) {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		if _, err := file.Write(piece); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// place moves a staged file to its name, and any file that it replaces to old. Claiming a new name
// first, and checking that a replaced file is still the one planned for, catches a racing writer.
func (c *changes) place(w write, old string) error {
	staged := c.staged(w.Path)
	if w.replaces == nil {
		claim, err := c.root.OpenFile(w.Path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if errors.Is(err, fs.ErrExist) {
			return collision(w.Path)
		} else if err != nil {
			return err
		}
		c.reversals = append(c.reversals, func() error { return c.root.Remove(w.Path) })
		if err := claim.Close(); err != nil {
			return err
		}
		return c.root.Rename(staged, w.Path)
	}
	if current, err := c.root.Lstat(w.Path); err != nil || !os.SameFile(current, w.replaces) {
		return collision(w.Path)
	}
	if err := c.root.Rename(w.Path, old); err != nil {
		return err
	}
	c.reversals = append(c.reversals, func() error { return c.root.Rename(old, w.Path) })
	return c.root.Rename(staged, w.Path)
}

func collision(name string) error {
	return fmt.Errorf("%q is the same name on this file system as another in the pad, "+
		"or another program has just written it; try a folder where letter case counts", name)
}

// undo takes a moved folder's files out one by one, since another program may have added its own.
func (c *changes) undo() error {
	var failures []error
	for _, reverse := range slices.Backward(c.reversals) {
		failures = append(failures, reverse())
	}
	made := slices.Clone(c.newFolders)
	for _, w := range c.writes {
		made = append(made, w.Path)
	}
	for _, name := range slices.Backward(made) {
		if c.hasMoved(name) {
			if err := c.root.Remove(name); !errors.Is(err, fs.ErrNotExist) {
				failures = append(failures, err)
			}
		}
	}
	return errors.Join(failures...)
}
