// Package engine says what the gate's SQL source needs of a database. Packages
// sqlite, postgres and mysql each provide it.
package engine

import (
	"context"

	"github.com/padlock-kit/padlock/gate/internal/source"
	"github.com/padlock-kit/padlock/gate/internal/source/sql/trace"
)

// Conn is one connection inside one transaction, which Close rolls back. Unless it
// was opened as writable, the database refuses every change.
type Conn interface {
	// Tables lists the users' tables and views, each as its schema and name.
	Tables(ctx context.Context) ([][]string, error)
	// Table resolves a name as a statement would, and returns nil if there is none.
	Table(ctx context.Context, path []string) (*Table, error)
	// Functions lists the functions that the database's users have defined.
	Functions(ctx context.Context) ([]string, error)
	// Texts runs one of the gate's own queries, and returns null as "". If the
	// query fails, the connection can still be used.
	Texts(ctx context.Context, query string) ([][]string, error)
	// Describe compiles a statement without running it.
	Describe(ctx context.Context, statement *trace.Statement) (Description, error)
	// Walks lists the indexes in whose order the database plans to read a query's
	// rows. The tables are those that the query reads.
	Walks(ctx context.Context, query string, tables []*Table) ([]Index, error)
	// Estimate says how many rows a query returns. PostgreSQL also takes a write,
	// which it does not run. After an error the connection can only be closed.
	Estimate(ctx context.Context, statement string) (source.Estimate, error)
	// Run runs a described statement. A write always runs to its end, and Run
	// returns the number of rows that it changed.
	Run(ctx context.Context, statement *trace.Statement, to Receiver) (changed int64, err error)
	// Withhold removes from an error any text that could quote a value.
	Withhold(err error) error
	Commit(ctx context.Context) error
	Close()
}

// Receiver takes a statement's result.
type Receiver interface {
	// Columns is called once, before any row. An error stops the statement.
	Columns(names []string) error
	// Row returns false when it wants no more rows. It may keep the values.
	Row(values []Value) bool
}

// Value is one value of a result. The zero value is null.
type Value struct {
	Type Type
	Text string // for a Bool, "true" or "false"
}

// Type says how a value is written in JSON.
type Type int

// The types.
const (
	Null Type = iota
	Text
	Number
	Bool
)

// Table is a table or a view.
type Table struct {
	Path   []string // schema and name
	Label  string   // the shortest name that finds it
	Family []string // its own name, and those of its partitions and parents
	View   string
	Opaque bool // see [trace.Table]
	// Clustered is set if the rows are stored in the order of the primary key.
	Clustered bool
	Columns   []Column
}

// ColumnNames lists the columns that * stands for.
func (t *Table) ColumnNames() (names []string) {
	for _, column := range t.Columns {
		if !column.Implicit {
			names = append(names, column.Name)
		}
	}
	return names
}

// Column is a column of a table.
type Column struct {
	Name, Type           string
	Nullable, PrimaryKey bool
	Binary               bool     // it holds bytes, in which no shape can be recognised
	Implicit             bool     // * leaves it out
	Inputs               []string // the folded names in the expression of a generated column
	Keys                 []string // the JSON keys that this expression may read
}

// SetExpression records what a generated column is computed from.
func (c *Column) SetExpression(dialect trace.Dialect, expression string) (err error) {
	c.Keys = trace.Keys(dialect, expression)
	c.Inputs, err = trace.Inputs(dialect, expression)
	return err
}

// Index is the key of an index.
type Index struct {
	Table   []string
	Columns []string // the folded names in its columns and expressions
}

// Description is the database's account of a statement's result.
type Description struct {
	// Late is set if the database describes a result only as it runs the statement.
	// The other fields are then empty.
	Late  bool
	Names []string
	// Origins has an entry for each name, whose table is nil for a computed column.
	Origins []Origin
	// Exact means that a column with an origin holds values from nowhere else.
	Exact bool
	// Reads, unless nil, lists every column whose values can reach the result.
	Reads []Origin
}

// Origin is a column of a table.
type Origin struct {
	Table  []string
	Column string
}

// MaxValue bounds what the console holds of one SQLite value or PostgreSQL row.
const MaxValue = 32 << 20

// Withheld ends the message that stands in for a database's own.
const Withheld = "its message is withheld, since it could quote a sensitive value"
