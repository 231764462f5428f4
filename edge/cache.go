package edge

import (
	"maps"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	maxAge           = time.Second
	rationsPerSecond = 2
)

// A cache asks the daemon for each target at most once in maxAge, and keeps
// failures like any other reply. It stays small because only nine targets are
// not rationed, and every miss drops the stale entries.
type cache struct {
	rations *rate.Limiter

	mu      sync.Mutex
	entries map[target]*entry
}

type entry struct {
	asked time.Time
	ready chan struct{} // closed once reply is set
	reply *reply
}

func newCache() *cache {
	return &cache{rations: rate.NewLimiter(rationsPerSecond, rationsPerSecond), entries: map[target]*entry{}}
}

// get returns a fresh reply. On a miss one caller runs fetch and the others wait for it.
func (c *cache) get(wanted target, fetch func() *reply) *reply {
	found, isNew := c.claim(wanted)
	if found == nil {
		return tooManyRanges
	}
	if isNew {
		found.fill(fetch)
	}
	<-found.ready
	return found.reply
}

// claim returns nil for a target whose ration is spent. The caller must fill a new entry.
func (c *cache) claim(wanted target) (found *entry, isNew bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	found = c.entries[wanted]
	if found != nil && !found.stale() {
		return found, false
	}
	if wanted.rationed && !c.rations.Allow() {
		return nil, false
	}
	maps.DeleteFunc(c.entries, func(_ target, e *entry) bool { return e.stale() })
	found = &entry{asked: time.Now(), ready: make(chan struct{}), reply: unavailable}
	c.entries[wanted] = found
	return found, true
}

// fill releases the waiting clients even if fetch panics.
func (e *entry) fill(fetch func() *reply) {
	defer close(e.ready)
	e.reply = fetch()
}

// stale counts age from the question, since the daemon may have read its store at once.
func (e *entry) stale() bool {
	select {
	case <-e.ready:
		return time.Since(e.asked) >= maxAge
	default:
		return false
	}
}
