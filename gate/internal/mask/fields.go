package mask

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// label is the name of a field in text, and the separator that follows it.
type label struct {
	name      string
	start     int // of the name
	separator int
}

// labelBefore returns the label whose separator is text[at], which is one of "=:>".
// Its name is blank if there is none.
func labelBefore(text string, at int) label {
	if text[at] == '>' && strings.HasSuffix(text[:at], `"`) { // <field name="last_name">
		start := skipBack(text, at-1, nameBytes|dots)
		if strings.HasSuffix(text[:start], ` name="`) || strings.HasSuffix(text[:start], ` key="`) {
			return label{text[start : at-1], start, at}
		}
	}
	if text[at] == '>' {
		start := skipBack(text, at, nameBytes)
		if tag := skipBack(text, start, alnums|colons); tag > 0 && text[tag-1] == '<' { // perhaps with a namespace
			return label{text[start:at], start, at}
		}
		return label{}
	}
	end := skipBack(text, at, blanks)
	// user[pin]=, (pin)=(
	if end > 0 && (text[end-1] == ']' || text[end-1] == ')' && strings.HasPrefix(text[at:], "=(")) {
		end--
	}
	if end > 0 && is(text[end-1], quotes) {
		end--
		from := max(end-64, 0)
		// Quotes show where a name of several words starts.
		if start := from + strings.LastIndexByte(text[from:end], text[end]) + 1; start > from &&
			next(text[:end], start, separators|commas|newlines) == end {
			return label{text[start:end], start, at}
		}
	}
	start := skipBack(text, end, nameBytes)
	if start > 0 && text[start-1] >= utf8.RuneSelf {
		start = len(strings.TrimRightFunc(text[:start], inName))
	}
	if start < end && isDigit(text[start]) && !strings.HasPrefix(text[start+1:], "fa") {
		return label{} // a time or a number, but not 2fa_code
	}
	return label{text[start:end], start, at}
}

func inName(r rune) bool {
	return r == '_' || r == '-' || unicode.In(r, unicode.L, unicode.N, unicode.M)
}

// findFields finds the value in name=value, name: value, "name": "value",
// <name>value and --name value.
func (s *scan) findFields() {
	for at := next(s.text, 0, separators); at < len(s.text); at = next(s.text, at+1, separators) {
		if s.text[at] == ':' && s.isAt(at+1, digits) && s.isAt(at+2, digits) && s.isAt(at-1, digits) &&
			s.isAt(at-2, digits) {
			continue // a time
		}
		if l := labelBefore(s.text, at); l.name != "" {
			at = max(at, s.addField(l)-1)
		}
	}
	for start := range occurrences(s.text, "--") {
		if start > 0 && !s.isAt(start-1, blanks|newlines) {
			continue
		}
		if end := skip(s.text, start, nameBytes); s.isAt(end, blanks) && !s.isAt(end+1, dashes) {
			s.addField(label{s.text[start:end], start, end})
		}
	}
}

// addField adds the value after a label if it is sensitive, and then returns its end.
func (s *scan) addField(l label) (end int) {
	m := meaningOf(l.name)
	if m.topic == nil && s.isSignedParameter(l, m) {
		s.add(l.separator+1, s.stopAt(l.separator, " \t\r\n\"'&>"), secret)
	}
	if m.topic == nil && !m.vague && m.lists != aPerson && !m.holdsValues() && len(s.names) == 0 {
		return 0
	}
	t := s.fieldTopic(l, m)
	if t == nil && m.topic != aPage && m.lists != aPerson {
		return 0
	}
	if t == nil && m.topic == aPage {
		if start, end := s.fieldValue(l, aPage); start < end && !s.isAt(start, brackets) {
			s.pages = append(s.pages, span{start, end, cursor, s.text[start:end], l.name})
		}
		return 0
	}
	if t == nil { // "customer": "Ann Lee"
		if !capitalised(s.text[skip(s.text, l.separator+1, blanks|quotes|separators):]) {
			return 0
		}
		t = aRole
	}
	start, end := s.fieldValue(l, t)
	if !t.covers(s.text[start:end]) {
		return 0
	}
	s.found = append(s.found, span{start, end, t.class, s.text[start:end], l.name})
	return end
}

// fieldTopic judges a label by all that surrounds it.
func (s *scan) fieldTopic(l label, m *meaning) *topic {
	if l.name == "PASS" || l.name == "PWD" && s.isAt(l.separator+1, base64Bytes) && s.text[l.separator+1] == '/' {
		return nil // a test's verdict; a folder
	}
	var parents []string
	if m.topic != nil && m.when != always || m.vague && m.last != "id" || len(s.cleared) > 0 {
		parents = s.parentsAt(l.start)
		if table := s.tableBefore(l); table != "" {
			parents = []string{table}
		}
	}
	if t := s.topicOf(m, parents, func() []string { return s.siblingNames(l) }); t != nil || s.isCleared(m, parents) {
		return t
	}
	if m.holdsValues() {
		if t := s.topicOf(meaningOf(s.keyBeside(l)), parents, noSiblings); t != nil {
			return t
		}
	}
	// The words before it may belong to the name: "First name: Ann", user.name=Ann.
	for start, words := l.start, 0; m.vague && words < 2 && start > 1 &&
		strings.IndexByte(" .[", s.text[start-1]) >= 0; words++ {
		from := skipBack(s.text, start-1, letters)
		if from == start-1 || s.isAt(from-1, separators|nameBytes) {
			break
		}
		start = from
		if t := s.topicOf(meaningOf(s.text[start:l.start+len(l.name)]), nil, noSiblings); t != nil {
			return t
		}
	}
	return nil
}

// covers reports whether a value is of the kind that its name promised.
func (t *topic) covers(value string) bool {
	switch value {
	case "", "null", "NULL", `\N`, "true", "false":
		return false
	}
	switch t {
	case aSession: // a short number is a counter, which opens nothing
		return !strings.HasPrefix(value, "0x") && (len(value) > 12 || skip(value, 0, digits) < len(value))
	case anAddress: // of memory, or of a server
		return strings.ContainsAny(value, " {[") || !strings.HasPrefix(value, "0x") && !strings.ContainsAny(value, ":/")
	case anUnknown:
		return len(value) > 4 || skip(value, 0, digits|dots|dashes) < len(value)
	case aRole:
		return readsAsName(value)
	}
	return true
}

func readsAsName(value string) bool {
	if len(value) > longestName || !capitalised(value) || strings.ContainsFunc(value, func(r rune) bool {
		return !unicode.In(r, unicode.L, unicode.M) && !strings.ContainsRune(" .,'’-", r)
	}) {
		return false
	}
	words := strings.Fields(value)
	return len(words) >= 2 && len(words) <= 5 && capitalised(words[len(words)-1])
}

// findBareName finds "Ann Lee" as the whole of a column such as orders.customer.
func (s *scan) findBareName() {
	if len(s.parents) == 0 || s.depth > 0 || !readsAsName(s.text) {
		return
	}
	above, last := s.parents[:len(s.parents)-1], meaningOf(s.parents[len(s.parents)-1])
	if last.lists == aPerson && !s.isCleared(last, above) {
		s.found = append(s.found, span{0, len(s.text), field, s.text, last.name})
	}
}

func capitalised(word string) bool {
	first, _ := utf8.DecodeRuneInString(word)
	return unicode.IsUpper(first)
}

// fieldValue returns the bounds of the value after a label.
func (s *scan) fieldValue(l label, t *topic) (start, end int) {
	text := s.text
	if text[l.separator] == '>' {
		return l.separator + 1, s.elementEnd(l)
	}
	start = len(text) - len(strings.TrimLeft(text[l.separator+1:], " \t=>"))
	if start == len(text) || text[start] == ':' || text[start] == '\\' { // a cast; escaped text, which has its own pass
		return start, start
	}
	switch text[start] {
	case '"', '\'':
		return start + 1, quotedEnd(text, start)
	case '[', '{':
		end, _ = bracketedEnd(text, start, 0)
		return start, end
	case '(':
		if strings.HasSuffix(text[:start], ")=") { // PostgreSQL's Key (pin)=(1234)
			return start + 1, s.stopAt(start, ")\n")
		}
	}
	// A bare password may hold any mark, so only its setting can say which ones end it.
	stops := " \t\r\n\"'"
	before := text[:l.start]
	indented := skipBack(before, len(before), blanks)
	switch {
	case t == aHeader:
		stops = "\r\n\"'"
	case start > l.separator+1 && (indented == 0 || before[indented-1] == '\n'):
		stops = "\r\n" // a line of a configuration file
	case strings.HasSuffix(before, "?") || strings.HasSuffix(before, "&"):
		stops += "&>"
	case t.spaced && !strings.HasSuffix(before, `"`) && text[l.separator] != ' ' &&
		!strings.HasSuffix(text[:l.separator+1], " ="):
		return start, s.phraseEnd(start, t)
	case strings.HasSuffix(before, `"`) || t.class != secret:
		stops += ",;&)}]"
	}
	return start, s.stopAt(start, stops)
}

// stopAt returns the offset of the first stop or pseudonym from start on.
func (s *scan) stopAt(start int, stops string) int {
	for at := start; at < len(s.text); at++ {
		if c := s.text[at]; !is(c, alnums) && (strings.IndexByte(stops, c) >= 0 ||
			strings.HasPrefix(s.text[at:], opening) || strings.HasPrefix(s.text[at:], closing)) {
			return at
		}
	}
	return len(s.text)
}

// phraseEnd returns the end of a bare value of several words. It stops before the
// next field, and a name also stops before the rest of the sentence.
func (s *scan) phraseEnd(start int, t *topic) int {
	const stops = " \t\r\n\";&|)}]"
	end := s.stopAt(start, stops)
	for words := 0; words < 16 && end > start && end < len(s.text) && s.text[end] == ' '; words++ {
		to := s.stopAt(end+1, stops)
		word := s.text[end+1 : to]
		particle := slices.Contains([]string{"van", "von", "de", "der", "den", "da", "di", "la", "bin", "al"}, word)
		if word == "" || strings.ContainsAny(word, "=:") ||
			(t == aName || t == aRole) && capitalised(s.text[start:]) && !capitalised(word) && !particle {
			break
		}
		end = to
	}
	return start + len(strings.TrimRight(s.text[start:end], ","))
}

// elementEnd returns the end of an XML element's content on this line.
func (s *scan) elementEnd(l label) int {
	rest := s.text[l.separator+1 : min(l.separator+1+reach, len(s.text))]
	if strings.HasPrefix(rest, "<") { // it holds other elements, or CDATA
		line, _, _ := strings.Cut(rest, "\n")
		if at := strings.Index(line, "</"+l.name+">"); at >= 0 {
			return l.separator + 1 + at
		}
	}
	return s.stopAt(l.separator+1, "<\n")
}

// quotedEnd returns the offset of the quote that closes the one at start, or
// else of the end of the line.
func quotedEnd(text string, start int) int {
	for at := start + 1; at < len(text); at++ {
		doubled := text[at] == text[start] && at+1 < len(text) && text[at+1] == text[start]
		if text[at] == '\\' || doubled {
			at++
		} else if text[at] == text[start] || text[at] == '\n' {
			return at
		}
	}
	return len(text)
}

// bracketedEnd returns the offset just past the array or object at start, or
// past the depth brackets that are open there, and how many the text leaves open.
func bracketedEnd(text string, start, depth int) (end, open int) {
	for at := start; at < len(text); at++ {
		switch text[at] {
		case '"':
			at = quotedEnd(text, at)
		case '[', '{':
			depth++
		case ']', '}':
			depth--
			if depth == 0 {
				return at + 1, 0
			}
		}
	}
	return len(text), depth
}
