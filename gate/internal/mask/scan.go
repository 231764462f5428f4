package mask

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// span is a finding: where it lies in the text, and its value once decoded.
type span struct {
	start, end int
	class      class
	value      string
	name       string // of its field or column, if it was found by name
}

// scan is one pass of every detector over a text.
type scan struct {
	*Masker
	text     string
	around   string // the text with its neighbouring lines
	offset   int    // of text in around
	above    *parent
	depth    int     // of decodings that led to this text
	present  byteSet // the sets of which the text holds a byte
	labels   []span  // the cells of a table, each with its column's name
	nesting  nesting
	siblings siblings // the last that were looked for
	pages    []span   // the values of paging fields
	found    []span
}

// find returns the findings in text, in order and apart from each other.
func (m *Masker) find(text string) []span {
	s := scan{Masker: m, text: text, around: text}
	return s.run()
}

func (s *scan) run() []span {
	var present byteSet
	for _, c := range []byte(s.text) {
		present |= setsOf[c]
	}
	s.present = present
	s.findCredentials()
	s.findEmails()
	s.findIPv6()
	s.findMACs()
	s.findNumbers()
	s.findWords()
	s.findHashes()
	s.findSpokenPasswords()
	s.findCommandPasswords()
	s.findQuotedPairs()
	s.findPrivateKeys()
	s.findURLPasswords()
	s.findFields()
	s.findBareName()
	s.findEscaped()
	if len(s.found) == 0 {
		return nil
	}
	if strings.Contains(s.text, opening) {
		s.found = slices.DeleteFunc(s.found, func(found span) bool {
			return inPseudonym(s.text, found.start, found.end)
		})
	}
	s.found = merge(s.text, s.found)
	return s.keepPagingPossible()
}

// keepPagingPossible turns a paging token that holds findings into one cursor.
// Unlike a secret, a cursor is remembered, so the agent can hand it back.
func (s *scan) keepPagingPossible() []span {
	for _, page := range s.pages {
		first, _ := slices.BinarySearchFunc(s.found, page.start, func(found span, at int) int {
			return found.start - at
		})
		end := first
		for end < len(s.found) && s.found[end].end <= page.end && s.found[end].class != credential {
			end++
		}
		alone := (first == 0 || s.found[first-1].end <= page.start) &&
			(end == len(s.found) || s.found[end].start >= page.end)
		if end == first || !alone {
			continue
		}
		if decoded := s.found[first]; decoded.class == cursor {
			page.value = decoded.value // found with its escapes undone
		}
		s.found = slices.Replace(s.found, first, end, page)
	}
	return s.found
}

func (s *scan) holds(set byteSet) bool { return s.present&set != 0 }

// isAt reports whether the text has a byte of the set at an offset, which may lie outside it.
func (s *scan) isAt(at int, set byteSet) bool {
	return at >= 0 && at < len(s.text) && is(s.text[at], set)
}

func (s *scan) alnumAt(at int) bool { return s.isAt(at, alnums) }

func (s *scan) add(start, end int, c class) {
	if s.found == nil {
		s.found = make([]span, 0, 2+len(s.text)/64) // enough for most logs
	}
	if start < end {
		s.found = append(s.found, span{start: start, end: end, class: c, value: s.text[start:end]})
	}
}

func (s *scan) addMatches(pattern *regexp.Regexp, start, end int, c class) {
	for _, match := range pattern.FindAllStringIndex(s.text[start:end], -1) {
		s.add(start+match[0], start+match[1], c)
	}
}

// merge joins findings that overlap. Whatever touches a secret is a secret.
func merge(text string, spans []span) []span {
	slices.SortFunc(spans, func(a, b span) int {
		if a.start != b.start {
			return a.start - b.start
		}
		// Of two findings with one extent and class, the decoded one is shorter, and is kept.
		return cmp.Or(cmp.Compare(b.end, a.end), cmp.Compare(b.class, a.class), len(a.value)-len(b.value))
	})
	merged := spans[:0]
	for _, found := range spans {
		if len(merged) == 0 || found.start >= merged[len(merged)-1].end {
			merged = append(merged, found)
			continue
		}
		last := &merged[len(merged)-1]
		if found.end > last.end {
			last.end, last.value = found.end, text[last.start:found.end]
		}
		if found.class >= secret {
			last.class = max(last.class, found.class)
		}
		last.name = cmp.Or(last.name, found.name)
	}
	return merged
}
