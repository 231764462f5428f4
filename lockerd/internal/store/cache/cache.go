// Package cache wraps a store, and answers reads of small sealed pads from memory. A
// handoff is usually read just after it was sent, so pads are also kept as they are sealed.
package cache

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/pad"
)

const (
	maxBytes      = 6 << 20
	maxTickets    = 8 // for each pad
	recordBytes   = 400
	maxGeneration = time.Second
)

// Store is a [store.Store]. Only a purge or a revocation can change what it keeps, and
// either one moves the store's epoch, which empties the cache. The cache is also emptied
// when full, and each second, so that it cannot hide damage to the store for longer. No
// write ever consults it.
type Store struct {
	store.Store

	mu      sync.RWMutex
	epoch   int64
	emptied time.Time
	bytes   int64
	pads    map[string]entry
}

// entry is a sealed pad with all of its blocks and some of its tickets.
type entry struct {
	pad     store.Pad
	blocks  []store.Block
	tickets []store.Ticket
}

// Wrap puts a cache in front of backend, unless backend has no epoch.
func Wrap(backend store.Store) store.Store {
	if _, known := backend.Epoch(); !known {
		return backend
	}
	return &Store{Store: backend}
}

// ViewPad implements [store.Store].
func (s *Store) ViewPad(ctx context.Context, id string, read func(store.PadReader) error) error {
	// The epoch is taken first, so that what is read cannot outlive a purge that races the read.
	epoch, _ := s.Epoch()
	if held, found := s.get(epoch, id); found {
		return read(&replayer{entry: held, ctx: ctx, cache: s, epoch: epoch})
	}
	var seen recorder
	err := s.Store.ViewPad(ctx, id, func(r store.PadReader) error {
		seen.PadReader = r
		return read(&seen)
	})
	if err == nil {
		s.keep(epoch, seen.entry)
	}
	return err
}

// Update implements [store.Store].
func (s *Store) Update(ctx context.Context, decide func(store.Reader) (store.Change, error)) error {
	epoch, _ := s.Epoch()
	var made entry
	err := s.Store.Update(ctx, func(r store.Reader) (store.Change, error) {
		seen := auditRecorder{Reader: r}
		change, err := decide(&seen)
		made = entry{}
		if change.Pad != nil && change.Pad.Row == 0 {
			made = entry{*change.Pad, change.Blocks, change.Tickets}
		} else if change.Pad != nil && change.Pad.Row == seen.row {
			made = entry{pad: *change.Pad, blocks: seen.blocks}
		}
		return change, err
	})
	if err == nil {
		s.keep(epoch, made)
	}
	return err
}

func (s *Store) current(epoch int64) bool {
	return epoch == s.epoch && time.Since(s.emptied) < maxGeneration
}

func (s *Store) get(epoch int64, id string) (entry, bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	held, found := s.pads[id]
	return held, found && s.current(epoch)
}

func isSmall(p store.Pad) bool {
	return p.Bytes <= pad.MaxSliceBytes && p.Blocks <= pad.DefaultMaxBlocks
}

// leasePending reports whether a read will change the ticket, which moves no epoch.
func leasePending(t store.Ticket) bool { return t.Type == pad.ReadOnce && t.LeaseStartedAt == 0 }

// keep stores an entry if its pad is sealed, small and whole.
func (s *Store) keep(epoch int64, e entry) {
	if e.pad.State != pad.Sealed || !isSmall(e.pad) || len(e.blocks) != e.pad.Blocks {
		return
	}
	e.tickets = slices.DeleteFunc(slices.Clone(e.tickets), leasePending)
	size := e.pad.Bytes + int64(1+len(e.blocks)+len(e.tickets))*recordBytes
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.current(epoch) || s.bytes+size > maxBytes {
		s.epoch, s.emptied, s.bytes, s.pads = epoch, time.Now(), 0, map[string]entry{}
	}
	s.bytes += size
	s.pads[e.pad.ID] = e
}

// recorder reads from the store, and notes what it finds.
type recorder struct {
	store.PadReader
	entry
}

func (r *recorder) Pad(id string) (p store.Pad, err error) {
	r.pad, err = r.PadReader.Pad(id)
	return r.pad, err
}

func (r *recorder) Blocks(p store.Pad, from, to int, visit func(store.Block) bool) error {
	return r.PadReader.Blocks(p, from, to, noting(&r.blocks, p, visit))
}

// noting returns a visitor that also puts the blocks of a small pad into seen, in place of any others.
func noting(seen *[]store.Block, p store.Pad, visit func(store.Block) bool) func(store.Block) bool {
	*seen = nil
	return func(block store.Block) bool {
		if isSmall(p) {
			*seen = append(*seen, block)
		}
		return visit(block)
	}
}

func (r *recorder) Ticket(p store.Pad, id string) (store.Ticket, error) {
	ticket, err := r.PadReader.Ticket(p, id)
	if err == nil {
		r.tickets = append(r.tickets, ticket)
	}
	return ticket, err
}

// auditRecorder notes the blocks that an Update reads, as sealing does.
type auditRecorder struct {
	store.Reader
	row    int64
	blocks []store.Block
}

func (r *auditRecorder) Blocks(p store.Pad, from, to int, visit func(store.Block) bool) error {
	r.row = p.Row
	return r.Reader.Blocks(p, from, to, noting(&r.blocks, p, visit))
}

// replayer reads from an entry, and asks the store only for a ticket that the entry lacks.
type replayer struct {
	entry
	ctx   context.Context
	cache *Store
	epoch int64
}

func (r *replayer) Pad(string) (store.Pad, error) { return r.pad, nil }

func (r *replayer) Blocks(_ store.Pad, from, to int, visit func(store.Block) bool) error {
	for _, block := range r.blocks {
		if from <= block.Seq && block.Seq <= to && !visit(block) {
			break
		}
	}
	return nil
}

func (r *replayer) Ticket(p store.Pad, id string) (ticket store.Ticket, err error) {
	for _, ticket := range r.tickets {
		if ticket.ID() == id {
			return ticket, nil
		}
	}
	err = r.cache.Store.ViewPad(r.ctx, p.ID, func(stored store.PadReader) (err error) {
		// An entry that was made from a deposit does not know its pad's row.
		p, err = stored.Pad(p.ID)
		if err == nil {
			ticket, err = stored.Ticket(p, id)
		}
		return err
	})
	if err == nil && !leasePending(ticket) && len(r.tickets) < maxTickets {
		r.tickets = append(slices.Clip(r.tickets), ticket)
		r.cache.keep(r.epoch, r.entry)
	}
	return ticket, err
}
