package mask

import (
	"slices"
	"strings"
	"unicode"
)

// Names are compared by their ending, once folded: user_email and userEmail are
// sensitive, while email_verified and token_count are not.
var (
	secretEndings = []string{
		"password", "passwd", "passphrase", "passwordhash", "passworddigest", "secret", "token", "tokenhash", "apikey",
		"accesskey", "secretkey", "privatekey", "signingkey", "encryptionkey", "credential", "credentials",
		"authorization", "cookie", "sessionid",
	}
	personalEndings = []string{
		"email", "emailaddress", "phone", "phonenumber", "mobile", "ipaddress", "ipaddr", "cardnumber", "creditcard",
		"socialsecuritynumber", "nationalid", "taxid", "passport", "passportnumber", "accountnumber",
		"birthdate", "dateofbirth", "birthday",
	}
	// These count only as a whole last word, or zip would pass for ip.
	secretWords   = []string{"pwd", "pass", "cvv", "cvc", "otp"}
	personalWords = []string{"ip", "ssn", "iban", "dob", "card", "tel", "fax"}
)

func endsIn(name string, endings, words []string) bool {
	folded := foldName(name)
	lastWord := strings.ToLower(name[strings.LastIndexAny(name, "_-. ")+1:])
	return slices.Contains(words, lastWord) ||
		slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(folded, ending) })
}

func foldName(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' || r == ' ' {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// classOf says whether a field with this name is sensitive, and of which class.
func (m *Masker) classOf(name string) (c class, sensitive bool) {
	switch {
	case name == "" || !isLetter(name[len(name)-1]) && len(m.names) == 0:
		return field, false
	case endsIn(name, secretEndings, secretWords) && name != "PASS" && name != "PWD": // a test's verdict; a folder
		return secret, true
	}
	return field, m.names[foldName(name)] || endsIn(name, personalEndings, personalWords)
}

// findFields finds the value in name=value, name: value, "name": "value",
// <name>value and --name value.
func (s *scan) findFields() {
	for at := 0; at < len(s.text); at++ {
		name := s.fieldName(at)
		c, sensitive := s.classOf(name)
		if !sensitive {
			continue
		}
		start, end := s.fieldValue(at, name)
		if value := s.text[start:end]; !slices.Contains([]string{"null", "NULL", "true", "false"}, value) {
			s.add(start, end, c)
		}
		at = max(at, end-1)
	}
}

// fieldName returns the name that ends at a separator, or "" if there is none at that offset.
func (s *scan) fieldName(at int) string {
	switch before := s.text[:at]; s.text[at] {
	case '=', ':':
		return nameBefore(before)
	case '>':
		if name := nameBefore(before); strings.HasSuffix(before[:max(at-len(name), 0)], "<") &&
			strings.HasSuffix(before, name) {
			return name
		}
	case ' ':
		if word := before[strings.LastIndexByte(before, ' ')+1:]; strings.HasPrefix(word, "--") &&
			!strings.HasPrefix(s.text[at:], " -") && nameBefore(word) == word {
			return word
		}
	}
	return ""
}

func nameBefore(text string) string {
	text = strings.TrimRight(text, "\"' \t")
	return text[len(strings.TrimRightFunc(text, func(r rune) bool {
		return r == '_' || r == '-' || unicode.IsLetter(r) || unicode.IsDigit(r)
	})):]
}

// fieldValue returns the bounds of the value after a separator.
func (s *scan) fieldValue(separator int, name string) (start, end int) {
	text := s.text
	if text[separator] == '>' {
		return separator + 1, skip(text, separator+1, func(c byte) bool { return c != '<' && c != '\n' })
	}
	start = skip(text, separator+1, func(c byte) bool { return c == ' ' || c == '\t' || c == '=' || c == '>' })
	if start == len(text) || text[start] == ':' || text[start] == '\\' { // a cast; escaped text, which has its own pass
		return start, start
	}
	switch text[start] {
	case '"', '\'':
		return start + 1, quotedEnd(text, start)
	case '[', '{':
		end, _ = bracketedEnd(text, start, 0)
		return start, end
	}
	// A bare password may hold any mark, so only its setting can say which ones end it.
	stops := " \t\r\n\"'"
	switch before := strings.TrimSuffix(text[:separator], name); {
	case endsIn(name, []string{"authorization", "cookie"}, nil):
		stops = "\r\n\"'"
	case start > separator+1 && startsLine(strings.TrimSuffix(strings.TrimRight(text[:separator], " \t"), name)):
		stops = "\r\n" // a line of a configuration file
	case strings.HasSuffix(before, "?") || strings.HasSuffix(before, "&"):
		stops += "&"
	case strings.HasSuffix(before, `"`) || !endsIn(name, secretEndings, secretWords):
		stops += ",;&)}]"
	}
	length := strings.IndexAny(text[start:], stops+opening+closing)
	if length < 0 {
		return start, len(text)
	}
	return start, start + length
}

func startsLine(before string) bool {
	before = strings.TrimRight(before, " \t")
	return before == "" || strings.HasSuffix(before, "\n")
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
			if depth--; depth == 0 {
				return at + 1, 0
			}
		}
	}
	return len(text), depth
}
