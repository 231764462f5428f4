package edit

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/padlock-kit/padlock/filelock/internal/checkout"
	"github.com/padlock-kit/padlock/filelock/internal/record"
	"github.com/padlock-kit/padlock/filelock/internal/state"
)

// Change is what to make of a lock. An empty State or Context stays as it is.
type Change struct {
	State   record.State
	Context string // the file's purpose
	Reason  string // why, for the history
}

// Lock locks files, folders and globs that are not locked yet.
func (tx *Tx) Lock(c Change, paths []string) ([]record.Record, error) {
	c.State = cmp.Or(c.State, record.LockedContext)
	return tx.changeEach(c, paths, func(l *record.Lock) error {
		if l.State != record.Unlocked {
			return fmt.Errorf("%w: %q is already %s, for %q; see its history for who locked it",
				record.ErrRefused, l.Name, l.State, l.Context)
		}
		return nil
	})
}

// Update changes the state or purpose of locks, and accepts content that was edited under a grant.
func (tx *Tx) Update(c Change, paths []string) ([]record.Record, error) {
	return tx.changeEach(c, paths, func(l *record.Lock) error {
		if err := tx.followMove(l); err != nil {
			return err
		}
		if l.State == record.Unlocked && c.State != record.Unlocked &&
			(c.State == "" || cmp.Or(strings.TrimSpace(c.Context), l.Context) == "") {
			return fmt.Errorf("%q is not locked; lock it first, with its purpose", l.Name)
		}
		return nil
	})
}

func (tx *Tx) changeEach(c Change, paths []string, admit func(*record.Lock) error) ([]record.Record, error) {
	c.Context = strings.TrimSpace(c.Context)
	failures := []error{
		record.CheckState(cmp.Or(c.State, record.Unlocked)),
		record.CheckText("context", c.Context, false), record.CheckText("reason", c.Reason, false),
	}
	if err := errors.Join(failures...); err != nil {
		return nil, err
	}
	var records []record.Record
	seen := map[string]bool{}
	for _, path := range paths {
		l, err := Find(tx.Folder, tx.State, path)
		// The file may have been named twice, or been in a folder that this call changed.
		if _, done := tx.changed[state.FileOf(l)]; err == nil && !done && !seen[l.Name] {
			if err = admit(&l); err == nil && l.Kind != "" {
				err = tx.changeFolder(&l, c)
			} else if err == nil {
				err = tx.change(&l, c, false)
			}
		}
		if !seen[l.Name] {
			records = append(records, l.Record())
		}
		seen[l.Name], failures = true, append(failures, err)
	}
	return records, errors.Join(failures...)
}

// change changes the lock of one file. withFolder says that its folder's lock changes in the same way.
func (tx *Tx) change(l *record.Lock, c Change, withFolder bool) error {
	c.State = cmp.Or(c.State, l.State)
	if c.Context == l.Context || l.State == record.Unlocked && c.State == record.Unlocked {
		c.Context = ""
	}
	if l.State == record.Unlocked && c.State == record.Unlocked && len(l.Steps) == 0 {
		return nil
	}
	if err := tx.adopt(l); err != nil {
		return err
	}
	content, err := tx.files.Read(l.Name)
	gone := checkout.IsGone(err)
	switch {
	case l.State == record.Unlocked && c.State != record.Unlocked:
		err = whyNotLockable(l.Name, err)
	case gone && (c.State == record.Unlocked || l.Awaited()):
		err = nil
	case gone:
		err = fmt.Errorf("%w: %q was moved, deleted or replaced; put it back, record the move with "+
			"'padlock files move', or unlock it", record.ErrRefused, l.Name)
	}
	if err != nil {
		return err
	}
	edited := l.State != record.Unlocked && (gone && !l.Awaited() || !gone && !l.Holds(content))
	granted := l.IsGranted(tx.now)
	if err := tx.permit(*l, c, edited && !granted); err != nil {
		return err
	}
	e := tx.Event(record.Update, c.State, c.Reason)
	e.Context = c.Context
	if err := tx.placeInFolder(*l, &e, withFolder); err != nil {
		return err
	}
	if !gone {
		next := record.Standing{ID: cmp.Or(l.ID, record.NewID(l.Name)), State: c.State, Folder: e.Folder}
		if l.State != record.Unlocked {
			next.Folder = l.Folder
		}
		after := tx.stamped(l.Name, l.Body(content), next)
		tx.replace(l.Name, content, after)
		if hash := record.Digest(after); c.State != record.Unlocked && hash != l.ContentHash {
			e.ContentHash = hash
		}
	}
	tx.recordChange(l, e, edited && granted)
	return nil
}

// adopt gives a history of its own to a lock from Locker-MCP, or one that a file has only from its folder.
func (tx *Tx) adopt(l *record.Lock) error {
	switch {
	case l.Legacy:
		hash := ""
		if content, err := tx.files.Read(l.Name); err == nil && l.State != record.Unlocked {
			hash = record.Digest(content)
		} else if err != nil && !checkout.IsGone(err) {
			return err
		}
		l.ID = cmp.Or(l.ID, record.NewID(l.Name))
		l.Import(hash)
		tx.save(*l)
	case l.Inherited():
		e := tx.Event(record.Create, l.State, "")
		e.Context, e.Folder = l.Context, l.Folder
		tx.Record(l, e)
	}
	return nil
}

func whyNotLockable(name string, readErr error) error {
	switch {
	case checkout.Within(name, checkout.StateDir) || checkout.Within(name, ".git"):
		return fmt.Errorf("%q belongs to git or to the lock state and cannot be locked", name)
	case checkout.IsAbsent(readErr):
		return fmt.Errorf("%q does not exist in the project; check the path", name)
	}
	return readErr
}

// permit holds the rules of a lock.
func (tx *Tx) permit(l record.Lock, c Change, editedWithoutGrant bool) error {
	const askForGrant = "Restore the file, or ask with requestEdit ('padlock files request-edit') and try again"
	changed := fmt.Sprintf("%q has changed with no grant in force", l.Name)
	switch final := l.State == record.Locked; {
	case tx.actor.Confirmed && c.State == record.Unlocked:
		return nil
	case final && editedWithoutGrant && c.State != record.Unlocked:
		return fmt.Errorf("%w: %q is final and has changed. Restore it, or have a person run 'padlock files unlock'",
			record.ErrRefused, l.Name)
	case final && (c.State != record.Locked || c.Context != "") && !tx.actor.Confirmed:
		return record.PersonError{
			Obstacle: fmt.Sprintf("%q is final, for %q", l.Name, l.Context),
			Advice: "Only a person can lift or alter that lock, " +
				"with 'padlock files unlock' or 'update' at a terminal",
		}
	case editedWithoutGrant && c.State == record.Unlocked:
		return record.PersonError{Obstacle: changed, Advice: askForGrant}
	case editedWithoutGrant:
		return fmt.Errorf("%w: %s. %s", record.ErrRefused, changed, askForGrant)
	}
	return nil
}

// recordChange names the action of a permitted change and records it, unless it changes nothing.
func (tx *Tx) recordChange(l *record.Lock, e record.Event, accepted bool) {
	switch {
	case e.State == l.State && e.Context == "" && e.ContentHash == "":
		return
	case e.State == record.Unlocked:
		e.Action = record.Unlock
	case l.State == record.Unlocked:
		e.Action = record.Create
	case accepted:
		e.Action, e.Reason = record.Accept, cmp.Or(e.Reason, l.Grant.Reason)
	case e.State == record.Locked && l.State != record.Locked:
		e.Action = record.Finalize
	}
	tx.Record(l, e)
}
