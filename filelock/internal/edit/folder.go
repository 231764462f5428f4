package edit

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/padlock-kit/padlock/filelock/internal/checkout"
	"github.com/padlock-kit/padlock/filelock/internal/record"
	"github.com/padlock-kit/padlock/internal/scope"
)

// changeFolder changes the lock of a folder or a glob. That lock covers new files. Each
// file that exists gets a lock of its own with it, so edits to different files still merge.
func (tx *Tx) changeFolder(folder *record.Lock, c Change) error {
	c.State = cmp.Or(c.State, folder.State)
	if c.Context == folder.Context || c.State == record.Unlocked {
		c.Context = ""
	}
	if folder.State == record.Unlocked && c.State == record.Unlocked {
		return nil
	}
	if err := cmp.Or(whyNotLockable(folder.Name, nil), tx.permit(*folder, c, false)); err != nil {
		return err
	}
	members, err := tx.members(*folder)
	if err != nil {
		return err
	}
	was := *folder
	e := tx.Event(record.Update, c.State, c.Reason)
	e.Context = c.Context
	tx.recordChange(folder, e, false)
	var failures []error
	for _, l := range members {
		failures = append(failures, tx.changeMember(l, was, *folder, c))
	}
	return errors.Join(failures...)
}

// members returns the own locks of the files that a folder's lock covers or that came with it.
func (tx *Tx) members(folder record.Lock) (members []record.Lock, err error) {
	if folder.Kind == record.KindGlob {
		if _, err := scope.New([]string{folder.Name}); err != nil {
			return nil, fmt.Errorf("%q is neither a file nor a glob that can be locked", folder.Name)
		}
	}
	names, err := tx.Visible(tx.ctx, folder.Base())
	if err != nil {
		return nil, err
	}
	names = slices.DeleteFunc(names, func(name string) bool {
		if !folder.Covers(name) || checkout.Within(name, checkout.StateDir) {
			return true
		}
		_, err := tx.files.Read(name)
		return checkout.IsAbsent(err) || errors.Is(err, checkout.ErrNotRegular)
	})
	if folder.State != record.Unlocked {
		locks, _, err := tx.State.All()
		if err != nil {
			return nil, err
		}
		for _, l := range locks {
			if l.Kind == "" && l.Folder == folder.Name {
				names = append(names, l.Name)
			}
		}
	} else if len(names) == 0 && folder.Kind == record.KindGlob {
		return nil, fmt.Errorf("%q does not exist in the project and matches no file; check the path", folder.Name)
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		l, err := tx.State.Get(name, "")
		if err != nil {
			return nil, err
		}
		members = append(members, l)
	}
	return members, nil
}

// changeMember carries the change from was to folder over to one file. A lock that the
// file has in its own right is only ever made stronger, and an exception stays one.
func (tx *Tx) changeMember(l, was, folder record.Lock, c Change) error {
	if was.State != record.Unlocked {
		l = l.Under(was)
	}
	switch {
	case l.State == record.Unlocked && was.State == record.Unlocked:
		c.Context = folder.Context
	case l.State == record.Unlocked:
		return nil
	case l.Folder != folder.Name && !record.Weaker(l.State, c.State):
		return nil
	case l.Folder != folder.Name:
		c.Context = ""
	case c.State == was.State:
		c.State = l.State
	}
	return tx.change(&l, c, true)
}

// placeInFolder names in an event the folder with whose lock a file is locked, or
// the folder whose lock would still cover a file that is being unlocked by itself.
func (tx *Tx) placeInFolder(l record.Lock, e *record.Event, withFolder bool) error {
	locking, unlocking := l.State == record.Unlocked, e.State == record.Unlocked
	if locking == unlocking || withFolder != locking {
		return nil
	}
	folder, err := tx.State.Covering(l.Name)
	e.Folder = folder.Name
	return err
}
