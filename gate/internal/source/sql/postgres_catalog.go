package sql

import (
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/padlock-kit/padlock/gate/internal/source/sql/trace"
)

func (db *postgresDB) texts(ctx context.Context, query string, args ...string) (rows [][]string, err error) {
	var parameters [][]byte
	for _, arg := range args {
		parameters = append(parameters, []byte(arg))
	}
	result := db.conn.ExecParams(ctx, query, parameters, nil, nil, nil)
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

func (db *postgresDB) tables(ctx context.Context) ([][]string, error) {
	return db.texts(ctx, `
		SELECT nspname, relname FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
		WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT relispartition AND nspname !~ '^pg_' AND nspname <> 'information_schema'
		AND pg_catalog.has_schema_privilege(n.oid, 'USAGE') AND pg_catalog.has_any_column_privilege(c.oid, 'SELECT')
		ORDER BY 1, 2`)
}

// functions leaves out those of extensions, such as citext's own min and replace.
func (db *postgresDB) functions(ctx context.Context) ([]string, error) {
	rows, err := db.texts(ctx, `
		SELECT DISTINCT proname FROM pg_catalog.pg_proc p WHERE p.oid >= 16384 -- the first that initdb did not assign
		AND NOT EXISTS (SELECT FROM pg_catalog.pg_depend WHERE classid = p.tableoid AND objid = p.oid AND deptype = 'e')`)
	return slices.Concat(rows...), err
}

func (db *postgresDB) sample(ctx context.Context, t *table) ([][]string, error) {
	if err := db.conn.Exec(ctx, "SAVEPOINT sample").Close(); err != nil {
		return nil, err
	}
	rows, err := db.texts(ctx, sampleQuery(t))
	return rows, errors.Join(err, db.conn.Exec(ctx, "ROLLBACK TO sample; RELEASE sample").Close())
}

func (db *postgresDB) table(ctx context.Context, path []string) (*table, error) {
	found, err := db.texts(ctx, `
		WITH RECURSIVE
			up(id) AS (SELECT pg_catalog.to_regclass($1)::oid UNION SELECT inhparent FROM pg_catalog.pg_inherits, up WHERE inhrelid = id),
			family(id) AS (SELECT id FROM up UNION SELECT inhrelid FROM pg_catalog.pg_inherits, family WHERE inhparent = id)
		SELECT c.oid, nspname, relname, pg_catalog.pg_table_is_visible(c.oid), c.oid < 16384,
			CASE WHEN relkind IN ('v', 'm') AND c.oid >= 16384 THEN pg_catalog.pg_get_viewdef(c.oid, true) END,
			(SELECT pg_catalog.json_agg(relname) FROM pg_catalog.pg_class WHERE oid IN (SELECT id FROM family))
		FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace
		WHERE c.oid = pg_catalog.to_regclass($1)`, quoteName(path...))
	if len(found) == 0 || err != nil {
		return nil, err
	}
	id, schema, name, visible, system := found[0][0], found[0][1], found[0][2], found[0][3] == "t", found[0][4] == "t"
	t := &table{
		path: []string{schema, name}, label: name, view: found[0][5], opaque: system && !describesStructure(name),
	}
	if !visible {
		t.label = schema + "." + name
	}
	if err := json.Unmarshal([]byte(found[0][6]), &t.family); err != nil {
		return nil, err
	}
	return t, db.addColumns(ctx, t, id)
}

func (db *postgresDB) addColumns(ctx context.Context, t *table, id string) error {
	rows, err := db.texts(ctx, `
		SELECT attname, pg_catalog.format_type(atttypid, atttypmod), attnotnull,
			EXISTS (SELECT FROM pg_catalog.pg_index WHERE indrelid = attrelid AND indisprimary AND attnum = ANY (indkey)),
			(SELECT pg_catalog.pg_get_expr(adbin, adrelid) FROM pg_catalog.pg_attrdef
				WHERE adrelid = attrelid AND adnum = attnum AND attgenerated <> '')
		FROM pg_catalog.pg_attribute WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY attnum`, id)
	for _, row := range rows {
		inputs, err := trace.Inputs(trace.PostgreSQL, row[4])
		t.opaque = t.opaque || err != nil
		t.columns = append(t.columns, column{
			name: row[0], dataType: row[1], nullable: row[2] == "f", primaryKey: row[3] == "t", inputs: inputs,
		})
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
