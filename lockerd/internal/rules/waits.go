package rules

import (
	"context"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/pad"
)

// A held request waits on one topic: a member's inbox, a member's list of tasks, or one task,
// which is named by its pad's id. A notice is the topics that a commit touched, joined by spaces.

func inboxTopic(member int64) string { return "inbox:" + strconv.FormatInt(member, 10) }
func listTopic(member int64) string  { return "list:" + strconv.FormatInt(member, 10) }

func noticeOf(t store.Task) string {
	notice := t.PadID + " " + listTopic(t.Sender) + " " + listTopic(t.Addressee)
	if t.State == pad.TaskWaiting {
		return inboxTopic(t.Addressee) + " " + notice
	}
	return notice
}

// waiters are the requests that a daemon holds. The zero value is ready to use.
type waiters struct {
	mu       sync.Mutex
	topics   map[string]*topic
	byMember map[int64]int
	stopping bool
}

// topic is what the requests that wait on one thing share. Its waiters' mutex guards the first two fields.
type topic struct {
	requests int
	// changed is closed and replaced by each notice.
	changed chan struct{}
	// turn lets woken requests look one at a time. It guards exhausted, which is the value
	// of changed at which one of them found that there is nothing for any.
	turn      sync.Mutex
	exhausted chan struct{}
}

func (w *waiters) enter(member int64, name string) (*topic, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.topics == nil {
		w.topics, w.byMember = map[string]*topic{}, map[int64]int{}
	}
	if w.byMember[member] >= pad.MaxWaiters {
		return nil, Refuse(pad.TooManyWaiters,
			"%d requests already wait under this name; stop some, or use a second name", pad.MaxWaiters)
	}
	if w.topics[name] == nil {
		w.topics[name] = &topic{changed: make(chan struct{})}
	}
	w.byMember[member]++
	w.topics[name].requests++
	return w.topics[name], nil
}

func (w *waiters) leave(member int64, name string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.byMember[member]--
	w.topics[name].requests--
	if w.topics[name].requests == 0 {
		delete(w.topics, name)
	}
}

// next returns the channel that the topic's next notice closes, and whether the daemon is stopping.
func (w *waiters) next(t *topic) (changed chan struct{}, stopping bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return t.changed, w.stopping
}

func (t *topic) wake() {
	close(t.changed)
	t.changed = make(chan struct{})
}

func (w *waiters) hear(notice string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for name := range strings.FieldsSeq(notice) {
		if t := w.topics[name]; t != nil {
			t.wake()
		}
	}
}

func (w *waiters) wakeAll() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, t := range w.topics {
		t.wake()
	}
}

func (w *waiters) count() (requests int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, t := range w.topics {
		requests += int64(t.requests)
	}
	return requests
}

// EndWaits answers every held request now, and holds no later one. Their clients then ask
// again, of this daemon's successor or of another.
func (s *Service) EndWaits() {
	s.waiters.mu.Lock()
	s.waiters.stopping = true
	s.waiters.mu.Unlock()
	s.waiters.wakeAll()
}

// listen wakes this daemon's held requests for the commits of the others that share its store.
func (s *Service) listen(ctx context.Context) {
	if shared, ok := s.store.(store.Listener); ok {
		shared.Listen(ctx, s.waiters.hear, s.waiters.wakeAll)
	}
}

// watch says what a held request waits on.
type watch struct {
	topic func(member int64) string
	// exhausts says that if this request finds nothing, neither will any other on its topic.
	exhausts bool
}

// hold calls look until it finds something, waitMillis have passed, or the daemon stops. It
// looks again only after a notice, so an idle request costs the store nothing.
//
// A wait that finds nothing ends with one more look. On SQLite the operator's commands send no
// notice, so the last look may be of a task that has ended since, by a member who has been removed.
func (s *Service) hold(
	ctx context.Context, token pad.Digest, waitMillis int64, on watch, look func() (found bool, err error),
) error {
	if waitMillis < 0 || waitMillis > pad.MaxWaitMillis {
		return Refuse(pad.InvalidField, "wait_ms must be from 0 to %d", pad.MaxWaitMillis)
	}
	if found, err := look(); found || err != nil || waitMillis == 0 {
		return err
	}
	member, err := s.Authenticate(ctx, token)
	if err != nil {
		return err
	}
	t, err := s.waiters.enter(member, on.topic(member))
	if err != nil {
		return err
	}
	defer s.waiters.leave(member, on.topic(member))
	timeout := time.NewTimer(time.Duration(waitMillis) * time.Millisecond)
	defer timeout.Stop()
	for {
		changed, found, err := s.lookInTurn(t, on, look)
		if found || err != nil {
			return err
		}
		if changed != nil {
			select {
			case <-changed:
				continue
			case <-timeout.C:
			case <-ctx.Done():
				// A client that has closed only its own half of the connection still reads the reply.
				_, err := s.Authenticate(context.WithoutCancel(ctx), token)
				return err
			}
		}
		_, err = look()
		return err
	}
}

// lookInTurn returns the channel to wait on if it finds nothing, or nil if the daemon is stopping.
// When one task wakes a whole pool, the store is asked twice and not once for each worker.
func (s *Service) lookInTurn(
	t *topic, on watch, look func() (bool, error),
) (changed chan struct{}, found bool, err error) {
	t.turn.Lock()
	defer t.turn.Unlock()
	// The channel is taken before the look, so that no commit can fall between the two unnoticed.
	changed, stopping := s.waiters.next(t)
	if stopping {
		return nil, false, nil
	} else if changed == t.exhausted {
		return changed, false, nil
	}
	found, err = look()
	if on.exhausts && !found && err == nil {
		t.exhausted = changed
	}
	return changed, found, err
}
