package postgres

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/pad"
)

const (
	maxGroupSize = 128
	// groupPatience is how long a group waits for the one before it, so that a group which is
	// stuck holds up no other.
	groupPatience = 20 * time.Millisecond
)

// errAlone means that an Update wrote nothing, and must run again in a transaction of its own.
var errAlone = errors.New("the write cannot share a transaction")

// groups lets Updates share a transaction, and so its round trips and its sync. The Updates that
// arrive while one group is at work form the next group.
type groups struct {
	pool   *pgxpool.Pool
	mu     sync.Mutex
	latest *group
}

// group is one shared transaction. It looks up what each of its Updates reads first, lets them all
// decide, and commits their changes together.
//
// A group never waits for a locked pad: it skips the pad, whose Update then waits alone. Its Updates
// cannot see each other's changes, so each has another pad, which [turns] ensures, and locks nothing else.
type group struct {
	// groups.mu guards these until the group has started.
	size        int
	started     bool
	padIDs      []string
	requestKeys [][]byte

	// lookedUp is closed once these are set.
	lookedUp  chan struct{}
	pads      map[string]store.Pad
	requests  map[pad.Digest]store.Request
	lookupErr error

	// deciding counts the Updates that have neither given a change nor left.
	deciding sync.WaitGroup
	// mu guards tx and writes while Updates are deciding.
	mu     sync.Mutex
	tx     *transaction
	writes []write

	// ended is closed once commitErr is set.
	ended     chan struct{}
	commitErr error
}

// join adds an Update to the next group, and waits for that group's lookups. The function ask says
// what to look up. The caller must then call either [group.leave] or [group.commit].
func (gs *groups) join(ask func(*group)) *group {
	gs.mu.Lock()
	g := gs.latest
	if g == nil || g.started || g.size == maxGroupSize {
		previous := g
		g = &group{
			tx:       &transaction{ctx: context.Background(), pool: gs.pool, writable: true},
			lookedUp: make(chan struct{}), ended: make(chan struct{}),
		}
		gs.latest = g
		go gs.run(g, previous)
	}
	g.size++
	g.deciding.Add(1)
	ask(g)
	gs.mu.Unlock()
	<-g.lookedUp
	return g
}

func (gs *groups) run(g, previous *group) {
	if previous != nil {
		select {
		case <-previous.ended:
		case <-time.After(groupPatience):
		}
	}
	gs.mu.Lock()
	g.started = true
	gs.mu.Unlock()

	g.lookupErr = aloneIfRefused(g.lookUp())
	close(g.lookedUp)
	g.deciding.Wait()
	if g.tx.failure != nil {
		g.commitErr = errAlone // No change has been sent.
	} else {
		g.commitErr = aloneIfRefused(g.tx.write(g.writes...))
	}
	g.tx.end()
	g.writes = nil // The latest group is kept, and its payloads need not be.
	close(g.ended)
}

// aloneIfRefused turns the server's refusal of a statement into errAlone. The transaction is then
// certainly undone, and running each Update alone shows which of them was at fault. After any other
// failure, such as a lost connection, the commit may have happened.
func aloneIfRefused(err error) error {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.SeverityUnlocalized == "ERROR" {
		return errAlone
	}
	return err
}

func (g *group) lookUp() error {
	if len(g.padIDs) == 0 && len(g.requestKeys) == 0 {
		return nil
	}
	g.pads, g.requests = make(map[string]store.Pad, len(g.padIDs)), map[pad.Digest]store.Request{}
	batch := g.tx.batch()
	if len(g.padIDs) > 0 {
		batch.Queue(selectPads+`WHERE id = ANY ($1) FOR NO KEY UPDATE SKIP LOCKED`, g.padIDs).
			Query(each(scanPad, func(p store.Pad) { g.pads[p.ID] = p }))
	}
	if len(g.requestKeys) > 0 {
		batch.Queue(selectRequests+`WHERE key = ANY ($1)`, g.requestKeys).
			Query(each(scanRequest, func(r store.Request) { g.requests[r.Key] = r }))
	}
	return g.tx.exchange(batch, exchangeTimeout)
}

// read runs the later reads of one Update, which must lock nothing.
func (g *group) read(batch *pgx.Batch, timeout time.Duration) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	return aloneIfRefused(g.tx.exchange(batch, timeout))
}

func (g *group) leave() { g.deciding.Done() }

// commit returns when the whole group has been committed.
func (g *group) commit(w write) error {
	g.mu.Lock()
	g.writes = append(g.writes, w)
	g.mu.Unlock()
	g.deciding.Done()
	<-g.ended
	return g.commitErr
}

// mayJoin reports whether the transaction is an Update's first attempt, and has done nothing yet.
func (tx *transaction) mayJoin() bool {
	return tx.groups != nil && tx.untouched() && tx.ctx.Err() == nil
}

func (tx *transaction) join(ask func(*group)) {
	tx.group = tx.groups.join(ask)
	tx.groups, tx.failure = nil, tx.group.lookupErr
}

func (tx *transaction) leaveGroup() {
	if tx.group != nil {
		tx.group.leave()
		tx.group = nil
	}
}

// needLocks must precede a statement that may wait for a lock. It fails an Update that is in a group.
func (tx *transaction) needLocks() {
	if tx.group != nil && tx.failure == nil {
		tx.failure = errAlone
	}
}
