package trace

import (
	"cmp"
	"slices"
	"strings"
)

// item returns the column for one entry of a select list.
func (t *tracer) item(list nodes, s scope) Column {
	s.shown = true
	alias, value := "", list
	last := len(list) - 1
	switch {
	case last >= 2 && list[last-1].is("as") && (list[last].isName() || list[last].kind == literal):
		alias, list = list[last].text, list[:last-1]
		value = list
	case endsInAlias(list):
		alias, value = list[last].text, list[:last]
	}
	if column, ok := t.operand(value, s); ok {
		column.Name, column.Implicit = cmp.Or(alias, column.Name), false
		return column
	}
	// After anything but brackets, what looks like an alias may be part of the expression.
	guessed := len(value) < len(list) && value[len(value)-1].kind != group
	if guessed {
		value = list
	}
	secrets := t.expression(value, s)
	t.use("computes on", secrets)
	switch {
	case guessed && len(secrets) > 0:
		alias = ""
	case alias == "":
		alias = t.nameOf(list)
	}
	return Column{Name: alias, Secrets: secrets}
}

// endsInAlias reports whether the last node seems to be an alias without AS.
func endsInAlias(list nodes) bool {
	last, before, earlier := list.at(len(list)-1), list.at(len(list)-2), list.at(len(list)-3)
	if !last.isName() || last.is("isnull", "notnull", "end") || before.is("not", "binary", "interval") {
		return false
	}
	if list.has("interval") && last.is("year", "quarter", "month", "week", "day", "hour", "minute", "second") {
		return false
	}
	if before.kind == word {
		return before.is("end") || earlier.kind == none || earlier.kind == symbol && !earlier.is(":")
	}
	return before.kind != symbol && before.kind != none
}

// byText is the name of a column that the database names by the text of its expression.
const byText = "("

// nameOf is what the database calls the column of an expression with no alias, or
// "" if that is in doubt.
func (t *tracer) nameOf(list nodes) string {
	first, last, before := list.at(0), list.at(len(list)-1), list.at(len(list)-2)
	mayBeAlias := last.isName() || last.kind == literal
	computes := len(list) > 2 && list[1:].has("+", "-", "*", "/", "%", "|", "=", "<", ">") && first.kind != symbol
	calls := first.in(isHarmless) && list.at(1).kind == group && last.kind == group
	switch {
	case len(list) == 1 && first.kind == number && t.dialect != PostgreSQL:
		return first.text
	case t.dialect != PostgreSQL:
		if calls || computes && (!mayBeAlias || before.kind == symbol) ||
			first.is("case") && last.is("end") && !before.is("end") {
			return byText
		}
	case list.has(":", "case") || mayBeAlias && before.kind != symbol:
	case computes, len(list) == 1 && first.kind == number:
		return "?column?"
	case calls && !first.is("cast", "extract", "trim") && (len(list) == 2 || list[2].is("over", "filter", "within")):
		return t.nameOfCall(first.text)
	}
	return ""
}

// nameOfCall is what the database calls the column of a function with no alias.
func (t *tracer) nameOfCall(function string) string {
	switch {
	case t.dialect != PostgreSQL:
		return byText
	case function == "trim":
		return "btrim"
	}
	return function
}

// expression returns the secrets that the value of an expression derives from. It
// cuts the expression where no operator binds across, so that each part can be
// checked for a safe form.
func (t *tracer) expression(list nodes, s scope) (secrets Secrets) {
	if list.at(0).is("partition") && list.at(1).is("by") {
		end := list.index("order", "rows", "range", "groups")
		secrets, list = t.grouping(list[2:end], nil, s), list[end:]
	}
	for len(list) > 0 && t.err == nil {
		end := conditionEnd(list)
		secrets = secrets.and(t.condition(list[:end], s))
		list = list[end:]
		if separator := list.next(); separator.is("end") && t.dialect != PostgreSQL {
			secrets = secrets.and(t.reference([]string{"end"}, s)) // It can be a column's name too.
		}
	}
	return secrets
}

// conditionEnd returns the length of the first part of an expression.
func conditionEnd(list nodes) int {
	betweens := 0
	for i, n := range list {
		switch {
		case n.is("between"):
			betweens++
		case n.is("and") && betweens > 0:
			betweens--
		case !n.is(",", "and", "or", "case", "when", "then", "else", "end", "where"):
		case betweens > 0:
			return len(list) // Which AND closes the BETWEEN is in doubt.
		default:
			return i
		}
	}
	return len(list)
}

// names returns the secrets behind all the names in a part of an expression.
func (t *tracer) names(list nodes, s scope) (secrets Secrets) {
	whole := list
	for len(list) > 0 && t.spend(1) {
		first := list[0]
		parts, rest := list.path()
		column, length := t.jsonOperand(whole[:len(whole)-len(list)], list, s)
		var found Secrets
		switch {
		case first.is(".", ";", "select", "table", "union", "intersect", "except", "into"):
			t.fail("%q stands in an expression", strings.ToUpper(first.text))
		case t.dialect == SQLite && first.is("in") && rest.at(0).kind != group:
			t.fail("IN is followed by a table")
		case first.isPseudonym():
			t.use("compares a pseudonym with", Secrets{"something other than a masked column"})
			rest = list[1:]
		case length > 0:
			found, rest = t.exposed(s, column), list[length:]
		case first.isQuery():
			found, rest = t.exposed(s, t.query(first.inner, s)...), list[1:]
		case first.is("exists") && rest.at(0).isQuery() && len(parts) == 1:
			t.query(rest.next().inner, s) // What the subquery selects goes nowhere.
		case len(parts) == 0:
			found, rest = t.expression(first.inner, s), list[1:]
		case rest.at(0).kind == group:
			found, rest = t.call(first, parts, rest[:1], s), rest[1:]
		default:
			found = t.reference(parts, s)
		}
		secrets, list = secrets.and(found), rest
	}
	return secrets
}

// call handles a name before brackets: a function, a type or a keyword.
func (t *tracer) call(first node, parts []string, brackets nodes, s scope) Secrets {
	name := strings.Join(parts, ".")
	if t.dialect == PostgreSQL {
		name = strings.TrimPrefix(name, "pg_catalog.")
	}
	keyword := first.kind == word && len(parts) == 1 && isKeyword(name)
	switch {
	case !keyword && !t.dialect.isHarmless(name) || t.catalog.Redefined(name):
		unknown := Secrets{"the function " + name + ", which the gate does not know"}
		t.use("calls", unknown)
		return unknown.and(t.names(brackets, s))
	case name == "count":
		t.count(brackets[0].inner, s)
		return nil // If the count needs a person's approval, it may then be seen.
	case isCollector(name) && !brackets[0].inner.has("order"):
		t.report.ShowsReadOrder = true
	}
	return t.names(brackets, s)
}

// count checks the arguments of count. Stored values may be counted freely.
func (t *tracer) count(arguments nodes, s scope) {
	arguments.take("distinct", "all")
	s.shown = false
	for _, argument := range arguments.terms() {
		if column, ok := t.operand(argument, s); !ok || !column.stored() {
			t.use("computes on", t.expression(argument, s))
		}
	}
}

// reference returns the secrets that a name may stand for in a computation.
// Keywords come here too, and match nothing.
func (t *tracer) reference(parts []string, s scope) Secrets {
	columns, _ := t.candidates(parts, s)
	return t.exposed(s, columns...)
}

// candidates returns every column that a name may stand for, and whether one of
// them has exactly that name.
func (t *tracer) candidates(parts []string, s scope) (columns []Column, exact bool) {
	name, qualified := parts[len(parts)-1], len(parts) > 1
	matched := false
	inReach := func(r relation) bool { return !qualified || r.alias == parts[len(parts)-2] }
	relations := s.relations
	if slices.ContainsFunc(relations[s.own:], func(r relation) bool { return inReach(r) && r.surelyHas(name) }) {
		relations = relations[s.own:]
	}
	for _, r := range relations {
		if !t.spend(1+len(r.columns)/16) || !inReach(r) {
			continue
		}
		i := slices.IndexFunc(r.columns, func(c Column) bool { return c.Name == name })
		matched, exact = true, exact || i >= 0
		madeUp := r.derived && t.mayBeMadeUp(name, i >= 0)
		for _, column := range r.columns {
			if column.Name == name || column.Name == "" || madeUp {
				columns = append(columns, column)
			}
		}
		switch {
		case t.dialect != PostgreSQL:
		case qualified && i < 0: // PostgreSQL reads u.f as f(u).
			t.fail("%s is not a known column", strings.Join(parts, "."))
		case !qualified && r.alias == name && (i < 0 || r.derived && !r.columns[i].Sensitive()):
			row := Column{Secrets: t.exposed(s, r.columns...)}
			t.use("takes a whole row with", row.Secrets)
			columns = append(columns, row)
		}
	}
	if qualified && !matched {
		t.fail("%s is not a known column", strings.Join(parts, "."))
	}
	return columns, exact
}

// mayBeMadeUp recognises what SQLite or MySQL calls a subquery's column whose own
// name is taken, reserved or missing: "email:1", "column2", "Name_exp_1", or the
// text of its expression. Known says that some column was given this name.
func (t *tracer) mayBeMadeUp(name string, known bool) bool {
	if t.dialect == PostgreSQL {
		return false
	}
	stem := strings.TrimRight(name, digits)
	numbered := stem != name && (stem == "column" || strings.HasSuffix(stem, ":"))
	isText := strings.ContainsAny(name, "(|>") ||
		!known && strings.ContainsFunc(name, func(r rune) bool { return r < 0x80 && !isNamePart(byte(r)) })
	return numbered || isText || strings.Contains(name, "_exp_")
}
