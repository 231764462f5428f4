package edit

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/padlock-kit/padlock/filelock/internal/checkout"
	"github.com/padlock-kit/padlock/filelock/internal/header"
	"github.com/padlock-kit/padlock/filelock/internal/record"
)

// Move gives the locks on a file or in a folder a new name. It renames the file or folder
// too, unless that has been done already, as by 'git mv'.
func (tx *Tx) Move(fromPath, toPath, reason string) (moved []record.Record, err error) {
	from, fromErr := tx.Resolve(fromPath)
	to, toErr := tx.Resolve(toPath)
	if err := errors.Join(fromErr, toErr, record.CheckText("reason", reason, false),
		record.CheckText("the new path", toPath, true), whyNotLockable(to, nil)); err != nil {
		return nil, err
	}
	renames := checkout.Exists(tx.Dir, from)
	if info, err := os.Stat(filepath.Join(tx.Dir, to)); err == nil && info.IsDir() {
		if inside := path.Join(to, path.Base(from)); renames || checkout.Exists(tx.Dir, inside) {
			to = inside // As with mv, a folder that exists takes the file in.
		}
	}
	switch exists := checkout.Exists(tx.Dir, to); {
	case renames && exists:
		return nil, fmt.Errorf("both %q and %q exist; a move replaces nothing", from, to)
	case !renames && !exists:
		return nil, fmt.Errorf("neither %q nor %q exists; check the paths", from, to)
	case renames:
		tx.writes = append(tx.writes, write{name: to, from: from})
	}
	locks, damaged, err := tx.State.All()
	if len(damaged) > 0 {
		return nil, damaged[0]
	}
	failures := []error{err}
	for _, l := range locks {
		if l.State == record.Unlocked || l.Name != from && !strings.HasPrefix(l.Name, from+"/") {
			continue
		}
		rename := func(name string) string { return to + strings.TrimPrefix(name, from) }
		place, folder := rename(l.Name), ""
		if renames {
			place = l.Name
		}
		if strings.HasPrefix(l.Folder, from+"/") {
			folder = rename(l.Folder)
		}
		target, err := tx.move(l, destination{rename(l.Name), place, folder}, reason)
		moved, failures = append(moved, target.Record()), append(failures, err)
	}
	if len(moved) == 0 {
		failures = append(failures, fmt.Errorf("%q is not locked, and holds no locked file", from))
	}
	return moved, errors.Join(failures...)
}

// destination is where a lock moves to.
type destination struct {
	name   string
	place  string // where the file is until the transaction ends
	folder string // the new name of the lock's folder, if that moves with it
}

// move ends a lock and starts it again under another name, with the same id, state and purpose.
func (tx *Tx) move(l record.Lock, to destination, reason string) (record.Lock, error) {
	target, err := tx.State.Get(to.name, l.Kind)
	if err != nil {
		return target, err
	}
	if target.State != record.Unlocked {
		return target, fmt.Errorf("%w: %q has a lock of its own; unlock it first", record.ErrRefused, to.name)
	}
	folder, err := tx.State.Covering(to.name)
	if err != nil {
		return target, err
	}
	for _, held := range []record.Lock{l, folder} {
		if held.State == record.Locked && !tx.actor.Confirmed {
			return target, record.PersonError{
				Obstacle: fmt.Sprintf("%q is final, for %q", held.Name, held.Context),
				Advice:   "Only a person can make this move, with 'padlock files move' at a terminal",
			}
		}
	}
	arrival := tx.Event(record.Move, l.State, reason)
	arrival.Context, arrival.Path, arrival.Folder = l.Context, l.Name, cmp.Or(to.folder, folder.Name)
	arrival.ID = cmp.Or(l.ID, record.NewID(to.name))
	if l.Kind == "" && !l.Awaited() {
		content, err := tx.files.Read(to.place)
		if err != nil {
			return target, fmt.Errorf("move %q: %w", l.Name, whyNotLockable(to.place, err))
		}
		if l.Legacy {
			l.Import(record.Digest(content))
		}
		if !l.Holds(content) {
			return target, fmt.Errorf("%w: %q has changed since it was locked. Restore its content, move it, "+
				"and then ask with requestEdit ('padlock files request-edit')", record.ErrRefused, to.place)
		}
		after := content
		if path.Ext(to.name) != path.Ext(l.Name) || !header.Harmless(to.name, l.Body(content)) {
			after = tx.stamped(to.name, l.Body(content), record.Standing{ID: arrival.ID, State: l.State})
		}
		tx.replace(to.name, content, after)
		arrival.ContentHash = record.Digest(after)
	}
	departure := tx.Event(record.Move, record.Unlocked, reason)
	departure.Path = to.name
	tx.Record(&l, departure)
	tx.Record(&target, arrival)
	return target, nil
}

// followMove records the move of a locked file that was renamed behind the lock's back,
// if the file that l names has that lock's header. It leaves the moved lock in l.
func (tx *Tx) followMove(l *record.Lock) error {
	if l.State != record.Unlocked || l.Kind != "" {
		return nil
	}
	content, _ := tx.Read(l.Name) // A file that cannot be read shows no header.
	id := header.ID(l.Name, content)
	if id == "" {
		return nil
	}
	locks, _, err := tx.State.All()
	for _, old := range locks {
		if old.ID == id && old.State != record.Unlocked && !checkout.Exists(tx.Dir, old.Name) &&
			!tx.files.LeavesOut(old.Name) {
			*l, err = tx.move(old, destination{name: l.Name, place: l.Name}, "")
			break
		}
	}
	return err
}
