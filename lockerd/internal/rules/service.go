// Package rules holds the rules of a pad: who may write and read it, its
// quotas, states and leases, and the order in which they are checked. The same
// rules run on every store. Package httpapi puts them on the wire.
package rules

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/payments"
)

// Settings are the operator's choices.
type Settings struct {
	LeaseSeconds int64
	// MaxPadBytes bounds a pad that is made by create and append, and MaxDepositBytes one
	// that is deposited.
	MaxPadBytes, MaxDepositBytes int64
	// Retention, unless zero, is the age at which every pad is purged.
	Retention time.Duration
	// ClockPatience is how long a forward step of the clock must last before anything is
	// deleted on its account.
	ClockPatience time.Duration
	// QuotaBytes is the size of store at which new data is refused.
	QuotaBytes int64
	// MemberQuotaBytes is what a member may store, unless it has a quota of its own.
	MemberQuotaBytes int64
	// InviteOnly says that joining needs an invitation.
	InviteOnly bool
	// Verifier, unless nil, makes each pad cost PriceUnits.
	Verifier   *payments.Verifier
	PriceUnits int64
	Now        func() time.Time
	Log        *slog.Logger
}

// Service applies the rules to a store. Its methods return a [*Refusal] or a
// [*PaymentRequired] for a request that is turned down, and [store.ErrBusy] for
// one that was not tried; any other error means that the store failed,
// and a write may or may not have been kept.
type Service struct {
	settings Settings
	store    store.Store
	steady   steadyClock
	waiters  waiters
	ids      padIDs
	// knownMembers maps the digest of a token to a [knownMember].
	knownMembers sync.Map
	// bulk gives large writes their turns one at a time, so that a small write never waits
	// behind more than a few of them.
	bulk *semaphore.Weighted
	// usedBytes is the last measured size of the store, plus what was admitted since.
	usedBytes atomic.Int64
	// diskBytes is the last measured [store.Stats.DiskBytes].
	diskBytes atomic.Int64
	// failing is set by a failed write and cleared by a successful probe.
	failing atomic.Bool
	// nearQuota is set once the log has warned that the store is filling up.
	nearQuota atomic.Bool
}

// New seeds the demo pad and records the price. The caller keeps
// [Service.Maintain] running, and closes the store afterwards.
func New(ctx context.Context, backend store.Store, settings Settings) (*Service, error) {
	s := &Service{settings: settings, store: backend, bulk: semaphore.NewWeighted(1)}
	s.steadyNow()
	if err := backend.Update(ctx, s.seedDemo); err != nil {
		return nil, fmt.Errorf("seed the demo pad: %w", err)
	}
	if settings.Verifier != nil {
		if err := backend.Update(ctx, s.recordPrice); err != nil {
			return nil, fmt.Errorf("record the price: %w", err)
		}
	}
	_, err := s.Stats(ctx)
	return s, err
}

func (s *Service) now() int64 { return s.settings.Now().Unix() }

func (s *Service) seedDemo(r store.Reader) (store.Change, error) {
	if _, err := r.Pad(pad.DemoID); !errors.Is(err, store.ErrNotFound) {
		return store.Change{}, err
	}
	const century = 100 * 365 * 24 * 3600
	now := s.now()
	blocks, chain := pad.Demo()
	return store.Change{Blocks: linked(blocks, now), Pad: &store.Pad{
		ID: pad.DemoID, State: pad.Sealed, WriteKey: pad.DigestOf("demo-write-key"), Chain: chain,
		CreatedAt: now, ExpiresAt: now + century, SealedAt: now, MaxBlocks: pad.DefaultMaxBlocks,
		MaxBytes: pad.DefaultMaxPadBytes,
	}}, nil
}

// linked gives the blocks of a whole chain their places and their time.
func linked(blocks []pad.Block, now int64) []store.Block {
	stored := make([]store.Block, len(blocks))
	var prev pad.Hash
	for seq, block := range blocks {
		block.CreatedAt = now
		stored[seq] = store.Block{Seq: seq, Prev: prev, Block: block}
		prev = block.Hash
	}
	return stored
}

// update is [store.Store.Update], watched for the failures that /health reports. It wakes the
// requests that wait for the change.
func (s *Service) update(ctx context.Context, decide func(store.Reader) (store.Change, error)) error {
	var notices []string
	err := s.store.Update(ctx, func(r store.Reader) (store.Change, error) {
		change, err := decide(r)
		notices = change.Inbox.Notices
		return change, err
	})
	if err == nil {
		for _, notice := range notices {
			s.waiters.hear(notice)
		}
		return nil
	}
	if _, refused := errors.AsType[*Refusal](err); !refused && !errors.Is(err, store.ErrBusy) && ctx.Err() == nil {
		s.failing.Store(true)
	}
	return err
}

// admit charges new data to the store quota.
func (s *Service) admit(payloadBytes int64, records int) error {
	const recordBytes = 200 // a row and its index entries, roughly
	size := payloadBytes + int64(records)*recordBytes
	if s.usedBytes.Add(size) > s.settings.QuotaBytes {
		s.usedBytes.Add(-size)
		return errStoreFull
	}
	return nil
}

// findPad returns a pad in the state that the clock gives it, which the store may not have
// recorded yet.
func (s *Service) findPad(r store.PadReader, id string) (store.Pad, error) {
	if !pad.IsID(id) {
		return store.Pad{}, errNoPad
	}
	p, err := r.Pad(id)
	if errors.Is(err, store.ErrNotFound) {
		return p, errNoPad
	}
	p.State = s.stateOf(p)
	return p, err
}

// livePad finds a pad whose blocks are still there.
func (s *Service) livePad(r store.PadReader, id string) (store.Pad, error) {
	p, err := s.findPad(r, id)
	if err == nil && p.State == pad.Purged {
		return p, errPurged
	}
	return p, err
}

// WriteAccess names a pad and the key presented for it.
type WriteAccess struct {
	PadID string
	Key   pad.Digest
}

// ownPad finds a live pad for the holder of its write key.
func (s *Service) ownPad(r store.PadReader, w WriteAccess) (store.Pad, error) {
	p, err := s.livePad(r, w.PadID)
	if err == nil && !sameDigest(w.Key, p.WriteKey) {
		return p, errWriteKey
	}
	return p, err
}

// changeablePad is ownPad for a write. The demo's key is public, so it grants none.
func (s *Service) changeablePad(r store.PadReader, w WriteAccess) (store.Pad, error) {
	p, err := s.ownPad(r, w)
	if err == nil && p.ID == pad.DemoID {
		return p, errDemo
	}
	return p, err
}

// CheckWriter refuses a key that cannot write to its pad. It spares the daemon reading the
// body of such a request; the write itself checks the key again.
func (s *Service) CheckWriter(ctx context.Context, w WriteAccess) error {
	return s.store.ViewPad(ctx, w.PadID, func(r store.PadReader) error {
		_, err := s.changeablePad(r, w)
		return err
	})
}

// sameDigest never matches the zero digest, which stands both for a missing credential
// and for an imported one that could not be read.
func sameDigest(a, b pad.Digest) bool {
	return subtle.ConstantTimeCompare(a[:], b[:]) == 1 && a != pad.Digest{}
}

func optionalTime(seconds int64) *int64 {
	if seconds == 0 {
		return nil
	}
	return &seconds
}
