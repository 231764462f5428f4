package trace

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Effect is what a statement does, going by its words. The database, not this
// class, is what holds a read to reading.
type Effect int

// The effects.
const (
	Reads Effect = iota
	ChangesRows
	ChangesSchema
)

// Statement is exactly one statement of a kind that the gate runs.
type Statement struct {
	Text   string // without a final semicolon
	Effect Effect

	dialect Dialect
	nodes   nodes
}

// Parse checks that text is one statement and that it opens no side door.
func Parse(dialect Dialect, text string) (*Statement, error) {
	if len(text) > maxStatement {
		return nil, fmt.Errorf("the statement is longer than %d KiB; split the work", maxStatement>>10)
	}
	text = strings.TrimPrefix(text, "\uFEFF")
	list, err := lex(dialect, text)
	if err != nil {
		return nil, err
	}
	end := statementEnd(dialect, list)
	if slices.ContainsFunc(list[end:], func(n node) bool { return !n.is(";") }) {
		return nil, errors.New("send one statement at a time")
	}
	if end == 0 {
		return nil, errors.New("sql is empty; give one statement")
	}
	s := &Statement{Text: text[:list[end-1].end], dialect: dialect, nodes: list[:end]}
	s.Effect, err = effectOf(dialect, s.nodes)
	if err != nil {
		return nil, err
	}
	if err := checkPseudonyms(s.nodes, false, false); err != nil {
		return nil, err
	}
	for rest := range s.nodes.walk() {
		if dialect == MySQL && rest[0].is("into") && rest.at(1).is("outfile", "dumpfile") {
			return nil, errors.New("INTO OUTFILE and INTO DUMPFILE write a file on the server, " +
				"so the gate never runs them; select the rows instead")
		}
		if rest[0].isName() && isSideDoor(rest[0].text) {
			return nil, fmt.Errorf("%s reaches past the tables, so the gate never runs it; "+
				"sql_schema describes the tables", rest[0].text)
		}
	}
	return s, nil
}

// statementEnd finds the first semicolon that is not inside a SQLite trigger.
func statementEnd(dialect Dialect, list nodes) int {
	head := list
	if dialect == SQLite && head.take("create") {
		head.take("temp", "temporary")
		if head.take("trigger") {
			for i := range list {
				if list[i].is(";") && list.at(i+1).is("end") {
					return i + 2
				}
			}
		}
	}
	return list.index(";")
}

func effectOf(dialect Dialect, list nodes) (Effect, error) {
	first, object := list[0], list[1:]
	object.cut("or", "replace")
	switch {
	case first.is("select", "with", "values", "table") || first.kind == group:
		if changesRows(list) {
			return ChangesRows, nil
		}
		return Reads, nil
	case first.is("insert", "update", "delete", "replace", "merge", "call"):
		return ChangesRows, nil
	case first.is("create", "alter", "drop", "rename") &&
		object.at(0).is("role", "user", "group", "system", "instance"):
		return 0, errors.New("the gate does not change roles or the server's settings; " +
			"ask the database's administrator")
	case first.is("create", "alter", "drop", "rename", "truncate", "comment", "reindex", "refresh"),
		first.is("analyze") && (dialect != MySQL || object.at(0).is("table")): // MariaDB's ANALYZE runs a statement.
		return ChangesSchema, nil
	}
	return 0, fmt.Errorf("the gate does not run a statement that starts with %q: sql_query takes SELECT, "+
		"WITH and VALUES, sql_execute takes changes to rows and to the schema, and sql_schema describes the tables",
		strings.ToUpper(first.text))
}

// changesRows finds a write inside what starts like a query.
func changesRows(list nodes) bool {
	for rest := range list.walk() {
		second := rest.at(1)
		if rest[0].is("into") || rest[0].is("delete") && second.is("from") ||
			rest[0].is("update") && rest[:min(len(rest), 9)].has("set") {
			return true
		}
	}
	return false
}

// isSideDoor names what reads files or raw pages, runs SQL given as text, or
// acts outside the transaction.
func isSideDoor(name string) bool {
	switch name {
	case "set_config", "load_extension", "sqlite_dbpage", "lo_import", "lo_export", "pg_stat_file", "pg_reload_conf",
		"pg_terminate_backend", "pg_cancel_backend", "pg_logical_emit_message", "ts_stat", "ts_rewrite",
		"load_file", "sys_exec", "sys_eval":
		return true
	}
	return slices.ContainsFunc([]string{
		"dblink", "pg_read_", "pg_ls_", "pg_file_", "pragma_",
		"query_to_xml", "table_to_xml", "cursor_to_xml", "schema_to_xml", "database_to_xml",
	}, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// Names returns every word and quoted name in the statement.
func (s *Statement) Names() []string { return s.nodes.names() }

func (list nodes) names() (names []string) {
	for rest := range list.walk() {
		if rest[0].isName() {
			names = append(names, rest[0].text)
		}
	}
	return names
}

// ReturnsOwnRows reports whether the statement is a write whose RETURNING clause
// holds no subquery.
func (s *Statement) ReturnsOwnRows() bool {
	returning := s.nodes[s.nodes.index("returning"):]
	for rest := range returning.walk() {
		if rest[0].isQuery() {
			return false
		}
	}
	return s.Effect == ChangesRows && len(returning) > 0
}

// OnlyCompares reports whether the statement holds no subquery and calls no function.
func (s *Statement) OnlyCompares() bool {
	for rest := range s.nodes.walk() {
		calls := rest[0].isName() && rest.at(1).kind == group && !rest[0].is("where", "and", "or", "not", "in", "on")
		if calls || rest[0].isQuery() {
			return false
		}
	}
	return true
}

// Inputs returns the names in an expression, such as that of a generated column.
func Inputs(dialect Dialect, expression string) ([]string, error) {
	list, err := lex(dialect, expression)
	return list.names(), err
}

// Keys returns what may be JSON keys in an expression: the parts of its strings.
func Keys(dialect Dialect, expression string) (keys []string) {
	list, _ := lex(dialect, expression) // [Inputs] reports an expression that cannot be read.
	for rest := range list.walk() {
		if rest[0].kind == literal {
			keys = append(keys, strings.FieldsFunc(rest[0].raw, func(r rune) bool {
				return strings.ContainsRune(`$.,"{}[]`, r)
			})...)
		}
	}
	return keys
}

// ColumnDefinition returns the definition of the column at a position of SQLite's
// CREATE TABLE statement.
func ColumnDefinition(createTable string, position int) (string, error) {
	list, err := lex(SQLite, createTable)
	if err != nil {
		return "", err
	}
	definitions := list.at(slices.IndexFunc(list, func(n node) bool { return n.kind == group })).inner.terms()
	if position >= len(definitions) || len(definitions[position]) == 0 {
		return "", errors.New("the table's definition lacks a column")
	}
	return definitions[position].source(createTable), nil
}
