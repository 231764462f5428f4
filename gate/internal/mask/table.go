package mask

import (
	"iter"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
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
	implied *topic // what the row's key says of its value
	keyed   string // that key
}

// hideCell covers the cell text[start:end] of the row's current column, if that is sensitive.
func (m *Masker) hideCell(line *Line, c *columns, r *row, start, end int) {
	t, name := c.rest, ""
	if r.column < len(c.names) {
		t, name = c.topics[r.column], c.names[r.column]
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
	ruled := isRule(line.after()) && !isRule(text)
	inCell := l.table != nil && l.table.quoted
	var below *table
	if !inCell && (ruled || l.afterBlank || l.lines <= preambleLines) {
		below = l.tableUnder(line, ruled)
	}
	// A title can pass for a header, but the real one is wider.
	starts := below != nil && (l.table == nil || ruled || len(l.table.names) == 0 && l.lines <= titleLines ||
		len(below.names) > len(l.table.names) && l.lines <= preambleLines || l.afterBlank && l.lines > titleLines)
	if l.table == nil && below == nil && l.lines == 1 {
		l.table = l.headerless(text)
		l.seen = l.seen || l.table != nil
	}
	if l.table != nil && !isRule(text) {
		l.hideRow(line)
	}
	if starts {
		// After a table that runs to the end of the text, so does the next.
		below.embedded = ruled && l.lines > titleLines && (l.table == nil || l.table.embedded) ||
			l.table == nil && l.lines > preambleLines
		for range below.cells(text) { // a header may end inside quotes
		}
		below.inHeader = below.quoted
		l.table, l.seen = below, true
	}
	l.afterBlank = false
}

func (l *layout) hideRow(line *Line) {
	t := l.table
	if !t.quoted {
		t.row = row{}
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

// isRule reports whether text starts with a line such as ----+---- or |:--|--:|.
func isRule(text string) bool {
	text = text[skip(text, 0, blanks):]
	if text == "" || is(text[0], alnums|brackets|quotes) {
		return false
	}
	text = text[:next(text, 0, newlines)]
	return strings.Trim(text, "-=+|: \t─━═┼┬┴├┤┌┐└┘│╞╪╡") == "" &&
		(strings.Contains(text, "--") || strings.Contains(text, "==") || strings.ContainsAny(text, "─━═"))
}

// tableUnder returns nil unless the line lists names, of which one is sensitive.
func (l *layout) tableUnder(line *Line, ruled bool) *table {
	header, rest := strings.TrimPrefix(line.text, "\uFEFF"), line.after()
	if strings.Count(header, `"`)%2 == 1 { // a name with a line break in it
		end := next(rest, max(strings.IndexByte(rest, '"'), 0), newlines)
		header, rest = header+" "+rest[:end], rest[end:]
	}
	if len(header) > 64<<10 || strings.ContainsAny(header, "{}") || strings.Contains(header, `":`) ||
		strings.Count(header, "=") > 1 ||
		strings.Count(header, ":") > 1 && strings.IndexAny(header, "[0123456789") == 0 {
		return nil // fields, or a log's line that starts with its time
	}
	t := &table{delimiter: delimiterOf(header)}
	if t.delimiter == "" {
		t.align(header, rest, ruled)
	}
	names := t.split(header)
	rest = rest[skip(rest, 0, newlines):]
	firstRow := rest[:next(rest, 0, newlines)]
	switch single := len(names) == 1; {
	case single && (l.lines > 1 && !ruled || strings.ContainsAny(header, ":=<#[(") && !strings.HasSuffix(header, ")")):
		return nil
	case single && ruled && !strings.HasPrefix(header, " "):
		return nil // an underlined heading, where psql would have put a space
	case !ruled && l.lines > titleLines && len(t.split(firstRow)) != len(names):
		return nil
	}
	t.columns = l.columnsNamed(names, l.parents)
	found := t.key >= 0
	for i, name := range names {
		// The end of a sentence names no column, and nor does a field.
		wordy := strings.Count(name, " ") >= 3 && !slices.ContainsFunc(l.names, meaningOf(name).includes)
		found = found || t.topics[i] != nil && !wordy && !strings.ContainsAny(name, "=@") &&
			(len(names) > 1 || t.topics[i] != aRole && len(meaningOf(name).words) <= 2 || t.topics[i] == aBirth)
		found = found || len(names) > 1 && strings.HasSuffix(meaningOf(name).last, "version") && !wordy
	}
	if !found {
		return nil
	}
	return t
}

func delimiterOf(header string) (delimiter string) {
	// Marks within quotes are part of a name.
	var bare strings.Builder
	for i, piece := range strings.Split(header, `"`) {
		if i%2 == 0 {
			bare.WriteString(piece)
		}
	}
	most := 0
	for _, candidate := range []string{"\t", ";", "|", "│", "\x1f", "\x01", ","} {
		if count := strings.Count(bare.String(), candidate); count > most {
			delimiter, most = candidate, count
		}
	}
	return delimiter
}

// align finds the columns of a header that has no delimiter.
func (t *table) align(header, below string, ruled bool) {
	// The gaps of a rule show the columns best. A header's own may be single spaces.
	pattern, gap := header, "  "
	if rule := below[:next(below, 0, newlines)]; ruled && strings.Contains(strings.TrimSpace(rule), " ") {
		pattern, gap = rule, " "
	}
	for start, end := range pieces(pattern, gap) {
		t.starts = append(t.starts, utf8.RuneCountInString(pattern[:start]))
		t.ends = append(t.ends, utf8.RuneCountInString(pattern[:end]))
	}
	if len(t.starts) < 2 {
		t.delimiter = "\n" // one column
	}
}

// pieces yields the bounds of what lies between gaps.
func pieces(text, gap string) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for start := skip(text, 0, blanks); start < len(text); start = skip(text, start, blanks) {
			piece, _, _ := strings.Cut(text[start:], gap)
			if !yield(start, start+len(piece)) {
				return
			}
			start += len(piece)
		}
	}
}

// split returns the names in a header, and leaves the table as it was.
func (t table) split(header string) (names []string) {
	if t.delimiter == "" {
		letters := []rune(header)
		for i, start := range t.starts {
			names = append(names,
				strings.TrimSpace(string(letters[min(start, len(letters)):min(t.ends[i], len(letters))])))
		}
		return names
	}
	for start, end := range t.cells(header) {
		names = append(names, strings.Trim(header[start:end], "\"'`*# \t"))
	}
	return names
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

var dataPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^-?[\d.,]+$|^\d+[-/.]\d+[-/.]\d+|@`)
})

// headerless returns a table that hides all but small numbers, if the text is a
// table file that starts with data. Nothing says what such columns hold.
func (m *Masker) headerless(first string) *table {
	if len(m.parents) == 0 {
		return nil
	}
	name := strings.TrimSuffix(strings.ToLower(m.parents[len(m.parents)-1]), ".gz")
	t := &table{columns: columns{key: -1, value: -1, rest: anUnknown}, delimiter: delimiterOf(first)}
	if !slices.Contains([]string{".csv", ".tsv", ".psv"}, path.Ext(name)) || t.delimiter == "" ||
		!slices.ContainsFunc(t.split(first), func(cell string) bool {
			year := len(cell) == 4 && cell >= "1900" && cell < "2100" // a header may name one
			return dataPattern().MatchString(cell) && !year
		}) {
		return nil
	}
	return t
}

// findPair finds the value in a line of two cells, such as smtp_password,x or
// the "password | x" of psql's expanded display.
func (s *scan) findPair() {
	start := skip(s.text, 0, blanks|quotes)
	end := skip(s.text, start, nameBytes|dots)
	at := end
	if s.isAt(start-1, quotes) && s.isAt(at, quotes) {
		at++
	}
	at = len(s.text) - len(strings.TrimLeft(s.text[at:], " "))
	if start == end || isDigit(s.text[start]) || at+1 >= len(s.text) || !strings.Contains(",;\t|", s.text[at:at+1]) {
		return
	}
	value := s.text[at+1:]
	if strings.Contains(value, s.text[at:at+1]) && value[0] != '"' || value[0] == ' ' && s.text[at] != '|' {
		return // more cells, or a sentence
	}
	t := s.topicOf(meaningOf(s.text[start:end]), s.parents, noSiblings)
	// In a header the second cell is a name too, and only a secret is worth the doubt.
	if t == nil || s.offset == 0 && (t.class != secret || meaningOf(value).topic != nil || meaningOf(value).vague) {
		return
	}
	if s.offset > 0 && len(s.found) > 0 {
		return // a table's header has already spoken
	}
	if (t == anEmail || t == aPhone) && len(value) < 7 {
		return // a channel and its count
	}
	line := Line{text: s.text}
	line.hide(at+1, len(s.text), t, s.text[start:end])
	s.found = append(s.found, line.hidden...)
}
