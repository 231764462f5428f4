package sqlite

import (
	"context"
	"slices"
	"strings"

	"github.com/padlock-kit/padlock/gate/internal/source"
	"github.com/padlock-kit/padlock/gate/internal/source/sql/engine"
	"github.com/padlock-kit/padlock/gate/internal/source/sql/trace"
)

func (db *conn) Walks(ctx context.Context, query string, _ []*engine.Table) (indexes []engine.Index, err error) {
	plan, err := db.Texts(ctx, "EXPLAIN QUERY PLAN "+keepDatesAsStored(query, db.result))
	if err != nil {
		return nil, err
	}
	keys, err := db.Texts(ctx, `SELECT s.name, s.tbl_name, k.name, s.sql
		FROM sqlite_schema s, pragma_index_info(s.name) k WHERE s.type = 'index'`)
	if err != nil {
		return nil, err
	}
	for _, key := range keys {
		name, table, column, definition := key[0], key[1], key[2], key[3]
		if !slices.ContainsFunc(plan, func(step []string) bool {
			return strings.Contains(step[len(step)-1]+" ", " INDEX "+name+" ")
		}) {
			continue
		}
		index := engine.Index{Table: []string{table}, Columns: []string{trace.SQLite.Fold(column)}}
		if column == "" { // The key is an expression.
			index.Columns, err = trace.Inputs(trace.SQLite, definition)
			if err != nil {
				return nil, err
			}
		}
		indexes = append(indexes, index)
	}
	return indexes, nil
}

// Estimate counts the query's rows, because SQLite's planner publishes no estimate.
func (db *conn) Estimate(ctx context.Context, query string) (estimate source.Estimate, err error) {
	err = db.guarded(func() error {
		return db.SQL.QueryRowContext(ctx, "SELECT count(*) FROM ("+query+")").Scan(&estimate.Rows)
	})
	return estimate, err
}
