package trace

import (
	"slices"
	"strings"
)

// This file holds the forms of expression that a rule approves on masked values.
// None of them lets the query's author bring in a value to compare with.

// operand recognises an expression that passes on a column's values: a name, a
// subquery, a path into JSON, or masked values that are tidied or joined up.
func (t *tracer) operand(list nodes, s scope) (Column, bool) {
	if len(list) == 0 || !t.spend(1) {
		return Column{}, false
	}
	if parts := list.concatenated(); len(parts) > 1 && t.dialect != MySQL { // MySQL reads || as OR.
		return t.tidied(byText, parts, s)
	}
	column, length := t.primary(list, s)
	if length == 0 {
		return Column{}, false
	}
	column, rest := t.accessors(column, list[length:])
	return column, len(rest) == 0
}

// primary reads a name, brackets or a call at the start of list, and returns how
// many nodes it takes, or 0 if it is not an operand.
func (t *tracer) primary(list nodes, s scope) (column Column, length int) {
	first := list.at(0)
	parts, rest := list.path()
	ok := false
	switch {
	case first.isQuery():
		column, ok = t.scalar(first.inner, s)
		length = 1
	case first.kind == group:
		column, ok = t.operand(first.inner, s)
		length = 1
	case len(parts) == 1 && rest.at(0).kind == group && !t.catalog.Redefined(parts[0]):
		column, ok = t.function(parts[0], rest[0].inner.terms(), s)
		length = 2
	case len(parts) > 0 && rest.at(0).kind != group && !first.in(isConstant):
		column, ok = t.named(parts, s)
		length = len(list) - len(rest)
	}
	if !ok {
		return Column{}, 0
	}
	return column, length
}

// named returns the column that a name stands for, if it is surely a column's.
func (t *tracer) named(parts []string, s scope) (Column, bool) {
	columns, exact := t.candidates(parts, s)
	if !exact {
		return Column{}, false
	}
	column := columns[0]
	for _, other := range columns[1:] {
		column = t.either(column, other)
	}
	if len(columns) > 1 && column.Sensitive() && !column.stored() {
		// Were the name to mean a made-up value, that value would get a pseudonym.
		t.use("has a name that may mean", column.Secrets)
	}
	column.Name = parts[len(parts)-1]
	return column, true
}

// scalar returns the column that a subquery passes on.
func (t *tracer) scalar(query nodes, s scope) (Column, bool) {
	columns := t.query(query, s)
	if len(columns) != 1 {
		return Column{}, false
	}
	if t.dialect != PostgreSQL {
		columns[0].Name = byText
	}
	return columns[0], true
}

func (t *tracer) function(name string, arguments []nodes, s scope) (Column, bool) {
	switch name {
	case "lower", "upper", "trim", "lcase", "ucase": // MariaDB writes the last two into views.
		if len(arguments) != 1 {
			return Column{}, false
		}
		return t.tidied(t.nameOfCall(name), arguments, s)
	case "concat", "concat_ws", "coalesce", "ifnull":
		return t.tidied(t.nameOfCall(name), arguments, s)
	}
	return t.jsonFunction(name, arguments, s)
}

// tidied accepts masked values together with spaces and commas, as in a full name.
func (t *tracer) tidied(name string, parts []nodes, s scope) (column Column, ok bool) {
	for _, part := range parts {
		if len(part) == 1 && part[0].kind == literal && strings.Trim(part[0].raw, " ,") == "" {
			continue
		}
		next, isOperand := t.operand(part, s)
		if !isOperand || !next.masked() {
			return Column{}, false
		}
		if ok {
			next = t.either(column, next)
		}
		column, ok = next, true
	}
	column.Name = name
	if name == byText && t.dialect == PostgreSQL {
		column.Name = "?column?"
	}
	return column, ok
}

// concatenated splits at ||.
func (list nodes) concatenated() (parts []nodes) {
	start := 0
	for i := 0; i < len(list); i++ {
		if list[i].is("|") && list.at(i+1).is("|") {
			parts, start = append(parts, list[start:i]), i+2
			i++
		}
	}
	return append(parts, list[start:])
}

// condition returns the secrets that one part of an expression gives away. A test
// for null gives none away, nor does a test of masked values for equality.
func (t *tracer) condition(list nodes, s scope) Secrets {
	test := list
	for test.take("not") {
	}
	at := test.index("=", "<", "!", "is", "isnull", "notnull", "in", "not")
	if at == len(test) {
		return t.names(list, s)
	}
	left, right := test[:at], test[at:]
	safe := false
	switch {
	case right.spells("is", "null"), right.spells("is", "not", "null"), right.spells("isnull"), right.spells("notnull"):
		column, ok := t.operand(left, s)
		safe = ok && column.stored()
	case right.cut("in"), right.cut("not", "in"):
		safe = len(right) == 1 && t.isMasked(left, s) && t.areComparable(right[0], s)
		t.report.Compares = t.report.Compares || safe && test[at].is("in")
	case right.cut("=", "="), right.cut("="), right.cut("<", ">"), right.cut("!", "="), right.cut("<", "=", ">"),
		right.cut("is", "distinct", "from"), right.cut("is", "not", "distinct", "from"):
		if isGiven(left) {
			left, right = right, left
		}
		safe = t.isMasked(left, s) && (isGiven(right) || t.isMasked(right, s))
		t.report.Compares = t.report.Compares || safe && (test[at].is("=") || !isGiven(right))
	}
	if safe {
		return nil
	}
	return t.names(list, s)
}

func (t *tracer) isMasked(list nodes, s scope) bool {
	column, ok := t.operand(list, s)
	return ok && column.masked()
}

// areComparable reports whether the brackets after IN hold only masked values or pseudonyms.
func (t *tracer) areComparable(brackets node, s scope) bool {
	return t.isMasked(nodes{brackets}, s) || brackets.kind == group && !brackets.isQuery() &&
		!slices.ContainsFunc(brackets.inner.terms(), func(term nodes) bool { return !isGiven(term) })
}

// isGiven recognises the literals that guess at nothing: a pseudonym, and the empty string.
func isGiven(list nodes) bool {
	return len(list) == 1 && (list[0].isPseudonym() || list[0].kind == literal && list[0].raw == "")
}
