package mask

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"unicode/utf8"
)

// columns says which cells of a row are sensitive.
type columns struct {
	names      []string
	topics     []*topic
	key, value int // of a table of settings, or -1
	parents    []string
	// rest covers the columns without a name. It is nil if they are harmless.
	rest *topic
}

func (m *Masker) columnsNamed(names, parents []string) columns {
	c := columns{names: names, parents: parents, key: -1, value: -1}
	if key, value, ok := KeyValue(names); ok {
		c.key, c.value = key, value
	}
	for _, name := range names {
		meant := meaningOf(name)
		t := m.topicOf(meant, parents, func() []string { return names })
		if t == nil && meant.lists == aPerson && !m.isCleared(meant, parents) {
			t = aRole
		}
		c.topics = append(c.topics, t)
	}
	return c
}

// row is how far a row has been read. A cell may go on over several lines.
type row struct {
	column  int
	surplus int    // of cells, by which any column may have moved right
	implied *topic // what the row's key says of its value
	keyed   string // that key
}

// hideCell covers the cell text[start:end] of the row's current column, if that is sensitive.
func (m *Masker) hideCell(line *Line, c *columns, r *row, start, end int) {
	t, name := c.rest, ""
	if r.column < len(c.names) {
		t, name = c.topics[r.column], c.names[r.column]
	}
	for from := max(r.column-r.surplus, 0); from < min(r.column, len(c.names)) && (t == nil || t == aRole); from++ {
		t, name = cmp.Or(c.topics[from], t), c.names[from]
	}
	// Without a header, any cell that names a secret may be the key of the next.
	unnamed := len(c.names) == 0
	if r.implied != nil && (r.column == c.value || unnamed) {
		t, name = r.implied, r.keyed
	} else if r.column == c.value && c.value < c.key {
		t = aListedName // its key is yet to come
	}
	if r.column == c.key || unnamed {
		r.keyed = strings.Trim(line.text[start:end], "\"' \t")
		r.implied = m.topicOf(meaningOf(r.keyed), c.parents, noSiblings)
	}
	if t != nil {
		line.hide(start, end, t, name)
	} else if end-start >= len("1.1.1.1") {
		line.labels = append(line.labels, span{start: skip(line.text, start, blanks|quotes), name: name})
	}
}

// table follows text in columns. It does not use encoding/csv, since every line
// must keep its place and spelling.
type table struct {
	columns
	row
	delimiter string // blank if spaces align the columns
	starts    []int  // of aligned columns, in characters
	ends      []int
	quoted    bool // the last line ended inside a cell
	inHeader  bool // that cell is one of the header
	embedded  bool // it lies in other text, and ends at a blank line
}

// A title may precede a header. Further down, a header must be followed by a
// rule, or follow a blank line and be as wide as the next line.
const titleLines, preambleLines = 5, 30

func (l *layout) followTable(line *Line) {
	text := line.text
	if skip(text, 0, blanks) == len(text) {
		l.afterBlank = true
		if l.table != nil && l.table.embedded && !l.table.quoted {
			l.table = nil
		}
		return
	}
	if text[0] != '#' {
		l.lines++
	}
	if isRule(text) && (l.table == nil || !l.table.quoted) {
		if l.afterRule { // one box ends and another begins
			l.previous = ""
		}
		l.afterRule = true
		return
	}
	ruled := isRule(line.after())
	var below *table
	if (l.table == nil || !l.table.quoted) && (ruled || l.afterBlank || l.lines <= preambleLines) {
		below = l.tableUnder(line, ruled)
	}
	if l.table == nil && below == nil && l.lines == 1 {
		l.table = l.headerless(text)
	}
	if l.table != nil {
		l.hideRow(line, below != nil && !slices.ContainsFunc(below.names, isData))
	}
	if below != nil {
		l.start(below, text, ruled)
	}
	l.seen = l.seen || l.table != nil
	l.previous, l.afterBlank, l.afterRule = text, false, false
}

// start makes t the current table, unless an earlier header is more credible.
func (l *layout) start(t *table, header string, ruled bool) {
	old := l.table
	// A title can pass for a header, but the real one is wider.
	credible := old == nil || len(t.names) > len(old.names) || l.afterBlank && l.lines > titleLines
	if old != nil && !ruled && (!credible || slices.ContainsFunc(t.names, isData)) {
		return
	}
	// A row can pass for a header too, so what was hidden stays hidden.
	if old != nil && old.delimiter == t.delimiter && len(t.names) == len(old.names) {
		for i := range t.topics {
			t.topics[i] = cmp.Or(old.topics[i], t.topics[i])
		}
		if t.key < 0 {
			t.key, t.value = old.key, old.value
		}
	}
	early := l.lines <= preambleLines
	t.embedded = ruled && (early || old == nil || old.embedded) || old == nil && !early
	for range t.cells(header) { // a header may end inside quotes
	}
	t.inHeader = t.quoted
	l.table = t
}

func (l *layout) hideRow(line *Line, isHeader bool) {
	t := l.table
	if !t.quoted {
		t.row = row{}
		if !isHeader {
			t.surplus = t.surplusIn(line.text)
		}
	}
	for start, end := range t.cells(line.text) {
		if !t.inHeader {
			l.hideCell(line, &t.columns, &t.row, start, end)
		}
	}
	t.inHeader = false
	if len(line.text) > MaxText {
		line.hide(0, len(line.text), aKey, "") // its last cell may have been cut
	}
}

// surplusIn counts the cells of a row beyond those of the header. R adds one in
// front, and so does a comma that nobody quoted.
func (t table) surplusIn(line string) (surplus int) {
	if t.delimiter == "" || len(t.names) == 0 || strings.Count(line, t.delimiter) < len(t.names) {
		return 0
	}
	for start, end := range t.cells(line) {
		if start < end {
			surplus = max(t.column+1-len(t.names), 0)
		}
	}
	return surplus
}

// cells yields the bounds of each cell of line, or of the part that lies on this
// line, with t.column set to its column.
func (t *table) cells(line string) iter.Seq2[int, int] {
	if t.delimiter == "" {
		return t.alignedCells(line)
	}
	return func(yield func(int, int) bool) {
		if !t.quoted {
			t.column = 0
		}
		start, hasQuotes := 0, t.quoted
		for at := 0; at < len(line); at++ {
			switch c := line[at]; {
			case c == '\\' && t.escapesNext(line[at+1:]):
				at++
			case c == '"' && (hasQuotes || skip(line, start, blanks) == at) && t.delimiter != "│":
				t.quoted, hasQuotes = !t.quoted, true
			case c == t.delimiter[0] && !t.quoted && strings.HasPrefix(line[at:], t.delimiter):
				if !yield(start, at) {
					return
				}
				start, hasQuotes = at+len(t.delimiter), false
				t.column++
			}
		}
		yield(start, len(line))
	}
}

// escapesNext reports whether a backslash before rest is an escape, as MySQL and
// Markdown write it, and not the end of a cell such as "C:\".
func (t *table) escapesNext(rest string) bool {
	if after, found := strings.CutPrefix(rest, `"`); found && t.quoted {
		return after != "" && !strings.HasPrefix(after, t.delimiter) && (after[0] != '"' ||
			len(after) == 1 || strings.HasPrefix(after[1:], t.delimiter))
	}
	return t.delimiter == "|" && strings.HasPrefix(rest, "| ")
}

// alignedCells yields a piece of text once for each column that it lies under.
func (t *table) alignedCells(line string) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		done, from := 0, 0
		for start, end := range pieces(line, "  ") {
			from += utf8.RuneCountInString(line[done:start])
			to := from + utf8.RuneCountInString(line[start:end])
			// Text that touches no name belongs to the column on its left.
			first, _ := slices.BinarySearch(t.ends, from+1)
			if first == len(t.starts) || t.starts[first] >= to {
				first = max(first-1, 0)
			}
			for t.column = first; t.column < len(t.starts) &&
				(t.column == first || t.starts[t.column] < to); t.column++ {
				if !yield(start, end) {
					return
				}
			}
			done, from = end, to
		}
	}
}
