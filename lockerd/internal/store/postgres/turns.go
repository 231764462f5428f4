package postgres

import (
	"context"
	"sync"
	"time"

	"github.com/padlock-kit/padlock/lockerd/internal/store"
)

// turns makes one daemon's writers of a pad queue in memory, where waiting costs no
// connection. However many of them wait for a locked pad, other pads keep the pool.
type turns struct {
	mu     sync.Mutex
	queues map[string]*queue
}

type queue struct {
	// turn is full while a writer has its turn.
	turn    chan struct{}
	writers int
}

// take waits for a turn at the pad, and returns the function that ends it.
func (t *turns) take(ctx context.Context, padID string) (end func(), err error) {
	t.mu.Lock()
	q := t.queues[padID]
	if q == nil {
		q = &queue{turn: make(chan struct{}, 1)}
		t.queues[padID] = q
	}
	q.writers++
	t.mu.Unlock()
	leave := func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		q.writers--
		if q.writers == 0 {
			delete(t.queues, padID)
		}
	}
	select {
	case q.turn <- struct{}{}:
		return func() { <-q.turn; leave() }, nil
	case <-ctx.Done():
		err = ctx.Err()
	case <-time.After(lockPatience):
		err = store.ErrBusy
	}
	leave()
	return nil, err
}
