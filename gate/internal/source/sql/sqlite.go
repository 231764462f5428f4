package sql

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
	"time"

	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/padlock-kit/padlock/gate/internal/source"
	"github.com/padlock-kit/padlock/gate/internal/source/sql/trace"
)

type sqliteDB struct {
	pool     *sql.DB
	conn     *sql.Conn
	writable bool
	result   []sqlite.ColumnInfo // of the described statement
	reads    []origin            // what the authorizer has seen
}

// sqliteConn is what the gate needs of the driver's own connection.
type sqliteConn interface {
	sqlite.AuthorizerRegisterer
	ColumnInfo(query string) ([]sqlite.ColumnInfo, error)
}

func openSQLite(ctx context.Context, file string, writable bool) (database, error) {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
		return nil, fmt.Errorf("there is no SQLite database at %s; check the path", file)
	}
	options, begin := "mode=ro&_pragma=query_only(1)", "BEGIN"
	if writable {
		options, begin = "mode=rw&_pragma=foreign_keys(1)", "BEGIN IMMEDIATE"
	}
	address := url.URL{
		Scheme:   "file",
		Path:     "/" + strings.TrimPrefix(filepath.ToSlash(file), "/"),
		RawQuery: options + "&_defensive=1&_pragma=busy_timeout(5000)",
	}
	pool, err := sql.Open("sqlite", address.String())
	if err != nil {
		return nil, err
	}
	db := &sqliteDB{pool: pool, writable: writable}
	if err := db.begin(ctx, begin); err != nil {
		db.close()
		return nil, fmt.Errorf("open %s: %w", file, err)
	}
	return db, nil
}

func (db *sqliteDB) begin(ctx context.Context, begin string) (err error) {
	if db.conn, err = db.pool.Conn(ctx); err != nil {
		return err
	}
	// With no room for an attached database, ATTACH and VACUUM INTO both fail.
	for limit, value := range map[int]int{sqlite3.SQLITE_LIMIT_ATTACHED: 0, sqlite3.SQLITE_LIMIT_LENGTH: maxValue} {
		if _, err := sqlite.Limit(db.conn, limit, value); err != nil {
			return err
		}
	}
	// The first read fixes the schema for the whole transaction.
	_, err = db.conn.ExecContext(ctx, begin+"; SELECT count(*) FROM sqlite_schema")
	return err
}

func (db *sqliteDB) close() {
	if db.conn != nil {
		db.conn.Close()
	}
	db.pool.Close()
}

func (db *sqliteDB) commit(ctx context.Context) error {
	_, err := db.conn.ExecContext(ctx, "COMMIT")
	return err
}

func (db *sqliteDB) raw(use func(sqliteConn) error) error {
	return db.conn.Raw(func(conn any) error { return use(conn.(sqliteConn)) })
}

// guarded runs the agent's part of the work under the authorizer.
func (db *sqliteDB) guarded(work func() error) error {
	if err := db.raw(func(conn sqliteConn) error { return conn.RegisterAuthorizer(db.authorize) }); err != nil {
		return err
	}
	return errors.Join(work(), db.raw(func(conn sqliteConn) error { return conn.RegisterAuthorizer(nil) }))
}

func (db *sqliteDB) authorize(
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
			db.reads = append(db.reads, origin{[]string{first}, second})
		}
	}
	return sqlite.AuthorizerOK
}

func (db *sqliteDB) describe(_ context.Context, statement *trace.Statement) (description, error) {
	db.reads = []origin{}
	err := db.guarded(func() error {
		return db.raw(func(conn sqliteConn) (err error) {
			db.result, err = conn.ColumnInfo(statement.Text)
			return err
		})
	})
	// For a union, SQLite names the origin of one part only.
	described := description{exact: statement.ReturnsOwnRows(), reads: db.reads}
	for _, column := range db.result {
		o := origin{column: column.OriginName}
		if column.TableName != "" {
			o.table = []string{column.TableName}
		}
		described.names, described.origins = append(described.names, column.Name), append(described.origins, o)
	}
	return described, err
}

func (db *sqliteDB) run(
	ctx context.Context, statement *trace.Statement, emit func([]source.Cell) bool,
) (changed int64, err error) {
	text := statement.Text
	if statement.Effect == trace.Reads {
		text = keepDatesAsStored(text, db.result)
	}
	err = db.guarded(func() error {
		return eachRow(ctx, db.conn, text, nil, func(values []sqliteValue) bool {
			cells := make([]source.Cell, len(values))
			for i, value := range values {
				cells[i] = value.cell
			}
			return emit(cells) || db.writable
		})
	})
	if err == nil && db.writable {
		err = db.conn.QueryRowContext(ctx, "SELECT changes()").Scan(&changed)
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

func (db *sqliteDB) withhold(err error) error {
	if failure, ok := errors.AsType[*sqlite.Error](err); ok && failure.Code()&0xff == sqlite3.SQLITE_ERROR {
		return errors.New("SQLite could not evaluate the statement; " + withheld)
	}
	return err
}

// sqliteValue is a value of any storage class.
type sqliteValue struct {
	text string
	cell source.Cell
}

func (v *sqliteValue) Scan(value any) error {
	asCell := source.Text
	switch value := value.(type) {
	case nil:
		*v = sqliteValue{}
		return nil
	case int64, float64:
		v.text, asCell = fmt.Sprint(value), source.Number
	case time.Time:
		v.text = value.Format(time.RFC3339Nano)
	default:
		v.text = fmt.Sprintf("%s", value)
	}
	v.cell = asCell(v.text)
	return nil
}

func eachRow(ctx context.Context, conn *sql.Conn, query string, args []any, visit func([]sqliteValue) bool) error {
	rows, err := conn.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return err
	}
	values, targets := make([]sqliteValue, len(names)), make([]any, len(names))
	for i := range values {
		targets[i] = &values[i]
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil || !visit(values) {
			return err
		}
	}
	return rows.Err()
}
