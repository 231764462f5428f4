package inboxtest_test

import (
	"context"
	"net"
	"net/url"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/padlock-kit/padlock/internal/test/testpg"
	"github.com/padlock-kit/padlock/lockerd"
	"github.com/padlock-kit/padlock/pad"
)

// On PostgreSQL a member's calls alternate between the daemons, so the waits below hear of the other's commits.

func waking(w *world) {
	ctx := w.Context()
	planner, worker := w.pair()
	nextTake := func(cause func(), from ...string) *pad.Task {
		w.Helper()
		taking := background(w, func() (*pad.Task, error) { return worker.await(longWait, from...) })
		w.awaitHeld(1)
		cause()
		return must(taking())
	}
	var id string
	equal(w, "after a send", nextTake(func() { id = planner.send(worker) }).Claim, 1)
	equal(w, "after a release", nextTake(func() { w.ok(worker.act(id, pad.ActRelease, 1)) }).Claim, 2)
	equal(w, "after a lapse", nextTake(func() { w.pass(lease) }, "planner").Claim, 3)

	stamp := planner.list(pad.ViewAll).Stamp
	listing := background(w, func() (pad.TaskList, error) {
		return planner.via().Tasks(ctx, pad.ViewAll, stamp, longWait)
	})
	watching := background(w, func() (pad.Task, error) { return planner.via().Task(ctx, id, pad.AsSender, longWait) })
	w.awaitHeld(2)
	w.ok(worker.act(id, pad.ActRenew, 3)) // That is news to nobody.
	w.ok(worker.finish(id, 3))
	equal(w, "the watched task", must(watching()).State, pad.TaskDone)
	equal(w, "the listed task", must(listing()).Tasks[0].State, pad.TaskDone)
	equal(w, "after a reopening", nextTake(func() { w.ok(planner.reopen(id)) }).Claim, 4)
}

func wakingAPool(w *world) {
	const pool = 24
	planner, worker := w.pair()
	choosy := background(w, func() (*pad.Task, error) { return worker.await(longWait, "later") })
	var takes []func() (*pad.Task, error)
	for range pool {
		takes = append(takes, background(w, func() (*pad.Task, error) { return worker.await(longWait) }))
	}
	w.awaitHeld(pool + 1)
	planner.send(worker)
	w.awaitHeld(pool)
	equal(w, "sends", w.tally(pool-1, func(int) error {
		return failure(planner.deliver(taskFor("worker")))
	})[""], pool-1)
	taken := map[string]bool{}
	for _, take := range takes {
		taken[must(take()).PadID] = true
	}
	equal(w, "different tasks", len(taken), pool)
	planner.send(worker)
	id := w.join("later").send(worker)
	equal(w, "the task of the one sender asked for", must(choosy()).PadID, id)
}

// Work between other members costs a pool nothing, and one task costs it far less than a look for each worker.
func idleWaits(w *world) {
	const pool, sends = 60, 5
	planner, worker := w.pair()
	for range pool {
		background(w, func() (*pad.Task, error) { return worker.await(longWait) })
	}
	w.awaitHeld(pool)
	before := w.looks.Load()
	for range sends {
		planner.send(planner)
	}
	planner.send(worker)
	w.awaitHeld(pool - 1)
	if looks := w.looks.Load() - before; looks > pool/2 {
		w.Fatalf("%d sends cost %d transactions", sends+1, looks)
	}
}

func waiterBound(w *world) {
	planner, worker := w.pair()
	worker.clients = worker.clients[:1] // The bound is each daemon's own.
	for range pad.MaxWaiters {
		background(w, func() (*pad.Task, error) { return worker.await(longWait) })
	}
	w.awaitHeld(pad.MaxWaiters)
	w.refused(pad.TooManyWaiters, failure(worker.await(longWait)))
	equal(w, "a take that does not wait", worker.take(), nil)
	equal(w, "another member's wait", must(planner.await(time.Millisecond)), nil)
	planner.send(worker)
	w.awaitHeld(pad.MaxWaiters - 1)
	equal(w, "a wait once there is room", must(worker.await(time.Millisecond)), nil)
}

func hangingUp(w *world) {
	planner, worker := w.pair()
	ctx, hangUp := context.WithCancel(w.Context())
	background(w, func() (*pad.Task, error) {
		return worker.via().Take(ctx, pad.TakeRequest{WaitMillis: pad.MaxWaitMillis}, pad.NewSecret())
	})
	w.awaitHeld(1)
	hangUp()
	w.awaitHeld(0)
	planner.expect(planner.send(worker), pad.TaskWaiting, "")
}

func stopping(w *world) {
	_, worker := w.pair()
	taking := background(w, func() (*pad.Task, error) { return worker.await(longWait) })
	w.awaitHeld(1)
	for _, service := range w.services {
		service.EndWaits()
	}
	equal(w, "a held take", must(taking()), nil)
	equal(w, "a later take", must(background(w, func() (*pad.Task, error) { return worker.await(longWait) })()), nil)
}

// A wait that runs out answers with what is true then, not with what was true when it began.
func unannouncedChanges(w *world) {
	planner, worker := w.pair()
	id := planner.send(worker)
	watching := background(w, func() (pad.Task, error) {
		return planner.via().Task(w.Context(), id, pad.AsSender, time.Second)
	})
	w.awaitHeld(1)
	w.exec(`UPDATE tasks SET state = 'cancelled'`)
	equal(w, "state", must(watching()).State, pad.TaskCancelled)
}

func TestWaitsOutliveTheListenersConnection(t *testing.T) {
	t.Parallel()
	server := testpg.Start(t)
	relay := startRelay(t, server.Port)
	address := must(url.Parse(server.Schema(t)))
	address.Host = relay.Addr().String()
	w := newWorld(t, lockerd.StoreConfig{DatabaseURL: address.String()})
	planner, worker := w.pair()
	planner.clients, worker.clients = planner.clients[:1], worker.clients[1:]
	for _, loseNotices := range []func(){
		func() {}, // This round shows that the listeners are in place.
		func() { relay.deafen.Store(true) },
	} {
		taking := background(w, func() (*pad.Task, error) { return worker.await(longWait) })
		w.awaitHeld(1)
		loseNotices()
		id := planner.send(worker)
		equal(w, "task", must(taking()).PadID, id)
	}
	equal(w, "a notice was lost", relay.dropped.Load(), true)
}

// relay stands between the daemons and PostgreSQL. It can drop notices and leave the connection open.
type relay struct {
	net.Listener
	deafen, dropped atomic.Bool
}

func startRelay(t *testing.T, port int) *relay {
	r := &relay{Listener: must(net.Listen("tcp", "127.0.0.1:0"))}
	t.Cleanup(func() { r.Close() })
	go func() {
		for {
			daemon, err := r.Accept()
			if err != nil {
				return
			}
			database, err := net.Dial("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
			if err != nil {
				daemon.Close()
				continue
			}
			go r.copy(database, daemon)
			go r.copy(daemon, database)
		}
	}()
	return r
}

func (r *relay) copy(to, from net.Conn) {
	const notification = 'A' // It is the type of that message in PostgreSQL's protocol.
	defer to.Close()
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		if r.deafen.Load() && buffer[0] == notification {
			r.dropped.Store(true)
		} else if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
