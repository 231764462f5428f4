package trace

import (
	"cmp"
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
	if list.index("natural") < len(list) {
		f.fail("NATURAL JOIN does not name its columns")
	}
	var closed, left []Column // in PostgreSQL a comma closes a join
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
		case separator.is(",") && f.dialect == PostgreSQL:
			closed, left = append(closed, left...), nil
		case separator.kind != none && !separator.is(",", "join"):
			f.fail("FROM has an unusual form near %q", separator.text)
		}
	}
	return append(closed, left...)
}

// using returns both sides as * shows them after JOIN … USING.
func (f *from) using(names nodes, left, right []Column) (_, _ []Column) {
	var merged []Column
	for _, name := range names.terms() {
		named := func(c Column) bool { return c.Name == name.at(0).text }
		l, r := slices.IndexFunc(left, named), slices.IndexFunc(right, named)
		if l < 0 || r < 0 || slices.ContainsFunc(left[l+1:], named) || slices.ContainsFunc(right[r+1:], named) {
			f.fail("USING names a column that is not once on each side")
			break
		}
		secret := cmp.Or(left[l].Secret, right[r].Secret)
		f.use("joins on", secret)
		// An outer join lets either side's name give the other's value.
		if (left[l].Secret == "") != (right[r].Secret == "") {
			f.fail("USING merges another column with %s", secret)
		}
		right = slices.Delete(right, r, r+1)
		if f.dialect == PostgreSQL {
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
	if f.dialect == PostgreSQL && list.take("lateral") {
		visible = visible.with(f.relations...)
	}
	whole, first := *list, list.at(0)
	parts, rest := list.path()
	var r relation
	switch {
	case first.isQuery():
		r.columns = f.query(list.next().inner, visible)
	case first.kind == group && f.dialect == PostgreSQL:
		return f.joins(list.next().inner)
	case len(parts) == 0 || first.is("only", "table"):
		f.fail("FROM has an unusual form near %q", first.text)
	case rest.at(0).kind == group:
		r = f.function(strings.Join(parts, "."), rest[0])
		*list = rest[1:]
	default:
		r, *list = relation{parts[len(parts)-1], f.table(parts, f.outer)}, rest
	}
	if next := list.at(0); list.take("as") || next.isName() && !isJoinWord(next) && !next.is("on", "using") {
		alias := list.next().text
		if r.alias != "" && rest.at(0).kind == group && len(r.columns) == 1 && r.columns[0].Name == r.alias {
			r.columns[0].Name = alias // the one column of a function takes its alias
		}
		r.alias = alias
		if list.at(0).kind == group {
			r.columns = f.rename(r.columns, list.next().inner)
		}
	}
	if len(parts) > 0 && rest.at(0).kind != group && f.err == nil {
		mention := Source{Table: parts[len(parts)-1]}
		if f.views == 0 {
			mention.end = whole.at(len(whole) - len(*list) - 1).end
		}
		f.sources = append(f.sources, mention)
	}
	f.relations = append(f.relations, r)
	return explicit(r.columns)
}

func (f *from) function(name string, arguments node) relation {
	f.arguments = append(f.arguments, arguments)
	names := rowFunction(f.dialect, name)
	if names == "" || f.catalog.Redefined(name) {
		f.fail("it reads from the function %s, which the gate does not know", name)
	}
	r := relation{alias: name}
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
