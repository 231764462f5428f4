package mask

import (
	"bufio"
	"io"
	"strings"
)

// headerLines is how far down a table's header may be: a title can precede it.
const headerLines = 5

// table follows delimited text whose header names a sensitive column. It does
// not use encoding/csv, since every line must keep its place and spelling.
type table struct {
	delimiter byte
	classes   map[int]class // of the sensitive columns
	width     int
	column    int
	quoted    bool // the last line ended inside a cell
}

// HasSensitiveColumns reports whether r starts as a table of which
// [Masker.Lines] hides columns. Such a text must be masked from its start.
func (m *Masker) HasSensitiveColumns(r io.Reader) bool {
	reader := bufio.NewReader(r)
	for range headerLines {
		line, _ := readLine(reader) // reading the text itself reports the error
		if m.tableUnder(line) != nil {
			return true
		}
	}
	return false
}

// tableUnder returns nil unless header lists names, of which one is sensitive.
func (m *Masker) tableUnder(header string) *table {
	if strings.ContainsAny(header, "={}") || strings.Contains(header, `":`) ||
		strings.Count(header, ":") > 1 && strings.IndexAny(header, "[0123456789") == 0 {
		return nil // fields, or a log's line that starts with its time
	}
	t := &table{delimiter: ',', classes: map[int]class{}}
	for _, other := range []byte(";\t|") {
		if strings.Count(header, string(other)) > strings.Count(header, string(t.delimiter)) {
			t.delimiter = other
		}
	}
	t.rewrite(header, func(name string) string {
		name = strings.Trim(name, "\uFEFF\" \t\r\n")
		if name != "" {
			t.width++
		}
		// The end of a sentence names no column.
		if c, sensitive := m.classOf(name); sensitive && (m.names[foldName(name)] || strings.Count(name, " ") < 3) {
			t.classes[t.column] = c
		}
		return ""
	})
	if t.width < 2 || len(t.classes) == 0 {
		return nil
	}
	return t
}

// rewrite replaces each cell of line, or the part of it that lies on this line.
func (t *table) rewrite(line string, replace func(cell string) string) string {
	if !t.quoted {
		t.column = 0
	}
	var out strings.Builder
	start, hasQuotes := 0, t.quoted
	for at := range len(line) {
		switch {
		case line[at] == '"' && (hasQuotes || strings.TrimRight(line[start:at], " ") == ""):
			t.quoted, hasQuotes = !t.quoted, true
		case line[at] == t.delimiter && !t.quoted:
			out.WriteString(replace(line[start:at]))
			out.WriteByte(t.delimiter)
			start, hasQuotes = at+1, false
			t.column++
		}
	}
	return out.String() + replace(line[start:])
}

func (m *Masker) hideColumns(t *table, line string) string {
	hidden := t.rewrite(line, func(cell string) string {
		if c, sensitive := t.classes[t.column]; sensitive {
			return m.hide(c, cell)
		}
		return cell
	})
	if len(line) > MaxText {
		return m.pseudonym(secret, line) // its last cell may have been cut
	}
	return hidden
}

// hide replaces text, but for the spaces and quotes around it, by one pseudonym.
func (m *Masker) hide(c class, text string) string {
	const padding = "\" \t"
	value := strings.Trim(text, padding)
	if value == "" {
		return text
	}
	start := len(text) - len(strings.TrimLeft(text, padding))
	return text[:start] + m.whole(c, value) + text[start+len(value):]
}

// block is the value of a sensitive field that lies indented under its name, as
// in JSON, YAML and XML.
type block struct {
	class  class
	indent int
}

// blockUnder returns nil unless line is a sensitive name with its value to come.
func (m *Masker) blockUnder(line string) *block {
	name := strings.TrimRight(line, " \t[{|>+-")
	if !strings.HasSuffix(name, ":") && !strings.HasSuffix(name, "=") &&
		!strings.HasPrefix(line[indentOf(line):], "<") {
		return nil
	}
	name = strings.Trim(name, " \t\"':=<[{-")
	if c, sensitive := m.classOf(name); sensitive && (nameBefore(name) == name || m.names[foldName(name)]) {
		return &block{c, indentOf(line)}
	}
	return nil
}

func (b *block) holds(line string) bool {
	indent := indentOf(line)
	return indent > b.indent || indent == len(line) || indent == b.indent && strings.HasPrefix(line[indent:], "- ")
}

func indentOf(line string) int { return len(line) - len(strings.TrimLeft(line, " \t")) }

// wrapped is the array or object of a sensitive field that a line left open.
type wrapped struct {
	class class
	depth int
}

func (m *Masker) wrappedAfter(line string) wrapped {
	for at := 0; at < len(line); at++ {
		if line[at] != '[' && line[at] != '{' {
			continue
		}
		name := strings.TrimRight(line[:at], " \t:=>")
		if !strings.ContainsAny(line[len(name):at], ":=") {
			continue
		}
		if c, sensitive := m.classOf(nameBefore(name)); sensitive {
			end, open := bracketedEnd(line, at, 0)
			if open > 0 {
				return wrapped{c, open}
			}
			at = end - 1
		}
	}
	return wrapped{}
}

// layout hides the values whose names stand on an earlier line.
type layout struct {
	*Masker
	lines   int
	table   *table
	block   *block
	wrapped wrapped
}

func (l *layout) next(line string) string {
	l.lines++
	var below *table
	if l.lines <= headerLines {
		below = l.tableUnder(line)
	}
	if l.table != nil {
		line = l.hideColumns(l.table, line)
	}
	// A title can pass for a header, but the real one is wider.
	if below != nil && (l.table == nil || below.width > l.table.width) {
		l.table = below
	}
	c := l.wrapped.class
	inside := l.followBrackets(line)
	if l.block != nil && l.block.holds(line) {
		return l.hide(l.block.class, line)
	}
	l.block = l.blockUnder(line)
	return l.hide(c, line[:inside]) + line[inside:]
}

// followBrackets returns how much of line lies in a value that an earlier one opened.
func (l *layout) followBrackets(line string) (inside int) {
	if l.wrapped.depth > 0 {
		if inside, l.wrapped.depth = bracketedEnd(line, 0, l.wrapped.depth); l.wrapped.depth > 0 {
			return inside
		}
		inside-- // the closing bracket stays
	}
	l.wrapped = l.wrappedAfter(line[inside:])
	return inside
}
