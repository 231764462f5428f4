package postgres

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/lockerd/internal/store/inboxsql"
)

const (
	// queueTimeout is longer than connectTimeout, so that a dead server is reported as such.
	queueTimeout = 3 * time.Second
	// exchangeTimeout bounds one round trip. It is longer than any lock_timeout.
	exchangeTimeout = 5 * time.Second
	// An Update waits lockPatience in all for a lock, but only lockTurn at a time. In between it
	// gives its connection back for a while, so locked rows cannot use up the pool.
	lockPatience = 3 * time.Second
	lockTurn     = 100 * time.Millisecond
	// maxAttempts bounds the reruns of an Update. Each one means that another Update won.
	maxAttempts = 64
)

// PostgreSQL's error codes.
const (
	uniqueViolation  = "23505"
	deadlockDetected = "40P01"
	lockNotAvailable = "55P03"
)

// transaction is the [store.Reader] of one View or Update. BEGIN travels with
// its first statements and COMMIT with its last, so an append takes two round
// trips, and a create without an idempotency key takes one.
type transaction struct {
	ctx      context.Context
	pool     *pgxpool.Pool
	conn     *pgxpool.Conn // nil until the first exchange
	writable bool
	// turns is nil outside an Update, and endTurn is nil until a turn is taken.
	turns   *turns
	endTurn func()
	locked  []store.Pad // as they were read
	// groups is nil unless the Update may still join a group. While it is in one, it has no conn.
	groups *groups
	group  *group
	// caller is set along with errInLine.
	caller caller
	// inbox is nil until it is needed.
	inbox *inboxsql.Writer
	// unsent, unless it is nil, holds statements that go before those of the next exchange.
	unsent *pgx.Batch
	// failure is the first failed exchange. Nothing is sent after it, even if the
	// caller of a read ignored the error.
	failure error
}

// View implements [store.Store].
func (s *Store) View(ctx context.Context, read func(store.Reader) error) error {
	tx := &transaction{ctx: ctx, pool: s.pool}
	defer tx.end()
	if err := read(tx); err != nil {
		return err
	}
	return tx.failure
}

// ViewPad implements [store.Store].
func (s *Store) ViewPad(ctx context.Context, _ string, read func(store.PadReader) error) error {
	return s.View(ctx, func(r store.Reader) error { return read(r) })
}

// Update implements [store.Store].
func (s *Store) Update(ctx context.Context, decide func(store.Reader) (store.Change, error)) (err error) {
	start := time.Now()
	for attempt := range maxAttempts {
		tx := &transaction{ctx: ctx, pool: s.pool, writable: true, turns: &s.turns}
		if attempt == 0 {
			tx.groups = &s.groups
		}
		err = tx.update(decide)
		if errors.Is(tx.failure, errInLine) {
			if err = s.lines.update(ctx, tx.caller, decide); !errors.Is(err, errAlone) {
				return err
			}
			continue
		}
		switch code := codeOf(tx.failure); {
		case errors.Is(tx.failure, errAlone):
		case code == lockNotAvailable && time.Since(start) < lockPatience:
			time.Sleep(lockTurn + rand.N(2*lockTurn))
		case code != uniqueViolation && code != deadlockDetected:
			return err
		}
	}
	return err
}

func (tx *transaction) update(decide func(store.Reader) (store.Change, error)) error {
	defer tx.end()
	change, err := decide(tx)
	if err != nil {
		return err
	}
	return tx.commit(change)
}

func codeOf(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Code
	}
	return ""
}

// untouched reports whether the transaction has read nothing, and so holds no lock.
func (tx *transaction) untouched() bool {
	return tx.conn == nil && tx.group == nil && tx.failure == nil
}

// batch starts the statements of the next exchange.
func (tx *transaction) batch() *pgx.Batch {
	if batch := tx.unsent; batch != nil {
		tx.unsent = nil
		return batch
	}
	batch := new(pgx.Batch)
	switch {
	case tx.conn != nil || tx.group != nil:
	case tx.writable:
		batch.Queue("BEGIN")
	default:
		batch.Queue("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
	}
	return batch
}

// exchange sends a batch and runs its callbacks, in one round trip.
func (tx *transaction) exchange(batch *pgx.Batch, timeout time.Duration) error {
	if tx.failure == nil {
		tx.failure = tx.ctx.Err()
	}
	if tx.failure == nil && tx.group != nil {
		tx.failure = tx.group.read(batch, timeout)
		return tx.failure
	}
	if tx.failure == nil && tx.conn == nil {
		tx.conn, tx.failure = acquire(tx.ctx, tx.pool)
	}
	if tx.failure != nil {
		return tx.failure
	}
	// Cancelling an exchange costs the connection, so a client that hangs up does not.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(tx.ctx), timeout)
	defer cancel()
	tx.failure = tx.conn.SendBatch(ctx, batch).Close()
	if codeOf(tx.failure) == lockNotAvailable {
		tx.failure = fmt.Errorf("%w: %w", store.ErrBusy, tx.failure)
	}
	return tx.failure
}

func acquire(ctx context.Context, pool *pgxpool.Pool) (*pgxpool.Conn, error) {
	queued, cancel := context.WithTimeout(ctx, queueTimeout)
	defer cancel()
	conn, err := pool.Acquire(queued)
	if err != nil && queued.Err() != nil && ctx.Err() == nil {
		return nil, store.ErrBusy
	}
	return conn, err
}

// end gives the connection back. A transaction that is still open has written
// nothing that will last, so its caller need not wait for the rollback.
func (tx *transaction) end() {
	const idle = 'I'
	tx.leaveGroup()
	if tx.endTurn != nil {
		tx.endTurn()
	}
	switch {
	case tx.conn == nil:
	case tx.conn.Conn().IsClosed() || tx.conn.Conn().PgConn().TxStatus() == idle:
		tx.conn.Release()
	default:
		go func() {
			defer tx.conn.Release() // which closes it if the rollback failed
			ctx, cancel := context.WithTimeout(context.Background(), exchangeTimeout)
			defer cancel()
			_, _ = tx.conn.Exec(ctx, "ROLLBACK")
		}()
	}
}
