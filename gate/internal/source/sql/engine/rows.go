package engine

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"time"
)

// Scan takes a value from a database/sql driver.
func (v *Value) Scan(value any) error {
	switch value := value.(type) {
	case nil:
		*v = Value{}
	case int64, uint64, float32, float64:
		*v = Value{Number, fmt.Sprint(value)}
	case time.Time:
		*v = Value{Text, value.Format(time.RFC3339Nano)}
	default:
		*v = Value{Text, fmt.Sprintf("%s", value)}
	}
	return nil
}

// Session is the one connection of a database/sql pool that an engine uses.
type Session struct {
	Pool *sql.DB
	SQL  *sql.Conn
}

// Close drops the connection, which rolls its transaction back.
func (s *Session) Close() {
	if s.SQL != nil {
		s.SQL.Close()
	}
	s.Pool.Close()
}

// Query passes the result's columns to start, and then its rows to visit while that
// returns true. After stopping early, the session can only be closed.
func (s *Session) Query(
	ctx context.Context, query string, start func([]*sql.ColumnType) error, visit func([]Value) bool,
) error {
	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	rows, err := s.SQL.QueryContext(ctx, query)
	if err != nil {
		return err
	}
	defer rows.Close()
	types, err := rows.ColumnTypes()
	if err == nil {
		err = start(types)
	}
	wanted, targets := true, make([]any, len(types))
	for err == nil && wanted && rows.Next() {
		values := make([]Value, len(types))
		for i := range values {
			targets[i] = &values[i]
		}
		err = rows.Scan(targets...)
		wanted = err == nil && visit(values)
	}
	if err == nil && wanted {
		return cmp.Or(rows.Err(), rows.Close())
	}
	// Closing MySQL's rows would read all the rest, so the query is cancelled first.
	abandon()
	for rows.Next() {
	}
	return err
}

// Texts returns the whole result of a query, with null as "".
func (s *Session) Texts(ctx context.Context, query string) (texts [][]string, err error) {
	err = s.Query(ctx, query, func([]*sql.ColumnType) error { return nil }, func(values []Value) bool {
		row := make([]string, len(values))
		for i, value := range values {
			row[i] = value.Text
		}
		texts = append(texts, row)
		return true
	})
	return texts, err
}
