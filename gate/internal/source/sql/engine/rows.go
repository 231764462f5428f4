package engine

import (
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

// EachRow passes on rows while visit returns true. The caller closes them.
func EachRow(rows *sql.Rows, visit func([]Value) bool) error {
	names, err := rows.Columns()
	if err != nil {
		return err
	}
	targets := make([]any, len(names))
	for rows.Next() {
		values := make([]Value, len(names))
		for i := range values {
			targets[i] = &values[i]
		}
		if err := rows.Scan(targets...); err != nil || !visit(values) {
			return err
		}
	}
	return rows.Err()
}

// Texts returns the whole result of a query, with null as "".
func Texts(ctx context.Context, conn *sql.Conn, query string, args ...any) (texts [][]string, err error) {
	rows, err := conn.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	err = EachRow(rows, func(values []Value) bool {
		row := make([]string, len(values))
		for i, value := range values {
			row[i] = value.Text
		}
		texts = append(texts, row)
		return true
	})
	return texts, err
}
