package sql

import (
	"context"
	"slices"

	"github.com/padlock-kit/padlock/gate/internal/source/sql/trace"
)

// avoidSensitiveIndexes returns a described query in a form that SQLite runs with
// no index on a sensitive column, or else a reason to ask. Sorting the result
// would not do: LIMIT, group_concat and row_number see the index's order first.
func (db *sqliteDB) avoidSensitiveIndexes(
	ctx context.Context, c *catalog, query *trace.Statement, report trace.Report,
) (_ *trace.Statement, ask string, err error) {
	// An index that SQLite builds for one query is sorted by every column that it reads.
	if slices.ContainsFunc(db.reads, func(read origin) bool { harmless, _, _ := c.judge(read); return !harmless }) {
		if _, err := db.conn.ExecContext(ctx, "PRAGMA automatic_index = 0"); err != nil {
			return nil, "", err
		}
	}
	indexes, err := db.sensitiveIndexes(ctx, c, report)
	if len(indexes) == 0 || err != nil {
		return query, "", err
	}
	var avoided []string
	for rewritten := query; ; rewritten = query.NotIndexed(report, avoided) {
		program, err := db.texts(ctx, "EXPLAIN "+keepDatesAsStored(rewritten.Text, db.result))
		if err != nil {
			return nil, "", err
		}
		table := firstWalked(program, indexes)
		if table == "" {
			return rewritten, "", nil
		}
		if slices.Contains(avoided, table) {
			return query, "its rows would come in the order of an index on a sensitive column of " + table, nil
		}
		avoided = append(avoided, table)
	}
}

// firstWalked returns the table of the first of these indexes that a program opens
// for more than a count of all its entries, which has no order.
func firstWalked(program [][]string, indexes map[string]string) (table string) {
	const opcode, rootPage = 1, 3
	for i, step := range program {
		opens := step[opcode] == "OpenRead" || step[opcode] == "ReopenIdx"
		counts := i+2 < len(program) && program[i+1][opcode] == "Count" && program[i+2][opcode] == "Close"
		if table = indexes[step[rootPage]]; opens && !counts && table != "" {
			return table
		}
	}
	return ""
}

// sensitiveIndexes maps the root page of each such index to the name of its table.
func (db *sqliteDB) sensitiveIndexes(ctx context.Context, c *catalog, report trace.Report) (map[string]string, error) {
	keys, err := db.texts(ctx, `SELECT s.rootpage, s.tbl_name, k.name, s.sql
		FROM sqlite_schema s, pragma_index_info(s.name) k WHERE s.type = 'index'`)
	if err != nil {
		return nil, err
	}
	indexes := map[string]string{}
	for _, key := range keys {
		page, name, inputs := key[0], trace.SQLite.Fold(key[1]), []string{trace.SQLite.Fold(key[2])}
		if !slices.ContainsFunc(report.Sources, func(s trace.Source) bool { return s.Table == name }) {
			continue
		}
		t, err := c.Table([]string{name})
		if t == nil {
			return nil, err
		}
		var unreadable error
		if key[2] == "" { // an expression
			inputs, unreadable = trace.Inputs(trace.SQLite, key[3])
		}
		if unreadable != nil || slices.ContainsFunc(t.Columns,
			func(c trace.Column) bool { return c.Secret != "" && slices.Contains(inputs, c.Name) }) {
			indexes[page] = name
		}
	}
	return indexes, nil
}
