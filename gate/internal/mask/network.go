package mask

import (
	"net/netip"
	"strings"
	"unicode"
	"unicode/utf8"
)

func inDomain(r rune) bool {
	if r < utf8.RuneSelf {
		return is(byte(r), alnums|dots|dashes)
	}
	return unicode.In(r, unicode.L, unicode.N, unicode.M)
}

func inMailbox(r rune) bool { return inDomain(r) || r < utf8.RuneSelf && is(byte(r), mailboxBytes) }

func (s *scan) findEmails() {
	for at := range occurrences(s.text, "@") {
		local := strings.TrimLeft(s.text[len(strings.TrimRightFunc(s.text[:skipBack(s.text, at, mailboxBytes)],
			inMailbox)):at], "'.")
		rest := s.text[at+1:]
		domain := strings.TrimRight(rest[:len(rest)-len(strings.TrimLeftFunc(rest[skip(rest, 0, alnums|dots|dashes):],
			inDomain))], ".-")
		// A letter after a dot tells a domain from the version in name@1.2.3.
		for dot := range occurrences(domain, ".") {
			if first, _ := utf8.DecodeRuneInString(domain[dot+1:]); local != "" && unicode.IsLetter(first) {
				s.add(at-len(local), at+1+len(domain), email)
				s.addDisplayName(at - len(local))
				break
			}
		}
	}
}

// addDisplayName adds the name in Ann Lee <ann@example.org>, given where the address starts.
func (s *scan) addDisplayName(address int) {
	before, found := strings.CutSuffix(s.text[:address], " <")
	if !found {
		return
	}
	if quoted, found := strings.CutSuffix(before, `"`); found {
		if at := strings.LastIndexAny(quoted, "\"\n"); at >= 0 && len(quoted)-at < longestName {
			s.add(at+1, len(quoted), field)
		}
		return
	}
	start := len(before) + 1
	for words := 0; words < 4 && start > 0; words++ {
		from := len(strings.TrimRightFunc(before[:start-1], inMailbox))
		if !capitalised(before[from : start-1]) {
			break
		}
		start = from
		if !s.isAt(from-1, blanks) {
			break
		}
	}
	s.add(start, len(before), field)
}

// addIPv4 looks in a run of digits with dots or dashes between them. A host name
// spells an address with dashes, as in host-198-51-100-7.example.net, and that
// gets the pseudonym of the address itself.
func (s *scan) addIPv4(start, end int, separator string) {
	run := strings.TrimLeft(s.text[start:end], separator)
	start, run = end-len(run), strings.TrimRight(run, separator)
	groups := strings.Count(run, separator) + 1
	if groups > 4 && s.isAt(start-1, letters) { // the digit belongs to a word, as in ec2-
		_, rest, _ := strings.Cut(run, separator)
		start, run, groups = start+len(run)-len(rest), rest, groups-1
	}
	if groups == 5 && separator == "." { // tcpdump puts the port after a dot
		run, groups = run[:strings.LastIndexByte(run, '.')], 4
	}
	end = start + len(run)
	switch {
	case groups != 4:
	case separator == ".":
		if areOctets(run, separator) && !s.isVersion(start, end) {
			s.add(start, end, ip)
		}
	case areOctets(run, separator) && s.inHostName(start, end):
		s.found = append(s.found, span{start: start, end: end, class: ip, value: strings.ReplaceAll(run, "-", ".")})
	}
}

func areOctets(run, separator string) bool {
	for start := 0; start < len(run); start++ {
		group := run[start:skip(run, start, digits)]
		// With dashes, a group such as 01 is part of a date.
		if group == "" || len(group) > 3 || len(group) == 3 && group > "255" ||
			separator == "-" && len(group) == 2 && group[0] == '0' {
			return false
		}
		start += len(group)
	}
	return true
}

func (s *scan) inHostName(start, end int) bool {
	return s.isAt(start-1, letters) || s.isAt(start-1, dashes|dots) && s.alnumAt(start-2) ||
		s.isAt(end, dashes|dots) && s.isAt(end+1, letters)
}

// isVersion tells 6.1.1.0 in "version 6.1.1.0" or "Chrome/6.1.1.0" from an address.
func (s *scan) isVersion(start, end int) bool {
	if s.isAt(end, colons) && s.isAt(end+1, digits) { // only an address has a port
		return false
	}
	before := s.text[max(start-longestName, 0):start]
	if product, found := strings.CutSuffix(before, "/"); found {
		at := skipBack(product, len(product), nameBytes)
		return capitalised(product[at:]) && product[at:] != strings.ToUpper(product[at:]) &&
			(at == 0 || is(product[at-1], blanks|quotes) || product[at-1] == '(')
	}
	switch word := s.labelAt(start).last; word {
	case "v", "ver", "rv", "build", "release", "firmware", "kernel", "revision":
		return true
	default:
		return strings.HasSuffix(word, "version")
	}
}

func (s *scan) findIPv6() {
	if colonCount := strings.Count(s.text, ":"); colonCount < 6 && (colonCount < 2 || !strings.Contains(s.text, "::")) {
		return
	}
	for start, end := range runs(s.text, len("::1"), hexDigits|colons|dots) {
		if run := s.text[start:end]; strings.Contains(run, "::") || len(run) > 12 && strings.Count(run, ":") >= 6 {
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

// findMACs finds 00:00:5e:00:53:01, 00-00-5E-00-53-01 and 0000.5e00.5301.
func (s *scan) findMACs() {
	for start, end := range runs(s.text, len("0000.5e00.5301"), hexDigits|colons|dashes|dots) {
		for at := start; at < end; at = skip(s.text, at, hexDigits) + 1 {
			width := skip(s.text, at, hexDigits) - at
			if width != 2 && width != 4 || at+width == end || s.alnumAt(at-1) {
				continue
			}
			separator, groups, stop := s.text[at+width], 1, at+width
			for stop < end && s.text[stop] == separator && skip(s.text, stop+1, hexDigits) == stop+1+width {
				groups, stop = groups+1, stop+1+width
			}
			// With dashes or dots and no letter, it is more likely a time or a number.
			plausible := separator == ':' || next(s.text[:stop], at, letters) < stop
			// A firewall's log joins two addresses and a frame type, in 14 groups.
			if plausible && (groups*width == 12 || groups == 14) && (width == 4) == (separator == '.') &&
				!s.alnumAt(stop) {
				s.add(at, stop, mac)
			}
			at = stop
		}
	}
}
