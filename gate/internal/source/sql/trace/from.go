package trace

import (
	"slices"
	"strings"
)

// from collects a FROM clause. Its expressions wait until the select list is
// known, since SQLite lets them use its aliases.
type from struct {
	*tracer
	outer      scope
	relations  []relation
	conditions nodes // of joins
	arguments  nodes // of functions that make rows
}

func isJoinWord(n node) bool {
	return n.is("join", "inner", "cross", "left", "right", "full", "outer", "natural")
}

// joins reads a list of joined tables and returns what * stands for.
func (f *from) joins(list nodes) []Column {
	if list.has("natural") {
		f.fail("NATURAL JOIN does not name its columns")
	}
	if f.dialect == MySQL && list.has("using") && (list.has("right") || !eachJoinHasCondition(list)) {
		f.fail("USING stands with a join that may change the order of the columns")
	}
	var closed, left []Column // Except in SQLite, a comma closes a join.
	for len(list) > 0 && f.spend(1+len(left)/16) {
		right := f.source(&list)
		switch {
		case list.take("using"):
			left, right = f.using(list.next().inner, left, right)
		case list.take("on"):
			end := list.index(",", "join", "on", "using")
			f.conditions = append(append(f.conditions, list[:end]...), node{kind: symbol, text: ","})
			list = list[end:]
		}
		left = append(left, right...)
		for isJoinWord(list.at(0)) && !list[0].is("join") {
			list.next()
		}
		switch separator := list.next(); {
		case separator.is(",") && f.dialect != SQLite:
			closed, left = append(closed, left...), nil
		case separator.kind != none && !separator.is(",", "join"):
			f.fail("FROM has an unusual form near %q", separator.text)
		}
	}
	return append(closed, left...)
}

func eachJoinHasCondition(list nodes) bool {
	open := 0
	for _, n := range list {
		if n.is("join") {
			open++
		} else if n.is("on", "using") {
			open--
		}
		if open > 1 {
			return false
		}
	}
	return true
}

// using returns both sides as * shows them after JOIN … USING.
func (f *from) using(list nodes, left, right []Column) (_, _ []Column) {
	position := func(columns []Column, name string) int {
		return slices.IndexFunc(columns, func(c Column) bool { return c.Name == name })
	}
	names := list.names()
	if f.dialect == MySQL { // It puts the shared columns in the order of the left side.
		slices.SortStableFunc(names, func(a, b string) int { return position(left, a) - position(left, b) })
	}
	if len(names) != len(list.terms()) {
		f.fail("USING has an unusual form")
	}
	var merged []Column
	for _, name := range names {
		l, r := position(left, name), position(right, name)
		if l < 0 || r < 0 || position(left[l+1:], name) >= 0 || position(right[r+1:], name) >= 0 {
			f.fail("USING names a column that is not once on each side")
			break
		}
		if left[l].masked() && right[r].masked() {
			f.report.Compares = true
		} else if secrets := f.exposed(f.outer, left[l], right[r]); len(secrets) > 0 {
			// An outer join lets either side's name give the other's value.
			f.fail("USING merges another column with %s", strings.Join(secrets, " and "))
		}
		left[l] = f.either(left[l], right[r])
		right = slices.Delete(right, r, r+1)
		if f.dialect != SQLite {
			merged = append(merged, left[l])
			left = slices.Delete(left, l, l+1)
		}
	}
	return append(merged, left...), right
}

// source reads one table, subquery or function with its alias, and returns what
// it adds to *.
func (f *from) source(list *nodes) []Column {
	visible := f.outer
	if f.dialect != SQLite && (f.dialect == PostgreSQL || list.at(1).isQuery()) && list.take("lateral") {
		visible = visible.with(f.relations...)
	}
	first := list.at(0)
	parts, rest := list.path()
	var r relation
	switch {
	case first.isQuery():
		r.columns, r.derived = f.query(list.next().inner, visible), true
	case first.kind == group && f.dialect != SQLite:
		return f.joins(list.next().inner)
	case len(parts) == 0 || first.is("only", "table"):
		f.fail("FROM has an unusual form near %q", first.text)
	case rest.at(0).kind == group:
		r = f.rows(strings.Join(parts, "."), rest[0])
		*list = rest[1:]
	default:
		r, *list = f.table(parts, f.outer), rest
	}
	if next := list.at(0); list.take("as") || next.isName() && !isJoinWord(next) && !next.is("on", "using") {
		alias := list.next().text
		if r.alias != "" && rest.at(0).kind == group && len(r.columns) == 1 && r.columns[0].Name == r.alias {
			r.columns[0].Name = alias // the one column of a function takes its alias
		}
		r.alias = alias
		// After a table's name, MySQL's brackets hold partitions or a further table.
		if list.at(0).kind == group && (f.dialect != MySQL || first.isQuery()) {
			r.columns = f.rename(r.columns, list.next().inner)
		}
	}
	f.relations = append(f.relations, r)
	return explicit(r.columns)
}

// rows returns the table that a function makes.
func (f *from) rows(name string, arguments node) relation {
	f.arguments = append(f.arguments, arguments)
	names := rowFunction(f.dialect, name)
	if names == "" || f.catalog.Redefined(name) {
		f.fail("it reads from the function %s, which the gate does not know", name)
	}
	r := relation{alias: name, derived: true}
	for column := range strings.FieldsSeq(names) {
		r.columns = append(r.columns, Column{Name: column})
	}
	if len(arguments.inner.terms()) > 1 && name == "unnest" {
		f.fail("unnest has several arguments")
	}
	return r
}

// columnsOf returns what alias.* stands for.
func (f *from) columnsOf(alias string) []Column {
	named := func(r relation) bool { return r.alias == alias }
	i := slices.IndexFunc(f.relations, named)
	if i < 0 || slices.ContainsFunc(f.relations[i+1:], named) {
		f.fail("%s.* does not name one table of its own FROM", alias)
		return nil
	}
	return explicit(f.relations[i].columns)
}

// rename gives the first columns the names in a list.
func (t *tracer) rename(columns []Column, names nodes) []Column {
	columns = slices.Clone(columns)
	for i, name := range names.terms() {
		if i >= len(columns) || len(name) != 1 || !name[0].isName() {
			t.fail("a list of column names does not fit its table")
			break
		}
		columns[i].Name = name[0].text
	}
	return columns
}
