package sqlite

import (
	"context"
	"database/sql"
	"errors"

	"github.com/padlock-kit/padlock/lockerd/internal/store"
)

// conn is one connection and its compiled statements, used by one goroutine at
// a time. No statement takes a caller's context: an interrupt would roll back
// the other writes of a batch.
type conn struct {
	sql        *sql.Conn
	statements map[string]*sql.Stmt
	// failure is the first error from SQLite since the transaction began. SQLite
	// may have rolled back by itself, so nothing more may be written.
	failure error
	// executed counts the calls of exec.
	executed int
}

// args are a statement's parameters, in the type that database/sql demands.
type args = []any

func newConn(db *sql.DB) (*conn, error) {
	connection, err := db.Conn(context.Background())
	if err != nil {
		return nil, err
	}
	return &conn{sql: connection, statements: map[string]*sql.Stmt{}}, nil
}

func (c *conn) close() error {
	for _, statement := range c.statements {
		_ = statement.Close() // closing the connection reports what matters
	}
	return c.sql.Close()
}

func (c *conn) note(err error) error {
	if c.failure == nil {
		c.failure = err
	}
	return err
}

func (c *conn) prepared(query string) (*sql.Stmt, error) {
	if statement := c.statements[query]; statement != nil {
		return statement, nil
	}
	statement, err := c.sql.PrepareContext(context.Background(), query)
	if err != nil {
		return nil, err
	}
	c.statements[query] = statement
	return statement, nil
}

func (c *conn) script(text string) error {
	_, err := c.sql.ExecContext(context.Background(), text)
	return err
}

// exec runs a statement, unless the transaction has failed.
func (c *conn) exec(query string, params args) (result sql.Result) {
	if c.failure != nil {
		return nil
	}
	c.executed++
	statement, err := c.prepared(query)
	if err == nil {
		result, err = statement.Exec(params...)
	}
	c.failure = err
	return result
}

// insert is exec, and returns the new row's number.
func (c *conn) insert(query string, params args) (row int64) {
	if result := c.exec(query, params); c.failure == nil {
		row, c.failure = result.LastInsertId()
	}
	return row
}

// affect is exec, and returns how many rows changed.
func (c *conn) affect(query string, params args) (rows int64) {
	if result := c.exec(query, params); c.failure == nil {
		rows, c.failure = result.RowsAffected()
	}
	return rows
}

// each scans every row into dest and calls visit, until that returns false.
func (c *conn) each(query string, params, dest args, visit func() bool) error {
	statement, err := c.prepared(query)
	if err != nil {
		return c.note(err)
	}
	rows, err := statement.Query(params...)
	if err != nil {
		return c.note(err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(dest...); err != nil {
			return err
		}
		if !visit() {
			break
		}
	}
	return c.note(rows.Err())
}

// scan reads the first row, or returns [store.ErrNotFound].
func (c *conn) scan(query string, params args, dest ...any) error {
	missing := store.ErrNotFound
	if err := c.each(query, params, dest, func() bool { missing = nil; return false }); err != nil {
		return err
	}
	return missing
}

// transact commits what work did unless SQLite failed at any point.
func (c *conn) transact(begin string, work func()) error {
	c.failure = nil
	if c.exec(begin, nil); c.failure == nil {
		work()
		c.exec(`COMMIT`, nil)
	}
	if c.failure != nil {
		_ = c.script(`ROLLBACK`) // fails when SQLite has already rolled back
	}
	return c.failure
}

// fixed scans a BLOB into an array. A value of the wrong length is damage that
// the chain check reports, so it is not an error here.
type fixed []byte

func (f fixed) Scan(value any) error {
	blob, ok := value.([]byte)
	if !ok {
		return errors.New("a hash is not stored as a BLOB")
	}
	clear(f[copy(f, blob):])
	return nil
}
