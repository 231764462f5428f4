package trace

import (
	"cmp"
	"slices"
	"strings"
)

// commonTable is one entry of a WITH clause, in a list that runs outwards.
type commonTable struct {
	name        string
	columnNames nodes
	body        nodes
	visible     *commonTable // what the body can name
	previous    *commonTable

	open    bool     // its body is being traced
	assumed []Column // what a reference from inside the body gets
	recurs  bool
}

// commonTables reads the entries of a WITH clause off list.
func (t *tracer) commonTables(list *nodes, outer *commonTable) *commonTable {
	seeEachOther := list.take("recursive") || t.dialect == SQLite
	last := outer
	for more := true; more; more = list.take(",") {
		name := list.next()
		last = &commonTable{name: name.text, visible: last, previous: last}
		if list.at(0).kind == group {
			last.columnNames = list.next().inner
		}
		list.take("as")
		list.take("not")
		list.take("materialized")
		body := list.next()
		if last.body = body.inner; !name.isName() || !body.isQuery() {
			t.fail("WITH holds something other than a query")
		}
	}
	for entry := last; seeEachOther && entry != outer; entry = entry.previous {
		entry.visible = last
	}
	return last
}

// table returns a common table, a table or a view.
func (t *tracer) table(path []string, s scope) relation {
	for entry := s.tables; entry != nil && len(path) == 1 && t.spend(1); entry = entry.previous {
		if entry.name != path[0] {
			continue
		}
		if t.dialect == MySQL && t.isTable(path) { // Letter case may or may not tell the two apart.
			t.fail("WITH reuses the name of the table %s", entry.name)
		}
		return relation{entry.name, t.expand(entry, s), true}
	}
	if t.dialect == MySQL && slices.Equal(path, []string{"dual"}) && !t.isTable(path) {
		return relation{}
	}
	name := strings.Join(path, ".")
	table, err := t.catalog.Table(path)
	t.err = cmp.Or(t.err, err)
	if table == nil {
		t.fail("%s is not a known table", name)
		return relation{}
	}
	columns := slices.Clone(table.Columns)
	t.spend(len(columns))
	if table.Opaque {
		secret := Secrets{name + ", which may hold copies of sensitive values"}
		t.use("reads", secret)
		for i := range columns {
			columns[i].Secrets, columns[i].Places = secret, nil
		}
	}
	if table.View != "" {
		t.view(name, table.View, columns)
	}
	return relation{alias: path[len(path)-1], columns: columns}
}

func (t *tracer) isTable(path []string) bool {
	table, err := t.catalog.Table(path)
	t.err = cmp.Or(t.err, err)
	return table != nil
}

// view adds to a view's columns the secrets that its definition puts there.
func (t *tracer) view(name, definition string, columns []Column) {
	list, err := lex(t.dialect, definition)
	if list.at(0).is("create") {
		list = list[min(list.index("as")+1, len(list)):]
	}
	traced := t.query(list[:list.index(";")], scope{})
	if err != nil || len(traced) != len(columns) {
		t.fail("the view %s has an unusual definition", name)
		return
	}
	for i := range columns {
		// A view's column can also be sensitive by its own name.
		if traced[i].Sensitive() || !columns[i].Sensitive() {
			columns[i].Secrets, columns[i].Places = traced[i].Secrets, traced[i].Places
		}
	}
}

// expand traces a common table where it is used, which is where SQLite resolves
// its names. A recursive one is traced until its columns no longer change.
func (t *tracer) expand(entry *commonTable, s scope) []Column {
	if entry.open {
		entry.recurs = true
		if entry.assumed == nil {
			t.fail("%s refers to itself in its first part", entry.name)
		}
		return slices.Clone(entry.assumed)
	}
	entry.open, entry.assumed, entry.recurs = true, nil, false
	defer func() { entry.open = false }()
	s.tables = entry.visible
	if end := entry.body.index("union"); end < len(entry.body) {
		entry.assumed = t.rename(t.query(entry.body[:end], s), entry.columnNames)
	}
	for {
		columns := t.rename(t.query(entry.body, s), entry.columnNames)
		settled := slices.EqualFunc(columns, entry.assumed, func(a, b Column) bool {
			return len(a.Secrets) == len(b.Secrets) && len(a.Places) == len(b.Places)
		})
		if t.err != nil || !entry.recurs || settled {
			return columns
		}
		entry.assumed = columns
	}
}
