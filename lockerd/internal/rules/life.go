package rules

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/pad"
)

const (
	// parallelPurges lets a store commit several purges with one sync.
	parallelPurges = 4
	duePerRound    = 256
	// sweepPatience is how long a request waits for the room that it has freed. Upkeep
	// finishes what is left.
	sweepPatience = 5 * time.Second
)

// stateOf is the pad's state by the clock. It does not wait for upkeep to mark or purge the
// pad, and it opens a pad again that was marked expired while the clock was wrong.
func (s *Service) stateOf(p store.Pad) pad.State {
	now := s.now()
	switch deleteAt := s.deleteAt(p); {
	case deleteAt != 0 && deleteAt <= now:
		return pad.Purged
	case p.State != pad.Open && p.State != pad.Expired:
		return p.State
	case p.ExpiresAt <= now:
		return pad.Expired
	}
	return pad.Open
}

// deleteAt is the end of the pad's life or of the retention period, whichever comes first.
// It is zero for a pad that has neither, or is purged.
func (s *Service) deleteAt(p store.Pad) int64 {
	if p.State == pad.Purged || p.ID == pad.DemoID {
		return 0
	}
	retained := p.CreatedAt + s.retentionSeconds()
	if s.settings.Retention > 0 && (p.DeleteAt == 0 || retained < p.DeleteAt) {
		return retained
	}
	return p.DeleteAt
}

func (s *Service) retentionSeconds() int64 { return int64(math.Ceil(s.settings.Retention.Seconds())) }

// purge is the one change that deletes a pad, whether its sender, its operator or the clock asks.
// A pad whose own life has ended goes by its sender's wish, too.
func purge(r store.Reader, padID string, now int64, bySender bool) (store.Change, error) {
	p, err := r.Pad(padID)
	change := store.Change{Pad: &p}
	if p.Member != 0 {
		change.Inbox, err = forgetTask(r.Inbox(), padID, bySender || p.DeleteAt != 0 && p.DeleteAt <= now, now)
	}
	if p.State != pad.Purged {
		p.State, p.DeleteAt = pad.Purged, now
	}
	return change, err
}

// Purge deletes pads for good, with their tickets and idempotency keys. [Sweep] then gives
// back the room of the large ones.
func Purge(ctx context.Context, backend store.Store, padIDs []string, now time.Time) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(parallelPurges)
	for _, id := range padIDs {
		group.Go(func() error {
			err := backend.Update(running, func(r store.Reader) (store.Change, error) {
				return purge(r, id, now.Unix(), false)
			})
			if errors.Is(err, store.ErrNotFound) {
				return nil // It was purged meanwhile, and has been forgotten.
			}
			return err
		})
	}
	return group.Wait()
}

// Sweep clears up after purges and abandoned deposits until nothing is left, or ctx ends.
func Sweep(ctx context.Context, backend store.Store, now time.Time) error {
	for {
		if worked, err := backend.Sweep(ctx, now); err != nil || !worked {
			return err
		}
	}
}

// Delete purges a pad for the holder of its write key, or for the member that made it, whose token then stands in for
// that key. Deleting it again changes nothing.
func (s *Service) Delete(ctx context.Context, w WriteAccess) (manifest pad.Manifest, err error) {
	err = s.update(ctx, func(r store.Reader) (store.Change, error) {
		switch p, err := s.findPad(r, w.PadID); {
		case err != nil:
			return store.Change{}, err
		case !sameDigest(w.Key, p.WriteKey):
			if me, err := authenticate(r.Inbox(), w.Key); err != nil && !errors.Is(err, errMemberToken) {
				return store.Change{}, err
			} else if err != nil || me.ID != p.Member {
				return store.Change{}, errWriteKey
			}
		case p.ID == pad.DemoID:
			return store.Change{}, errDemo
		}
		if err := checkDeletable(r.Inbox(), w.PadID); err != nil {
			return store.Change{}, err
		}
		change, err := purge(r, w.PadID, s.now(), true)
		manifest = s.manifestOf(*change.Pad)
		return change, err
	})
	if err == nil {
		_ = s.freeRoom(ctx, sweepPatience) // The pad is gone already, and upkeep tries again.
	}
	return manifest, err
}

// freeRoom sweeps for a limited time, and then measures the store so that the quota sees the
// room. Each step takes its turn among the large writes.
func (s *Service) freeRoom(ctx context.Context, patience time.Duration) (err error) {
	now, start := s.steadyNow(), time.Now()
	for worked := true; worked && err == nil && time.Since(start) < patience; {
		err = s.inTurn(ctx, func() (err error) {
			worked, err = s.store.Sweep(ctx, now)
			return err
		})
	}
	_, statsErr := s.Stats(ctx)
	return errors.Join(err, statsErr)
}

// purgeDue purges some of the pads whose life or retention period has ended, and reports
// whether more may be left.
func (s *Service) purgeDue(ctx context.Context, now time.Time) (more bool, err error) {
	createdBefore := int64(math.MinInt64)
	if s.settings.Retention > 0 {
		createdBefore = now.Unix() - s.retentionSeconds() + 1
	}
	var due []string
	err = s.store.View(ctx, func(r store.Reader) (err error) {
		due, err = r.DuePads(now.Unix(), createdBefore, duePerRound)
		return err
	})
	if err != nil {
		return false, err
	}
	more = len(due) >= duePerRound
	return more, Purge(ctx, s.store, slices.DeleteFunc(due, func(id string) bool { return id == pad.DemoID }), now)
}

// steadyClock remembers when the wall clock last agreed with the time that had passed.
type steadyClock struct {
	mu       sync.Mutex
	wall     time.Time
	agreedAt time.Time // Only its monotonic reading is used.
}

// steadyNow is the time for steps that cannot be undone. It ignores a forward step of the
// wall clock until that step has lasted for [Settings.ClockPatience].
func (s *Service) steadyNow() time.Time {
	const drift = 2 * time.Second
	c := &s.steady
	c.mu.Lock()
	defer c.mu.Unlock()
	wall, passed := s.settings.Now().Round(0), time.Since(c.agreedAt)
	if expected := c.wall.Add(passed); wall.Sub(expected) > drift && passed < s.settings.ClockPatience {
		return expected
	}
	c.wall, c.agreedAt = wall, time.Now()
	return wall
}
