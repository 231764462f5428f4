package lockerd

import "sync"

const maxCachedBytes = 8 << 20

// readCache keeps recent readings of sealed pads, each for the credential that
// earned it. It is emptied when the store's epoch moves, so it serves nothing
// revoked or purged; when it is full; and each second, so that it hides no damage
// to the store for longer. No write ever consults it.
type readCache struct {
	mu       sync.RWMutex
	epoch    int64
	bytes    int
	readings map[Query]Reading
}

func (c *readCache) get(epoch int64, query Query) (Reading, bool) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	reading, found := c.readings[query]
	return reading, found && epoch == c.epoch
}

func (c *readCache) put(epoch int64, query Query, reading Reading) {
	const overhead = 400
	size := overhead
	for _, block := range reading.Blocks {
		size += overhead + len(block.Payload)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.readings == nil || epoch != c.epoch || c.bytes+size > maxCachedBytes {
		c.epoch, c.bytes, c.readings = epoch, 0, map[Query]Reading{}
	}
	c.readings[query] = reading
	c.bytes += size
}

func (c *readCache) empty() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.readings = nil
}
