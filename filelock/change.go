package filelock

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/google/uuid"
)

// Change is what to make of a lock. An empty State or Context stays as it is.
type Change struct {
	State   State
	Context string // the file's purpose
	Reason  string // why, for the history
}

// Lock locks files that are not locked yet. It needs a Context; the State
// defaults to [LockedContext]. Either every file is locked or none is.
func (p *Project) Lock(ctx context.Context, actor Actor, change Change, paths ...string) ([]Record, error) {
	if err := checkText("context (the file's purpose)", change.Context, true); err != nil {
		return nil, err
	}
	change.State = cmp.Or(change.State, LockedContext)
	return p.changeEach(ctx, actor, change, paths, func(r Record) error {
		if r.State != Unlocked {
			return fmt.Errorf("%w: %q is already %s, for %q; see its history for who locked it",
				ErrRefused, r.FilePath, r.State, r.Context)
		}
		return nil
	})
}

// Update changes the state or purpose of tracked files, and so also finalizes
// and unlocks them. It accepts changed content only under a grant, which it uses
// up. A final lock gives way only to a confirmed actor, who may also unlock a
// changed file. Either every file is updated or none is.
func (p *Project) Update(ctx context.Context, actor Actor, change Change, paths ...string) ([]Record, error) {
	return p.changeEach(ctx, actor, change, paths, func(r Record) error {
		if r.State == Unlocked && change.State != Unlocked &&
			(change.State == "" || cmp.Or(strings.TrimSpace(change.Context), r.Context) == "") {
			return fmt.Errorf("%q is not locked; lock it first, with its purpose", r.FilePath)
		}
		return nil
	})
}

func (p *Project) changeEach(
	ctx context.Context, actor Actor, change Change, paths []string, admit func(Record) error,
) ([]Record, error) {
	change.Context = strings.TrimSpace(change.Context)
	if err := errors.Join(cmp.Or(change.State, Unlocked).validate(), checkText("context", change.Context, false),
		checkText("reason", change.Reason, false)); err != nil {
		return nil, err
	}
	var records []Record
	err := p.transact(ctx, actor, func(tx *transaction) error {
		var failures []error
		seen := map[string]bool{}
		for _, path := range paths {
			record, err := p.find(tx.doc, path)
			if err == nil && !seen[record.FilePath] {
				seen[record.FilePath] = true
				if err = admit(record); err == nil {
					err = tx.change(&record, change)
				}
				records = append(records, record)
			}
			failures = append(failures, err)
		}
		return errors.Join(append(failures, ctx.Err())...)
	})
	if err != nil {
		return nil, err
	}
	return records, nil
}

func (tx *transaction) change(r *Record, c Change) error {
	c.State = cmp.Or(c.State, r.State)
	if c.Context == r.Context || r.State == Unlocked && c.State == Unlocked {
		c.Context = ""
	}
	if c.State == Unlocked && len(r.History) == 0 {
		return nil
	}
	content, err := tx.read(r.FilePath)
	if r.State == Unlocked && c.State != Unlocked {
		err = whyNotLockable(r.FilePath, err)
	} else if isGone(err) && c.State != Unlocked {
		err = fmt.Errorf("%w: %q was moved, deleted or replaced; put it back, or unlock it", ErrRefused, r.FilePath)
	}
	gone := err != nil
	if gone && (c.State != Unlocked || !isGone(err)) {
		return err
	}
	edited := r.State != Unlocked && (gone || !r.holds(content))
	granted := tx.now.Before(r.GrantedUntil())
	if err := tx.permit(r, c, edited && !granted); err != nil {
		return err
	}
	r.ID = cmp.Or(r.ID, uuid.NewString())
	after := r.withHeader(content, c.State)
	if !bytes.Equal(after, content) {
		tx.headers = append(tx.headers, rewrite{r.FilePath, content, after})
	}
	tx.recordChange(r, c, after, edited && granted)
	return nil
}

func whyNotLockable(name string, readErr error) error {
	switch {
	case within(name, stateDir) || within(name, ".git"):
		return fmt.Errorf("%q belongs to git or to the lock state and cannot be locked", name)
	case isAbsent(readErr):
		return fmt.Errorf("%q does not exist in the project; check the path", name)
	case errors.Is(readErr, errNotRegular):
		return fmt.Errorf("%w; to lock a folder, name the files in it", readErr)
	}
	return readErr
}

// permit holds the rules of a lock.
func (tx *transaction) permit(r *Record, c Change, editedWithoutGrant bool) error {
	const askForGrant = "Restore the file, or ask with requestEdit ('padlock files request-edit') and try again"
	changed := fmt.Sprintf("%q has changed with no grant in force", r.FilePath)
	switch final := r.State == Locked; {
	case tx.actor.Confirmed && c.State == Unlocked:
		return nil
	case final && editedWithoutGrant && c.State != Unlocked:
		return fmt.Errorf("%w: %q is final and has changed. Restore it, or have a person run 'padlock files unlock'",
			ErrRefused, r.FilePath)
	case final && (c.State != Locked || c.Context != "") && !tx.actor.Confirmed:
		return personError{
			fmt.Sprintf("%q is final, for %q", r.FilePath, r.Context),
			"Only a person can lift or alter that lock, with 'padlock files unlock' or 'update' at a terminal",
		}
	case editedWithoutGrant && c.State == Unlocked:
		return personError{changed, askForGrant}
	case editedWithoutGrant:
		return fmt.Errorf("%w: %s. %s", ErrRefused, changed, askForGrant)
	}
	return nil
}

// recordChange adds the event for a permitted change, unless it changes nothing.
func (tx *transaction) recordChange(r *Record, c Change, content []byte, accepted bool) {
	e := tx.event(ActionUpdate, c.State, c.Reason)
	e.Context = c.Context
	if hash := digest(content); c.State != Unlocked && hash != r.ContentHash {
		e.ContentHash = hash
	}
	switch {
	case c.State == r.State && e.Context == "" && e.ContentHash == "":
		return
	case c.State == Unlocked:
		e.Action = ActionUnlock
	case r.State == Unlocked:
		e.Action = ActionLock
	case accepted:
		grant, _ := r.grant()
		e.Action, e.Reason = ActionAccept, cmp.Or(e.Reason, grant.Reason)
	case c.State == Locked && r.State != Locked:
		e.Action = ActionFinalize
	}
	tx.record(r, e)
}
