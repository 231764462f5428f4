package mask

import (
	"iter"
	"net/netip"
	"regexp"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"
)

// scan is one pass of every detector over a text. The detectors pick candidates
// with byte loops, since a regular expression over a whole log is slow.
type scan struct {
	*Masker
	text  string
	depth int // of decodings that led to this text
	found []span
}

func (s *scan) add(start, end int, c class) {
	if start < end {
		s.found = append(s.found, span{start, end, c, s.text[start:end]})
	}
}

// occurrences yields the offset of each needle in text.
func occurrences(text, needle string) iter.Seq[int] {
	return func(yield func(int) bool) {
		for from := 0; ; {
			at := strings.Index(text[from:], needle)
			if at < 0 || !yield(from+at) {
				return
			}
			from += at + len(needle)
		}
	}
}

// runs yields the bounds of each stretch of at least shortest member bytes.
func runs(text string, shortest int, member func(byte) bool) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		for start := 0; start < len(text); start++ {
			end := skip(text, start, member)
			if end-start >= shortest && !yield(start, end) {
				return
			}
			start = end
		}
	}
}

func skip(text string, at int, member func(byte) bool) int {
	for at < len(text) && member(text[at]) {
		at++
	}
	return at
}

func isDigit(c byte) bool  { return c-'0' < 10 }
func isLetter(c byte) bool { return c|0x20-'a' < 26 }
func isAlnum(c byte) bool  { return isDigit(c) || isLetter(c) }
func isHex(c byte) bool    { return isDigit(c) || c|0x20-'a' < 6 }

func (s *scan) alnumAt(at int) bool { return at >= 0 && at < len(s.text) && isAlnum(s.text[at]) }

func digitsOf(text string) string {
	return strings.Map(func(r rune) rune {
		if r < '0' || r > '9' {
			return -1
		}
		return r
	}, text)
}

func (s *scan) findEmails() {
	inDomain := func(r rune) bool { return unicode.In(r, unicode.L, unicode.N, unicode.M) || r == '.' || r == '-' }
	inLocal := func(r rune) bool { return inDomain(r) || strings.ContainsRune("_+'", r) }
	for at := range occurrences(s.text, "@") {
		local := strings.TrimLeft(s.text[len(strings.TrimRightFunc(s.text[:at], inLocal)):at], "'.")
		rest := s.text[at+1:]
		domain := strings.TrimRight(rest[:len(rest)-len(strings.TrimLeftFunc(rest, inDomain))], ".-")
		// A letter after a dot tells a domain from the version in name@1.2.3.
		for dot := range occurrences(domain, ".") {
			if first, _ := utf8.DecodeRuneInString(domain[dot+1:]); local != "" && unicode.IsLetter(first) {
				s.add(at-len(local), at+1+len(domain), email)
				break
			}
		}
	}
}

var ipv4Pattern = sync.OnceValue(func() *regexp.Regexp {
	const octet = `(?:25[0-5]|2[0-4]\d|[01]?\d?\d)`
	return regexp.MustCompile(`\b` + octet + `(?:\.` + octet + `){3}\b`)
})

func (s *scan) findAddresses() {
	for start, end := range runs(s.text, len("1.1.1.1"), func(c byte) bool { return isDigit(c) || c == '.' }) {
		if strings.Count(s.text[start:end], ".") >= 3 {
			s.addMatches(ipv4Pattern(), start, end, ip)
		}
	}
	for start, end := range runs(s.text, len("::1"), func(c byte) bool { return isHex(c) || c == ':' || c == '.' }) {
		if run := s.text[start:end]; strings.Contains(run, "::") || strings.Count(run, ":") >= 6 {
			s.addIPv6(start, end)
		}
	}
}

// addIPv6 looks in a run that may also hold the end of a label and a port.
func (s *scan) addIPv6(start, end int) {
	if s.alnumAt(start-1) || s.text[start] == ':' && s.text[start+1] != ':' {
		start += strings.IndexByte(s.text[start:end], ':') + 1
	}
	run := strings.TrimRight(s.text[start:end], ".")
	for _, candidate := range []string{run, run[:max(strings.LastIndexAny(run, ":."), 0)]} {
		_, err := netip.ParseAddr(candidate)
		if err == nil && !s.alnumAt(start+len(candidate)) && strings.ContainsAny(candidate, "0123456789") {
			s.add(start, start+len(candidate), ip)
			return
		}
	}
}

func (s *scan) addMatches(pattern *regexp.Regexp, start, end int, c class) {
	for _, match := range pattern.FindAllStringIndex(s.text[start:end], -1) {
		s.add(start+match[0], start+match[1], c)
	}
}

var phonePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\+[1-9](?:[ .()-]{0,2}\d){7,14}\b` + // international
		`|(?:\(\d{3}\) ?|\b\d{3}[ .-])\d{3}[ .-]\d{4}\b` + // North American
		`|(?:\(0\d{1,4}\) ?|\b0[1-9]\d{0,3} )(?:\d{3,4} \d{3,4}|\d{6,8})\b` + // with a trunk prefix
		`|\b0[1-9](?:[ .]\d\d){4}\b`)
})

var socialSecurityPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\b\d{3}-\d\d-\d{4}\b`) })

func (s *scan) findNumbers() {
	member := func(c byte) bool {
		return isDigit(c) || c == ' ' || c == '-' || c == '.' || c == '+' || c == '(' || c == ')'
	}
	for start, end := range runs(s.text, 9, member) {
		digits := len(digitsOf(s.text[start:end]))
		if digits >= 8 {
			s.addMatches(phonePattern(), start, end, phone)
			s.addMatches(socialSecurityPattern(), start, end, field)
		}
		if digits >= 13 {
			for group := range runs(s.text[start:end], 4, isDigit) {
				s.addCard(start + group)
			}
		}
	}
}

// addCard adds the card number that starts at start, if there is one.
func (s *scan) addCard(start int) {
	fraction := start >= 2 && s.text[start-1] == '.' && isDigit(s.text[start-2])
	if s.text[start] < '2' || s.text[start] > '6' || fraction {
		return
	}
	digits := ""
	for at := start; ; at++ {
		end := skip(s.text, at, isDigit)
		if end-at < 3 || len(digits)+end-at > 19 {
			return
		}
		digits, at = digits+s.text[at:end], end
		if len(digits) >= 13 && passesLuhn(digits) {
			s.add(start, end, card)
		}
		if end == len(s.text) || s.text[end] != ' ' && s.text[end] != '-' {
			return
		}
	}
}

func passesLuhn(digits string) bool {
	sum := 0
	for i := range len(digits) {
		digit := int(digits[len(digits)-1-i]-'0') << (i % 2)
		sum += digit/10 + digit%10
	}
	return sum%10 == 0
}
