package sql

import (
	"context"
	"strings"

	"github.com/padlock-kit/padlock/gate/internal/source"
	"github.com/padlock-kit/padlock/gate/internal/source/sql/trace"
)

// database is one connection inside one transaction, which close rolls back.
// Unless it was opened as writable, the database refuses every change.
type database interface {
	// tables lists the users' tables and views as schema and name.
	tables(ctx context.Context) ([][]string, error)
	// table resolves a name as a statement would, and returns nil if there is none.
	table(ctx context.Context, path []string) (*table, error)
	// functions lists the functions that the database's users have defined.
	functions(ctx context.Context) ([]string, error)
	// sample returns the first rows of a table as text.
	sample(ctx context.Context, t *table) ([][]string, error)
	// describe compiles a statement without running it.
	describe(ctx context.Context, statement *trace.Statement) (description, error)
	// run runs a described statement, and passes on its rows while emit returns
	// true. A write always runs to its end, and reports the rows it changed.
	run(ctx context.Context, statement *trace.Statement, emit func([]source.Cell) bool) (changed int64, err error)
	// withhold removes from an error of run any text that could quote a value.
	withhold(err error) error
	commit(ctx context.Context) error
	close()
}

type table struct {
	path    []string // schema and name
	label   string   // the shortest name that finds it
	family  []string // its own name, and those of its partitions and parents
	view    string
	opaque  bool // see [trace.Table]
	columns []column
}

type column struct {
	name, dataType       string
	nullable, primaryKey bool
	implicit             bool     // left out of *
	inputs               []string // names in the expression of a generated column
}

// description is the database's account of a statement's result.
type description struct {
	names []string
	// origins has an entry for each name, whose table is nil for a computed column.
	origins []origin
	// exact means that a column with an origin holds values from nowhere else.
	exact bool
	// reads, unless nil, lists every column whose values can reach the result.
	reads []origin
}

type origin struct {
	table  []string
	column string
}

const (
	sampleRows  = "200"
	sampleChars = "4096"

	withheld = "its message is withheld, since it could quote a sensitive value"
)

func quoteName(path ...string) string {
	quoted := make([]string, len(path))
	for i, name := range path {
		quoted[i] = `"` + strings.ReplaceAll(name, `"`, `""`) + `"`
	}
	return strings.Join(quoted, ".")
}

// sampleQuery selects the start of each column of the first rows.
func sampleQuery(t *table) string {
	var values []string
	for _, c := range t.columns {
		values = append(values, "substr(CAST("+quoteName(c.name)+" AS text), 1, "+sampleChars+")")
	}
	return "SELECT " + strings.Join(values, ", ") + " FROM " + quoteName(t.path...) + " LIMIT " + sampleRows
}
