package postgres

import (
	"context"
	"errors"
	"sync"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/pad"
)

// maxLineRun bounds the Updates in one transaction of a line, so that its locks are held for well under [lockTurn].
const maxLineRun = 32

// errInLine means that an Update has done nothing yet, and must run again in its member's line.
var errInLine = errors.New("the write belongs in its member's line")

// caller is how an Update names the member for whom it acts: by id or by token.
type caller struct {
	id    int64
	token pad.Digest
}

// sorter is the inbox of an Update that has read nothing. It stops one that begins with its member.
type sorter struct {
	store.InboxReader
	tx *transaction
}

func (s sorter) divert(who caller, read func() (store.Member, error)) (store.Member, error) {
	if !s.tx.mayJoin() {
		return read()
	}
	s.tx.caller, s.tx.failure = who, errInLine
	return store.Member{}, errInLine
}

func (s sorter) LockMember(id int64) (store.Member, error) {
	return s.divert(caller{id: id}, func() (store.Member, error) { return s.InboxReader.LockMember(id) })
}

func (s sorter) MemberWithToken(token pad.Digest) (store.Member, error) {
	return s.divert(caller{token: token}, func() (store.Member, error) { return s.InboxReader.MemberWithToken(token) })
}

// lines lets a member's Updates share a commit. They must take turns in any case, since they lock the member
// or its tasks, and a commit that notifies holds a lock on the whole database until it is synced.
//
// The Updates in a line run one after another in one transaction, so each sees the changes before it.
// Those that arrive meanwhile make up the next transaction.
type lines struct {
	pool *pgxpool.Pool
	mu   sync.Mutex
	// waiting has an entry for as long as a goroutine serves that line.
	waiting map[caller][]*inLine
}

type inLine struct {
	ctx    context.Context
	decide func(store.Reader) (store.Change, error)
	result error
	done   chan struct{}
}

// update is [Store.Update], but for returning errAlone if the server has undone the shared transaction.
func (l *lines) update(ctx context.Context, who caller, decide func(store.Reader) (store.Change, error)) error {
	u := &inLine{ctx: ctx, decide: decide, done: make(chan struct{})}
	l.mu.Lock()
	waiting, served := l.waiting[who]
	l.waiting[who] = append(waiting, u)
	l.mu.Unlock()
	if !served {
		go l.serve(who)
	}
	<-u.done
	return u.result
}

func (l *lines) serve(who caller) {
	for run := l.next(who); run != nil; run = l.next(who) {
		// Even a refusal waits for the commit, since it may rest on a change before it.
		failure := l.transact(who, run)
		if failure != nil {
			// Those further back would each wait as long for a server or a lock, one run after another.
			for _, u := range l.takeRest(who) {
				u.result = errAlone
				close(u.done)
			}
		}
		for _, u := range run {
			if failure != nil {
				u.result = failure
			}
			close(u.done)
		}
	}
}

// next takes Updates from the front of a line. It ends a line that is empty, and then returns nil.
func (l *lines) next(who caller) []*inLine {
	l.mu.Lock()
	defer l.mu.Unlock()
	waiting := l.waiting[who]
	if len(waiting) == 0 {
		delete(l.waiting, who)
		return nil
	}
	count := min(len(waiting), maxLineRun)
	l.waiting[who] = waiting[count:]
	return waiting[:count]
}

func (l *lines) takeRest(who caller) (rest []*inLine) {
	l.mu.Lock()
	defer l.mu.Unlock()
	rest, l.waiting[who] = l.waiting[who], nil
	return rest
}

func (l *lines) transact(who caller, run []*inLine) error {
	tx := &transaction{ctx: context.Background(), pool: l.pool, writable: true}
	defer tx.end()
	// Two lines of one member could otherwise each lock a task that the other goes on to need.
	tx.unsent = tx.batch()
	tx.unsent.Queue(`SELECT FROM members WHERE id = $1 OR token = $2 FOR NO KEY UPDATE`, who.id, who.token[:])
	var growth totals
	var wrote bool
	for _, u := range run {
		if u.result = u.ctx.Err(); u.result != nil {
			continue
		}
		tx.locked = nil // An Update before this one may have changed them.
		var w write
		if w.Change, u.result = u.decide(tx); u.result == nil {
			w.before, u.result = tx.storedPad(w.Pad)
		}
		if tx.failure != nil {
			return aloneIfRefused(tx.failure)
		} else if u.result == nil {
			// The change travels with the next read, or with the commit.
			tx.unsent = tx.batch()
			before := tx.unsent.Len()
			growth = growth.plus(tx.queue(tx.unsent, w))
			wrote = wrote || tx.unsent.Len() > before
		}
	}
	if !wrote {
		return nil
	}
	return aloneIfRefused(tx.finish(tx.batch(), growth))
}
