package rules

import (
	"encoding/hex"
	"sync"
	"time"

	"github.com/google/uuid"
)

// A run of ids ends at either bound. At a person's pace, each id therefore has a start of its own.
const (
	idsInRun = 128
	runTime  = 250 * time.Millisecond
)

// padIDs makes the ids of new pads. The zero value is ready to use.
//
// An id is a version 4 UUID, except that pads which are made in a quick run share their first four digits.
// Several indexes are sorted by id, and a commit then changes one page of each, not one for every pad.
// Whoever knows one id of a run still lacks 106 random bits of any other, and [pad.ShortID] tells them apart.
type padIDs struct {
	mu    sync.Mutex
	start [2]byte
	left  int
	began time.Time
}

func (p *padIDs) next() string {
	id := uuid.New()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.left == 0 || time.Since(p.began) > runTime {
		p.start, p.left, p.began = [2]byte(id[:]), idsInRun, time.Now()
	}
	p.left--
	copy(id[:], p.start[:])
	return hex.EncodeToString(id[:])
}
