package mask

import (
	"regexp"
	"strings"
	"sync"
)

// dump follows the SQL that pg_dump, mysqldump and sqlite3 write.
type dump struct {
	tables   map[string][]string // the columns of each CREATE TABLE, by folded name
	creating []byte              // a CREATE TABLE so far
	depth    int                 // of its brackets
	copying  *columns
	insert   *insert
}

const (
	maxTables    = 10_000
	maxStatement = 256 << 10
)

var statementPattern = sync.OnceValue(func() *regexp.Regexp {
	const name = "(?:\"[^\"]+\"|`[^`]+`|\\[[^]]+\\]|[\\pL\\w$]+)"
	return regexp.MustCompile(`^(?i:(create)\s+(?:\w+\s+)?table(?:\s+if\s+not\s+exists)?|(copy)` +
		`|(?:insert|replace)(?:\s+(?:or|ignore|replace|into))*)\s+(?:` + name + `\.)*(` + name + `)`)
})

// statementAt reads the start of a CREATE TABLE, COPY or INSERT. It returns the
// verb, the table, and the length of both, which is 0 for any other text.
func statementAt(text string) (verb, table string, length int) {
	word := text[:skip(text[:min(len(text), 8)], 0, letters)]
	for _, candidate := range []string{"create", "copy", "insert", "replace"} {
		if len(word) != len(candidate) || !strings.EqualFold(word, candidate) {
			continue
		}
		if match := statementPattern().FindStringSubmatch(text[:min(len(text), 400)]); match != nil {
			return candidate, strings.Trim(match[3], "\"`[]"), len(match[0])
		}
	}
	return "", "", 0
}

// followDump reports whether the line belongs to a statement.
func (l *layout) followDump(line *Line) bool {
	d, text := &l.dump, line.text
	if d.copying != nil {
		if text == `\.` {
			d.copying = nil
			return true
		}
		var r row
		for start := 0; start <= len(text); r.column++ {
			cell, _, _ := strings.Cut(text[start:], "\t")
			l.hideCell(line, d.copying, &r, start, start+len(cell))
			start += len(cell) + 1
		}
		return true
	}
	start := 0
	if d.insert == nil || d.insert.quote == 0 {
		indent := skip(text, 0, blanks)
		verb, name, length := statementAt(text[indent:])
		switch rest := text[indent+length:]; verb {
		case "":
		case "create":
			d.creating, d.depth, d.insert, l.seen = nil, 0, nil, true
			d.create(text[indent:])
			return true
		case "copy":
			if lower := strings.ToLower(rest); !strings.Contains(lower, "from stdin") {
				return false
			} else if c := l.columnsOf(name, listedNames(rest), d.tables); strings.Contains(lower, "csv") {
				l.table = &table{columns: c, delimiter: ",", embedded: true}
			} else {
				d.copying = &c
			}
			l.seen = true
			return true
		default:
			d.creating, d.insert, start = nil, &insert{table: name, tables: d.tables}, indent+length
		}
	}
	switch {
	case d.insert != nil:
		if l.followInsert(line, d.insert, start) {
			d.insert = nil
		} else if d.insert.columns != nil {
			l.seen = true
		}
		return true
	case d.creating != nil:
		d.create(text)
		return true
	}
	return false
}

// create adds a line to a CREATE TABLE, and records its columns once it is whole.
func (d *dump) create(text string) {
	text, _, _ = strings.Cut(text, "-- ")
	isFirst := d.creating == nil
	d.creating = append(append(d.creating, text...), '\n')
	d.depth += strings.Count(text, "(") - strings.Count(text, ")")
	// The list of columns opens on the first line or the second.
	open := d.depth > 0 || isFirst && !strings.Contains(text, ")")
	if open && !strings.HasSuffix(text, ";") && len(d.creating) < maxStatement {
		return
	}
	if d.tables == nil {
		d.tables = map[string][]string{}
	}
	statement := string(d.creating)
	if _, table, length := statementAt(statement); len(d.tables) < maxTables {
		d.tables[foldName(table)] = listedNames(statement[length:])
	}
	d.creating = nil
}

// listedNames returns the first name of each item of the list in brackets that starts text.
func listedNames(text string) (names []string) {
	text, found := strings.CutPrefix(strings.TrimSpace(text), "(")
	for at, start, depth := 0, 0, 0; found && at < len(text) && depth >= 0; at++ {
		switch text[at] {
		case '\'':
			at = quotedEnd(text, at)
			continue
		case '(':
			depth++
		case ')':
			depth--
		}
		if depth < 0 || depth == 0 && text[at] == ',' {
			item := strings.TrimSpace(text[start:at]) + " "
			name := item[:next(item, 0, blanks|newlines)]
			if quoted := strings.IndexAny(item[1:], "\"`]"); strings.ContainsAny(item[:1], "\"`[") && quoted >= 0 {
				name = item[1 : 1+quoted]
			}
			names, start = append(names, strings.Clone(name)), at+1
		}
	}
	return names
}

// columnsOf takes the names that a statement lists, or else those that its table
// was created with. Where neither is known, it hides all but small numbers.
func (m *Masker) columnsOf(table string, listed []string, tables map[string][]string) columns {
	if len(listed) == 0 {
		listed = tables[foldName(table)]
	}
	c := m.columnsNamed(listed, []string{table})
	c.rest = anUnknown
	return c
}

// insert is how far an INSERT has been read.
type insert struct {
	table   string
	tables  map[string][]string
	head    string   // what precedes VALUES
	columns *columns // nil before VALUES
	row
	depth int
	quote byte
}

// followInsert hides the sensitive values in text from start on, and reports
// whether the statement has ended.
func (m *Masker) followInsert(line *Line, in *insert, start int) (ended bool) {
	text := line.text
	if in.columns == nil {
		length := valuesPattern().FindStringIndex(text[start:min(len(text), start+maxStatement)])
		if length == nil {
			in.head += text[start:] + "\n"
			head := strings.TrimSpace(in.head)
			return head != "" && head[0] != '(' || strings.HasSuffix(head, ";") || len(in.head) > reach*16
		}
		c := m.columnsOf(in.table, listedNames(in.head+text[start:start+length[1]]), in.tables)
		in.columns, start = &c, start+length[1]-strings.Count(text[start+length[1]-1:start+length[1]], "(")
	}
	hide := func(end int) {
		from := skip(text[:end], start, blanks)
		end = max(skipBack(text, end, blanks), from)
		if quote := strings.IndexByte(text[from:end], '\''); quote >= 0 && quote <= 1 && text[end-1] == '\'' &&
			end-from > quote+1 {
			from, end = from+quote+1, end-1 // 'x', or N'x' and E'x'
		} else if from < end && strings.IndexByte("$?:%", text[from]) >= 0 && end-from <= 3 {
			return // a placeholder
		}
		m.hideCell(line, in.columns, &in.row, from, end)
	}
	for at := start; at < len(text); at++ {
		switch c := text[at]; {
		case in.quote != 0:
			if c == '\\' && !endsLiteral(text[at+1:], in.quote) {
				at++
			} else if c == in.quote {
				in.quote = 0
			}
		case in.depth == 0 && c != '(':
			if !is(c, blanks|commas) {
				return true
			}
		case is(c, quotes):
			in.quote = c
		case c == '(' || c == '[':
			if in.depth == 0 {
				in.row, start = row{}, at+1
			}
			in.depth++
		case c == ',' && in.depth == 1:
			hide(at)
			in.column, start = in.column+1, at+1
		case c == ')' || c == ']':
			in.depth--
			if in.depth == 0 {
				hide(at)
			}
		}
	}
	if in.depth > 0 {
		hide(len(text))
	}
	return len(text) > MaxText // the rest of the line is lost, and with it the place in the row
}

// endsLiteral reports whether the backslash before rest is the last character of
// a standard string such as 'C:\', where MySQL's would escape the quote.
func endsLiteral(rest string, quote byte) bool {
	after, found := strings.CutPrefix(rest, string(quote))
	return found && (strings.HasPrefix(after, ");") || strings.HasPrefix(after, ", '") ||
		strings.HasPrefix(after, ",'") ||
		strings.HasPrefix(after, ",") && skip(after, 1, blanks) < len(after) && isDigit(after[skip(after, 1, blanks)]))
}

var valuesPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`(?i)\bvalues\s*(?:\(|$)`) })

// findInserts finds the values of an INSERT that a log quotes within a line.
func (s *scan) findInserts() {
	if !strings.Contains(s.text, "(") {
		return
	}
	for _, phrase := range []string{"INSERT INTO ", "insert into "} {
		for at := range occurrences(s.text, phrase) {
			// One that starts its line is followed with the layout, which knows its table.
			if _, table, length := statementAt(s.text[at:]); length > 0 && at > skip(s.text, 0, blanks) {
				rest := s.text[at+length:]
				if following := strings.Index(rest, phrase); following >= 0 {
					rest = rest[:following]
				}
				line := Line{text: s.text[:at+length+len(rest)]}
				s.followInsert(&line, &insert{table: table}, at+length)
				s.found = append(s.found, line.hidden...)
			}
		}
	}
}
