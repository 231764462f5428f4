package sql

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
	"github.com/padlock-kit/padlock/gate/internal/source/sql/trace"
)

type postgresDB struct {
	conn     *pgconn.PgConn
	writable bool
}

func postgresConfig(dsn string) (*pgconn.Config, error) {
	config, err := pgconn.ParseConfig(dsn)
	if err != nil || dsn == "" { // the library's error quotes the address
		return nil, errors.New("the PostgreSQL address is not valid; " +
			"write postgres://USER:PASSWORD@HOST:PORT/DATABASE, " +
			"with special characters in the password percent-encoded, and check any files that it names")
	}
	return config, nil
}

func postgresTarget(dsn string) (source.Target, error) {
	config, err := postgresConfig(dsn)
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

func openPostgres(ctx context.Context, dsn string, writable bool) (database, error) {
	config, err := postgresConfig(dsn)
	if err != nil {
		return nil, err
	}
	config.RuntimeParams["application_name"] = "padlock gate"
	config.BuildFrontend = func(r io.Reader, w io.Writer) *pgproto3.Frontend {
		frontend := pgproto3.NewFrontend(r, w)
		frontend.SetMaxBodyLen(maxValue)
		return frontend
	}
	conn, err := pgconn.ConnectConfig(ctx, config)
	if err != nil {
		return nil, err
	}
	db := &postgresDB{conn, writable}
	if err := db.begin(ctx); err != nil {
		db.close()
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
		WHEN rolname IN ('pg_read_server_files', 'pg_write_server_files', 'pg_execute_server_program', 'pg_signal_backend')
			THEN 'belongs to ' || rolname
		ELSE (SELECT 'can call ' || min(proname) FROM pg_catalog.pg_proc p
			WHERE proname IN ('pg_read_file', 'pg_read_binary_file', 'pg_ls_dir', 'lo_import', 'lo_export')
			AND pg_catalog.has_function_privilege(r.oid, p.oid, 'EXECUTE'))
		END AS power) found
	WHERE pg_catalog.pg_has_role(session_user, r.oid, 'MEMBER') AND power IS NOT NULL
	ORDER BY rolsuper DESC LIMIT 1`

func (db *postgresDB) begin(ctx context.Context) error {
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
	if err := db.conn.Exec(ctx, begin).Close(); err != nil {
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

func (db *postgresDB) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	db.conn.Close(ctx)
}

func (db *postgresDB) commit(ctx context.Context) error {
	err := db.conn.Exec(ctx, "COMMIT").Close()
	if _, refused := errors.AsType[*pgconn.PgError](err); err != nil && !refused {
		return fmt.Errorf("the connection broke during the commit; "+
			"check whether the change was made before you repeat it: %w", err)
	}
	return db.withhold(err)
}

func (db *postgresDB) describe(ctx context.Context, statement *trace.Statement) (description, error) {
	// Preparing takes one statement only, and locks its tables against changes of shape.
	prepared, err := db.conn.Prepare(ctx, "", statement.Text, nil)
	if err != nil {
		return description{}, err
	}
	described := description{exact: true}
	var tables, columns []string
	for _, field := range prepared.Fields {
		described.names = append(described.names, field.Name)
		tables, columns = append(tables, fmt.Sprint(field.TableOID)),
			append(columns, fmt.Sprint(int16(field.TableAttributeNumber)))
	}
	origins, err := db.texts(ctx, `
		SELECT n.nspname, c.relname, a.attname
		FROM ROWS FROM (pg_catalog.unnest($1::oid[]), pg_catalog.unnest($2::int2[])) WITH ORDINALITY f(rel, num, position)
		LEFT JOIN pg_catalog.pg_attribute a ON a.attrelid = f.rel AND a.attnum = f.num
		LEFT JOIN pg_catalog.pg_class c ON c.oid = a.attrelid
		LEFT JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
		ORDER BY f.position`, "{"+strings.Join(tables, ",")+"}", "{"+strings.Join(columns, ",")+"}")
	for _, row := range origins {
		o := origin{column: row[2]}
		if o.column != "" {
			o.table = row[:2]
		}
		described.origins = append(described.origins, o)
	}
	return described, err
}

func (db *postgresDB) run(
	ctx context.Context, statement *trace.Statement, emit func([]source.Cell) bool,
) (int64, error) {
	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	result := db.conn.ExecParams(ctx, statement.Text, nil, nil, nil, nil)
	for result.NextRow() {
		cells := make([]source.Cell, len(result.Values()))
		for i, value := range result.Values() {
			cells[i] = postgresCell(result.FieldDescriptions()[i].DataTypeOID, value)
		}
		if !emit(cells) && !db.writable {
			abandon()
			_, _ = result.Close() // fails, since the remaining rows are not read
			return 0, nil
		}
	}
	tag, err := result.Close()
	if _, ok := errors.AsType[*pgproto3.ExceededMaxBodyLenErr](err); ok {
		err = fmt.Errorf("a row is larger than %d MiB; select fewer columns, or part of one", maxValue>>20)
	}
	return tag.RowsAffected(), err
}

func postgresCell(dataType uint32, value []byte) source.Cell {
	const boolean, int8, int2, int4, float4, float8, numeric = 16, 20, 21, 23, 700, 701, 1700
	if value == nil {
		return source.Cell{}
	}
	switch dataType {
	case boolean:
		return source.Bool(string(value) == "t")
	case int2, int4, int8, float4, float8, numeric:
		return source.Number(string(value))
	}
	return source.Text(string(value))
}

func (db *postgresDB) withhold(err error) error {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	// Messages about constraints, transactions, rights and duplicate objects quote only names.
	if !ok || slices.ContainsFunc([]string{"23", "25", "2B", "40", "57", "42501", "42701", "42P07"},
		func(code string) bool { return strings.HasPrefix(failure.Code, code) }) {
		return err
	}
	return fmt.Errorf("PostgreSQL failed with SQLSTATE %s; %s", failure.Code, withheld)
}
