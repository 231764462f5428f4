package inboxtest_test

import (
	"context"
	"database/sql"
	"log/slog"
	"net/http/httptest"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/internal/test/testpg"
	"github.com/padlock-kit/padlock/lockerd"
	"github.com/padlock-kit/padlock/lockerd/internal/httpapi"
	"github.com/padlock-kit/padlock/lockerd/internal/rules"
	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/lockerd/internal/store/cache"
	"github.com/padlock-kit/padlock/lockerd/internal/store/postgres"
	"github.com/padlock-kit/padlock/lockerd/internal/store/sqlite"
	"github.com/padlock-kit/padlock/pad"
)

const (
	lease = pad.DefaultLeaseSeconds * time.Second
	// longWait is longer than patience, so a test fails if only the end of its hold wakes a request.
	longWait = pad.MaxWaitMillis * time.Millisecond
	patience = 30 * time.Second
)

// behaviours are run on each store, and share one PostgreSQL server.
var behaviours = map[string]func(*world){
	"joining": joining, "racing joins": racingJoins, "invitations": invitations, "member bound": memberBound,
	"quota": quota, "racing for quota": racingForQuota, "removal": removal, "removal of waiters": removalOfWaiters,
	"removal during a send": removalDuringASend, "privacy": privacy, "web pages": webPages,

	"order": order, "one winner": oneWinner, "repeats": repeats, "racing repeats": racingRepeats,
	"leases": leases, "third lapse": thirdLapse, "late results": lateResults, "giving up": givingUp,
	"replace and close": replaceAndClose, "reopening": reopening, "cancelling": cancelling,

	"racing messages": racingMessages, "news": news, "deleting": deleting, "thread bound": threadBound,
	"inbox bound": inboxBound, "bad requests": badRequests,

	"waking": waking, "waking a pool": wakingAPool, "idle waits": idleWaits, "waiter bound": waiterBound,
	"hanging up": hangingUp, "stopping": stopping, "unannounced changes": unannouncedChanges,
}

func TestOnSQLite(t *testing.T) {
	t.Parallel()
	runBehaviours(t, func(t *testing.T) lockerd.StoreConfig {
		return lockerd.StoreConfig{DBPath: filepath.Join(t.TempDir(), "locker.db")}
	})
}

func TestAcrossDaemonsOnPostgreSQL(t *testing.T) {
	t.Parallel()
	server := testpg.Start(t)
	runBehaviours(t, func(t *testing.T) lockerd.StoreConfig {
		return lockerd.StoreConfig{DatabaseURL: server.Schema(t)}
	})
}

func runBehaviours(t *testing.T, newStore func(*testing.T) lockerd.StoreConfig) {
	for name, behaviour := range behaviours {
		t.Run(name, func(t *testing.T) { behaviour(newWorld(t, newStore(t))) })
	}
}

// world is a store and its daemons, with a clock that a test can move.
type world struct {
	*testing.T
	// operator opens the store by itself, as the lockerd command does.
	operator lockerd.StoreConfig
	backend  store.Store
	services []*rules.Service
	urls     []string
	ahead    atomic.Int64
	// turn spreads requests over the daemons, and looks counts the transactions that find a member.
	turn, looks atomic.Int64
	// beforeNewTask runs once, between the decision to store a task and its commit.
	beforeNewTask atomic.Pointer[func()]
}

func newWorld(t *testing.T, config lockerd.StoreConfig) *world {
	w := &world{T: t, operator: config}
	if config.DatabaseURL == "" {
		w.startDaemon(must(sqlite.Open(config.DBPath, sqlite.Options{})))
		return w
	}
	for range 2 {
		w.startDaemon(must(postgres.Open(t.Context(), config.DatabaseURL, postgres.Options{})))
	}
	return w
}

func (w *world) startDaemon(backend store.Store) {
	log := slog.New(slog.DiscardHandler)
	watched := cache.Wrap(observed{backend, w})
	if listener, shared := backend.(store.Listener); shared {
		watched = struct {
			store.Store
			store.Listener
		}{watched, listener}
	}
	service := must(rules.New(w.Context(), watched, rules.Settings{
		LeaseSeconds: 600, MaxPadBytes: pad.DefaultMaxPadBytes, MaxDepositBytes: pad.LargestMaxPadBytes,
		QuotaBytes: 1 << 40, MemberQuotaBytes: 1 << 30, Log: log,
		Now: func() time.Time { return time.Now().Add(time.Duration(w.ahead.Load())) },
	}))
	go service.Maintain(w.Context())
	server := httptest.NewServer(httpapi.New(service, httpapi.Options{Log: log}))
	w.Cleanup(func() {
		service.EndWaits()
		server.Close()
		w.ok(backend.Close())
	})
	w.backend, w.services, w.urls = backend, append(w.services, service), append(w.urls, server.URL)
}

// observed is a store that serves a world's looks and beforeNewTask.
type observed struct {
	store.Store
	w *world
}

type countedReader struct {
	store.Reader
	store.InboxReader
	looks *atomic.Int64
}

func (o observed) View(ctx context.Context, read func(store.Reader) error) error {
	return o.Store.View(ctx, func(r store.Reader) error { return read(countedReader{r, r.Inbox(), &o.w.looks}) })
}

func (o observed) Update(ctx context.Context, decide func(store.Reader) (store.Change, error)) error {
	return o.Store.Update(ctx, func(r store.Reader) (store.Change, error) {
		change, err := decide(countedReader{r, r.Inbox(), &o.w.looks})
		if change.Inbox.NewTask != nil {
			if pause := o.w.beforeNewTask.Swap(nil); pause != nil {
				(*pause)()
			}
		}
		return change, err
	})
}

func (r countedReader) Inbox() store.InboxReader { return r }

func (r countedReader) MemberWithToken(token pad.Digest) (store.Member, error) {
	r.looks.Add(1)
	return r.InboxReader.MemberWithToken(token)
}

// pass moves the clock forward, and runs the daemons' upkeep.
func (w *world) pass(span time.Duration) {
	w.ahead.Add(int64(span))
	race(len(w.services), func(i int) {
		if err := w.services[i].Tend(w.Context()); err != nil {
			w.Error(err)
		}
	})
}

// exec runs SQL behind the daemons' backs, to reach a bound quickly.
func (w *world) exec(statement string) {
	w.Helper()
	if w.operator.DatabaseURL != "" {
		testpg.Exec(w, w.operator.DatabaseURL, statement)
		return
	}
	db := must(sql.Open("sqlite", w.operator.DBPath+"?_pragma=busy_timeout(30000)"))
	defer db.Close()
	must(db.Exec(statement))
}

// awaitHeld returns once the daemons hold exactly so many requests.
func (w *world) awaitHeld(want int64) {
	w.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(2 * time.Millisecond) {
		var held int64
		for _, service := range w.services {
			held += must(service.InboxStats(w.Context())).HeldRequests
		}
		if held == want {
			return
		} else if time.Now().After(deadline) {
			w.Fatalf("%d requests are held, want %d", held, want)
		}
	}
}

func (w *world) ok(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) refused(want pad.Reason, err error) {
	w.Helper()
	if client.ReasonOf(err) != want {
		w.Fatalf("got %v, want the refusal %s", err, want)
	}
}

func equal[T comparable](w *world, what string, got, want T) {
	w.Helper()
	if got != want {
		w.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func failure[T any](_ T, err error) error { return err }

func race(n int, run func(i int)) {
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() { run(i) })
	}
	group.Wait()
}

// tally races n calls and counts their refusals. A success counts under the empty reason.
func (w *world) tally(n int, call func(i int) error) map[pad.Reason]int {
	results := make([]error, n)
	race(n, func(i int) { results[i] = call(i) })
	counts := map[pad.Reason]int{}
	for _, err := range results {
		if err != nil && client.ReasonOf(err) == "" {
			w.Fatal(err)
		}
		counts[client.ReasonOf(err)]++
	}
	return counts
}

// background starts a call, and returns the function that waits for its result.
func background[T any](w *world, call func() (T, error)) func() (T, error) {
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = call()
		done <- err
	}()
	return func() (T, error) {
		w.Helper()
		select {
		case err := <-done:
			return value, err
		case <-time.After(patience):
			w.Fatal("a held request was not woken")
			panic("unreachable")
		}
	}
}
