package sqlite

import (
	"context"
	"slices"
	"strings"

	"github.com/padlock-kit/padlock/gate/internal/source/sql/engine"
	"github.com/padlock-kit/padlock/gate/internal/source/sql/trace"
)

func (db *conn) Tables(ctx context.Context) ([][]string, error) {
	return db.Texts(ctx, `SELECT schema, name FROM pragma_table_list
		WHERE type <> 'shadow' AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY name`)
}

func (db *conn) Functions(context.Context) ([]string, error) { return nil, nil }

func (db *conn) Table(ctx context.Context, path []string) (*engine.Table, error) {
	name := path[len(path)-1]
	if name == "sqlite_schema" {
		name = "sqlite_master" // the only spelling that pragma_table_list finds
	}
	found, err := db.Texts(ctx, `SELECT l.name, l.type, s.sql, l.wr
		FROM pragma_table_list(`+trace.SQLite.Literal(name)+`) l
		LEFT JOIN sqlite_schema s ON s.name = l.name AND s.type IN ('table', 'view') WHERE l.schema = 'main'`)
	if len(found) == 0 || err != nil {
		return nil, err
	}
	name, kind, definition := found[0][0], found[0][1], found[0][2]
	t := &engine.Table{Path: []string{"main", name}, Label: name, Family: []string{name}}
	t.Opaque = kind == "virtual" || kind == "shadow" || strings.HasPrefix(name, "sqlite_stat")
	columns, err := db.Texts(ctx, `SELECT name, type, "notnull", pk, hidden
		FROM pragma_table_xinfo(`+trace.SQLite.Literal(name)+`)`)
	if err != nil && ctx.Err() == nil && kind != "table" {
		return nil, nil // a view of a dropped table, or a module that this SQLite lacks
	}
	if err != nil {
		return nil, err
	}
	for i, row := range columns {
		c := engine.Column{
			Name: row[0], Type: row[1], Nullable: row[2] == "0" && row[3] == "0", PrimaryKey: row[3] != "0",
			Binary: strings.Contains(strings.ToLower(row[1]), "blob"), Implicit: row[4] == "1",
		}
		if generated := row[4] == "2" || row[4] == "3"; generated {
			expression, err := trace.ColumnDefinition(definition, i)
			t.Opaque = t.Opaque || err != nil || c.SetExpression(trace.SQLite, expression) != nil
		}
		t.Columns = append(t.Columns, c)
	}
	if kind == "view" {
		t.View = definition
	} else {
		key := slices.DeleteFunc(slices.Clone(t.Columns), func(c engine.Column) bool { return !c.PrimaryKey })
		t.Clustered = found[0][3] == "1" || len(key) == 1 && strings.EqualFold(key[0].Type, "integer")
		t.Columns = withRowID(t.Columns)
	}
	return t, nil
}

// withRowID adds the other names of an INTEGER PRIMARY KEY.
func withRowID(columns []engine.Column) []engine.Column {
	var key []string
	for _, c := range columns {
		if c.PrimaryKey && strings.EqualFold(c.Type, "integer") {
			key = append(key, trace.SQLite.Fold(c.Name))
		}
	}
	for _, name := range []string{"rowid", "oid", "_rowid_"} {
		if !slices.ContainsFunc(columns, func(c engine.Column) bool { return strings.EqualFold(c.Name, name) }) {
			columns = append(columns, engine.Column{Name: name, Implicit: true, Inputs: key})
		}
	}
	return columns
}
