package sql

import (
	"slices"

	"github.com/padlock-kit/padlock/gate/internal/mask"
	"github.com/padlock-kit/padlock/gate/internal/source/sql/engine"
	"github.com/padlock-kit/padlock/gate/internal/source/sql/trace"
)

// shown is the statement without the values that may be a sensitive column's.
func (j *job) shown() string { return j.statement.HideValues(j.known, j.env.Mask.Field) }

// sensitivity looks up the tables and views that a statement names.
func (c *catalog) sensitivity(statement *trace.Statement) (trace.Sensitivity, error) {
	names, tables, secret := statement.Names(), map[string][]trace.Column{}, map[string]bool{}
	for _, path := range c.paths {
		name := c.dialect.Fold(path[1])
		if !slices.Contains(names, name) {
			continue
		}
		t, err := c.listed(path)
		if err != nil {
			return trace.Sensitivity{}, err
		}
		if t == nil {
			continue
		}
		_, twice := tables[name]
		_, valueColumn, keyed := mask.KeyValue(t.ColumnNames())
		for i, column := range c.traced(t) {
			// A statement that gives a sensitive key may give its value too.
			if keyed && t.Columns[i].Name == t.ColumnNames()[valueColumn] &&
				slices.ContainsFunc(statement.Values(), c.mayBeSensitive) {
				column.Secrets = trace.Secrets{name}
			}
			secret[column.Name] = secret[column.Name] || column.Sensitive()
			if generated := c.dialect == trace.SQLite && t.Columns[i].Inputs != nil; !generated && !column.Implicit {
				tables[name] = append(tables[name], column)
			}
		}
		if twice { // in two schemas, so positions say nothing
			tables[name] = []trace.Column{{Secrets: trace.Secrets{name}}}
		}
	}
	return trace.Sensitivity{Tables: tables, Column: func(name string) bool {
		isSecret, found := secret[name]
		return isSecret || !found && c.mayBeSensitive(name)
	}}, nil
}

// traced marks a table's columns, and finds what a view makes of sensitive ones.
// If that fails, a query of it would have all its columns hidden.
func (c *catalog) traced(t *engine.Table) []trace.Column {
	columns := c.mark(t).Columns
	if t.View == "" && !t.Opaque {
		return columns
	}
	var report trace.Report
	if all, err := trace.Parse(c.dialect, "SELECT * FROM "+c.dialect.Quote(t.Path...)); err == nil {
		report, _ = all.Trace(c)
	}
	for i := range columns {
		if i >= len(report.Columns) || report.Columns[i].Sensitive() {
			columns[i].Secrets = trace.Secrets{t.Label}
		}
	}
	return columns
}
