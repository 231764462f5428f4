package trace

import (
	"slices"
	"strings"
)

// A constant path into a JSON column is a column of its own, which is sensitive
// if its keys are. Any other use of the JSON computes on the whole column.

// jsonOperand reads a path into JSON at the start of list, inside a larger
// expression, and returns how many nodes it takes, or 0 if there is none.
func (t *tracer) jsonOperand(before, list nodes, s scope) (Column, int) {
	parts, rest := list.path()
	if len(parts) == 1 && rest.at(0).kind == group && !t.catalog.Redefined(parts[0]) {
		if column, ok := t.jsonFunction(parts[0], rest[0].inner.terms(), s); ok {
			return column, 2
		}
	}
	// An operator on the left, such as ||, may take the column before the arrow does.
	// A single =, < or > binds less tightly in every dialect.
	last, earlier := before.at(len(before)-1), before.at(len(before)-2)
	if last.kind == symbol && (!last.is("=", "<", ">", ",") || earlier.kind == symbol) || last.is("zone", "collate") {
		return Column{}, 0
	}
	if len(parts) == 0 || !rest.cut("-", ">") && !rest.cut("#", ">") && !rest.cut(":", ":") &&
		rest.at(0).kind != subscript {
		return Column{}, 0
	}
	column, length := t.primary(list, s)
	if length == 0 {
		return Column{}, 0
	}
	column, rest = t.accessors(column, list[length:])
	return column, len(list) - len(rest)
}

// accessors follows the arrows, subscripts and casts that come after a column, as
// far as they are constant, and returns what is left.
func (t *tracer) accessors(column Column, list nodes) (Column, nodes) {
	for t.opens(column) {
		rest := list
		var keys []string
		ok := false
		switch {
		case rest.cut("-", ">", ">"), rest.cut("-", ">"):
			keys, ok = t.pathKeys(rest.next())
		case t.dialect != PostgreSQL:
		case rest.cut("#", ">", ">"), rest.cut("#", ">"):
			keys, ok = arrayKeys(rest.next())
		case rest.at(0).kind == subscript && len(rest[0].inner) == 1 && rest[0].inner[0].kind == literal:
			keys, ok = t.pathKeys(rest.next().inner[0])
		case len(column.Places[0].Keys) == 0 && (rest.cut(":", ":", "json") || rest.cut(":", ":", "jsonb")):
			column.Name, list = "", rest
			continue
		}
		arrow := list.at(0).kind != subscript
		if !ok || arrow && t.extendsKey(rest) {
			break
		}
		column, list = t.descend(column, keys), rest
		switch {
		case !arrow:
			column.Name = "" // PostgreSQL takes the name from what is subscripted.
		case t.dialect == PostgreSQL:
			column.Name = "?column?"
		}
	}
	return column, list
}

// extendsKey reports whether what follows the key after an arrow binds to that key,
// and so could make another key of it.
func (t *tracer) extendsKey(rest nodes) bool {
	next := rest.at(0)
	arithmetic := next.is("+", "*", "/", "%", "^") || next.is("-") && !rest.at(1).is(">")
	return next.kind == literal || next.is(":", "collate", "at") || arithmetic && t.dialect == PostgreSQL
}

// opens reports whether paths into a column can be followed. Whether a value of a
// sensitive column is JSON at all is not to be given away.
func (t *tracer) opens(column Column) bool {
	return column.stored() && (!column.Sensitive() || len(column.Places[0].Keys) > 0) && t.spend(len(column.Places))
}

// jsonFunction recognises json_extract and its relatives.
func (t *tracer) jsonFunction(name string, arguments []nodes, s scope) (Column, bool) {
	var keys []string
	switch strings.Replace(name, "jsonb_", "json_", 1) {
	case "json_unquote":
		if t.dialect != MySQL || len(arguments) != 1 {
			return Column{}, false
		}
		column, ok := t.operand(arguments[0], s)
		column.Name = byText
		return column, ok && column.stored() && len(column.Places[0].Keys) > 0
	case "json_extract", "json_value", "json_query":
		if t.dialect == PostgreSQL || len(arguments) != 2 || name == "jsonb_extract" {
			return Column{}, false
		}
	case "json_extract_path", "json_extract_path_text":
		if t.dialect != PostgreSQL || len(arguments) < 2 {
			return Column{}, false
		}
	default:
		return Column{}, false
	}
	for _, argument := range arguments[1:] {
		more, ok := t.pathKeys(argument.at(0))
		if !ok || len(argument) != 1 {
			return Column{}, false
		}
		keys = append(keys, more...)
	}
	column, ok := t.operand(arguments[0], s)
	if !ok || !t.opens(column) {
		return Column{}, false
	}
	column = t.descend(column, keys)
	column.Name = t.nameOfCall(name)
	return column, true
}

// descend returns the column at a path inside another.
func (t *tracer) descend(column Column, keys []string) Column {
	inner := Column{Name: byText, Secrets: column.Secrets}
	for _, place := range column.Places {
		place.Keys = slices.Concat(place.Keys, keys)
		inner.Secrets, inner.Places = inner.Secrets.and(t.catalog.Path(place)), append(inner.Places, place)
	}
	return inner
}

// Element stands in [Place.Keys] for any position in an array.
const Element = ""

// pathKeys reads what follows an arrow: a position, a key, or a path like $.a[0]."b c".
func (t *tracer) pathKeys(n node) (keys []string, ok bool) {
	switch {
	case n.kind == number:
		return []string{Element}, true
	case n.kind != literal || n.raw == "" || strings.ContainsAny(n.raw, `\*`) || n.isPseudonym():
		return nil, false
	case t.dialect == PostgreSQL:
		return []string{n.raw}, true
	}
	path, rooted := strings.CutPrefix(n.raw, "$")
	if !rooted {
		return []string{path}, !strings.ContainsAny(path, `.["`)
	}
	for path != "" {
		key := Element
		switch {
		case path[0] == '[':
			_, path, ok = strings.Cut(path, "]")
		case strings.HasPrefix(path, `."`):
			key, path, ok = strings.Cut(path[2:], `"`)
		default:
			end := 1 + strings.IndexAny(path[1:]+".", ".[")
			key, ok = path[1:end], path[0] == '.' && end > 1 && !strings.ContainsAny(path[:end], " \t\r\n\"")
			path = path[end:]
		}
		if !ok {
			return nil, false
		}
		keys = append(keys, key)
	}
	return keys, len(keys) > 0
}

// arrayKeys reads PostgreSQL's form of a path: '{a,0,b}'.
func arrayKeys(n node) (keys []string, ok bool) {
	if n.kind != literal || !strings.HasPrefix(n.raw, "{") || strings.ContainsAny(n.raw, `\"`) {
		return nil, false
	}
	for key := range strings.SplitSeq(strings.Trim(n.raw, "{} \t\r\n"), ",") {
		keys = append(keys, strings.TrimSpace(key))
	}
	return keys, !slices.Contains(keys, "")
}
