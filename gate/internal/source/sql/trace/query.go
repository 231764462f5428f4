package trace

import (
	"cmp"
	"slices"
	"strconv"
)

// query returns the columns of [WITH …] SELECT … [UNION …] [ORDER BY …] [LIMIT …].
func (t *tracer) query(list nodes, outer scope) []Column {
	t.depth++
	defer func() { t.depth-- }()
	if !t.spend(1 + len(list) + len(outer.relations)) {
		return nil
	}
	if list.take("with") {
		outer.tables = t.commonTables(&list, outer.tables)
	}
	body, order, limit := t.splitTail(list)
	if len(body) == 1 && len(list) > 1 {
		t.fail("ORDER BY or LIMIT follows a query in brackets")
	}
	columns, inner := t.compound(body, outer)
	t.keys("sorts by", order, columns, inner)
	t.use("limits by", t.expression(limit, inner))
	return columns
}

func (t *tracer) splitTail(list nodes) (body, order, limit nodes) {
	end := list.index("limit")
	if t.dialect == PostgreSQL {
		end = list.index("limit", "offset", "fetch", "for")
	}
	body, limit = list[:end], list[end:]
	if limit.index("for", "order") < len(limit) {
		t.fail("it locks rows or sorts after its limit")
	}
	if start := body.index("order"); start < len(body) {
		body, order = body[:start], body[min(start+2, len(body)):]
	}
	return body, order, limit
}

// compound returns the columns of selects joined by set operators, and all that
// an ORDER BY after them could name.
func (t *tracer) compound(list nodes, outer scope) (columns []Column, inner scope) {
	inner = outer.with()
	compares := false
	for first := true; t.err == nil; first = false {
		end := list.index("union", "intersect", "except")
		arm, relations := t.arm(list[:end], outer)
		inner.relations = append(inner.relations, relations...)
		if first {
			columns = slices.Clone(arm)
		} else {
			t.stack(columns, arm)
		}
		if compares {
			t.use("compares rows by", firstSecret(columns))
		}
		if list = list[end:]; len(list) == 0 {
			break
		}
		operator := list.next()
		compares = !list.take("all") || !operator.is("union") || compares
		list.take("distinct")
	}
	return columns, inner.with(relation{columns: columns})
}

// stack adds the secrets of a further arm to columns.
func (t *tracer) stack(columns, arm []Column) {
	if len(arm) != len(columns) {
		t.fail("the parts of a union differ in width")
		return
	}
	for i := range columns {
		secret := cmp.Or(columns[i].Secret, arm[i].Secret)
		if columns[i].Secret == "" || arm[i].Secret == "" {
			// Guesses would get pseudonyms that can be compared with the real ones.
			t.use("mixes other values with", secret)
		}
		columns[i].Secret = secret
	}
}

func (t *tracer) arm(list nodes, outer scope) ([]Column, []relation) {
	switch {
	case list.at(len(list) - 1).is("as"):
		t.fail("a keyword serves as a name")
	case len(list) == 1 && list[0].isQuery():
		return t.query(list[0].inner, outer), nil
	case !t.spend(len(outer.relations)):
	case list.take("select"):
		return t.selection(t.clauses(list), outer)
	case list.take("values"):
		return t.values(list, outer), nil
	default:
		t.fail("it is not a plain SELECT")
	}
	return nil, nil
}

func (t *tracer) values(rows nodes, outer scope) (columns []Column) {
	for _, row := range rows.terms() {
		if len(row) != 1 || row[0].kind != group {
			t.fail("VALUES has an unusual form")
			return nil
		}
		for i, value := range row[0].inner.terms() {
			if i == len(columns) {
				columns = append(columns, Column{Name: "column" + strconv.Itoa(i+1)})
			}
			columns[i].Secret = cmp.Or(columns[i].Secret, t.expression(value, outer))
		}
	}
	t.use("computes on", firstSecret(columns))
	return columns
}

// The clauses of a SELECT, in their order.
const (
	selectClause = iota
	fromClause
	whereClause
	groupClause
	havingClause
	windowClause
	clauseCount
)

func (t *tracer) clauses(list nodes) (clauses [clauseCount]nodes) {
	current, start := selectClause, 0
	for i := range list {
		clause, words := clauseAt(list, i)
		if words == 0 {
			continue
		}
		if clause <= current || list.at(i-1).is("as") {
			t.fail("a keyword serves as a name")
			return clauses
		}
		clauses[current], current, start = list[start:i], clause, i+words
	}
	clauses[current] = list[start:]
	return clauses
}

// clauseAt returns the clause that starts at i, and how many words open it.
func clauseAt(list nodes, i int) (clause, words int) {
	switch n := list[i]; {
	case n.is("from") && (!list.at(i-1).is("distinct") || !list.at(i-2).is("is", "not")):
		return fromClause, 1
	case n.is("where"):
		return whereClause, 1
	case n.is("group") && list.at(i+1).is("by"):
		return groupClause, 2
	case n.is("having"):
		return havingClause, 1
	case n.is("window") && list.at(i+2).is("as") && list.at(i+3).kind == group:
		return windowClause, 1
	}
	return 0, 0
}

func (t *tracer) selection(clauses [clauseCount]nodes, outer scope) (columns []Column, relations []relation) {
	from := &from{tracer: t, outer: outer}
	star := from.joins(clauses[fromClause])
	inner := outer.with(from.relations...)

	items := clauses[selectClause]
	var distinctOn nodes
	distinct := !items.take("all") && items.take("distinct")
	if distinct && items.take("on") {
		distinct, distinctOn = false, items.next().inner
	}
	for _, item := range items.terms() {
		parts, rest := item.path()
		switch {
		case len(item) == 1 && item[0].is("*"):
			columns = append(columns, star...)
		case len(parts) > 0 && len(rest) == 2 && rest[0].is(".") && rest[1].is("*"):
			columns = append(columns, from.columnsOf(parts[len(parts)-1])...)
		default:
			columns = append(columns, t.item(item, inner))
		}
		if !t.spend(len(columns) / 64) {
			return nil, nil
		}
	}

	// SQLite lets every other clause use the names of the result.
	inner = inner.with(relation{columns: columns})
	t.use("joins on", t.expression(from.conditions, inner))
	if secret := t.expression(from.arguments, inner); secret != "" {
		t.fail("it makes rows from %s", secret)
	}
	t.use("filters by", t.expression(clauses[whereClause], inner))
	t.keys("groups by", clauses[groupClause], columns, inner)
	t.keys("groups by", distinctOn, columns, inner)
	t.use("filters by", t.expression(clauses[havingClause], inner))
	t.use("sorts by", t.expression(clauses[windowClause], inner))
	if distinct {
		t.use("groups by", firstSecret(columns))
	}
	return columns, inner.relations[len(outer.relations):]
}

// keys checks the terms of an ORDER BY or GROUP BY.
func (t *tracer) keys(verb string, list nodes, result []Column, s scope) {
	t.use(verb, t.expression(list, s))
	t.use(verb, positions(list, result))
}

// positions returns a secret that a term names by its position in the result.
// The databases see a position through signs, brackets and grouping sets.
func positions(list nodes, result []Column) (secret string) {
	for _, term := range list.terms() {
		for term.take("+", "-", "all", "distinct", "rollup", "cube", "grouping", "sets", "row") {
		}
		first := term.at(0)
		if first.kind == group && !first.isQuery() {
			secret = cmp.Or(secret, positions(first.inner, result))
		}
		if first.kind != number {
			continue
		}
		if n, err := strconv.Atoi(first.text); err == nil && 1 <= n && n <= len(result) {
			secret = cmp.Or(secret, result[n-1].Secret)
		} else {
			secret = cmp.Or(secret, firstSecret(result))
		}
	}
	return secret
}
