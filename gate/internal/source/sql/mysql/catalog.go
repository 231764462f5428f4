package mysql

import (
	"context"
	"database/sql"
	"slices"
	"strconv"
	"strings"

	"github.com/padlock-kit/padlock/gate/internal/source"
	"github.com/padlock-kit/padlock/gate/internal/source/sql/engine"
	"github.com/padlock-kit/padlock/gate/internal/source/sql/trace"
)

// about runs a query of information_schema, in which the word THIS picks one table.
func (db *conn) about(ctx context.Context, t *engine.Table, query string) ([][]string, error) {
	return db.Texts(ctx, strings.Replace(query, "THIS",
		"table_schema = "+trace.MySQL.Literal(t.Path[0])+" AND table_name = "+trace.MySQL.Literal(t.Path[1]), 1))
}

func (db *conn) Tables(ctx context.Context) ([][]string, error) {
	return db.Texts(ctx, `SELECT table_schema, table_name FROM information_schema.tables
		WHERE table_schema = DATABASE() ORDER BY 2`)
}

func (db *conn) Functions(ctx context.Context) (names []string, err error) {
	rows, err := db.Texts(ctx, `SELECT routine_name FROM information_schema.routines
		WHERE routine_schema = DATABASE() AND routine_type = 'FUNCTION'`)
	for _, row := range rows {
		names = append(names, trace.MySQL.Fold(row[0]))
	}
	return names, err
}

// only finds a name among those that a query lists, and returns its true spelling.
// If several differ only in case, which of them a statement means is not known.
func (db *conn) only(ctx context.Context, name, query string) ([]string, error) {
	if db.names[query] == nil {
		rows, err := db.Texts(ctx, query)
		if err != nil {
			return nil, err
		}
		db.names[query] = map[string][]string{}
		for _, row := range rows {
			folded := trace.MySQL.Fold(row[0])
			db.names[query][folded] = append(db.names[query][folded], row[0])
		}
	}
	found := db.names[query][trace.MySQL.Fold(name)]
	if len(found) > 1 {
		return nil, trace.Unknown("the database has several names like " + name)
	}
	return found, nil
}

func (db *conn) Table(ctx context.Context, path []string) (*engine.Table, error) {
	schema := db.database
	if len(path) > 1 {
		found, err := db.only(ctx, path[len(path)-2], "SELECT schema_name FROM information_schema.schemata")
		if len(found) == 0 {
			return nil, err
		}
		schema = found[0]
	}
	found, err := db.only(ctx, path[len(path)-1],
		"SELECT table_name FROM information_schema.tables WHERE table_schema = "+trace.MySQL.Literal(schema))
	if len(found) == 0 {
		return nil, err
	}
	name := found[0]
	t := &engine.Table{Path: []string{schema, name}, Label: name, Family: []string{name}}
	if schema != db.database {
		t.Label = schema + "." + name
	}
	kind, err := db.about(ctx, t, "SELECT table_type, engine FROM information_schema.tables WHERE THIS")
	if len(kind) == 0 {
		return nil, err
	}
	t.Clustered, t.Opaque = kind[0][1] == "InnoDB", holdsCopies(schema, name)
	if kind[0][0] == "VIEW" && !t.Opaque {
		// Without the privilege SHOW VIEW the definition is blank, so nothing can be traced.
		view, err := db.about(ctx, t, "SELECT view_definition FROM information_schema.views WHERE THIS")
		if err != nil {
			return nil, err
		}
		t.View = strings.Join(slices.Concat(view...), "")
		t.Opaque = t.View == ""
	}
	return t, db.addColumns(ctx, t)
}

func (db *conn) addColumns(ctx context.Context, t *engine.Table) error {
	rows, err := db.about(ctx, t, `
		SELECT column_name, column_type, is_nullable, column_key, extra, generation_expression, data_type
		FROM information_schema.columns WHERE THIS ORDER BY ordinal_position`)
	var key []string
	for _, row := range rows {
		c := engine.Column{
			Name: row[0], Type: row[1], Nullable: row[2] == "YES", PrimaryKey: row[3] == "PRI",
			Implicit: strings.Contains(row[4], "INVISIBLE"),
			Binary:   strings.HasSuffix(row[6], "blob") || strings.HasSuffix(row[6], "binary"),
		}
		expression := strings.ReplaceAll(row[5], `\'`, "'") // MySQL 8 escapes the quotes.
		t.Opaque = c.SetExpression(trace.MySQL, expression) != nil || t.Opaque
		t.Columns = append(t.Columns, c)
		if row[3] == "PRI" {
			key = append(key, trace.MySQL.Fold(row[0]))
		}
	}
	if len(key) == 1 {
		t.Columns = append(t.Columns, engine.Column{Name: "_rowid", Implicit: true, Inputs: key})
	}
	return err
}

// holdsCopies reports whether a system table may hold values of rows, as
// statistics and lists of running statements do.
func holdsCopies(schema, name string) bool {
	switch strings.ToLower(schema) {
	case "mysql", "sys", "performance_schema":
		return true
	case "information_schema":
		return !slices.Contains([]string{
			"schemata", "tables", "columns", "views", "statistics", "table_constraints", "key_column_usage",
			"referential_constraints",
		}, strings.ToLower(name))
	}
	return false
}

// explain plans a query, and returns each step by the names of its columns.
func (db *conn) explain(ctx context.Context, query string) (steps []map[string]string, err error) {
	var types []*sql.ColumnType
	err = db.Query(ctx, "EXPLAIN FORMAT=TRADITIONAL "+query, func(columns []*sql.ColumnType) error {
		types = columns
		return nil
	}, func(values []engine.Value) bool {
		step := map[string]string{}
		for i, value := range values {
			step[types[i].Name()] = value.Text
		}
		steps = append(steps, step)
		return true
	})
	return steps, db.Withhold(err) // The server reads single rows while it plans.
}

// Walks matches indexes by their names alone, because a plan names tables by their aliases.
func (db *conn) Walks(ctx context.Context, query string, tables []*engine.Table) (indexes []engine.Index, err error) {
	steps, err := db.explain(ctx, query)
	if err != nil {
		return nil, err
	}
	for _, t := range tables {
		keys, err := db.about(ctx, t, "SELECT index_name, column_name FROM information_schema.statistics WHERE THIS")
		if err != nil {
			return nil, err
		}
		for _, key := range keys {
			if !slices.ContainsFunc(steps, func(step map[string]string) bool { return step["key"] == key[0] }) {
				continue
			}
			index := engine.Index{Table: t.Path}
			for _, column := range t.Columns {
				if key[1] == column.Name || key[1] == "" { // An expression has no name, and may use any column.
					index.Columns = append(index.Columns, trace.MySQL.Fold(column.Name))
				}
			}
			indexes = append(indexes, index)
		}
	}
	return indexes, nil
}

// Estimate multiplies the rows that the planner expects to read from each table
// of the outermost query. It cannot tell how many a further filter will keep.
func (db *conn) Estimate(ctx context.Context, query string) (source.Estimate, error) {
	steps, err := db.explain(ctx, query)
	product, filtered := 1.0, false
	for _, step := range steps {
		if step["id"] != "1" {
			continue
		}
		if rows, err := strconv.ParseFloat(step["rows"], 64); err == nil {
			product *= rows
		} else if extra := step["Extra"]; strings.HasPrefix(extra, "Impossible") ||
			strings.HasPrefix(extra, "no match") {
			product = 0
		}
		filtered = filtered || strings.Contains(step["Extra"], "Using where") && step["type"] != "range"
	}
	return source.Estimate{Rows: int64(min(product, 1<<62)), AtMost: filtered}, err
}
