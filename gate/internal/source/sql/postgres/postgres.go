// Package postgres connects the gate to a PostgreSQL server.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/padlock-kit/padlock/gate/internal/source"
	"github.com/padlock-kit/padlock/gate/internal/source/sql/engine"
	"github.com/padlock-kit/padlock/gate/internal/source/sql/trace"
)

type conn struct {
	pg       *pgconn.PgConn
	writable bool
	names    []string // of the described statement's columns
}

func parse(dsn string) (*pgconn.Config, error) {
	config, err := pgconn.ParseConfig(dsn)
	if err != nil || dsn == "" { // the library's error quotes the address
		return nil, errors.New("the PostgreSQL address is not valid; " +
			"write postgres://USER:PASSWORD@HOST:PORT/DATABASE, " +
			"with special characters in the password percent-encoded, and check any files that it names")
	}
	return config, nil
}

// Target checks an address, and describes it without its password.
func Target(dsn string) (source.Target, error) {
	config, err := parse(dsn)
	if err != nil {
		return source.Target{}, err
	}
	address := net.JoinHostPort(config.Host, strconv.Itoa(int(config.Port)))
	target := source.Target{Label: fmt.Sprintf("PostgreSQL %s on %s as %s", config.Database, address, config.User)}
	if config.Password != "" {
		target.Credentials = []string{config.Password}
	}
	return target, nil
}

// Open begins a transaction, if the role is one that the server can hold to it.
func Open(ctx context.Context, dsn string, writable bool) (engine.Conn, error) {
	config, err := parse(dsn)
	if err != nil {
		return nil, err
	}
	config.RuntimeParams["application_name"] = "padlock gate"
	config.BuildFrontend = func(r io.Reader, w io.Writer) *pgproto3.Frontend {
		frontend := pgproto3.NewFrontend(r, w)
		frontend.SetMaxBodyLen(engine.MaxValue)
		return frontend
	}
	pg, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	db := &conn{pg: pg, writable: writable}
	if err := db.begin(ctx); err != nil {
		db.Close()
		return nil, err
	}
	return db, nil
}

// powers finds a way for the role, or one that it can become, to act outside a
// read-only transaction.
const powers = `
	SELECT session_user, power FROM pg_catalog.pg_roles r, LATERAL (SELECT CASE
		WHEN rolsuper THEN 'is or can become a superuser'
		WHEN rolcreaterole THEN 'can create roles'
		WHEN rolreplication THEN 'can replicate the server'
		WHEN rolname IN ('pg_read_server_files', 'pg_write_server_files', 'pg_execute_server_program',
			'pg_signal_backend') THEN 'belongs to ' || rolname
		ELSE (SELECT 'can call ' || min(proname) FROM pg_catalog.pg_proc p
			WHERE proname IN ('pg_read_file', 'pg_read_binary_file', 'pg_ls_dir', 'lo_import', 'lo_export')
			AND pg_catalog.has_function_privilege(r.oid, p.oid, 'EXECUTE'))
		END AS power) found
	WHERE pg_catalog.pg_has_role(session_user, r.oid, 'MEMBER') AND power IS NOT NULL
	ORDER BY rolsuper DESC LIMIT 1`

func (db *conn) begin(ctx context.Context) error {
	begin := "BEGIN READ ONLY"
	if db.writable {
		begin = "BEGIN READ WRITE"
	}
	// The lexer relies on these two settings.
	begin += "; SET LOCAL standard_conforming_strings = on; SET LOCAL client_encoding = 'UTF8'"
	if deadline, ok := ctx.Deadline(); ok {
		// The server stops by itself even if the console dies first.
		begin += fmt.Sprint("; SET LOCAL statement_timeout = ", max(time.Until(deadline), 0).Milliseconds()+100)
	}
	if err := db.pg.Exec(ctx, begin).Close(); err != nil {
		return err
	}
	// Once a query has run, PostgreSQL refuses to make the transaction writable.
	found, err := db.texts(ctx, powers)
	if len(found) > 0 {
		return fmt.Errorf("the role %s %s, so PostgreSQL cannot hold it to reading; connect as a plain role, such as: "+
			"CREATE ROLE gate LOGIN PASSWORD '…'; GRANT SELECT ON ALL TABLES IN SCHEMA public TO gate",
			found[0][0], found[0][1])
	}
	return err
}

func (db *conn) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	db.pg.Close(ctx)
}

func (db *conn) Commit(ctx context.Context) error {
	err := db.pg.Exec(ctx, "COMMIT").Close()
	if _, refused := errors.AsType[*pgconn.PgError](err); err != nil && !refused {
		return fmt.Errorf("the connection broke during the commit; "+
			"check whether the change was made before you repeat it: %w", err)
	}
	return db.Withhold(err)
}

func (db *conn) Describe(ctx context.Context, statement *trace.Statement) (engine.Description, error) {
	// Preparing takes one statement only, and locks its tables against changes of shape.
	prepared, err := db.pg.Prepare(ctx, "", statement.Text, nil)
	if err != nil {
		return engine.Description{}, err
	}
	described := engine.Description{Exact: true}
	var tables, columns []string
	for _, field := range prepared.Fields {
		described.Names = append(described.Names, field.Name)
		tables = append(tables, fmt.Sprint(field.TableOID))
		columns = append(columns, fmt.Sprint(int16(field.TableAttributeNumber)))
	}
	db.names = described.Names
	origins, err := db.texts(ctx, `
		SELECT n.nspname, c.relname, a.attname
		FROM ROWS FROM (pg_catalog.unnest($1::oid[]), pg_catalog.unnest($2::int2[]))
			WITH ORDINALITY f(rel, num, position)
		LEFT JOIN pg_catalog.pg_attribute a ON a.attrelid = f.rel AND a.attnum = f.num
		LEFT JOIN pg_catalog.pg_class c ON c.oid = a.attrelid
		LEFT JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
		ORDER BY f.position`, "{"+strings.Join(tables, ",")+"}", "{"+strings.Join(columns, ",")+"}")
	for _, row := range origins {
		o := engine.Origin{Column: row[2]}
		if o.Column != "" {
			o.Table = row[:2]
		}
		described.Origins = append(described.Origins, o)
	}
	return described, err
}

func (db *conn) Run(ctx context.Context, statement *trace.Statement, to engine.Receiver) (int64, error) {
	if err := to.Columns(db.names); err != nil {
		return 0, err
	}
	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	result := db.pg.ExecParams(ctx, statement.Text, nil, nil, nil, nil)
	for result.NextRow() {
		values := make([]engine.Value, len(result.Values()))
		for i, value := range result.Values() {
			values[i] = valueOf(result.FieldDescriptions()[i].DataTypeOID, value)
		}
		if !to.Row(values) && !db.writable {
			abandon()
			_, _ = result.Close() // fails, since the remaining rows are not read
			return 0, nil
		}
	}
	tag, err := result.Close()
	if _, ok := errors.AsType[*pgproto3.ExceededMaxBodyLenErr](err); ok {
		err = fmt.Errorf("a row is larger than %d MiB; select fewer columns, or part of one", engine.MaxValue>>20)
	}
	return tag.RowsAffected(), err
}

func valueOf(dataType uint32, value []byte) engine.Value {
	const boolean, int8, int2, int4, float4, float8, numeric = 16, 20, 21, 23, 700, 701, 1700
	if value == nil {
		return engine.Value{}
	}
	switch dataType {
	case boolean:
		return engine.Value{Type: engine.Bool, Text: strconv.FormatBool(string(value) == "t")}
	case int2, int4, int8, float4, float8, numeric:
		return engine.Value{Type: engine.Number, Text: string(value)}
	}
	return engine.Value{Type: engine.Text, Text: string(value)}
}

func (db *conn) Withhold(err error) error {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	// Messages about constraints, transactions, rights and duplicate objects quote only names.
	if !ok || slices.ContainsFunc([]string{"23", "25", "2B", "40", "57", "42501", "42701", "42P07"},
		func(code string) bool { return strings.HasPrefix(failure.Code, code) }) {
		return err
	}
	return fmt.Errorf("PostgreSQL failed with SQLSTATE %s; %s", failure.Code, engine.Withheld)
}
