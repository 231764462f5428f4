// Package mysql connects the gate to a MySQL or MariaDB server.
package mysql

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/padlock-kit/padlock/gate/internal/source/sql/engine"
	"github.com/padlock-kit/padlock/gate/internal/source/sql/trace"
)

type conn struct {
	engine.Session
	database string
	writable bool
	names    map[string]map[string][]string // by the query that lists them, and then by their folded form
}

// Open begins a transaction, if the account is one that the server can hold to it.
func Open(ctx context.Context, dsn string, writable bool) (engine.Conn, error) {
	config, err := parse(dsn)
	if err != nil {
		return nil, err
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, err
	}
	db := &conn{writable: writable, names: map[string]map[string][]string{}}
	db.Pool = sql.OpenDB(connector)
	if err := db.begin(ctx); err != nil {
		db.Close()
		return nil, err
	}
	return db, nil
}

// checkingModes are the parts of sql_mode that are kept. They change what the
// server accepts and stores, and not how it reads a statement.
var checkingModes = []string{
	"STRICT_TRANS_TABLES", "STRICT_ALL_TABLES", "ONLY_FULL_GROUP_BY", "NO_ZERO_DATE", "NO_ZERO_IN_DATE",
	"ERROR_FOR_DIVISION_BY_ZERO", "NO_ENGINE_SUBSTITUTION", "NO_AUTO_VALUE_ON_ZERO", "ALLOW_INVALID_DATES",
	"NO_UNSIGNED_SUBTRACTION", "SIMULTANEOUS_ASSIGNMENT", "TIME_ROUND_FRACTIONAL", "TIME_TRUNCATE_FRACTIONAL",
}

func (db *conn) begin(ctx context.Context) (err error) {
	db.SQL, err = db.Pool.Conn(ctx)
	if err != nil {
		return err
	}
	var version, mode string
	row := db.SQL.QueryRowContext(ctx, "SELECT VERSION(), @@SESSION.sql_mode, DATABASE()")
	if err := row.Scan(&version, &mode, &db.database); err != nil {
		return err
	}
	modes := slices.DeleteFunc(strings.Split(mode, ","), func(m string) bool {
		return !slices.Contains(checkingModes, m)
	})
	// The lexer relies on these two settings.
	setup := []string{"SET SESSION sql_mode = '" + strings.Join(modes, ",") + "'", "SET NAMES utf8mb4"}
	if deadline, ok := ctx.Deadline(); ok {
		// The server stops by itself even if the console dies first.
		left := max(time.Until(deadline), 0) + 100*time.Millisecond
		limit := fmt.Sprint("max_execution_time = ", left.Milliseconds())
		if strings.Contains(version, "MariaDB") {
			limit = fmt.Sprintf("max_statement_time = %.3f", left.Seconds())
		}
		setup = append(setup, fmt.Sprintf("SET SESSION %s, lock_wait_timeout = %d", limit, left/time.Second+1))
	}
	if !db.writable {
		// A change to the schema ends the transaction, so the whole session is read-only.
		setup = append(setup, "SET SESSION TRANSACTION READ ONLY")
	}
	for _, statement := range append(setup, "START TRANSACTION") {
		if _, err := db.SQL.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return db.checkPowers(ctx)
}

// powers are the global privileges that let an account act outside a read-only transaction.
var powers = []string{"ALL PRIVILEGES", "FILE", "SUPER", "CREATE USER", "SHUTDOWN", "SYSTEM_VARIABLES_ADMIN"}

// checkPowers reads SHOW GRANTS, which includes the privileges of the roles in force.
func (db *conn) checkPowers(ctx context.Context) error {
	grants, err := db.Texts(ctx, "SHOW GRANTS")
	for _, grant := range grants {
		list, _, global := strings.Cut(strings.TrimPrefix(grant[0], "GRANT "), " ON *.* TO ")
		for privilege := range strings.SplitSeq(list, ",") {
			privilege = strings.TrimSpace(privilege)
			if global && slices.Contains(powers, privilege) {
				return fmt.Errorf("the account has %s on the whole server, so MySQL cannot hold it to reading; "+
					"connect as a plain account, such as: CREATE USER gate IDENTIFIED BY '…'; "+
					"GRANT SELECT, SHOW VIEW ON your_database.* TO gate", privilege)
			}
		}
	}
	return err
}

func (db *conn) Commit(ctx context.Context) error {
	_, err := db.SQL.ExecContext(ctx, "COMMIT")
	if err != nil && numberOf(err) == 0 {
		return fmt.Errorf("the connection broke during the commit; "+
			"check whether the change was made before you repeat it: %w", err)
	}
	return db.Withhold(err)
}

// Describe only checks the statement, because the driver does not pass on what the
// server says of a prepared statement's columns.
func (db *conn) Describe(ctx context.Context, statement *trace.Statement) (engine.Description, error) {
	prepared, err := db.SQL.PrepareContext(ctx, statement.Text)
	if err == nil {
		err = prepared.Close()
	}
	// The server may compute some expressions while it prepares. Any other failure could
	// depend on stored values, so it is left until the statement is approved and runs.
	if number := numberOf(err); number != 0 && !slices.Contains(mistakes, number) {
		err = nil
	}
	return engine.Description{Late: true}, err
}

func (db *conn) Run(ctx context.Context, statement *trace.Statement, to engine.Receiver) (changed int64, err error) {
	var types []*sql.ColumnType
	err = db.Query(ctx, statement.Text, func(columns []*sql.ColumnType) error {
		types = columns
		var names []string
		for _, column := range types {
			names = append(names, column.Name())
		}
		return to.Columns(names)
	}, func(values []engine.Value) bool {
		changed++ // A write with RETURNING has a row for each change, and no ROW_COUNT.
		return to.Row(withNumbers(values, types)) || db.writable
	})
	if err == nil && db.writable && len(types) == 0 {
		err = db.SQL.QueryRowContext(ctx, "SELECT ROW_COUNT()").Scan(&changed)
	}
	return changed, err
}

// withNumbers marks as numbers the values that the driver gives as bytes.
func withNumbers(values []engine.Value, types []*sql.ColumnType) []engine.Value {
	for i, value := range values {
		switch name := types[i].DatabaseTypeName(); {
		case value.Type == engine.Null:
		case name == "DECIMAL":
			values[i].Type = engine.Number
		case name == "BIT" && len(value.Text) <= 8:
			values[i] = engine.Value{Type: engine.Number, Text: new(big.Int).SetBytes([]byte(value.Text)).String()}
		}
	}
	return values
}

// mistakes are the errors that a statement's own text causes.
var mistakes = []uint16{
	1044, 1049, 1142, 1143, 1227, 1345, 1356, 1370, // rights
	1050, 1051, 1052, 1054, 1060, 1061, 1066, 1072, 1091, 1109, 1146, 1247, 1305, 1630, // names
	1055, 1056, 1064, 1093, 1111, 1136, 1140, 1221, 1222, 1235, 1241, 1248, 1267, 1271, 1582, 3065, // form
}

// quoteOnlyNames are the further errors whose messages never quote a stored value.
var quoteOnlyNames = []uint16{
	1048, 1242, 1264, 1364, 1406, 1451, 1452, 3819, 4025, // constraints
	1205, 1213, 1317, 1792, 1969, 3024, // transactions and time
}

func (db *conn) Withhold(err error) error {
	const duplicate = 1062
	switch number := numberOf(err); {
	case number == 0 || slices.Contains(mistakes, number) || slices.Contains(quoteOnlyNames, number):
		return err
	case number == duplicate:
		return errors.New("a unique constraint failed (MySQL error 1062); " + engine.Withheld)
	default:
		return fmt.Errorf("MySQL failed with error %d; %s", number, engine.Withheld)
	}
}

// numberOf returns the server's number for an error, or 0 for any other error.
func numberOf(err error) uint16 {
	if failure, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return failure.Number
	}
	return 0
}
