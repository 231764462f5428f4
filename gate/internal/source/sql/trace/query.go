package trace

import (
	"slices"
	"strconv"
	"strings"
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
	if len(outer.aliases) > 0 {
		outer = outer.with(relation{columns: outer.aliases, derived: true})
	}
	outer = scope{relations: outer.relations, tables: outer.tables}
	body, order, limit := t.splitTail(list)
	if len(body) == 1 && len(list) > 1 {
		t.fail("ORDER BY or LIMIT follows a query in brackets")
	}
	columns, inner := t.compound(body, outer)
	t.use("sorts by", t.sorting(order, columns, inner))
	if len(order) > 0 {
		t.report.Sorts = true
	} else if (t.depth == 1 || len(limit) > 0) && !summarises(body) {
		t.report.ShowsReadOrder = true
	}
	t.use("limits by", t.expression(limit, inner))
	return columns
}

func (t *tracer) splitTail(list nodes) (body, order, limit nodes) {
	end := list.index("limit")
	if t.dialect != SQLite {
		end = list.index("limit", "offset", "fetch", "for")
	}
	body, limit = list[:end], list[end:]
	if limit.has("for", "order") {
		t.fail("it locks rows or sorts after its limit")
	}
	if t.dialect == MySQL && (body.has("procedure", "lock") || slices.ContainsFunc(limit, func(n node) bool {
		return n.kind != number && !n.is(",", "limit", "offset", "fetch", "first", "next", "row", "rows", "only")
	})) {
		t.fail("it ends in an unusual clause")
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
			t.compareRows(columns)
		}
		if list = list[end:]; len(list) == 0 {
			break
		}
		operator := list.next()
		compares = !list.take("all") || !operator.is("union") || compares
		list.take("distinct")
	}
	return columns, inner.with(relation{columns: columns, derived: true})
}

// compareRows checks a set operator that compares the rows of its arms.
func (t *tracer) compareRows(columns []Column) {
	for _, column := range columns {
		if column.masked() {
			t.report.Compares = true
		} else {
			t.use("compares rows by", t.exposed(scope{}, column))
		}
	}
}

// stack adds the values of a further arm to columns.
func (t *tracer) stack(columns, arm []Column) {
	if len(arm) != len(columns) {
		t.fail("the parts of a union differ in width")
		return
	}
	for i := range columns {
		columns[i] = t.either(columns[i], arm[i])
		if !columns[i].stored() {
			// Guesses would get pseudonyms that can be compared with the real ones.
			t.use("mixes other values with", columns[i].Secrets)
		}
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
	case t.dialect != MySQL && list.take("values"): // MariaDB names these columns by their values.
		return t.values(list, outer), nil
	default:
		t.fail("it is not a plain SELECT")
	}
	return nil, nil
}

func (t *tracer) values(rows nodes, outer scope) (columns []Column) {
	outer.shown = true
	for _, row := range rows.terms() {
		if len(row) != 1 || row[0].kind != group {
			t.fail("VALUES has an unusual form")
			return nil
		}
		for i, value := range row[0].inner.terms() {
			if i == len(columns) {
				columns = append(columns, Column{Name: "column" + strconv.Itoa(i+1)})
			}
			columns[i].Secrets = columns[i].Secrets.and(t.expression(value, outer))
		}
	}
	t.use("computes on", secretsOf(columns))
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
	inner.own = len(outer.relations)

	items := clauses[selectClause]
	var distinctOn nodes
	distinct := t.modifiers(&items)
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
			s := inner
			if t.dialect == MySQL {
				s.aliases = columns
			}
			columns = append(columns, t.item(item, s))
		}
		if !t.spend(len(columns) / 64) {
			return nil, nil
		}
	}

	// Every database lets grouping use the names of the result. SQLite lets every other clause do so.
	grouping := inner.with(relation{columns: columns, derived: true})
	if t.dialect == SQLite {
		inner = grouping
	}
	joining := inner
	joining.own = 0
	t.use("joins on", t.expression(from.conditions, joining))
	joining.shown = true
	if secrets := t.expression(from.arguments, joining); len(secrets) > 0 {
		t.fail("it makes rows from %s", strings.Join(secrets, " and "))
	}
	t.use("filters by", t.expression(clauses[whereClause], inner))
	t.use("groups by", t.grouping(clauses[groupClause], columns, grouping))
	t.use("groups by", t.grouping(distinctOn, columns, grouping))
	if t.dialect == MySQL { // Its HAVING sees the result, and passes over the columns that are not in it.
		inner = grouping
		inner.own = 0
	}
	t.use("filters by", t.expression(clauses[havingClause], inner))
	t.use("sorts by", t.expression(clauses[windowClause], inner))
	for rest := range items.walk() {
		if t.dialect == MySQL && rest[0].is("over") { // MariaDB lets a window use any name of the result.
			t.use("sorts by", t.expression(rest.at(1).inner, inner))
		}
	}
	if distinct {
		t.use("groups by", t.grouped(columns))
	}
	return columns, grouping.relations[len(outer.relations):]
}

// modifiers takes the words between SELECT and its list, and reports whether they
// ask for distinct rows.
func (t *tracer) modifiers(items *nodes) (distinct bool) {
	if t.dialect != MySQL {
		return !items.take("all") && items.take("distinct")
	}
	for items.at(0).is("all", "distinct", "distinctrow", "unique", "high_priority", "straight_join") {
		distinct = items.next().is("distinct", "distinctrow", "unique") || distinct
	}
	if first := items.at(0); first.is("sql_small_result", "sql_big_result", "sql_buffer_result", "sql_cache",
		"sql_no_cache", "sql_calc_found_rows") {
		t.fail("SELECT has the option %s", strings.ToUpper(first.text))
	}
	return distinct
}
