package httpapi

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"sync"
	"time"
)

const (
	// smallClaim is the most memory that an append, a slice of text or a short deposit needs.
	smallClaim = 160 << 10
	// evictableLag is how far behind a peer must be before another request may take its room.
	evictableLag = 500 * time.Millisecond
	// recheckEvery is how often a budget with waiters looks for peers that have fallen behind.
	recheckEvery = 50 * time.Millisecond
	// roomPatience is how long a request waits for room.
	roomPatience = 20 * time.Second
)

// budgets bound the memory of one direction of traffic. Small requests have a budget of
// their own, so that large ones cannot crowd them out.
type budgets struct{ small, large *budget }

func (b budgets) forSize(bytes int64) *budget {
	if bytes > smallClaim {
		return b.large
	}
	return b.small
}

// budget shares out memory among requests. One client may hold three quarters of it. When it
// runs out, the peers that are furthest behind lose their room, and the newest waiter is served
// first: however many requests have stalled, one that has just arrived waits only a moment.
type budget struct {
	mu       sync.Mutex
	size     int64
	used     int64
	byClient map[netip.Addr]int64
	holders  map[*claim]struct{}
	waiters  []*claim // oldest first
	recheck  *time.Timer
}

// claim is one request's part of a budget.
type claim struct {
	budget  *budget
	bytes   int64
	client  netip.Addr
	pace    *pace
	granted chan struct{}
}

func newBudget(size int64) *budget {
	return &budget{size: size, byClient: map[netip.Addr]int64{}, holders: map[*claim]struct{}{}}
}

// take reports whether the claim was granted within patience, which may be zero.
func (c *claim) take(ctx context.Context, patience time.Duration) bool {
	b := c.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	c.granted = make(chan struct{})
	if b.grant(c, sync.OnceValue(b.laggards)) {
		return true
	} else if patience == 0 {
		return false
	}
	b.waiters = append(b.waiters, c)
	b.scheduleRecheck()
	b.mu.Unlock()
	select {
	case <-c.granted:
	case <-ctx.Done():
	case <-time.After(patience):
	}
	b.mu.Lock()
	b.waiters = slices.DeleteFunc(b.waiters, func(waiter *claim) bool { return waiter == c })
	_, held := b.holders[c]
	return held
}

// release gives the room back, unless an eviction has taken it already.
func (c *claim) release() {
	b := c.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	b.remove(c)
	b.serveWaiters(func() []*claim { return nil })
}

func (b *budget) remove(c *claim) {
	if _, held := b.holders[c]; !held {
		return
	}
	delete(b.holders, c)
	b.used -= c.bytes
	b.byClient[c.client] -= c.bytes
	if b.byClient[c.client] == 0 {
		delete(b.byClient, c.client)
	}
}

func (b *budget) overShare(c *claim) bool { return b.byClient[c.client]+c.bytes > b.size/4*3 }

func (b *budget) fits(c *claim) bool { return b.used+c.bytes <= b.size && !b.overShare(c) }

// grant gives c its room if it can, evicting laggards as needed. A client that is over its
// share evicts only its own requests.
func (b *budget) grant(c *claim, laggards func() []*claim) bool {
	for i := 0; !b.fits(c); i++ {
		if i == len(laggards()) {
			return false
		}
		victim := laggards()[i]
		if _, held := b.holders[victim]; held && (victim.client == c.client || !b.overShare(c)) {
			b.remove(victim)
			victim.pace.evict()
		}
	}
	b.holders[c] = struct{}{}
	b.used += c.bytes
	b.byClient[c.client] += c.bytes
	close(c.granted)
	return true
}

// laggards lists the holders that may be evicted, furthest behind first.
func (b *budget) laggards() (found []*claim) {
	lags := map[*claim]time.Duration{}
	for holder := range b.holders {
		if lag := holder.pace.peer.lag(); lag > evictableLag {
			found, lags[holder] = append(found, holder), lag
		}
	}
	slices.SortFunc(found, func(x, y *claim) int { return cmp.Compare(lags[y], lags[x]) })
	return found
}

func (b *budget) serveWaiters(laggards func() []*claim) {
	for i := len(b.waiters) - 1; i >= 0; i-- {
		if b.grant(b.waiters[i], laggards) {
			b.waiters = slices.Delete(b.waiters, i, i+1)
		}
	}
}

func (b *budget) scheduleRecheck() {
	if b.recheck != nil || len(b.waiters) == 0 {
		return
	}
	b.recheck = time.AfterFunc(recheckEvery, func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.recheck = nil
		b.serveWaiters(sync.OnceValue(b.laggards))
		b.scheduleRecheck()
	})
}

// hold claims memory until the request ends, in place of any smaller claim. It returns
// [errOverloaded] if there is no room within patience.
func (x *exchange) hold(from budgets, bytes int64, patience time.Duration) error {
	if x.held != nil && x.held.bytes >= bytes {
		return nil
	}
	x.release()
	wanted := &claim{budget: from.forSize(bytes), bytes: bytes, client: x.api.clientOf(x.r), pace: &x.pace}
	if !wanted.take(x.r.Context(), patience) {
		return errOverloaded
	}
	x.held = wanted
	return nil
}

func (x *exchange) release() {
	if x.held != nil {
		x.held.release()
		x.held = nil
	}
}
