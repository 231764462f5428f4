package postgres

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/padlock-kit/padlock/gate/internal/source/sql/engine"
	"github.com/padlock-kit/padlock/gate/internal/source/sql/trace"
)

func (db *conn) texts(ctx context.Context, query string, args ...string) (rows [][]string, err error) {
	var parameters [][]byte
	for _, arg := range args {
		parameters = append(parameters, []byte(arg))
	}
	result := db.pg.ExecParams(ctx, query, parameters, nil, nil, nil)
	for result.NextRow() {
		var row []string
		for _, value := range result.Values() {
			row = append(row, string(value))
		}
		rows = append(rows, row)
	}
	_, err = result.Close()
	return rows, err
}

func (db *conn) Tables(ctx context.Context) ([][]string, error) {
	return db.texts(ctx, `
		SELECT nspname, relname FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
		WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT relispartition
		AND nspname !~ '^pg_' AND nspname <> 'information_schema'
		AND pg_catalog.has_schema_privilege(n.oid, 'USAGE') AND pg_catalog.has_any_column_privilege(c.oid, 'SELECT')
		ORDER BY 1, 2`)
}

// Functions leaves out those of extensions, such as citext's own min and replace.
func (db *conn) Functions(ctx context.Context) ([]string, error) {
	rows, err := db.texts(ctx, `
		SELECT DISTINCT proname FROM pg_catalog.pg_proc p WHERE p.oid >= 16384 -- the first that initdb did not assign
		AND NOT EXISTS (SELECT FROM pg_catalog.pg_depend
			WHERE classid = p.tableoid AND objid = p.oid AND deptype = 'e')`)
	return slices.Concat(rows...), err
}

func (db *conn) Texts(ctx context.Context, query string) ([][]string, error) {
	if err := db.pg.Exec(ctx, "SAVEPOINT own").Close(); err != nil {
		return nil, err
	}
	rows, err := db.texts(ctx, query)
	return rows, errors.Join(err, db.pg.Exec(ctx, "ROLLBACK TO own; RELEASE own").Close())
}

func (db *conn) Table(ctx context.Context, path []string) (*engine.Table, error) {
	found, err := db.texts(ctx, `
		WITH RECURSIVE
			up(id) AS (SELECT pg_catalog.to_regclass($1)::oid
				UNION SELECT inhparent FROM pg_catalog.pg_inherits, up WHERE inhrelid = id),
			family(id) AS (SELECT id FROM up
				UNION SELECT inhrelid FROM pg_catalog.pg_inherits, family WHERE inhparent = id)
		SELECT c.oid, nspname, relname, pg_catalog.pg_table_is_visible(c.oid), c.oid < 16384,
			CASE WHEN relkind IN ('v', 'm') AND c.oid >= 16384 THEN pg_catalog.pg_get_viewdef(c.oid, true) END,
			(SELECT pg_catalog.json_agg(relname) FROM pg_catalog.pg_class WHERE oid IN (SELECT id FROM family))
		FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
		WHERE c.oid = pg_catalog.to_regclass($1)`, trace.PostgreSQL.Quote(path...))
	if len(found) == 0 || err != nil {
		return nil, err
	}
	id, schema, name, visible, system := found[0][0], found[0][1], found[0][2], found[0][3] == "t", found[0][4] == "t"
	t := &engine.Table{
		Path: []string{schema, name}, Label: name, View: found[0][5], Opaque: system && !describesStructure(name),
	}
	if !visible {
		t.Label = schema + "." + name
	}
	if err := json.Unmarshal([]byte(found[0][6]), &t.Family); err != nil {
		return nil, err
	}
	return t, db.addColumns(ctx, t, id)
}

func (db *conn) addColumns(ctx context.Context, t *engine.Table, id string) error {
	rows, err := db.texts(ctx, `
		SELECT attname, pg_catalog.format_type(atttypid, atttypmod), attnotnull,
			EXISTS (SELECT FROM pg_catalog.pg_index
				WHERE indrelid = attrelid AND indisprimary AND attnum = ANY (indkey)),
			(SELECT pg_catalog.pg_get_expr(adbin, adrelid) FROM pg_catalog.pg_attrdef
				WHERE adrelid = attrelid AND adnum = attnum AND attgenerated <> ''),
			(SELECT 'bytea'::regtype IN (oid, typbasetype, typelem) FROM pg_catalog.pg_type WHERE oid = atttypid)
		FROM pg_catalog.pg_attribute WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY attnum`, id)
	for _, row := range rows {
		c := engine.Column{
			Name: row[0], Type: row[1], Nullable: row[2] == "f", PrimaryKey: row[3] == "t", Binary: row[5] == "t",
		}
		t.Opaque = c.SetExpression(trace.PostgreSQL, row[4]) != nil || t.Opaque
		t.Columns = append(t.Columns, c)
	}
	return err
}

// describesStructure names the system tables that hold no values of rows. Others,
// such as pg_stats and pg_stat_activity, do.
func describesStructure(name string) bool {
	return slices.Contains([]string{
		"pg_class", "pg_attribute", "pg_namespace", "pg_type", "pg_enum", "pg_index", "pg_indexes", "pg_constraint",
		"pg_tables", "pg_views", "pg_matviews", "pg_description", "pg_stat_user_tables", "pg_stat_user_indexes",
		"schemata", "tables", "columns", "views", "table_constraints", "key_column_usage",
		"constraint_column_usage", "referential_constraints",
	}, name)
}
