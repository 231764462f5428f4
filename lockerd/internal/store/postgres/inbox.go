package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/lockerd/internal/store/inboxsql"
)

const (
	// channel carries notices. Two stores in one database share it, which costs only needless wakes.
	channel = "padlock_inbox"
	notify  = `SELECT pg_notify('` + channel + `', $1)`
	// quietTime is how long a listener hears nothing before it tests that notices still arrive.
	quietTime = 3 * time.Second
)

func (tx *transaction) Inbox() store.InboxReader {
	if tx.mayJoin() {
		return sorter{tx.inboxWriter(), tx}
	}
	return tx.inboxWriter()
}

func (tx *transaction) inboxWriter() *inboxsql.Writer {
	if tx.inbox == nil {
		tx.inbox = inboxsql.NewWriter(inboxsql.Reader{Locks: tx.writable, Each: tx.eachInInbox})
	}
	return tx.inbox
}

func (tx *transaction) eachInInbox(query string, params, dest []any, visit func()) error {
	tx.needLocks()
	batch := tx.batch()
	batch.Queue(query, params...).Query(func(rows pgx.Rows) error {
		_, err := pgx.ForEachRow(rows, dest, func() error { visit(); return nil })
		return err
	})
	return tx.exchange(batch, exchangeTimeout)
}

func queueInbox(batch *pgx.Batch, inbox *inboxsql.Writer, w write) {
	queue := func(statement string, params ...any) { batch.Queue(statement, params...) }
	if w.Pad != nil {
		inbox.Charge(queue, w.before, *w.Pad)
	}
	inbox.Apply(queue, w.Inbox)
	for _, notice := range w.Inbox.Notices {
		batch.Queue(notify, notice)
	}
}

// Listen implements [store.Listener], on a connection of its own.
func (s *Store) Listen(ctx context.Context, heard func(notice string), missed func()) {
	for ctx.Err() == nil {
		s.listen(ctx, heard, missed)
		missed()
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
	}
}

// listen returns when its connection fails, or when a test notice does not come back. The
// test also finds a connection that died silently, and a pooler that drops notices.
func (s *Store) listen(ctx context.Context, heard func(string), missed func()) {
	conn, err := pgx.ConnectConfig(ctx, s.pool.Config().ConnConfig)
	if err != nil {
		return
	}
	defer conn.Close(context.WithoutCancel(ctx))
	started, cancel := context.WithTimeout(ctx, exchangeTimeout)
	defer cancel()
	if _, err := conn.Exec(started, `LISTEN `+channel); err != nil {
		return
	}
	missed() // Whatever was committed before this moment was not heard.
	for testing := false; ; {
		quiet, cancel := context.WithTimeout(ctx, quietTime)
		notice, err := conn.WaitForNotification(quiet)
		cancel()
		switch {
		case err == nil:
			testing = false
			heard(notice.Payload)
		case testing || ctx.Err() != nil || conn.IsClosed() || s.tend(ctx, notify, "") != nil:
			return
		default:
			testing = true
		}
	}
}
