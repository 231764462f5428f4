package sql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/padlock-kit/padlock/gate/internal/mask"
	"github.com/padlock-kit/padlock/gate/internal/source/sql/engine"
	"github.com/padlock-kit/padlock/gate/internal/source/sql/trace"
)

// catalog is the database's catalogue with the sensitive columns marked. It
// serves one connection.
type catalog struct {
	*policy
	ctx       context.Context
	db        engine.Conn
	dialect   trace.Dialect
	functions []string
	paths     [][]string               // of the users' tables and views
	tables    map[string]*engine.Table // by the key that a [trace.Place] has
	seen      map[string]*trace.Table  // by the name that was looked up

	rowsByTable   map[string]secretRows
	neverRevealed map[string]bool // says which of the [trace.Secrets] are passwords or keys
}

// connect opens a catalogue. The caller closes its db.
func (s *settings) connect(ctx context.Context, secret string, p *policy, writable bool) (*catalog, error) {
	db, err := s.open(ctx, secret, writable)
	if err != nil {
		return nil, err
	}
	functions, err := db.Functions(ctx)
	var paths [][]string
	if err == nil {
		paths, err = db.Tables(ctx)
	}
	if err != nil {
		db.Close()
		return nil, err
	}
	return &catalog{
		policy: p, ctx: ctx, db: db, dialect: s.dialect(), functions: functions, paths: paths,
		tables: map[string]*engine.Table{}, seen: map[string]*trace.Table{},
		rowsByTable: map[string]secretRows{}, neverRevealed: map[string]bool{},
	}, nil
}

func (c *catalog) Redefined(function string) bool { return slices.Contains(c.functions, function) }

func (c *catalog) Table(path []string) (*trace.Table, error) {
	key := c.dialect.Quote(path...)
	if known, ok := c.seen[key]; ok {
		return known, nil
	}
	found, err := c.db.Table(c.ctx, path)
	if found == nil || err != nil {
		return nil, err
	}
	c.seen[key] = c.mark(found)
	return c.seen[key], nil
}

// listed returns a table of the database's own list, or nil if it is gone or its name is ambiguous.
func (c *catalog) listed(path []string) (*engine.Table, error) {
	if t, ok := c.tables[c.dialect.Quote(path...)]; ok {
		return t, nil
	}
	t, err := c.db.Table(c.ctx, path)
	if _, ambiguous := errors.AsType[trace.Unknown](err); ambiguous {
		return nil, nil
	}
	return t, err
}

func (c *catalog) mark(t *engine.Table) *trace.Table {
	key := c.dialect.Quote(t.Path...)
	c.tables[key] = t
	verdicts := map[string]mask.Verdict{}
	for _, column := range t.Columns {
		verdicts[c.dialect.Fold(column.Name)] = c.judgeColumn(t, column)
	}
	// A generated column is as sensitive as its inputs, which may be generated too.
	for spreading := true; spreading; {
		spreading = false
		for _, column := range t.Columns {
			name := c.dialect.Fold(column.Name)
			for _, input := range column.Inputs {
				if verdicts[input].Sensitive && !verdicts[name].Sensitive && !names(c.cleared, t.Family, column.Name) {
					verdicts[name], spreading = verdicts[input], true
				}
			}
		}
	}
	marked := &trace.Table{View: t.View, Opaque: t.Opaque}
	for _, column := range t.Columns {
		traced := trace.Column{
			Name: c.dialect.Fold(column.Name), Implicit: column.Implicit,
			Places: []trace.Place{{Table: key, Column: column.Name}},
		}
		if verdict := verdicts[traced.Name]; verdict.Sensitive {
			traced.Secrets = c.secret("the sensitive column "+t.Label+"."+column.Name, verdict)
		}
		marked.Columns = append(marked.Columns, traced)
	}
	return marked
}

func (c *catalog) secret(name string, verdict mask.Verdict) trace.Secrets {
	c.neverRevealed[name] = verdict.Secret
	return trace.Secrets{name}
}

// label names a place for a person: "events.payload.password".
func (c *catalog) label(place trace.Place) string {
	return strings.Join(slices.Concat([]string{c.tables[place.Table].Label, place.Column}, keysOf(place)), ".")
}

func keysOf(place trace.Place) []string {
	return slices.DeleteFunc(slices.Clone(place.Keys), func(key string) bool { return key == trace.Element })
}

func (c *catalog) column(place trace.Place) (*engine.Table, engine.Column) {
	t := c.tables[place.Table]
	return t, t.Columns[slices.IndexFunc(t.Columns, func(column engine.Column) bool {
		return column.Name == place.Column
	})]
}

func (c *catalog) Path(place trace.Place) trace.Secrets {
	t, keys := c.tables[place.Table], keysOf(place)
	verdict := c.judgeKeys(t, place.Column, keys)
	cleared := names(c.cleared, t.Family, append([]string{place.Column}, keys...)...)
	whole := trace.Place{Table: place.Table, Column: place.Column}
	if verdict.Sensitive || !cleared && (c.secretRows(whole).any() || c.survey(place).byContext) {
		return c.secret("the sensitive key "+c.label(place), verdict)
	}
	return nil
}

func (c *catalog) Partly(place trace.Place, shown bool) trace.Secrets {
	found := c.survey(place)
	switch {
	case found.masked || c.secretRows(place).any():
		return trace.Secrets{"the partly masked column " + c.label(place)}
	case found.doubt && shown:
		return trace.Secrets{"the free text of " + c.label(place) + ", which could not all be checked"}
	}
	return nil
}

// judge reports whether o is known to be a harmless column of a plain table, and
// whether it is known to be sensitive.
func (c *catalog) judge(o engine.Origin) (harmless, secret bool, err error) {
	if o.Table == nil {
		return false, false, nil
	}
	t, err := c.Table(o.Table)
	if t == nil {
		return false, false, err
	}
	i := slices.IndexFunc(t.Columns, func(column trace.Column) bool { return column.Name == c.dialect.Fold(o.Column) })
	secret = t.Opaque || i >= 0 && t.Columns[i].Sensitive()
	return i >= 0 && !secret && t.View == "", secret, nil
}

// placeOf returns the place of a column that [catalog.judge] has found harmless.
func (c *catalog) placeOf(o engine.Origin) trace.Place {
	columns := c.seen[c.dialect.Quote(o.Table...)].Columns
	name := c.dialect.Fold(o.Column)
	return columns[slices.IndexFunc(columns, func(column trace.Column) bool { return column.Name == name })].Places[0]
}

// read lists the tables that have been looked up.
func (c *catalog) read() []*engine.Table {
	return slices.SortedFunc(maps.Values(c.tables), func(a, b *engine.Table) int {
		return cmp.Compare(a.Label, b.Label)
	})
}

// renamed returns a reason to ask for each marked column that is gone, if a table
// that has been looked up may hold its values under another name.
func (c *catalog) renamed() (asks []string) {
	read := c.read()
	for _, entry := range c.marked {
		for _, t := range read {
			if c.mayHold(t, entry) {
				asks = append(asks, fmt.Sprintf("it reads %s, which may hold the marked column %s under a new name "+
					"(mark the new name, and clear the old one)", t.Label, entry))
			}
		}
	}
	return asks
}

// mayHold reports whether t has lost the column that a profile's entry names, or
// has such a column while the entry's own table is gone.
func (c *catalog) mayHold(t *engine.Table, entry string) bool {
	has := func(name string) bool { // The name may go on with JSON keys.
		return slices.ContainsFunc(t.Columns, func(column engine.Column) bool {
			return strings.HasPrefix(strings.ToLower(name)+".", strings.ToLower(column.Name)+".")
		})
	}
	if column := afterTable(entry, t.Path[1]); column != "" {
		return !has(column) && !has(afterTable(column, t.Path[1])) // The schema may be named as the table is.
	}
	_, column, qualified := strings.Cut(entry, ".")
	return qualified && !has(entry) && (has(column) || has(afterDot(column))) &&
		!slices.ContainsFunc(c.paths, func(path []string) bool { return afterTable(entry, path[1]) != "" })
}

// afterTable returns what follows a table's name in a dotted name, or "".
func afterTable(entry, table string) string {
	_, rest, _ := strings.Cut("."+strings.ToLower(entry), "."+strings.ToLower(table)+".")
	return rest
}

func afterDot(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }
