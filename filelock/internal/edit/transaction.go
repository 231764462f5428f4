// Package edit makes every change to a project's locks and scope, and holds the rules for who may make it.
package edit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"

	"github.com/padlock-kit/padlock/filelock/internal/checkout"
	"github.com/padlock-kit/padlock/filelock/internal/record"
	"github.com/padlock-kit/padlock/filelock/internal/state"
	"github.com/padlock-kit/padlock/internal/durable"
)

// writerWait is shorter than the minute after which some MCP hosts give up.
const writerWait = 45 * time.Second

// Project is a project's folder, open for writing.
type Project struct {
	checkout.Folder
	Root *os.Root
}

// Tx is one change to the state, with the headers that follow from it.
type Tx struct {
	Project
	State *state.State

	ctx      context.Context
	objects  *checkout.Objects
	files    checkout.Working
	actor    record.Actor
	now      time.Time
	settings settings
	changed  map[string]record.Lock // by the lock's file
	writes   []write
}

// write changes one file. A file that does not exist has nil content.
type write struct {
	name          string
	before, after []byte
	from          string // the name that the file has until then, if it is only renamed
}

// Run calls change as the project's only writer. If that fails or ctx ends, nothing is written.
func (p Project) Run(ctx context.Context, actor record.Actor, change func(*Tx) error) error {
	return p.run(ctx, actor, func(tx *Tx) (err error) {
		if tx.State, err = state.Read(p.Folder, tx.files); err != nil {
			return err
		}
		return change(tx)
	})
}

// run is [Project.Run] for a change that opens the state itself.
func (p Project) run(ctx context.Context, actor record.Actor, change func(*Tx) error) error {
	if err := record.CheckText("the actor's name", actor.Name, true); err != nil {
		return err
	}
	if err := p.makeLocalDir(); err != nil {
		return fmt.Errorf("create %s: %w", checkout.LocalDir, err)
	}
	writer, err := becomeWriter(ctx, p.Root, checkout.LocalDir+"/writer")
	if err != nil {
		return err
	}
	defer writer.Close()
	tx := &Tx{Project: p, ctx: ctx, actor: actor, now: time.Now(), changed: map[string]record.Lock{}}
	tx.objects = p.Objects()
	defer tx.objects.Close()
	if tx.files, err = tx.objects.Working(ctx, "."); err != nil {
		return err
	}
	if tx.settings, err = readSettings(tx.files); err != nil {
		return err
	}
	if err := change(tx); err != nil {
		return err
	}
	return tx.commit()
}

// makeLocalDir creates the folder of files that git must not see.
func (p Project) makeLocalDir() error {
	const ignore = checkout.LocalDir + "/.gitignore"
	if err := p.Root.MkdirAll(checkout.LocalDir, 0o777); err != nil || checkout.Exists(p.Dir, ignore) {
		return err
	}
	return p.Root.WriteFile(ignore, []byte("*\n"), 0o666)
}

// becomeWriter takes a lock that the system releases if the process dies.
func becomeWriter(ctx context.Context, root *os.Root, name string) (*flock.Flock, error) {
	// Creating the file through the root proves that no link leads it elsewhere.
	file, err := root.OpenFile(name, os.O_RDONLY|os.O_CREATE, 0o666)
	if err != nil {
		return nil, fmt.Errorf("take the write lock: %w", err)
	}
	file.Close()
	ctx, cancel := context.WithTimeout(ctx, writerWait)
	defer cancel()
	writer := flock.New(filepath.Join(root.Name(), name))
	if _, err = writer.TryLockContext(ctx, 5*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("another process still holds %s; try again: %w", writer.Path(), err)
	}
	return writer, err
}

// Event returns an event by the transaction's actor.
func (tx *Tx) Event(action record.Action, to record.State, reason string) record.Event {
	return record.Event{
		State: to, Timestamp: record.Timestamp(tx.now), Action: action, Actor: tx.actor.Name, Reason: reason,
		Confirmed: record.Confirmation(tx.actor),
	}
}

// Record adds an event to a lock, with no check of the rules.
func (tx *Tx) Record(l *record.Lock, e record.Event) {
	if l.ID == "" && e.ID == "" {
		e.ID = record.NewID(l.Name)
	}
	l.Add(e)
	tx.save(*l)
}

func (tx *Tx) save(l record.Lock) {
	tx.State.Put(l)
	tx.changed[state.FileOf(l)] = l
}

// replace plans to give a file new content.
func (tx *Tx) replace(name string, before, after []byte) {
	if !bytes.Equal(before, after) {
		tx.writes = append(tx.writes, write{name: name, before: before, after: after})
	}
}

// commit writes the state before the headers. A crash in between leaves only a
// stale header, which the next change to that file puts right.
func (tx *Tx) commit() error {
	afterState := tx.writes
	tx.writes = nil
	if len(tx.changed) > 0 || tx.State.Version == state.Version {
		tx.replaceState(checkout.StateFile, tx.State.Migrated())
	}
	for _, file := range slices.Sorted(maps.Keys(tx.changed)) {
		data, err := state.Encode(tx.changed[file])
		if err != nil {
			return err
		}
		tx.replaceState(file, data)
	}
	writes := append(tx.writes, afterState...)
	for i, w := range writes {
		if err := errors.Join(tx.ctx.Err(), tx.checkPresent(w.name)); err != nil {
			return errors.Join(err, tx.undo(writes[:i]))
		}
		if err := tx.apply(w); err != nil {
			return errors.Join(err, tx.undo(writes[:i]))
		}
	}
	return nil
}

func (tx *Tx) replaceState(file string, data []byte) {
	before, _ := tx.files.Read(file) // What cannot be read was refused earlier, or is being repaired.
	tx.replace(file, before, data)
}

func (tx *Tx) checkPresent(name string) error {
	for _, needed := range []string{checkout.StateFile, name} {
		if tx.files.LeavesOut(needed) {
			return fmt.Errorf("this sparse checkout leaves out %q; add its folder with 'git sparse-checkout add'",
				needed)
		}
	}
	return nil
}

// apply gives way to an editor that saved the file since it was read.
func (tx *Tx) apply(w write) error {
	if err := tx.Root.MkdirAll(path.Dir(w.name), 0o777); err != nil {
		return err
	}
	if w.from != "" {
		return tx.Root.Rename(w.from, w.name)
	}
	if current, _ := tx.Read(w.name); !bytes.Equal(current, w.before) {
		return fmt.Errorf("%q changed during the call; try again", w.name)
	}
	if w.after == nil && checkout.Within(w.name, checkout.StateDir) {
		return tx.Root.Remove(w.name)
	}
	return durable.Replace(tx.Root, w.name, w.after, 0o666)
}

func (tx *Tx) undo(done []write) error {
	var failures []error
	for _, w := range slices.Backward(done) {
		if w.from != "" {
			w.name, w.from = w.from, w.name
		}
		w.before, w.after = w.after, w.before
		failures = append(failures, tx.apply(w))
	}
	return errors.Join(failures...)
}
