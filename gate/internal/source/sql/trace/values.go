package trace

import (
	"slices"
	"strings"
)

// Sensitivity is what is known of the columns that a statement could name.
type Sensitivity struct {
	// Column reports whether a name may be that of a sensitive column.
	Column func(name string) bool
	// Tables has the columns of the tables that the statement names, in the order
	// in which INSERT fills them. It is nil until the catalogue has been read.
	Tables map[string][]Column
	// Used is set if the statement is known to do something with a sensitive column.
	Used bool
}

const (
	// A condition or an assignment never spans one of these.
	separators = `, ; and or set where on having when then else select from values returning by limit offset order
		group do`
	comparisons = `= < > ~ in is like ilike glob between default`
	// After one of these a name is being used, not given to something.
	beforeUse = `and or not set where on having when then else case select distinct by returning in is like between`
	// The numbers in the brackets after these are sizes and positions.
	sizedTypes     = `varchar nvarchar char character varying numeric decimal bit timestamp timestamptz`
	sizedFunctions = `substr substring left right round`
	// The further arguments of these are paths into JSON.
	pathFunctions = `json_extract json_value json_query json_extract_path json_extract_path_text jsonb_extract_path
		jsonb_extract_path_text`
)

var (
	isSeparator, isComparison, isBeforeUse = wordSet(separators), wordSet(comparisons), wordSet(beforeUse)
	isSizedType, isSizedFunction           = wordSet(sizedTypes), wordSet(sizedFunctions)
	isPathFunction                         = wordSet(pathFunctions)
)

func (n node) in(set func(string) bool) bool {
	return (n.kind == word || n.kind == symbol) && set(n.text)
}

// HideValues returns the statement with hide applied to each literal that may be a
// value of a sensitive column. In a statement that involves such a column, that
// is every literal that does not plainly belong to another one.
func (s *Statement) HideValues(known Sensitivity, hide func(value string) string) string {
	h := &hider{Statement: s, known: known, hide: hide, given: map[string]bool{}, columns: map[string]bool{}}
	answers := map[string]bool{} // a name is asked about once for each bracket around it
	h.known.Column = func(name string) bool {
		if _, asked := answers[name]; !asked {
			answers[name] = known.Column(name)
		}
		return answers[name]
	}
	inReach := known.Tables == nil
	for _, columns := range known.Tables {
		inReach = inReach || len(secretsOf(columns)) > 0
		for _, column := range columns {
			h.columns[column.Name] = true
		}
	}
	h.survey(s.nodes)
	if !known.Used && !h.named && (!inReach || !h.positional) {
		return s.Text
	}
	h.clauses(s.nodes, false)
	return h.out.String() + s.Text[h.done:]
}

type hider struct {
	*Statement
	known   Sensitivity
	columns map[string]bool // of known.Tables

	named      bool            // the statement names a sensitive column
	positional bool            // it may reach one by position
	stacked    bool            // a set operation lets any name stand for one
	given      map[string]bool // aliases and tables, which may stand for one

	hide func(string) string
	out  strings.Builder
	done int // how much of the text out covers
}

func (h *hider) survey(list nodes) {
	for i, n := range list {
		before := list.at(i - 1)
		// SQLite takes a string for a name where only a name fits.
		h.named = h.named || (n.isName() || n.kind == literal) && h.known.Column(n.text)
		switch {
		case n.is("union", "intersect", "except"):
			h.stacked, h.positional = true, true
		case n.is("into", "insert") && !list.at(i+1).is("into", "or"):
			_, names, _ := insertion(list[i+1:])
			h.named = h.named || list.at(i+1).kind == literal // a table that was not looked up
			h.positional = h.positional || names == nil
		case n.isName() && before.kind != none && before.kind != symbol && !before.in(isBeforeUse):
			h.given[n.text] = true
		case isNameList(before, n) && !insertsAt(list, i):
			h.positional = true
			for _, name := range n.inner.names() {
				h.given[name] = true
			}
		}
		h.survey(n.inner)
	}
}

// isNameList recognises the brackets of t(a, b).
func isNameList(before, n node) bool {
	return n.kind == group && before.isName() && !before.in(isKeyword) && !before.in(isHarmless) &&
		!before.in(isSeparator) && !before.is("using", "conflict", "key", "unique") &&
		!slices.ContainsFunc(n.inner, func(n node) bool { return !n.isName() && !n.is(",") })
}

// insertsAt reports whether the brackets at i are the column list of an INSERT.
func insertsAt(list nodes, i int) bool {
	return list.at(i-2).is("into") || list.at(i-2).is(".", "as") && list.at(i-4).is("into")
}

// insertion reads what follows INTO: a table, perhaps its columns, and the rest.
func insertion(list nodes) (table string, names, rest nodes) {
	path, rest := list.path()
	if len(path) > 0 {
		table = path[len(path)-1]
	}
	if rest.take("as") {
		rest.next()
	}
	if first := rest.at(0); first.kind == group && !first.isQuery() {
		names = rest.next().inner
	}
	return table, names, rest
}

// clauses goes through list one condition, assignment or item at a time.
func (h *hider) clauses(list nodes, amongValues bool) {
	var before node
	for len(list) > 0 {
		end := termEnd(list)
		term := list[:end]
		switch into := term.index("into"); {
		case into < end && list.at(end).is("values"):
			h.values(term, false)
			list = h.rows(list[into+1:])
			continue
		case before.is("by", "limit", "offset") && term.at(0).kind == number:
			h.values(term[1:], false)
		case !h.isPlain(term):
			h.values(term, amongValues)
		}
		list = list[end:]
		if before = list.next(); before.is("select", "from", "values") {
			amongValues = before.is("values")
		}
	}
}

func termEnd(list nodes) int {
	between := false
	for i, n := range list {
		if n.is("between") || between && n.is("and") {
			between = !between
		} else if n.in(isSeparator) {
			return i
		}
	}
	return len(list)
}

// rows handles "table (columns) VALUES (…), (…)" and returns what follows.
func (h *hider) rows(list nodes) nodes {
	table, names, list := insertion(list)
	if !list.take("values") {
		return list
	}
	var harmless []bool
	for _, name := range names.terms() {
		harmless = append(harmless, name.at(0).isName() && !h.known.Column(name[0].text))
	}
	if names == nil {
		for _, column := range h.known.Tables[table] {
			harmless = append(harmless, !column.Sensitive())
		}
	}
	for more := true; more && list.at(0).kind == group; more = list.take(",") {
		row := list.next().inner.terms()
		for i, value := range row {
			if len(row) != len(harmless) || !harmless[i] || h.mayBeSensitive(value) {
				h.clauses(value, true)
			}
		}
	}
	return list
}

// isPlain recognises a term that compares or sets harmless columns only.
func (h *hider) isPlain(term nodes) bool {
	operator := slices.IndexFunc(term, func(n node) bool { return n.in(isComparison) })
	if operator < 1 || h.stacked || h.mayBeSensitive(term) {
		return false
	}
	for rest := range term[:operator].walk() {
		if rest[0].isName() && !rest[0].in(isKeyword) && rest.at(1).kind != group && rest.at(1).kind != literal {
			return true
		}
	}
	return false
}

func (h *hider) mayBeSensitive(list nodes) bool {
	defines := list.index("default") < len(list) // so the words after a column are its type
	for rest := range list.walk() {
		n := rest[0]
		if n.is("select", "table", "end") || n.kind == literal && rest.at(1).is(".") ||
			n.is(".") && rest.at(1).kind == literal {
			return true
		}
		if key := jsonKey(rest); key != "" && h.known.Column(key) {
			return true
		}
		alias := h.given[n.text] && !n.in(isKeyword) && !n.is("null") && !defines
		if n.isName() && !rest.at(1).is(".") && (alias || h.known.Column(n.text)) {
			return true
		}
	}
	return false
}

// jsonKey returns the key or path at the start of list, or "" if there is none.
func jsonKey(list nodes) string {
	switch {
	case list[0].is(">") && list.at(1).kind == literal:
		return list[1].raw
	case list[0].kind == literal && strings.HasPrefix(list[0].raw, "$."):
		return list[0].raw
	}
	return ""
}

// values hides the literals of a term, and looks afresh inside its brackets.
func (h *hider) values(term nodes, amongValues bool) {
	for i, n := range term {
		before := term.at(i - 1)
		switch {
		case n.kind == group && before.in(isSizedType) && n.inner.at(0).kind == number:
		case n.kind == group && before.in(isPathFunction):
			h.clauses(n.inner[:n.inner.index(",")], true)
		case n.kind == group && before.in(isSizedFunction):
			for position, argument := range n.inner.terms() {
				if position == 0 || len(argument) != 1 || argument[0].kind != number {
					h.clauses(argument, true)
				}
			}
		case n.kind == group || n.kind == subscript:
			h.clauses(n.inner, amongValues || before.in(isComparison) || before.in(isHarmless))
		case n.kind == literal && before.is("as"): // The body of a function is code.
		case n.isPseudonym():
		case before.is(">") && term.at(i-2).is("-", ">", "#"): // The approver must see which key of JSON is read.
		case n.kind == literal || n.kind == number:
			h.replace(n)
		case h.mayBeString(n) && !before.is(".") && !term.at(i+1).is(".") &&
			(amongValues || before.in(isComparison) || before.is("|")):
			h.replace(n)
		}
	}
}

// mayBeString allows for SQLite, which reads "text" as a string if no column has that name.
func (h *hider) mayBeString(n node) bool {
	return h.dialect == SQLite && n.kind == quoted && h.Text[n.start] == '"' && !h.columns[n.text] &&
		!h.known.Column(n.text)
}

// replace hides what a literal holds, and keeps its quotes.
func (h *hider) replace(n node) {
	start, end := n.start, n.end
	switch raw := h.Text[start:end]; {
	case raw[0] == '$':
		tag := strings.IndexByte(raw[1:], '$') + 2
		start, end = start+tag, end-tag
	case n.kind != number:
		start, end = start+strings.IndexAny(raw, `'"`)+1, end-1
	}
	if h.done <= start && start < end {
		h.out.WriteString(h.Text[h.done:start] + h.hide(h.Text[start:end]))
		h.done = end
	}
}
