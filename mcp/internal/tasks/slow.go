package tasks

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/padlock-kit/padlock/mcp/internal/tool"
)

// answerWithin is how long a call may go unanswered. Some hosts give up after a minute.
const answerWithin = 49 * time.Second

// slowCalls lets work outlast its call, as a long test run must. Such a call is answered with
// "running", and the next one with the same arguments waits for the same work.
type slowCalls struct {
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	parked  sync.Map // from a tool's name and arguments to the *work that no call waits for
}

type work struct {
	cancel context.CancelFunc
	done   chan struct{}
	result json.RawMessage
	err    error
}

func newSlowCalls(ctx context.Context) *slowCalls {
	ctx, stop := context.WithCancel(ctx)
	return &slowCalls{ctx: ctx, stop: stop}
}

func (s *slowCalls) wrap(name string, run tool.Handler) tool.Handler {
	return func(ctx context.Context, arguments json.RawMessage) (json.RawMessage, error) {
		key := name + string(arguments)
		earlier, _ := s.parked.LoadAndDelete(key)
		w, resumed := earlier.(*work)
		if !resumed {
			w = s.start(run, arguments)
		}
		select {
		case <-w.done:
		case <-ctx.Done():
			w.cancel()
			<-w.done
		case <-time.After(answerWithin):
			s.parked.Store(key, w)
			return tool.Encode(map[string]string{
				"state": "running", "next": "It goes on. Call " + name + " again with the same arguments.",
			})
		}
		return w.result, w.err
	}
}

func (s *slowCalls) start(run tool.Handler, arguments json.RawMessage) *work {
	ctx, cancel := context.WithCancel(s.ctx)
	w := &work{cancel: cancel, done: make(chan struct{})}
	s.running.Go(func() {
		defer close(w.done)
		defer cancel()
		defer func() {
			// The server's own recovery does not reach this goroutine.
			if cause := recover(); cause != nil {
				w.err = fmt.Errorf("the tool failed unexpectedly: %v", cause)
			}
		}()
		w.result, w.err = run(ctx, arguments)
	})
	return w
}

// close stops all work, and waits for it to end.
func (s *slowCalls) close() {
	s.stop()
	s.running.Wait()
}
