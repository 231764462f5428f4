package trace

import (
	"slices"
	"strconv"
)

// This file checks the terms by which rows are grouped and sorted.

// grouping returns the secrets that GROUP BY, DISTINCT ON or PARTITION BY gives
// away. Grouping by stored values gives none away.
func (t *tracer) grouping(list nodes, result []Column, s scope) (secrets Secrets) {
	for _, term := range list.terms() {
		columns, plain := t.key(term, result, s)
		if plain {
			secrets = secrets.and(t.grouped(columns))
		} else {
			secrets = secrets.and(t.expression(term, s)).and(t.exposed(s, positions(term, result)...))
		}
	}
	return secrets
}

// key returns the columns that a term of GROUP BY or ORDER BY may mean, if it is
// no more than a position, a name or an operand.
func (t *tracer) key(term nodes, result []Column, s scope) (columns []Column, plain bool) {
	if len(term) == 1 && term[0].kind == number {
		return positions(term, result), true
	}
	if parts, rest := term.path(); len(parts) > 0 && len(rest) == 0 {
		columns, _ = t.candidates(parts, s)
		return columns, true
	}
	column, ok := t.operand(term, s)
	return []Column{column}, ok
}

// grouped returns the secrets that telling equal values of these columns apart gives away.
func (t *tracer) grouped(columns []Column) (secrets Secrets) {
	for _, column := range columns {
		if column.masked() {
			t.report.Compares = true
		} else {
			secrets = secrets.and(column.Secrets)
		}
	}
	return secrets
}

// sorting returns the secrets that an ORDER BY gives away. A column that is only
// partly masked may be sorted as it is.
func (t *tracer) sorting(list nodes, result []Column, s scope) (secrets Secrets) {
	for _, term := range list.terms() {
		if term.at(len(term)-2).is("nulls") && term[len(term)-1].is("first", "last") {
			term = term[:len(term)-2]
		}
		if len(term) > 1 && term[len(term)-1].is("asc", "desc") && term[len(term)-2].kind != symbol &&
			(len(term) == 2 || t.dialect != SQLite || term[len(term)-2].kind != word) { // SQLite allows the name desc.
			term = term[:len(term)-1]
		}
		named := slices.IndexFunc(result, func(c Column) bool { return c.Name == term.at(0).text })
		if t.dialect == PostgreSQL && len(term) == 1 && term[0].isName() && named >= 0 {
			secrets = secrets.and(result[named].Secrets) // A name of the result wins over all others.
		} else if columns, plain := t.key(term, result, s); plain {
			secrets = secrets.and(secretsOf(columns))
		} else {
			secrets = secrets.and(t.expression(term, s)).and(t.exposed(s, positions(term, result)...))
		}
	}
	return secrets
}

// positions returns the columns that terms may name by their position in the
// result. The databases see a position through signs, brackets and grouping sets.
func positions(list nodes, result []Column) (columns []Column) {
	for _, term := range list.terms() {
		for term.take("+", "-", "all", "distinct", "rollup", "cube", "grouping", "sets", "row") {
		}
		first := term.at(0)
		if first.kind == group && !first.isQuery() {
			columns = append(columns, positions(first.inner, result)...)
		}
		if first.kind != number || term.at(1).kind == symbol { // 100.0 * a is arithmetic.
			continue
		}
		n, err := strconv.Atoi(first.text)
		if err != nil || n < 1 || n > len(result) {
			return result
		}
		columns = append(columns, result[n-1])
	}
	return columns
}

// summarises reports whether a SELECT returns groups of rows, not single ones.
func summarises(body nodes) bool {
	if body.has("union", "intersect", "except") {
		return false
	}
	return body.has("group") || aggregatesRows(body[:body.index("from")])
}

func aggregatesRows(items nodes) bool {
	for i, n := range items {
		if n.in(isAggregate) && items.at(i+1).kind == group && !items.has("over") ||
			!n.isQuery() && aggregatesRows(n.inner) {
			return true
		}
	}
	return false
}
