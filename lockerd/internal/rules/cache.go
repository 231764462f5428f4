package rules

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/pad"
)

const (
	maxCachedBytes   = 6 << 20
	maxCachedTickets = 8 // for each pad
	cachedOverhead   = 400
)

// sealedCache keeps small pads that were just sealed or read. Only a purge or a
// revocation can change what it holds, and either moves the store's epoch, which
// empties it. It is also emptied when full, and each second, so that it hides no
// damage to the store for longer. No write ever consults it.
type sealedCache struct {
	mu    sync.RWMutex
	epoch int64
	bytes int64
	pads  map[string]*sealedPad
}

// sealedPad is never changed once it is in the cache.
type sealedPad struct {
	pad     store.Pad
	blocks  []store.Block
	tickets []store.Ticket // some of them
}

// cacheView is the cache as of one epoch. Take it before reading the store: what
// is then read cannot outlive a purge or revocation that races the read.
type cacheView struct {
	cache *sealedCache // nil if the store has no epoch
	epoch int64
}

func (s *Service) cacheView() cacheView {
	if epoch, known := s.store.Epoch(); known {
		return cacheView{&s.sealed, epoch}
	}
	return cacheView{}
}

func fitsCache(p store.Pad) bool {
	return p.Bytes <= pad.MaxSliceBytes && p.Blocks <= pad.DefaultMaxBlocks
}

func (v cacheView) get(id string) *sealedPad {
	if v.cache == nil {
		return nil
	}
	v.cache.mu.RLock()
	defer v.cache.mu.RUnlock()
	if v.epoch != v.cache.epoch {
		return nil
	}
	return v.cache.pads[id]
}

// offer keeps a pad if it is sealed, small and whole, with the ticket if that
// has no lease still to open. The caller must not change the blocks afterwards.
func (v cacheView) offer(p store.Pad, blocks []store.Block, ticket store.Ticket) {
	if v.cache == nil || p.State != pad.Sealed || !fitsCache(p) {
		return
	}
	settled := ticket.Type == pad.ReadUnlimited || ticket.LeaseStartedAt != 0
	entry, size := sealedPad{pad: p, blocks: blocks}, p.Bytes+int64(p.Blocks+1)*cachedOverhead
	if held := v.get(p.ID); held != nil {
		if !settled || len(held.tickets) == maxCachedTickets || slices.Contains(held.tickets, ticket) {
			return
		}
		entry = *held
	} else if len(blocks) != p.Blocks {
		return
	}
	if settled {
		entry.tickets = append(slices.Clip(entry.tickets), ticket)
	}
	c := v.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.pads == nil || v.epoch != c.epoch || c.bytes+size > maxCachedBytes {
		c.epoch, c.bytes, c.pads = v.epoch, 0, map[string]*sealedPad{}
	}
	if c.pads[p.ID] == nil {
		c.bytes += size
	}
	c.pads[p.ID] = &entry
}

// offerDeposit copies the payloads, which lie in a request's larger buffer.
func (v cacheView) offerDeposit(change store.Change) {
	if v.cache == nil || !fitsCache(*change.Pad) {
		return
	}
	for i := range change.Blocks {
		change.Blocks[i].Payload = bytes.Clone(change.Blocks[i].Payload)
	}
	v.offer(*change.Pad, change.Blocks, change.Tickets[0])
}

func (c *sealedCache) empty() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pads = nil
}

// padReader is the part of a [store.Reader] that a read needs.
type padReader interface {
	Pad(id string) (store.Pad, error)
	Ticket(p store.Pad, id string) (store.Ticket, error)
	Blocks(p store.Pad, from, to int, visit func(store.Block) bool) error
}

// viewPad runs read on the cache if it has the pad, and on the store if not.
func (s *Service) viewPad(ctx context.Context, cache cacheView, id string, read func(padReader) error) error {
	if held := cache.get(id); held != nil {
		return read(cachedReader{held, ctx, s.store})
	}
	return s.store.View(ctx, func(r store.Reader) error { return read(r) })
}

type cachedReader struct {
	*sealedPad
	ctx   context.Context
	store store.Store
}

func (c cachedReader) Pad(string) (store.Pad, error) { return c.pad, nil }

func (c cachedReader) Blocks(_ store.Pad, from, to int, visit func(store.Block) bool) error {
	for _, block := range c.blocks {
		if from <= block.Seq && block.Seq <= to && !visit(block) {
			break
		}
	}
	return nil
}

func (c cachedReader) Ticket(p store.Pad, id string) (ticket store.Ticket, err error) {
	for _, ticket := range c.tickets {
		if ticket.ID() == id {
			return ticket, nil
		}
	}
	err = c.store.View(c.ctx, func(r store.Reader) (err error) {
		if p.Row == 0 { // a deposit does not learn its row
			if p, err = r.Pad(p.ID); err != nil {
				return err
			}
		}
		ticket, err = r.Ticket(p, id)
		return err
	})
	return ticket, err
}
