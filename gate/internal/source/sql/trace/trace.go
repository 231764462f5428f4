// Package trace follows sensitive columns through a SQL query. It says which
// columns of the result hold their values, and whether the query does anything
// with them but select them.
//
// It reads the structure of a query and treats an expression as a bag of names.
// It errs on one side only: a name counts as every column that it could mean,
// and what it does not know is an [Unknown] error. It expects a statement that
// the database has compiled, and does not look for mistakes in it.
package trace

import (
	"fmt"
	"slices"
	"strings"
)

// Column is a column of a table or a result.
type Column struct {
	Name string // folded; blank if the database makes one up
	// Secret, unless blank, is the sensitive thing whose values the column
	// holds or derives from: "the sensitive column users.email".
	Secret string
	// Implicit marks a column that * leaves out, such as rowid.
	Implicit bool
}

// Table is a table or a view.
type Table struct {
	Columns []Column
	// View is the query of a view, or its CREATE VIEW statement.
	View string
	// Opaque marks a table that may hold copies of any other's values, such as
	// statistics or a search index.
	Opaque bool
}

// Catalog describes the database.
type Catalog interface {
	// Table looks up a folded name, with its schema if the query gave one. It
	// returns nil if there is no such table.
	Table(path []string) (*Table, error)
	// Redefined reports whether the database's users have a function of this name.
	Redefined(function string) bool
}

// Report is what a query does with sensitive columns.
type Report struct {
	Columns []Column
	// Ask, unless blank, is a clause that says why no rule may approve the query.
	Ask string
	// Sources are the mentions of tables and views in FROM clauses.
	Sources []Source
}

// Source is one mention of a table or view.
type Source struct {
	Table string // folded, without its schema
	end   int    // offset past the name and its alias; 0 inside a view
}

// NotIndexed returns a traced SQLite query that forbids the use of indexes
// wherever it names one of these tables itself.
func (s *Statement) NotIndexed(report Report, tables []string) *Statement {
	var ends []int
	for _, source := range report.Sources {
		if source.end > 0 && slices.Contains(tables, source.Table) {
			ends = append(ends, source.end)
		}
	}
	slices.Sort(ends)
	var parts []string
	done := 0
	for _, end := range slices.Compact(ends) {
		parts, done = append(parts, s.Text[done:end]), end
	}
	rewritten := *s
	rewritten.Text = strings.Join(append(parts, s.Text[done:]), " NOT INDEXED ")
	return &rewritten
}

// Unknown is the error for a query that cannot be analysed. It names the obstacle.
type Unknown string

func (u Unknown) Error() string { return "it cannot be analysed: " + string(u) }

const (
	maxSteps = 2_000_000 // common table expressions and views can multiply the work
	maxDepth = 200
)

// Trace analyses a query. The error is [Unknown] or one of the catalogue's.
func (s *Statement) Trace(catalog Catalog) (Report, error) {
	t := &tracer{dialect: s.dialect, catalog: catalog}
	columns := t.query(s.nodes, scope{})
	if t.err != nil {
		return Report{}, t.err
	}
	return Report{Columns: columns, Ask: t.ask, Sources: t.sources}, nil
}

// tracer keeps the first reason to ask and the first error. After an error its
// methods return quickly, with results that mean nothing.
type tracer struct {
	dialect      Dialect
	catalog      Catalog
	ask          string
	err          error
	steps, depth int
	sources      []Source
	views        int // how many are being traced
}

func (t *tracer) fail(format string, args ...any) {
	if t.err == nil {
		t.err = Unknown(fmt.Sprintf(format, args...))
	}
}

// spend counts work, and reports whether to go on.
func (t *tracer) spend(steps int) bool {
	if t.steps += steps; t.steps > maxSteps || t.depth > maxDepth {
		t.fail("it is too complex")
	}
	return t.err == nil
}

// use records that the query does something with a secret, if there is one.
func (t *tracer) use(verb, secret string) {
	if secret != "" && t.ask == "" {
		t.ask = "it " + verb + " " + secret
	}
}

// relation is a table as a query sees it.
type relation struct {
	alias   string
	columns []Column
}

// scope is what names can mean at one place in a query. It holds the relations
// of all enclosing queries, and none shadows another.
type scope struct {
	relations []relation
	tables    *commonTable
}

func (s scope) with(relations ...relation) scope {
	s.relations = slices.Concat(s.relations, relations)
	return s
}

func firstSecret(columns []Column) string {
	for _, column := range columns {
		if column.Secret != "" {
			return column.Secret
		}
	}
	return ""
}

func explicit(columns []Column) []Column {
	return slices.DeleteFunc(slices.Clone(columns), func(c Column) bool { return c.Implicit })
}
