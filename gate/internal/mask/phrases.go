package mask

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// findSpokenPasswords finds them in "the password is hunter2", PASSWORD 'x' and IDENTIFIED BY 'x'.
func (s *scan) findSpokenPasswords() {
	phrases := []string{"word ", "WORD ", "FIED BY ", "fied by '"}
	if !s.holds(quotes) {
		phrases = phrases[:2]
	}
	for _, phrase := range phrases {
		for at := range occurrences(s.text, phrase) {
			lead := s.text[max(at-len("identi"), 0):at]
			if !strings.EqualFold(lead, "identi") && !strings.HasSuffix(strings.ToLower(lead), "pass") {
				continue
			}
			start := at + strings.LastIndexByte(phrase, ' ') + 1
			spoken := false
			for _, verb := range []string{"is ", "is: ", "was ", "to "} {
				if strings.HasPrefix(s.text[start:], verb) {
					start, spoken = start+len(verb), true
				}
			}
			end := next(s.text, start, blanks|newlines)
			word := strings.TrimRight(s.text[start:end], ".,;:)")
			if strings.HasPrefix(word, "'") || spoken && strings.HasPrefix(word, `"`) {
				s.add(start+1, quotedEnd(s.text, start), secret)
			} else if netrc := strings.Contains(s.text[max(at-80, 0):at], "machine "); netrc ||
				spoken && skip(word, 0, letters) < len(word) {
				s.add(start, start+len(word), secret) // a plain word is more often "wrong" or "required"
			}
		}
	}
}

var commandPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(?:curl\b[^;|\n]* (?:-u|--user) ?['"]?[^\s:]*:|(?:mysql|mariadb)[^;|\n]*? -p` +
		`|redis-cli\b[^;|\n]*? -a |sshpass -p ?)('[^'\n]+'|[^\s'";]+)`)
})

// findCommandPasswords finds the passwords that well-known programs take after a one-letter option.
func (s *scan) findCommandPasswords() {
	for option := range occurrences(s.text, "-") {
		if !s.isAt(option-1, blanks) || option+1 == len(s.text) || strings.IndexByte("upa-", s.text[option+1]) < 0 {
			continue
		}
		from := max(option-200, 0)
		for _, program := range []string{"curl", "mysql", "mariadb", "redis-cli", "sshpass"} {
			at := strings.LastIndex(s.text[from:option], program)
			if at < 0 {
				continue
			}
			at += from
			if match := commandPattern().FindStringSubmatchIndex(s.text[at:min(option+200,
				len(s.text))]); match != nil {
				s.add(at+match[2], at+match[3], secret)
			}
		}
	}
}

// findQuotedPairs finds the value in ('smtp_password', 'x') and ["last_name", "Lee"].
func (s *scan) findQuotedPairs() {
	if !s.holds(quotes) || !s.holds(commas) {
		return
	}
	for _, opener := range []string{"(", "["} {
		for at := range occurrences(s.text, opener) {
			key := skip(s.text, at+1, blanks)
			keyEnd := skip(s.text, key+1, nameBytes|dots)
			value := skip(s.text, keyEnd+2, blanks)
			if !s.isAt(key, quotes) || !s.isAt(keyEnd, quotes) || !s.isAt(keyEnd+1, commas) || !s.isAt(value, quotes) {
				continue
			}
			name, end := s.text[key+1:keyEnd], quotedEnd(s.text, value)
			t, second := s.topicOf(meaningOf(name), s.parents, noSiblings), meaningOf(s.text[value+1:end])
			// Two names in a row are more likely a list of columns.
			listed := s.isAt(end+1, commas) || second.topic != nil && second.class != secret || second.vague
			if t != nil && (!listed || t.class == secret && !s.isAt(end+1, commas)) && end > value+1 {
				s.found = append(s.found, span{value + 1, end, t.class, s.text[value+1 : end], name})
			}
		}
	}
}

// isSignedParameter reports whether a label is one that is secret only in a URL's query, as in ?sig=….
func (s *scan) isSignedParameter(l label, m *meaning) bool {
	return l.start > 0 && (s.text[l.start-1] == '?' || s.text[l.start-1] == '&') &&
		slices.Contains([]string{"key", "code", "sig", "signature", "auth"}, m.last) && m.owner != aThing &&
		skip(s.text, l.separator+1, base64Bytes|dots|escapes)-l.separator > 16 &&
		s.stopAt(l.separator, "&")-l.separator > 16
}

var tablePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile("(?i)\\b(?:update|from) +(?:[\"`]?\\w+[\"`]?\\.)?[\"`]?(\\w+)[\"`]? +(?:set|where) ")
})

// tableBefore returns "users" for the label in UPDATE users SET name = 'Ann'.
func (s *scan) tableBefore(l label) string {
	if value := skip(s.text, l.separator+1, blanks); s.text[l.separator] != '=' ||
		!strings.HasPrefix(s.text[value:], "'") {
		return ""
	}
	if matches := tablePattern().FindAllStringSubmatch(s.text[max(l.start-256, 0):l.start], -1); matches != nil {
		return matches[len(matches)-1][1]
	}
	return ""
}

// isSetting tells "requirepass x" in a configuration file from "Password reset".
func isSetting(name, value string) bool {
	if value == "" || is(value[0], separators) || value[0] == '|' || next(value, 0, blanks) < len(value) {
		return false
	}
	m := meaningOf(name)
	return m.topic == aPassword && m.when == always && !capitalised(name) &&
		(len(name) > len("password") || skip(value, 0, letters) < len(value))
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
	if at > end && end > start && isSetting(s.text[start:end], s.text[at:]) {
		s.add(at, len(s.text), secret)
	}
	if start == end || isDigit(s.text[start]) || at+1 >= len(s.text) || !strings.Contains(",;\t|", s.text[at:at+1]) {
		return
	}
	value := s.text[at+1:]
	if strings.Contains(value, s.text[at:at+1]) && value[0] != '"' || value[0] == ' ' && s.text[at] != '|' {
		return // more cells, or a sentence
	}
	t := s.topicOf(meaningOf(s.text[start:end]), s.parents, noSiblings)
	// In a header the second cell is a name too, and only a secret is worth the doubt.
	if t == nil || s.offset == 0 && (t.class != secret || meaningOf(value).topic != nil || meaningOf(value).vague ||
		s.around == s.text && skip(value, 0, letters) == len(value)) {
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
