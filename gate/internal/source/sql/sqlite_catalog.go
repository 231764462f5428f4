package sql

import (
	"context"
	"slices"
	"strings"

	"github.com/padlock-kit/padlock/gate/internal/source/sql/trace"
)

func (db *sqliteDB) texts(ctx context.Context, query string, args ...any) (rows [][]string, err error) {
	err = eachRow(ctx, db.conn, query, args, func(values []sqliteValue) bool {
		row := make([]string, len(values))
		for i, value := range values {
			row[i] = value.text
		}
		rows = append(rows, row)
		return true
	})
	return rows, err
}

func (db *sqliteDB) tables(ctx context.Context) ([][]string, error) {
	return db.texts(ctx, `SELECT schema, name FROM pragma_table_list
		WHERE type <> 'shadow' AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY name`)
}

func (db *sqliteDB) functions(context.Context) ([]string, error) { return nil, nil }

func (db *sqliteDB) sample(ctx context.Context, t *table) ([][]string, error) {
	return db.texts(ctx, sampleQuery(t))
}

func (db *sqliteDB) table(ctx context.Context, path []string) (*table, error) {
	name := path[len(path)-1]
	if name == "sqlite_schema" {
		name = "sqlite_master" // the only spelling that pragma_table_list finds
	}
	found, err := db.texts(ctx, `SELECT l.name, l.type, s.sql FROM pragma_table_list(?) l
		LEFT JOIN sqlite_schema s ON s.name = l.name AND s.type IN ('table', 'view') WHERE l.schema = 'main'`, name)
	if len(found) == 0 || err != nil {
		return nil, err
	}
	name, kind, definition := found[0][0], found[0][1], found[0][2]
	t := &table{path: []string{"main", name}, label: name, family: []string{name}}
	t.opaque = kind == "virtual" || kind == "shadow" || strings.HasPrefix(name, "sqlite_stat")
	columns, err := db.texts(ctx, `SELECT name, type, "notnull", pk, hidden FROM pragma_table_xinfo(?)`, name)
	if err != nil && ctx.Err() == nil && kind != "table" {
		return nil, nil // a view of a dropped table, or a module that this SQLite lacks
	}
	if err != nil {
		return nil, err
	}
	for i, row := range columns {
		c := column{
			name: row[0], dataType: row[1], nullable: row[2] == "0" &&
				row[3] == "0", primaryKey: row[3] != "0", implicit: row[4] == "1",
		}
		if generated := row[4] == "2" || row[4] == "3"; generated {
			if c.inputs, err = trace.ColumnInputs(definition, i); err != nil {
				t.opaque = true
			}
		}
		t.columns = append(t.columns, c)
	}
	if kind == "view" {
		t.view = definition
	} else {
		t.columns = withRowID(t.columns)
	}
	return t, nil
}

// withRowID adds the other names of an INTEGER PRIMARY KEY.
func withRowID(columns []column) []column {
	var key []string
	for _, c := range columns {
		if c.primaryKey && strings.EqualFold(c.dataType, "integer") {
			key = append(key, trace.SQLite.Fold(c.name))
		}
	}
	for _, name := range []string{"rowid", "oid", "_rowid_"} {
		if !slices.ContainsFunc(columns, func(c column) bool { return strings.EqualFold(c.name, name) }) {
			columns = append(columns, column{name: name, implicit: true, inputs: key})
		}
	}
	return columns
}
