package handoff

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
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
	change := changes{root: p.root, stage: durable.PartialPrefix + rand.Text()}
	if err := p.root.Mkdir(change.stage, 0o700); err != nil {
		return fmt.Errorf("nothing was written: %w", err)
	}
	err := change.make(ctx, p)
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
type changes struct {
	root      *os.Root
	stage     string
	reversals []func() error
}

func (c *changes) make(ctx context.Context, plan *savePlan) error {
	for i, w := range plan.writes {
		if err := c.writeStaged(ctx, c.staged(i), w); err != nil {
			return err
		}
	}
	for _, folder := range plan.newFolders {
		if err := c.root.Mkdir(folder, 0o777); errors.Is(err, fs.ErrExist) {
			continue // another spelling of it, where letter case does not count
		} else if err != nil {
			return err
		}
		c.reversals = append(c.reversals, func() error { return c.root.Remove(folder) })
	}
	for i, w := range plan.writes {
		if err := c.place(c.staged(i), w); err != nil {
			return err
		}
	}
	return nil
}

func (c *changes) staged(i int) string { return c.stage + "/" + strconv.Itoa(i) }

func (c *changes) writeStaged(ctx context.Context, staged string, w write) error {
	mode := fs.FileMode(0o666)
	if w.Executable {
		mode = 0o777
	}
	file, err := c.root.OpenFile(staged, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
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

// place moves a staged file to its name. Claiming a new name first, and
// checking that a replaced file is still the one planned for, catches both a
// racing writer and two names that this file system takes for one.
func (c *changes) place(staged string, w write) error {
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
	if err := c.root.Rename(w.Path, staged+".old"); err != nil {
		return err
	}
	c.reversals = append(c.reversals, func() error { return c.root.Rename(staged+".old", w.Path) })
	return c.root.Rename(staged, w.Path)
}

func collision(name string) error {
	return fmt.Errorf("%q is the same name on this file system as another in the pad, "+
		"or another program has just written it; try a folder where letter case counts", name)
}

func (c *changes) undo() error {
	var failures []error
	for _, reverse := range slices.Backward(c.reversals) {
		failures = append(failures, reverse())
	}
	return errors.Join(failures...)
}
