package sqlite

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"time"

	"github.com/padlock-kit/padlock/lockerd/internal/store"
)

// A batch closes at either bound, which keeps the log and the wait short.
const (
	maxBatchWrites = 1024
	maxBatchBytes  = 4 << 20
	maxQueued      = 4096
)

// checkpointBytes is how much payload the log gathers before it is moved into the file. Writes
// wait meanwhile, and SQLite's own threshold would have them wait four times as long.
const checkpointBytes = 2 << 20

var errClosed = errors.New("the store is closed")

// write is one caller's turn in a batch.
type write struct {
	run    func(*batch) error
	result error
	done   chan struct{}
}

// Update implements [store.Store].
func (s *Store) Update(ctx context.Context, decide func(store.Reader) (store.Change, error)) error {
	return s.submit(ctx, func(b *batch) error {
		change, err := decide(b)
		if err == nil {
			b.apply(change)
		}
		return err
	})
}

// Probe implements [store.Store]. It writes a mebibyte, since on a full disk a
// small write still fits in the room that a failed one left in the log.
func (s *Store) Probe(ctx context.Context) error {
	for _, statement := range []string{`INSERT INTO probe VALUES (zeroblob(1 << 20))`, `DELETE FROM probe`} {
		if err := s.submit(ctx, func(b *batch) error { b.exec(statement, nil); return nil }); err != nil {
			return err
		}
	}
	return nil
}

// Expire implements [store.Store].
func (s *Store) Expire(ctx context.Context, now time.Time) error {
	var overdue bool
	err := s.view(ctx, func(c *conn) error {
		return c.scan(`SELECT EXISTS (SELECT 1 FROM pads WHERE state = 'open' AND expires_at <= ?)`,
			args{now.Unix()}, &overdue)
	})
	if err != nil || !overdue {
		return err
	}
	return s.submit(ctx, func(b *batch) error {
		b.expire(now.Unix())
		return nil
	})
}

// submit waits for the outcome even if ctx ends, since run uses the caller's memory.
func (s *Store) submit(ctx context.Context, run func(*batch) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	s.open.RLock()
	defer s.open.RUnlock()
	if s.closed {
		return errClosed
	}
	w := &write{run: run, done: make(chan struct{})}
	select {
	case s.queue <- w:
	default:
		return store.ErrBusy
	}
	<-w.done
	return w.result
}

// writeLoop commits whatever is queued as soon as the last sync has ended. Even
// a refusal waits for the commit, since it may rest on a write in its batch.
func (s *Store) writeLoop() {
	defer close(s.stopped)
	const unknownVersion = -1
	b := &batch{pads: map[string]store.Pad{}, dataVersion: unknownVersion}
	var witnessed int64
	var logged int
	var writes []*write
	for first := range s.queue {
		contended := len(writes) > 1
		writes = append(writes[:0], first)
		b.conn = <-s.writer
		err := b.transact(`BEGIN IMMEDIATE`, func() { writes = s.fill(b, writes, contended) })
		s.writer <- b.conn
		if b.withdraws {
			// Also after an error: the commit may have happened.
			err = errors.Join(err, s.epoch.advance())
		}
		if err != nil {
			b.dataVersion = unknownVersion
			err = fmt.Errorf("commit: %w", err)
		} else if b.commits != witnessed {
			witnessed = b.commits
			s.epoch.witness(witnessed)
		}
		for _, w := range writes {
			if err != nil {
				w.result = err
			}
			close(w.done)
		}
		clear(writes)
		logged += b.bytes
		if logged >= checkpointBytes || b.withdraws && s.diskIsTight() {
			logged = 0
			c := <-s.writer
			_ = c.checkpoint() // If it fails, the log only grows for a while.
			s.writer <- c
		}
	}
}

// checkpoint moves what it can from the log into the file, so that the next commit can reuse
// the log from its start.
func (c *conn) checkpoint() error { return c.script(`PRAGMA wal_checkpoint(PASSIVE)`) }

// fill runs the one write given and those that queue up behind it.
func (s *Store) fill(b *batch, writes []*write, contended bool) []*write {
	b.begin()
	for b.failure == nil {
		last := writes[len(writes)-1]
		last.result = last.run(b)
		if len(s.queue) == 0 && contended {
			runtime.Gosched() // under load, requests that are ready to run can still share this sync
		}
		if len(s.queue) == 0 || len(writes) == maxBatchWrites || b.bytes >= maxBatchBytes {
			break
		}
		writes = append(writes, <-s.queue)
	}
	b.finish()
	return writes
}
