package mcp

import (
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/semaphore"
)

const (
	maxCallsInFlight = 64
	// Input is read on, so that cancellations arrive, until unfinished calls hold this much memory.
	maxQueuedBytes = 4 * maxMessageBytes
	// callOverhead is about what a waiting call costs beyond its message.
	callOverhead = 8 << 10
)

// errCancelled is the cause with which a call's context ends when the host withdraws the call.
var errCancelled = errors.New("the host cancelled the call")

// callQueue runs tool calls, and lets the host cancel one whether it is running or still waiting.
// Only one goroutine may call start.
type callQueue struct {
	unfinished   sync.WaitGroup
	slots, bytes *semaphore.Weighted
	cancels      sync.Map      // from a request's id to its *context.CancelCauseFunc
	lastOrdered  chan struct{} // closed when the latest ordered call has ended
}

func newCallQueue() *callQueue {
	return &callQueue{slots: semaphore.NewWeighted(maxCallsInFlight), bytes: semaphore.NewWeighted(maxQueuedBytes)}
}

// start queues a call whose message has this size. Ordered calls run one at a time, in the order of arrival.
func (q *callQueue) start(ctx context.Context, id string, size int, ordered bool, run func(context.Context)) {
	weight := int64(size) + callOverhead
	if q.bytes.Acquire(ctx, weight) != nil {
		return
	}
	var previous chan struct{}
	done := make(chan struct{})
	if ordered {
		previous, q.lastOrdered = q.lastOrdered, done
	}
	ctx, cancel := context.WithCancelCause(ctx)
	q.cancels.Store(id, &cancel)
	q.unfinished.Go(func() {
		defer func() {
			q.cancels.CompareAndDelete(id, &cancel)
			cancel(nil)
			close(done)
			q.bytes.Release(weight)
		}()
		if previous != nil {
			<-previous // A cancelled call waits too, or the next one would overtake this one's predecessor.
		}
		if q.slots.Acquire(ctx, 1) == nil {
			defer q.slots.Release(1)
			run(ctx)
		}
	})
}

// cancel does nothing for a call that is unknown or has ended.
func (q *callQueue) cancel(id string) {
	if cancel, found := q.cancels.Load(id); found {
		(*cancel.(*context.CancelCauseFunc))(errCancelled)
	}
}
