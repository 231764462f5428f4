package mask

import (
	"regexp"
	"strings"
	"sync"
)

// findNumbers finds what is made of digits, or starts with them.
func (s *scan) findNumbers() {
	for at := next(s.text, 0, digits); at < len(s.text); at = next(s.text, at, digits) {
		start := skipBack(s.text, at, numberMarks)
		// The shape of the run decides which detectors are worth running.
		var count, longest, dotCount, dashCount int
		for at < len(s.text) && is(s.text[at], digits|numberMarks) {
			end := skip(s.text, at, digits)
			if end == at {
				switch s.text[at] {
				case '.':
					dotCount++
				case '-':
					dashCount++
				}
				at++
				continue
			}
			if end-at >= 2 && s.isAt(at-1, letters) {
				s.addIBAN(at - 2)
			}
			if end-at <= 5 && end+2 < len(s.text) && s.text[end] == ' ' && isUpper(s.text[end+1]) {
				s.addStreet(at, end)
			}
			count, longest, at = count+end-at, max(longest, end-at), end
		}
		if count < 4 {
			continue
		}
		if dotCount >= 3 {
			s.addAddresses(start, at, dots, ".")
		}
		if dashCount >= 3 {
			s.addAddresses(start, at, dashes, "-")
		}
		if count >= 8 && mayHoldPhone(s.text[start:at]) {
			s.addPhones(start, at)
			s.addMatches(socialSecurityPattern(), start, at, field)
		}
		if count >= 13 && longest >= 4 {
			for group := range runs(s.text[start:at], 4, digits) {
				s.addCard(start + group)
			}
		}
	}
}

func (s *scan) addAddresses(from, to int, separators byteSet, separator string) {
	for start, end := range runs(s.text[from:to], len("1.1.1.1"), digits|separators) {
		s.addIPv4(from+start, from+end, separator)
	}
}

var phonePattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\+[1-9](?:[ .()-]{0,2}\d){7,14}\b` + // international
		`|(?:\(\d{3}\) ?|\b\d{3}[ .-])\d{3}[ .-]\d{4}\b` + // North American
		`|(?:\(0\d{1,4}\) ?|\b0[1-9]\d{0,3} )(?:\d{3,4} \d{3,4}|\d{6,8})\b` + // with a trunk prefix
		`|\b0[1-9](?:[ .]\d\d){4}\b`)
})

var socialSecurityPattern = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\b\d{3}-\d\d-\d{4}\b`) })

func (s *scan) addPhones(from, to int) {
	for _, match := range phonePattern().FindAllStringIndex(s.text[from:to], -1) {
		// A plus after a digit joins the parts of a version, as in 2.4+20151223.
		if start := from + match[0]; s.text[start] != '+' || !s.isAt(start-1, digits) {
			s.add(start, from+match[1], phone)
		}
	}
}

// mayHoldPhone spares the two patterns, which are slow, dates and addresses. It
// looks for how their matches must start or end.
func mayHoldPhone(run string) bool {
	previous := 0 // the length of the last group of digits
	for at := next(run, 0, digits); at < len(run); at = next(run, at, digits) {
		end := skip(run, at, digits)
		international := at > 0 && run[at-1] == '+' && run[at] != '0'
		trunk := run[at] == '0' && end-at >= 2 && end-at <= 5 && len(run)-at >= 9 && run[end] != '-'
		if international || trunk || end-at == 4 && (previous == 2 || previous == 3) {
			return true
		}
		previous, at = end-at, end
	}
	return false
}

// addCard adds the card number that starts at start, if there is one.
func (s *scan) addCard(start int) {
	if s.isAt(start-1, dots) && s.isAt(start-2, digits) { // a fraction
		return
	}
	number, first := make([]byte, 0, 19), skip(s.text, start, digits)-start
	for at := start; ; at++ {
		end := skip(s.text, at, digits)
		grouped := at > start
		if end-at < 3 || len(number)+end-at > cap(number) || grouped && (end-at > 6 || first > 6) {
			return
		}
		number, at = append(number, s.text[at:end]...), end
		// Ids of 19 digits are common, and one in ten passes the check by chance.
		unusual := len(number) > 16 || len(number) == 13
		plausible := !unusual || grouped || s.text[start:start+2] == "62" && !s.isAt(start-1, nameBytes)
		inUUID := grouped && s.isAt(start-1, dashes) && s.isAt(start-2, hexDigits) && s.isAt(start-6, dashes)
		if plausible && !inUUID && issued(string(number)) && passesLuhn(string(number)) {
			s.add(start, end, card)
		}
		if end == len(s.text) || s.text[end] != ' ' && s.text[end] != '-' {
			return
		}
	}
}

// issued reports whether a card network gives out numbers of this length and start.
func issued(number string) bool {
	switch prefix := number[:2]; len(number) {
	case 13:
		return prefix[0] == '4'
	case 14:
		return prefix == "30" || prefix == "36" || prefix == "38" || prefix == "39"
	case 15:
		return prefix == "34" || prefix == "37"
	case 16, 17, 18, 19:
		return prefix >= "22" && prefix <= "27" || prefix == "35" || prefix >= "40" && prefix <= "69"
	}
	return false
}

func passesLuhn(digits string) bool {
	sum := 0
	for i := range len(digits) {
		digit := int(digits[len(digits)-1-i]-'0') << (i % 2)
		sum += digit/10 + digit%10
	}
	return sum%10 == 0
}

// addIBAN adds the account number, whole or in groups of four, that starts at start.
func (s *scan) addIBAN(start int) {
	if !s.isAt(start, letters) || s.alnumAt(start-1) {
		return
	}
	length, ok := ibanLengths()[strings.ToUpper(s.text[start:start+2])]
	if !ok {
		return
	}
	number, end := make([]byte, 0, 34), start
	for ; end < len(s.text) && len(number) < length; end++ {
		if s.alnumAt(end) {
			number = append(number, s.text[end])
		} else if !s.isAt(end, blanks|dashes) || !s.alnumAt(end+1) {
			return
		}
	}
	if len(number) < length || s.alnumAt(end) {
		return
	}
	remainder := 0
	for i := range number {
		if c := number[(i+4)%length]; isDigit(c) {
			remainder = (remainder*10 + int(c-'0')) % 97
		} else {
			remainder = (remainder*100 + int(c|0x20-'a') + 10) % 97
		}
	}
	if remainder == 1 {
		s.add(start, end, iban)
	}
}

var ibanLengths = sync.OnceValue(func() map[string]int {
	lengths := map[string]int{}
	for length, countries := range map[int]string{
		15: "NO", 16: "BE", 18: "DK FI FK FO GL NL SD", 19: "MK SI", 20: "AT BA EE KZ LT LU MN XK", 21: "CH HR LI LV",
		22: "BG BH CR DE GB GE IE ME RS VA", 23: "AE GI IL IQ OM SO TL", 24: "AD CZ ES MD PK RO SA SE SK TN VG",
		25: "LY PT ST", 26: "IR IS TR", 27: "BI DJ FR GR IT MC MR SM", 28: "AL AZ BY CY DO GT HN HU LB NI PL SV",
		29: "BR EG PS QA UA", 30: "JO KW MU YE", 31: "MT SC", 32: "LC", 33: "RU",
	} {
		for country := range strings.FieldsSeq(countries) {
			lengths[country] = length
		}
	}
	return lengths
})

// addStreet adds an address such as 12 Elm Tree Road, given the bounds of its number.
func (s *scan) addStreet(start, end int) {
	if s.isAt(start-1, nameBytes|dots) || s.isAt(start-1, colons) && s.isAt(start-2, digits) {
		return
	}
	for words := 0; words < 4 && s.isAt(end, blanks) && end+1 < len(s.text) && isUpper(s.text[end+1]); words++ {
		from := end + 1
		end = skip(s.text, from, letters)
		switch s.text[from:end] {
		case "Street", "St", "Avenue", "Ave", "Road", "Rd", "Boulevard", "Blvd", "Lane", "Ln", "Drive", "Court",
			"Way", "Place", "Terrace", "Parkway", "Crescent", "Square":
			if words > 0 {
				s.add(start, end, field)
			}
		}
	}
}
