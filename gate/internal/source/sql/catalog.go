package sql

import (
	"context"
	"slices"
	"strings"

	"github.com/padlock-kit/padlock/gate/internal/mask"
	"github.com/padlock-kit/padlock/gate/internal/source/sql/trace"
)

// catalog is the database's catalogue with the sensitive columns marked. It
// serves one request.
type catalog struct {
	ctx       context.Context
	db        database
	dialect   trace.Dialect
	sensitive []string
	functions []string
	seen      map[string]*trace.Table
}

func newCatalog(ctx context.Context, db database, dialect trace.Dialect, sensitive []string) (*catalog, error) {
	functions, err := db.functions(ctx)
	return &catalog{ctx, db, dialect, sensitive, functions, map[string]*trace.Table{}}, err
}

func (c *catalog) Redefined(function string) bool { return slices.Contains(c.functions, function) }

func (c *catalog) Table(path []string) (*trace.Table, error) {
	key := quoteName(path...)
	if known, ok := c.seen[key]; ok {
		return known, nil
	}
	found, err := c.db.table(c.ctx, path)
	if found == nil || err != nil {
		return nil, err
	}
	c.seen[key] = c.mark(found)
	return c.seen[key], nil
}

func (c *catalog) mark(t *table) *trace.Table {
	marked := &trace.Table{View: t.view, Opaque: t.opaque}
	secrets := map[string]string{}
	// A generated column is as sensitive as its inputs, which may be generated too.
	for before := -1; len(secrets) > before; {
		before = len(secrets)
		for _, column := range t.columns {
			if c.isSensitive(t.family, column.name) ||
				slices.ContainsFunc(column.inputs, func(name string) bool { return secrets[name] != "" }) {
				secrets[c.dialect.Fold(column.name)] = "the sensitive column " + t.label + "." + column.name
			}
		}
	}
	for _, column := range t.columns {
		name := c.dialect.Fold(column.name)
		marked.Columns = append(marked.Columns, trace.Column{
			Name: name, Secret: secrets[name], Implicit: column.implicit,
		})
	}
	return marked
}

// isSensitive checks a column of any of these tables, or of any table at all if
// tables is nil. The schema in "schema.table.column" is ignored.
func (c *catalog) isSensitive(tables []string, column string) bool {
	return mask.SensitiveName(column) || slices.ContainsFunc(c.sensitive, func(entry string) bool {
		entry = "." + strings.ToLower(entry)
		owner, matches := strings.CutSuffix(entry, "."+strings.ToLower(column))
		return matches && (owner == "" || tables == nil || slices.ContainsFunc(tables, func(table string) bool {
			return strings.HasSuffix(owner, "."+strings.ToLower(table))
		}))
	})
}

// judge reports whether o is known to be a harmless column of a plain table, and
// whether it is known to be sensitive.
func (c *catalog) judge(o origin) (harmless, secret bool, err error) {
	if o.table == nil {
		return false, false, nil
	}
	t, err := c.Table(o.table)
	if t == nil {
		return false, false, err
	}
	i := slices.IndexFunc(t.Columns, func(column trace.Column) bool { return column.Name == c.dialect.Fold(o.column) })
	secret = t.Opaque || i >= 0 && t.Columns[i].Secret != ""
	return i >= 0 && !secret && t.View == "", secret, nil
}
