// Package trace follows sensitive columns through a SQL query. It says which
// columns of the result hold their values, and whether the query does anything
// with those values that their pseudonyms would not show anyway.
//
// It reads the structure of a query, recognises a few safe forms of expression,
// and treats every other expression as a bag of names. It errs on one side only:
// a name counts as every column that it could mean, and what it does not know is
// an [Unknown] error. It expects a statement that the database has compiled, and
// does not look for mistakes in it.
package trace

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Secrets is a sorted set of sensitive things, each named for a person:
// "the sensitive column users.email".
type Secrets []string

func (s Secrets) and(more Secrets) Secrets {
	if len(more) == 0 {
		return s
	}
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(s, more))))
}

// Place is where values are stored: a column, or a path into the JSON it holds.
type Place struct {
	Table  string // the catalogue's own key for the table
	Column string
	Keys   []string // of the path; see [Element]
}

func (p Place) equal(other Place) bool {
	return p.Table == other.Table && p.Column == other.Column && slices.Equal(p.Keys, other.Keys)
}

// Column is a column of a table or a result.
type Column struct {
	Name string // folded; blank if the database makes one up
	// Secrets are what the column holds or derives from. If there are any, each
	// of its values must be hidden whole.
	Secrets Secrets
	// Places are where the column's values are stored. There are none if any of
	// the values may be computed, and so chosen by the query's author.
	Places []Place
	// Implicit marks a column that * leaves out, such as rowid.
	Implicit bool
}

// Sensitive reports whether the column's values must be hidden.
func (c Column) Sensitive() bool { return len(c.Secrets) > 0 }

func (c Column) stored() bool { return len(c.Places) > 0 }

// masked reports whether the column holds stored sensitive values and no others.
// Which of such values are equal is no more than their pseudonyms show.
func (c Column) masked() bool { return c.Sensitive() && c.stored() }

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
	// Path returns the secret at a place inside JSON, if its values are sensitive.
	Path(place Place) Secrets
	// Partly returns a secret if a place that is not sensitive holds some values
	// that are masked, which a filter or a function could get at. If shown is true,
	// what is computed from the place may reach the result, so doubt counts too.
	Partly(place Place, shown bool) Secrets
}

// Report is what a query does with sensitive columns.
type Report struct {
	Columns []Column
	// Asks are clauses that say why no rule may approve the query.
	Asks []string
	// Compares is set if the query groups or matches rows by masked values.
	Compares bool
	// Sorts is set if the query has an ORDER BY at any level.
	Sorts bool
	// ShowsReadOrder is set if the result depends on the order in which the
	// database happens to read the rows.
	ShowsReadOrder bool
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
	t := &tracer{dialect: s.dialect, catalog: catalog, uses: map[string]Secrets{}}
	t.report.Columns = t.query(s.nodes, scope{})
	if t.err != nil {
		return Report{}, t.err
	}
	for _, verb := range slices.Sorted(maps.Keys(t.uses)) {
		t.report.Asks = append(t.report.Asks, "it "+verb+" "+strings.Join(t.uses[verb], " and "))
	}
	return t.report, nil
}

// tracer keeps every reason to ask, and the first error. After an error its
// methods return quickly, with results that mean nothing.
type tracer struct {
	dialect      Dialect
	catalog      Catalog
	report       Report
	uses         map[string]Secrets // by verb
	err          error
	steps, depth int
}

func (t *tracer) fail(format string, args ...any) {
	if t.err == nil {
		t.err = Unknown(fmt.Sprintf(format, args...))
	}
}

// spend counts work, and reports whether to go on.
func (t *tracer) spend(steps int) bool {
	t.steps += steps
	if t.steps > maxSteps || t.depth > maxDepth {
		t.fail("it is too complex")
	}
	return t.err == nil
}

// use records that the query does something with secrets, if there are any.
func (t *tracer) use(verb string, secrets Secrets) {
	if len(secrets) > 0 {
		t.uses[verb] = t.uses[verb].and(secrets)
	}
}

// exposed returns the secrets that computing on these columns could give away.
func (t *tracer) exposed(s scope, columns ...Column) (secrets Secrets) {
	for _, column := range columns {
		secrets = secrets.and(column.Secrets)
		for _, place := range column.Places {
			if !column.Sensitive() && t.spend(1) {
				secrets = secrets.and(t.catalog.Partly(place, s.shown))
			}
		}
	}
	return secrets
}

// relation is a table as a query sees it.
type relation struct {
	alias   string
	columns []Column
	derived bool // the database may have named its columns itself
}

// surelyHas reports whether the database will find a column of this name in r.
func (r relation) surelyHas(name string) bool {
	return r.alias != "" && !r.derived &&
		slices.ContainsFunc(r.columns, func(c Column) bool { return c.Name == name && !c.Implicit })
}

// scope is what names can mean at one place in a query. It holds the relations
// of all enclosing queries.
type scope struct {
	relations []relation
	tables    *commonTable
	// own is where the innermost query's relations start, if all of them are in
	// reach here. Their columns then hide those of the enclosing queries.
	own int
	// aliases are the earlier entries of a select list, which MySQL lets a subquery name.
	aliases []Column
	shown   bool // an expression here is part of a select list
}

func (s scope) with(relations ...relation) scope {
	s.relations = slices.Concat(s.relations, relations)
	return s
}

func secretsOf(columns []Column) (secrets Secrets) {
	for _, column := range columns {
		secrets = secrets.and(column.Secrets)
	}
	return secrets
}

// either returns a column that holds the values of a and b, under a's name.
func (t *tracer) either(a, b Column) Column {
	if !a.stored() || !b.stored() || a.Sensitive() != b.Sensitive() {
		return Column{Name: a.Name, Secrets: t.exposed(scope{shown: true}, a, b)}
	}
	a.Secrets, a.Places = a.Secrets.and(b.Secrets), slices.Clone(a.Places)
	for _, place := range b.Places {
		if t.spend(1+len(a.Places)/16) && !slices.ContainsFunc(a.Places, place.equal) {
			a.Places = append(a.Places, place)
		}
	}
	return a
}

func explicit(columns []Column) []Column {
	return slices.DeleteFunc(slices.Clone(columns), func(c Column) bool { return c.Implicit })
}
