package tasks

import (
	"context"
	"sync"

	"github.com/padlock-kit/padlock/task"
)

// leases renews the server's claims for as long as its model makes calls. A host keeps a server
// running long after its model has stopped, and the task must then go back to the pool.
type leases struct {
	ctx context.Context

	mu       sync.Mutex
	inFlight int
	// called is closed, and replaced, whenever a call starts or ends.
	called chan struct{}
	stops  map[string]func() // by the id of the task's pad
}

func newLeases(ctx context.Context) *leases {
	return &leases{ctx: ctx, called: make(chan struct{}), stops: map[string]func(){}}
}

func (l *leases) calling() (done func()) {
	l.count(1)
	return func() { l.count(-1) }
}

func (l *leases) count(change int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.inFlight += change
	close(l.called)
	l.called = make(chan struct{})
}

// nextSign returns a channel that is closed once the model has been seen, from now on.
func (l *leases) nextSign() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.inFlight == 0 {
		return l.called
	}
	now := make(chan struct{})
	close(now)
	return now
}

func (l *leases) keep(mailbox *task.Mailbox, claim task.Claim) {
	sign := l.nextSign()
	l.replace(claim.PadID, mailbox.KeepWhen(l.ctx, claim, func(ctx context.Context) bool {
		select {
		case <-sign:
			sign = l.nextSign()
			return true
		case <-ctx.Done():
			return false
		}
	}))
}

func (l *leases) drop(padID string) { l.replace(padID, nil) }

// replace stops the renewal of a task's claim, and records another unless stop is nil.
func (l *leases) replace(padID string, stop func()) {
	l.mu.Lock()
	earlier := l.stops[padID]
	delete(l.stops, padID)
	if stop != nil {
		l.stops[padID] = stop
	}
	l.mu.Unlock()
	if earlier != nil {
		earlier() // It waits for a renewal that may need the lock.
	}
}

// close must not run beside a call.
func (l *leases) close() {
	for _, stop := range l.stops {
		stop()
	}
}
