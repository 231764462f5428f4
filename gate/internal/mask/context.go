package mask

import (
	"iter"
	"slices"
	"strings"
)

// reach is how far from a field, in bytes, its siblings are looked for.
const reach = 1 << 10

func noSiblings() []string { return nil }

// topicOf applies the profile's own lists, and then the rules of [Classify].
func (m *Masker) topicOf(name *meaning, parents []string, siblings func() []string) *topic {
	t := name.topicIn(parents, siblings)
	if t != nil && m.isCleared(name, parents) {
		t = nil
	}
	if (t == nil || t == aSession || t == anAddress) && slices.ContainsFunc(m.names, name.includes) {
		return aListedName
	}
	return t
}

// includes reports whether a name is the listed one, or has it among its words.
func (m *meaning) includes(listed *meaning) bool {
	if m.folded == listed.folded {
		return m.folded != ""
	}
	// Words leave out digits, which tell q1 from q2.
	if len(listed.words) == 0 || len(m.words) < len(listed.words) || next(listed.name, 0, digits) < len(listed.name) {
		return false
	}
	for start := range len(m.words) - len(listed.words) + 1 {
		if slices.Equal(m.words[start:start+len(listed.words)], listed.words) {
			return listed.when != onlyOfPerson || m.owner != aThing
		}
	}
	return false
}

func (m *Masker) isCleared(name *meaning, parents []string) bool {
	return slices.ContainsFunc(m.cleared, func(path []string) bool {
		above := path[:len(path)-1]
		return path[len(path)-1] == name.folded && len(above) <= len(parents) &&
			slices.EqualFunc(above, parents[len(parents)-len(above):], func(folded, parent string) bool {
				return folded == meaningOf(parent).folded
			})
	})
}

// parent is a key or element that holds what follows. Parents form a list, from
// the innermost outwards, and are never changed.
type parent struct {
	name   string
	indent int
	outer  *parent
}

// path returns the masker's parents and then the nearest of p, outermost first.
func (m *Masker) path(p *parent) []string {
	if p == nil {
		return m.parents
	}
	var names []string
	for depth := 0; p != nil && depth < 8; p, depth = p.outer, depth+1 {
		if p.name != "" {
			names = append(names, p.name)
		}
	}
	slices.Reverse(names)
	return append(slices.Clip(m.parents), names...)
}

// nesting is how far a scan has followed brackets and tags, and what is open there.
type nesting struct {
	at   int
	open *parent
}

// parentsAt returns the names of what holds the given offset.
func (s *scan) parentsAt(offset int) []string {
	n := &s.nesting
	if n.at == 0 || n.at > offset {
		*n = nesting{open: s.above}
	}
	text := s.text[:offset]
	for n.at = next(text, n.at, brackets); n.at < offset; n.at = next(text, n.at+1, brackets) {
		name := ""
		switch c := text[n.at]; {
		case c == '<' && s.isAt(n.at+1, letters):
			name = text[n.at+1 : skip(text, n.at+1, nameBytes)]
		case c == '{' || c == '[':
			// The name is a key, or a type as in User{name=Ann}.
			if before := skipBack(text, n.at, blanks); s.isAt(before-1, separators) {
				name = labelBefore(text, before-1).name
			} else if c == '{' {
				name = text[skipBack(text, n.at, nameBytes):n.at]
			}
		default:
			closes := c == '}' || c == ']' || strings.HasPrefix(s.text[n.at:], "</") ||
				strings.HasSuffix(text[:n.at+1], "/>")
			if closes && n.open != s.above {
				n.open = n.open.outer
			}
			continue
		}
		n.open = &parent{name: name, outer: n.open}
	}
	return s.path(n.open)
}

// labelAt returns the name of the field, column or word that introduces the value at start.
func (s *scan) labelAt(start int) *meaning {
	for _, cell := range s.labels {
		if cell.start == start {
			return meaningOf(cell.name)
		}
	}
	if start == 0 && len(s.parents) > 0 && s.depth == 0 && s.around == s.text {
		return meaningOf(s.parents[len(s.parents)-1])
	}
	before := s.text[max(start-longestName, 0):start]
	end := skipBack(before, len(before), blanks|quotes|separators)
	from := skipBack(before, end, nameBytes)
	if next(before[:end], from, letters) == end {
		return meaningOf("")
	}
	return meaningOf(before[from:end])
}

// record returns the text of the object or line that holds a label, and the
// label's offset in it.
func (s *scan) record(l label) (text string, at int) {
	at = s.offset + l.start
	from := max(at-reach, 0)
	text, at = s.around[from:min(at+reach, len(s.around))], at-from
	lineStart := strings.LastIndexByte(text[:at], '\n') + 1
	if strings.Trim(text[lineStart:at], " \t-\"'<") == "" && strings.Contains(text, "\n") {
		return indentedRecord(text, lineStart)
	}
	start := at
	for depth := 0; start > lineStart && (depth > 0 || text[start-1] != '{'); start-- {
		depth -= braceStep(text[start-1])
	}
	end := at
	for depth := 0; end < len(text) && text[end] != '\n' && (depth > 0 || text[end] != '}'); end++ {
		depth += braceStep(text[end])
	}
	return text[start:end], at - start
}

func braceStep(c byte) int {
	switch c {
	case '{':
		return 1
	case '}':
		return -1
	}
	return 0
}

// indentedRecord joins the lines that stand level with the one at lineStart, up
// to the ends of its object or YAML item.
func indentedRecord(text string, lineStart int) (record string, at int) {
	own := indentOf(text[lineStart:])
	startsItem := func(line string) bool { return skip(line, 0, blanks) < own }
	var lines []string
	for end := lineStart; end > 0 && !startsItem(text[end:]); {
		start := strings.LastIndexByte(text[:end-1], '\n') + 1
		line := text[start:end]
		if indentOf(line) < own || strings.TrimSpace(line) == "" {
			break
		}
		if indentOf(line) == own {
			lines, at = append(lines, line), at+len(line)
		}
		end = start
	}
	slices.Reverse(lines)
	first := len(lines)
	for line := range strings.Lines(text[lineStart:]) {
		if len(lines) > first && (startsItem(line) || strings.TrimSpace(line) == "") {
			break
		}
		if indentOf(line) == own {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, ""), at + own
}

// labelsIn yields the labels of a record, without those of the objects inside it.
func labelsIn(record string) iter.Seq[label] {
	return func(yield func(label) bool) {
		const marks = separators | brackets | newlines
		depth := 0
		for at := next(record, 0, marks); at < len(record); at = next(record, at+1, marks) {
			if record[at] == '\n' {
				depth = 0
			}
			depth += braceStep(record[at])
			if depth > 0 || !is(record[at], separators) {
				continue
			}
			if l := labelBefore(record, at); l.name != "" && !yield(l) {
				return
			}
		}
	}
}

// siblings are the names beside the label that starts at an offset.
type siblings struct {
	of    int
	names []string
}

func (s *scan) siblingNames(l label) (names []string) {
	// A long, flat line would otherwise be read again for each of its fields.
	if last := s.siblings; last.names != nil && last.of <= l.start && l.start-last.of < reach/4 &&
		next(s.text[:l.start], last.of, brackets|newlines) == l.start {
		return last.names
	}
	record, _ := s.record(l)
	for sibling := range labelsIn(record) {
		if !slices.Contains(names, sibling.name) {
			names = append(names, sibling.name)
		}
	}
	s.siblings = siblings{l.start, names}
	return names
}

// keyBeside returns DB_PASSWORD for the label "value" in {"name": "DB_PASSWORD",
// "value": …}. It takes the nearest key before the label, or else the first after.
func (s *scan) keyBeside(l label) (key string) {
	record, at := s.record(l)
	for sibling := range labelsIn(record) {
		if meaningOf(sibling.name).keyRank() < 0 || sibling.start > at && key != "" {
			continue
		}
		start := skip(record, sibling.separator+1, blanks|quotes)
		end := skip(record, start, nameBytes|dots|colons|base64Bytes)
		if is(record[start-1], quotes) {
			end = quotedEnd(record, start-1)
		}
		// A sensitive key outranks a nearer one that is only a label or a path.
		if key == "" || meaningOf(key).topic == nil || meaningOf(sibling.name).keyRank() == 0 {
			key = record[start:end]
		}
	}
	return key
}
