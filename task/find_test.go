package task_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/padlock-kit/padlock/internal/test/mcptest"
	"github.com/padlock-kit/padlock/internal/test/testmember"
	"github.com/padlock-kit/padlock/internal/test/testproxy"
	"github.com/padlock-kit/padlock/pad"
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

func TestARepeatedIDMeansOneTaskOrIsRefused(t *testing.T) {
	l := newLiar(t)
	shows := func(m testmember.Member, id string, want pad.Link) {
		t.Helper()
		shown, _ := m.Padlock(0, "status", id, "--json")
		expectText(t, shown, want.PadID)
	}
	isAmbiguous := func(m testmember.Member, args ...string) {
		t.Helper()
		_, refusal := m.Padlock(2, args...)
		expectText(t, refusal, "more than one task fits")
	}
	secret, _ := l.planner.Padlock(0, "members", "export")
	fresh := func() testmember.Member { return testmember.New(t, l.url, "PADLOCK_MEMBER="+secret) }

	// A cancelled duplicate gives way to an open task, but never to an old result.
	first := l.send(l.planner, "worker", "dep", "Old.")
	l.planner.Padlock(0, "cancel", l.send(l.planner, "worker", "dep", "New.").PadID)
	shows(l.planner, "dep", first)
	l.worker.Padlock(0, "take")
	l.worker.Padlock(0, "reply", "dep", "--done", "-m", "Done.")
	isAmbiguous(l.planner, "review", "dep", "--merge")
	isAmbiguous(fresh(), "review", "dep", "--merge")

	// Of settled tasks, the newest is meant.
	l.planner.Padlock(0, "cancel", l.send(l.planner, "worker", "gone", "One.").PadID)
	last := l.send(l.planner, "worker", "gone", "Two.")
	l.planner.Padlock(0, "cancel", "gone")
	shows(fresh(), "gone", last)

	// A worker can do one id again and again, but a finish that may be a repeat is refused.
	for range 2 {
		l.send(l.planner, "worker", "daily", "Again.")
		l.worker.Padlock(0, "take")
		l.worker.Padlock(0, "reply", "daily", "--done", "-m", "Done.")
	}
	one := l.send(l.planner, "worker", "pair", "One.")
	l.send(l.planner, "worker", "pair", "Two.")
	l.worker.Padlock(0, "take")
	l.worker.Padlock(0, "take")
	l.worker.Padlock(0, "reply", one.PadID, "--done", "-m", "Done.")
	isAmbiguous(l.worker, "reply", "pair", "--done", "-m", "Done.")

	// A task that is passed on under its own id has two threads.
	l.send(l.planner, "worker", "fix", "Fix it.")
	l.worker.Padlock(0, "take")
	l.join("helper")
	l.send(l.worker, "helper", "fix", "Fix it for me.")
	isAmbiguous(l.worker, "reply", "fix", "-m", "For whom?")
	l.worker.Padlock(0, "cancel", "fix")
}

func TestOldTasksStayWithinReach(t *testing.T) {
	l := newLiar(t)
	l.join("other")
	settled := l.send(l.planner, "other", "settled", "Old.")
	l.planner.Padlock(0, "cancel", "settled")
	open := l.send(l.planner, "other", "live", "Old.")
	planner := l.planner.Serve()
	for range pad.MaxListedTasks {
		planner.OK("task_send", mcptest.Args{"to": "worker", "text": "More."})
	}
	l.send(l.planner, "worker", "live", "New.")
	secret, _ := l.planner.Padlock(0, "members", "export")
	fresh := testmember.New(t, l.url, "PADLOCK_MEMBER="+secret)
	_, refusal := fresh.Padlock(2, "cancel", "live")
	expectText(t, refusal, pad.ShortID(open.PadID))
	_, refusal = fresh.Padlock(2, "status", "settled")
	expectText(t, refusal, "newest tasks")
	fresh.Padlock(0, "status", settled.PadID)
	l.planner.Padlock(0, "status", pad.ShortID(settled.PadID))
}

func TestAnAnswerToAWithdrawnTaskDoesNotEndItsSuccessor(t *testing.T) {
	l := newLiar(t)
	l.send(l.planner, "worker", "fix", "Old.")
	l.worker.Padlock(0, "take")
	l.planner.Padlock(0, "cancel", "fix")
	next := l.send(l.planner, "worker", "fix", "New.")
	_, refusal := l.worker.Padlock(1, "reply", "fix", "--done", "-m", "The old one is done.")
	expectText(t, refusal, "the task is cancelled")
	l.worker.Padlock(0, "take")
	shown, _ := l.worker.Padlock(0, "status", "fix", "--json")
	expectText(t, shown, next.PadID)
}
