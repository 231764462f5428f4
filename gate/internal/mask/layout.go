package mask

import "strings"

// layout follows what earlier lines say about later ones. It sees every line of
// a text, also those that are never masked, so ordinary lines must cost it little.
type layout struct {
	*Masker
	seen  bool // a table or a dump
	inKey bool
	above *parent

	lines      int    // not counting blank lines and comments
	previous   string // the last line that was neither blank nor a rule
	afterBlank bool
	afterRule  bool
	table      *table
	dump       dump
	arrays     *arrays
	html       htmlTable

	block   block
	wrapped wrapped
}

// follow records in line what is hidden for the sake of earlier lines.
func (l *layout) follow(line *Line) {
	line.hidden, line.labels = nil, nil
	if l.inKey {
		line.hidden = []span{{end: len(line.text), class: secret, value: line.text}}
	}
	l.inKey = keyStaysOpen(line.text, l.inKey)
	if !l.followDump(line) {
		l.followTable(line)
	}
	l.followArrays(line)
	l.followHTML(line)
	l.followBrackets(line)
	l.followIndents(line)
}

// hide covers text[start:end], but for the spaces and quotes around it, if it holds a value.
func (l *Line) hide(start, end int, t *topic, name string) {
	const padding = "\" \t"
	start = end - len(strings.TrimLeft(l.text[start:end], padding))
	if value := strings.TrimRight(l.text[start:end], padding); t.covers(value) {
		l.hidden = append(l.hidden, span{start, start + len(value), t.class, value, name})
	}
}

// keyStaysOpen reports whether a private key is unfinished after line.
func keyStaysOpen(line string, open bool) bool {
	if !strings.Contains(line, keyLabel) {
		return open
	}
	at := strings.LastIndex(line, keyLabel)
	begin, end := strings.LastIndex(line[:at], keyBegin), strings.LastIndex(line[:at], keyEnd)
	return begin > end || begin == end && open
}

// block is the value of a sensitive field that goes on below its name: indented
// as in JSON, YAML and XML, within quotes, or after a backslash.
type block struct {
	topic  *topic // nil outside a block
	name   string
	indent int
	quote  byte // that is still open
	joined bool // the last line ended in a backslash
}

// indentOf counts the dash of a YAML item as indentation.
func indentOf(line string) int {
	at := skip(line, 0, blanks)
	for strings.HasPrefix(line[at:], "- ") {
		at = skip(line, at+1, blanks)
	}
	return at
}

func (l *layout) followIndents(line *Line) {
	text := line.text
	indent := indentOf(text)
	if indent == len(text) {
		return
	}
	if b := &l.block; b.topic != nil {
		end := len(text)
		held := indent > b.indent || b.joined || b.quote != 0
		if at := strings.IndexByte(text, b.quote); b.quote != 0 && at >= 0 {
			end, b.quote = at, 0
		}
		if held {
			b.joined = strings.HasSuffix(text, `\`)
			line.hide(0, end, b.topic, b.name)
			return
		}
		b.topic = nil
	}
	for l.above != nil && l.above.indent >= indent {
		l.above = l.above.outer
	}
	line.above = l.above
	first, column := leadingLabel(text, indent)
	if first.name == "" {
		return
	}
	value := skip(text, first.separator+1, blanks)
	b := block{name: first.name, indent: column, joined: strings.HasSuffix(text, `\`)}
	if value < len(text) && is(text[value], quotes) && quotedEnd(text, value) == len(text) {
		b.quote = text[value]
	}
	below := line.after()
	deeper := indentOf(below[skip(below, 0, newlines):]) > column
	if !deeper && !b.joined && b.quote == 0 {
		return
	}
	s := scan{Masker: l.Masker, text: text, around: line.around, offset: line.offset, above: l.above}
	if t := s.fieldTopic(first, meaningOf(first.name)); t != nil {
		b.topic = &topic{class: t.class} // its lines are parts, which need not look like the whole
		l.block = b
	} else if deeper {
		l.above = &parent{first.name, column, l.above}
	}
}

// leadingLabel returns the label that starts a line, if any, and its column.
func leadingLabel(text string, indent int) (first label, column int) {
	column = indent
	for column < len(text) && (text[column] == '{' || text[column] == '[') {
		column++
	}
	start := column
	if strings.HasPrefix(text[start:], "export ") {
		start += len("export ")
	}
	if start == len(text) || isDigit(text[start]) {
		return label{}, column
	}
	end := skip(text, start, nameBytes|dots)
	switch {
	case text[start] == '<':
		end = skip(text, start+1, nameBytes)
		return label{text[start+1 : end], start + 1, min(end, len(text)-1)}, column
	case is(text[start], quotes):
		end = quotedEnd(text, start)
		start++
	case isUpper(text[start]): // "Home address:", but not "if not token:"
		end = skipBack(text, skip(text[:min(start+32, len(text))], end, letters|blanks), blanks)
	}
	separator := skip(text, end, blanks|quotes)
	if separator == len(text) || text[separator] != ':' && text[separator] != '=' || end < start {
		return label{}, column
	}
	return label{text[start:end], start, separator}, column
}

// wrapped is the array or object of a sensitive field that a line left open.
type wrapped struct {
	topic *topic
	name  string
	depth int
}

func (l *layout) followBrackets(line *Line) {
	text, from := line.text, 0
	if w := &l.wrapped; w.depth > 0 {
		from, w.depth = bracketedEnd(text, 0, w.depth)
		if w.depth > 0 {
			line.hide(0, from, w.topic, w.name)
			return
		}
		line.hide(0, from-1, w.topic, w.name) // the closing bracket stays
	}
	// Of the values that the line leaves open, the outermost counts.
	outermost := len(text)
	for _, bracket := range []string{"[", "{"} {
		done := from
		for at := range occurrences(text, bracket) {
			before := skipBack(text, at, blanks)
			if at < done || at > outermost || before == 0 || !is(text[before-1], separators) {
				continue
			}
			name := labelBefore(text, skipBack(text, before, separators)).name
			m := meaningOf(name)
			if m.topic == nil && len(l.names) == 0 {
				continue
			}
			if t := l.topicOf(m, l.path(l.above), noSiblings); t != nil {
				var open int
				done, open = bracketedEnd(text, at, 0)
				if open > 0 {
					outermost, l.wrapped = at, wrapped{&topic{class: t.class}, name, open}
				}
			}
		}
	}
}
