package trace

import (
	"cmp"
	"slices"
	"strings"
)

// item returns the column for one entry of a select list.
func (t *tracer) item(list nodes, s scope) Column {
	alias, named := "", false
	if last := len(list) - 1; last >= 2 && list[last-1].is("as") && list[last].isName() {
		alias, named, list = list[last].text, true, list[:last-1]
	}
	parts, rest := list.path()
	subquery := list.at(0).isQuery()
	if subquery {
		rest = list[1:]
	}
	if !named && len(rest) == 1 && endsInAlias(list) {
		alias, rest = rest[0].text, nil
	}
	if len(rest) == 0 && subquery {
		return t.scalar(list[0].inner, alias, s)
	}
	if len(rest) == 0 && len(parts) > 0 {
		return Column{Name: cmp.Or(alias, parts[len(parts)-1]), Secret: t.reference(parts, s)}
	}

	secret := t.expression(list, s)
	t.use("computes on", secret)
	switch {
	case named || secret != "":
	case endsInAlias(list):
		alias = list[len(list)-1].text
	case t.dialect == PostgreSQL && len(list) == 2 && list[0].is("count", "sum", "min", "max", "avg"):
		alias = list[0].text
	}
	return Column{Name: alias, Secret: secret}
}

// scalar returns the column that a subquery in a select list passes on.
func (t *tracer) scalar(query nodes, alias string, s scope) Column {
	columns := t.query(query, s)
	name := "(" // SQLite names it by its text
	if t.dialect == PostgreSQL && len(columns) > 0 {
		name = columns[0].Name
	}
	return Column{Name: cmp.Or(alias, name), Secret: firstSecret(columns)}
}

// endsInAlias reports whether the last node is certainly an alias without AS.
func endsInAlias(list nodes) bool {
	last, before, earlier := list.at(len(list)-1), list.at(len(list)-2), list.at(len(list)-3)
	if !last.isName() || last.is("isnull", "notnull", "end") || before.is("not") {
		return false
	}
	if before.kind == word {
		return before.is("end") || earlier.kind == none || earlier.kind == symbol && !earlier.is(":")
	}
	return before.kind != symbol && before.kind != none
}

// expression returns a secret that the value of an expression derives from.
func (t *tracer) expression(list nodes, s scope) (secret string) {
	for len(list) > 0 && t.spend(1) {
		first, found := list[0], ""
		parts, rest := list.path()
		switch {
		case first.is(".", ";", "select", "table", "union", "intersect", "except", "into"):
			t.fail("%q stands in an expression", strings.ToUpper(first.text))
		case t.dialect == SQLite && first.is("in") && rest.at(0).kind != group:
			t.fail("IN is followed by a table")
		case first.isQuery():
			found, rest = firstSecret(t.query(first.inner, s)), list[1:]
		case len(parts) == 0:
			found, rest = t.expression(first.inner, s), list[1:]
		case rest.at(0).kind == group:
			found, rest = t.call(first, parts, rest[:1], s), rest[1:]
		default:
			found = t.reference(parts, s)
		}
		secret, list = cmp.Or(secret, found), rest
	}
	return secret
}

// call handles a name before brackets: a function, a type or a keyword.
func (t *tracer) call(first node, parts []string, brackets nodes, s scope) string {
	secret := t.expression(brackets, s)
	name := strings.TrimPrefix(strings.Join(parts, "."), "pg_catalog.")
	switch {
	case first.kind == word && len(parts) == 1 && isKeyword(name) && !t.catalog.Redefined(name):
		if name == "exists" {
			return "" // what the subquery selects goes nowhere
		}
		return secret
	case !isHarmless(name) || t.catalog.Redefined(name):
		unknown := "the function " + name + ", which the gate does not know"
		t.use("calls", unknown)
		return unknown
	case name == "count":
		t.use("computes on", secret)
		return "" // once a person has agreed, a count may be seen
	}
	return secret
}

// reference returns a secret that a name may stand for. Keywords come here too,
// and match nothing.
func (t *tracer) reference(parts []string, s scope) (secret string) {
	name, qualified := parts[len(parts)-1], len(parts) > 1
	matched := false
	for _, r := range s.relations {
		if !t.spend(1+len(r.columns)/16) || qualified && r.alias != parts[len(parts)-2] {
			continue
		}
		matched = true
		for _, column := range r.columns {
			if column.Name == name || column.Name == "" || t.mayBeMadeUp(name) {
				secret = cmp.Or(secret, column.Secret)
			}
		}
		i := slices.IndexFunc(r.columns, func(c Column) bool { return c.Name == name })
		switch {
		case t.dialect != PostgreSQL:
		case qualified && i < 0: // PostgreSQL reads u.f as f(u)
			t.fail("%s is not a known column", strings.Join(parts, "."))
		case !qualified && r.alias == name && (i < 0 || r.columns[i].Secret == ""):
			t.use("takes a whole row with", firstSecret(r.columns))
			secret = cmp.Or(secret, firstSecret(r.columns))
		}
	}
	if qualified && !matched {
		t.fail("%s is not a known column", strings.Join(parts, "."))
	}
	return secret
}

// mayBeMadeUp recognises what SQLite calls a subquery's column whose own name is
// taken, reserved or missing: "email:1", "column2" or "(select …)".
func (t *tracer) mayBeMadeUp(name string) bool {
	stem := strings.TrimRight(name, digits)
	return t.dialect == SQLite &&
		(strings.HasPrefix(name, "(") || stem != name && (stem == "column" || strings.HasSuffix(stem, ":")))
}
