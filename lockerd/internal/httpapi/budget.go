package httpapi

import (
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/padlock-kit/padlock/pad"
)

const (
	// largeBody is the size above which only deposits come.
	largeBody = 2 * pad.MaxBlockBytes
	// freeReply is the size up to which a reply costs no more than its connection.
	freeReply = 16 << 10
	// largestPooled keeps a rare huge buffer from staying in the pool.
	largestPooled = 256 << 10
)

// budgets bound the bytes that requests hold while a client is slow. They are
// apart so that neither readers nor large deposits can starve appends.
type budgets struct{ bodies, largeBodies, replies *semaphore.Weighted }

func newBudgets(maxPadBytes int64) budgets {
	return budgets{
		bodies:      semaphore.NewWeighted(32 << 20),
		largeBodies: semaphore.NewWeighted(16<<20 + 2*pad.MaxArchiveBytes(maxPadBytes)),
		replies:     semaphore.NewWeighted(32 << 20),
	}
}

func (b budgets) forBody(size int64) *semaphore.Weighted {
	if size > largeBody {
		return b.largeBodies
	}
	return b.bodies
}

// share is one request's part of a budget.
type share struct {
	budget *semaphore.Weighted
	bytes  int64
}

// resize gives back what is held, and reports whether size could be had instead.
func (s *share) resize(budget *semaphore.Weighted, size int64) bool {
	s.release()
	if budget.TryAcquire(size) {
		*s = share{budget, size}
	}
	return s.budget != nil
}

func (s *share) release() {
	if s.budget != nil {
		s.budget.Release(s.bytes)
	}
	*s = share{}
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

func takeBuffer() *[]byte {
	buffer := buffers.Get().(*[]byte)
	*buffer = (*buffer)[:0]
	return buffer
}

func returnBuffer(buffer *[]byte) {
	if cap(*buffer) <= largestPooled {
		buffers.Put(buffer)
	}
}
