// Package sqlite connects the gate to a SQLite file.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/padlock-kit/padlock/gate/internal/source/sql/engine"
	"github.com/padlock-kit/padlock/gate/internal/source/sql/trace"
)

type conn struct {
	engine.Session
	writable bool
	result   []sqlite.ColumnInfo // of the described statement
	reads    []engine.Origin     // what the authorizer has seen
	unlocked os.FileInfo         // the file as it was opened, if it is read without locks
	file     string
}

// driverConn is what the gate needs of the driver's own connection.
type driverConn interface {
	sqlite.AuthorizerRegisterer
	ColumnInfo(query string) ([]sqlite.ColumnInfo, error)
}

// Open begins a transaction on an existing database.
func Open(ctx context.Context, file string, writable bool) (engine.Conn, error) {
	info, err := os.Stat(file)
	if err != nil || !info.Mode().IsRegular() {
		return nil, fmt.Errorf("there is no SQLite database at %s; check the path", file)
	}
	db := &conn{file: file, writable: writable}
	if writable {
		return db, db.open(ctx, "mode=rw&_pragma=foreign_keys(1)", "BEGIN IMMEDIATE")
	}
	const readOnly = "mode=ro&_pragma=query_only(1)"
	err = db.open(ctx, readOnly, "BEGIN")
	code := codeOf(err)
	if code != sqlite3.SQLITE_READONLY && code != sqlite3.SQLITE_CANTOPEN {
		return db, err
	}
	// SQLite makes two files beside a WAL database even to read it, which fails in a
	// read-only folder. If there is no log, the database file alone holds every row.
	if db.hasLog() {
		return nil, fmt.Errorf("%w; if its -wal or -journal file was left by a crash or a copy, "+
			"open the database once with its application, or let the gate write to its folder", err)
	}
	db.unlocked = info
	return db, db.open(ctx, readOnly+"&immutable=1", "BEGIN")
}

// hasLog reports whether some of the database's state lies outside its main file.
func (db *conn) hasLog() bool {
	file, err := filepath.EvalSymlinks(db.file)
	return err != nil || slices.ContainsFunc([]string{"-wal", "-journal"}, func(suffix string) bool {
		info, err := os.Stat(file + suffix)
		return err == nil && info.Size() > 0
	})
}

// checkUnchanged fails if an application wrote to a file that was read without locks.
func (db *conn) checkUnchanged() error {
	if db.unlocked == nil {
		return nil
	}
	now, err := os.Stat(db.file)
	if err != nil || !now.ModTime().Equal(db.unlocked.ModTime()) || now.Size() != db.unlocked.Size() {
		return errors.New("the database changed while it was being read; send the query again")
	}
	return nil
}

// codeOf returns SQLite's primary result code, or 0 for any other error.
func codeOf(err error) int {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok {
		return failure.Code() & 0xff
	}
	return 0
}

func (db *conn) open(ctx context.Context, options, begin string) (err error) {
	address := url.URL{
		Scheme:   "file",
		Path:     "/" + strings.TrimPrefix(filepath.ToSlash(db.file), "/"),
		RawQuery: options + "&_defensive=1&_pragma=busy_timeout(5000)",
	}
	db.Pool, err = sql.Open("sqlite", address.String())
	if err != nil {
		return err
	}
	if err := db.begin(ctx, begin); err != nil {
		db.Close()
		return fmt.Errorf("open %s: %w", db.file, err)
	}
	return nil
}

func (db *conn) begin(ctx context.Context, begin string) (err error) {
	db.SQL, err = db.Pool.Conn(ctx)
	if err != nil {
		return err
	}
	// With no room for an attached database, ATTACH and VACUUM INTO both fail.
	limits := map[int]int{sqlite3.SQLITE_LIMIT_ATTACHED: 0, sqlite3.SQLITE_LIMIT_LENGTH: engine.MaxValue}
	for limit, value := range limits {
		if _, err := sqlite.Limit(db.SQL, limit, value); err != nil {
			return err
		}
	}
	// The first read fixes the schema for the whole transaction.
	_, err = db.SQL.ExecContext(ctx, begin+"; SELECT count(*) FROM sqlite_schema")
	return err
}

func (db *conn) Commit(ctx context.Context) error {
	_, err := db.SQL.ExecContext(ctx, "COMMIT")
	return err
}

func (db *conn) raw(use func(driverConn) error) error {
	return db.SQL.Raw(func(conn any) error { return use(conn.(driverConn)) })
}

// guarded runs the agent's part of the work under the authorizer.
func (db *conn) guarded(work func() error) error {
	if err := db.raw(func(conn driverConn) error { return conn.RegisterAuthorizer(db.authorize) }); err != nil {
		return err
	}
	return errors.Join(work(), db.raw(func(conn driverConn) error { return conn.RegisterAuthorizer(nil) }))
}

func (db *conn) authorize(
	action sqlite.AuthorizerActionCode, first, second, _, _ string,
) sqlite.AuthorizerReturnCode {
	switch action {
	case sqlite.AuthAttach, sqlite.AuthDetach, sqlite.AuthTransaction, sqlite.AuthSavepoint:
		return sqlite.AuthorizerDeny
	case sqlite.AuthPragma:
		// Full-text search and ALTER TABLE use these two themselves.
		if first != "data_version" && first != "quick_check" {
			return sqlite.AuthorizerDeny
		}
	case sqlite.AuthRead:
		if strings.EqualFold(first, "sqlite_dbpage") {
			return sqlite.AuthorizerDeny
		}
		if second != "" {
			db.reads = append(db.reads, engine.Origin{Table: []string{first}, Column: second})
		}
	}
	return sqlite.AuthorizerOK
}

func (db *conn) Describe(_ context.Context, statement *trace.Statement) (engine.Description, error) {
	db.reads = []engine.Origin{}
	err := db.guarded(func() error {
		return db.raw(func(conn driverConn) (err error) {
			db.result, err = conn.ColumnInfo(statement.Text)
			return err
		})
	})
	// For a union, SQLite names the origin of one part only.
	described := engine.Description{Exact: statement.ReturnsOwnRows(), Reads: db.reads}
	for _, column := range db.result {
		o := engine.Origin{Column: column.OriginName}
		if column.TableName != "" {
			o.Table = []string{column.TableName}
		}
		described.Names, described.Origins = append(described.Names, column.Name), append(described.Origins, o)
	}
	return described, err
}

func (db *conn) Run(ctx context.Context, statement *trace.Statement, to engine.Receiver) (changed int64, err error) {
	text := statement.Text
	if statement.Effect == trace.Reads {
		text = keepDatesAsStored(text, db.result)
	}
	// The names are those of the statement as it was written, which text may not keep.
	var names []string
	for _, column := range db.result {
		names = append(names, column.Name)
	}
	err = db.guarded(func() error {
		return db.Query(ctx, text, func([]*sql.ColumnType) error { return to.Columns(names) },
			func(values []engine.Value) bool { return to.Row(values) || db.writable })
	})
	if err := db.checkUnchanged(); err != nil {
		return 0, err
	}
	if err == nil && db.writable {
		err = db.SQL.QueryRowContext(ctx, "SELECT changes()").Scan(&changed)
	}
	return changed, err
}

// keepDatesAsStored strips the declared types from a result that has dates, whose
// text the driver would otherwise parse.
func keepDatesAsStored(query string, result []sqlite.ColumnInfo) string {
	if !slices.ContainsFunc(result, func(c sqlite.ColumnInfo) bool {
		return slices.Contains([]string{"DATE", "DATETIME", "TIMESTAMP"}, strings.ToUpper(c.DeclType))
	}) {
		return query
	}
	names := make([]string, len(result))
	for i := range names {
		names[i] = "c" + strconv.Itoa(i)
	}
	return fmt.Sprintf("WITH sqlite_result(%s) AS (%s) SELECT +%s FROM sqlite_result",
		strings.Join(names, ","), query, strings.Join(names, ",+"))
}

func (db *conn) Withhold(err error) error {
	if codeOf(err) == sqlite3.SQLITE_ERROR {
		return errors.New("SQLite could not evaluate the statement; " + engine.Withheld)
	}
	return err
}
