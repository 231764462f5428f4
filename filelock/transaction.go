package filelock

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/padlock-kit/padlock/internal/durable"
)

// writerWait is shorter than the minute after which some MCP hosts give up.
const writerWait = 45 * time.Second

// transaction is one change to the state, with the headers that follow from it.
type transaction struct {
	*Project
	doc     *document
	actor   Actor
	now     time.Time
	dirty   bool
	headers []rewrite
}

type rewrite struct {
	name          string
	before, after []byte
}

// transact runs change as the project's only writer. If it fails, nothing is written.
func (p *Project) transact(ctx context.Context, actor Actor, change func(*transaction) error) error {
	if err := checkText("the actor's name", actor.Name, true); err != nil {
		return err
	}
	writer, err := p.becomeWriter(ctx)
	if err != nil {
		return fmt.Errorf("take the write lock in %s: %w", localDir, err)
	}
	defer writer.Close()
	before, err := p.read(StateFile)
	doc, err := p.parseRead(before, err)
	if err != nil {
		return err
	}
	tx := &transaction{Project: p, doc: doc, actor: actor, now: time.Now()}
	if doc.legacy {
		if err := tx.adopt(); err != nil {
			return err
		}
	}
	if err := change(tx); err != nil {
		return err
	}
	return tx.commit(before)
}

// becomeWriter takes a lock that the system releases if the process dies.
func (p *Project) becomeWriter(ctx context.Context) (*flock.Flock, error) {
	const name = localDir + "/writer"
	if err := p.makeLocalDir(); err != nil {
		return nil, err
	}
	// Creating the file through the root proves that it is inside the project.
	file, err := p.root.OpenFile(name, os.O_RDONLY|os.O_CREATE, 0o666)
	if err != nil {
		return nil, err
	}
	file.Close()
	ctx, cancel := context.WithTimeout(ctx, writerWait)
	defer cancel()
	writer := flock.New(filepath.Join(p.dir, name))
	if _, err = writer.TryLockContext(ctx, 5*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("another process still holds it; try again: %w", err)
	}
	return writer, err
}

// commit writes the state before the headers. A crash in between leaves only a
// stale header, which the next change to that file puts right.
func (tx *transaction) commit(before []byte) error {
	writes := tx.headers
	var state []byte
	if tx.dirty {
		var err error
		if state, err = tx.doc.encode(); err != nil {
			return err
		}
		writes = append([]rewrite{{StateFile, before, state}}, writes...)
	}
	for i, w := range writes {
		if err := tx.write(w); err != nil {
			return errors.Join(err, tx.undo(writes[:i]))
		}
	}
	if tx.dirty {
		tx.saveIndex(buildIndex(tx.doc, stampOf(state)))
	}
	return nil
}

// write gives way to an editor that saved the file since it was read.
func (tx *transaction) write(w rewrite) error {
	if current, _ := tx.read(w.name); !bytes.Equal(current, w.before) {
		return fmt.Errorf("%q changed during the call; try again", w.name)
	}
	return durable.Replace(tx.root, w.name, w.after, 0o666)
}

func (tx *transaction) undo(done []rewrite) error {
	var failures []error
	for _, w := range done {
		if w.name == StateFile && w.before == nil {
			failures = append(failures, tx.root.Remove(w.name))
		} else {
			failures = append(failures, tx.write(rewrite{w.name, w.after, w.before}))
		}
	}
	return errors.Join(failures...)
}

func (tx *transaction) event(action Action, state State, reason string) Event {
	e := Event{State: state, Timestamp: timestamp(tx.now), Action: action, Actor: tx.actor.Name, Reason: reason}
	if tx.actor.Confirmed {
		e.Confirmed = "terminal"
	}
	return e
}

func (tx *transaction) record(r *Record, e Event) {
	r.add(e)
	tx.doc.records[r.FilePath], tx.dirty = *r, true
}
