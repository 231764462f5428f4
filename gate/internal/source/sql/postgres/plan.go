package postgres

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/padlock-kit/padlock/gate/internal/source"
	"github.com/padlock-kit/padlock/gate/internal/source/sql/engine"
	"github.com/padlock-kit/padlock/gate/internal/source/sql/trace"
)

// step is a node of a plan, as EXPLAIN writes it in JSON.
type step struct {
	Type         string  `json:"Node Type"`
	Relationship string  `json:"Parent Relationship"`
	Index        string  `json:"Index Name"`
	Rows         float64 `json:"Plan Rows"`
	Plans        []step
}

// explain plans a statement. Without ANALYZE, PostgreSQL does not run it.
func (db *conn) explain(ctx context.Context, statement string) (step, error) {
	rows, err := db.texts(ctx, "EXPLAIN (FORMAT JSON) "+statement)
	if err != nil {
		return step{}, err
	}
	var plans []struct{ Plan step }
	if len(rows) != 1 || json.Unmarshal([]byte(rows[0][0]), &plans) != nil || len(plans) == 0 {
		return step{}, errors.New("PostgreSQL gave no plan for the statement")
	}
	return plans[0].Plan, nil
}

// walked lists the indexes that are scanned in order, which a bitmap scan is not.
func (s step) walked() (indexes []string) {
	if s.Type == "Index Scan" || s.Type == "Index Only Scan" {
		indexes = append(indexes, s.Index)
	}
	for _, child := range s.Plans {
		indexes = append(indexes, child.walked()...)
	}
	return indexes
}

func (db *conn) Walks(ctx context.Context, query string, _ []*engine.Table) (indexes []engine.Index, err error) {
	plan, err := db.explain(ctx, query)
	if err != nil {
		return nil, err
	}
	for _, name := range plan.walked() {
		keys, err := db.texts(ctx, `
			SELECT nspname, t.relname, pg_catalog.pg_get_indexdef(indexrelid, k, true)
			FROM pg_catalog.pg_class i JOIN pg_catalog.pg_index ON indexrelid = i.oid
			JOIN pg_catalog.pg_class t ON t.oid = indrelid JOIN pg_catalog.pg_namespace n ON n.oid = t.relnamespace,
			pg_catalog.generate_series(1, indnkeyatts) k WHERE i.relname = $1`, name)
		if err != nil {
			return nil, err
		}
		for _, key := range keys {
			columns, err := trace.Inputs(trace.PostgreSQL, key[2])
			if err != nil {
				return nil, err
			}
			indexes = append(indexes, engine.Index{Table: key[:2], Columns: columns})
		}
	}
	return indexes, nil
}

func (db *conn) Estimate(ctx context.Context, statement string) (source.Estimate, error) {
	plan, err := db.explain(ctx, statement)
	if err != nil {
		return source.Estimate{}, err
	}
	rows, writes := plan.written()
	if !writes {
		return source.Estimate{}, errors.New("the plan changes no table itself")
	}
	return source.Estimate{Rows: int64(min(rows, 1<<62))}, nil
}

// written adds up the rows that feed each write of a plan, including those in WITH.
func (s step) written() (rows float64, writes bool) {
	for _, child := range s.Plans {
		if s.Type == "ModifyTable" && (child.Relationship == "Outer" || child.Relationship == "Member") {
			rows, writes = rows+child.Rows, true
		}
		more, also := child.written()
		rows, writes = rows+more, writes || also
	}
	return rows, writes
}
