package task_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/padlock-kit/padlock/internal/test/testproxy"
)

func TestNamingATaskFetchesNoneThatCannotBeMeant(t *testing.T) {
	l := newLiar(t)
	l.send(l.planner, "worker", "held", "Do this.")
	l.worker.Padlock(0, "take")
	l.send(l.worker, "planner", "asked", "Answer this.")
	waiting := l.send(l.planner, "worker", "later", "Do that.")
	var fetched atomic.Int32
	l.lie(testproxy.On(waiting.PadID+"/export", func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		fetched.Add(1)
		next.ServeHTTP(w, r)
	}))
	l.worker.Padlock(0, "status", "held")
	l.worker.Padlock(0, "reply", "held", "--done", "-m", "Done.")
	l.worker.Padlock(0, "cancel", "asked")
	if fetched.Load() != 0 {
		t.Errorf("a task that only waits was fetched %d times", fetched.Load())
	}
	l.worker.Padlock(0, "status", "later")
	if fetched.Load() == 0 {
		t.Error("the task was shown without being fetched")
	}
}

func TestAnIDIsAmbiguousWhereverItsTasksWereSentFrom(t *testing.T) {
	l := newLiar(t)
	first := l.send(l.planner, "worker", "fix", "One.")
	secret, _ := l.planner.Padlock(0, "members", "export")
	l.send(l.join("elsewhere").With("PADLOCK_MEMBER="+strings.TrimSpace(secret)), "worker", "fix", "Two.")
	_, refusal := l.planner.Padlock(2, "cancel", "fix")
	expectText(t, refusal, "more than one task fits")

	l.worker.Padlock(0, "take")
	shown, _ := l.worker.Padlock(0, "status", "fix", "--json")
	expectText(t, shown, first.PadID)
	l.worker.Padlock(0, "take")
	_, refusal = l.worker.Padlock(2, "reply", "fix", "--done", "-m", "Which?")
	expectText(t, refusal, "more than one task fits")
}
