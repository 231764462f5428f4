package mask

import (
	"encoding/base32"
	"encoding/base64"
	"encoding/hex"
	"regexp"
	"strings"
	"sync"
)

// spellings returns the forms in which a credential is looked for. They find it
// inside longer encoded text, wherever that starts.
func spellings(credential string) []string {
	credential = strings.TrimSpace(credential)
	if credential == "" {
		return nil
	}
	forms := []string{credential}
	if len(credential) < shortCredential {
		return forms
	}
	inHex := hex.EncodeToString([]byte(credential))
	forms = append(forms, inHex, strings.ToUpper(inHex), strings.ReplaceAll(credential, " ", "+"),
		base32.StdEncoding.EncodeToString([]byte(credential))[:len(credential)*8/5])
	for shift := range 3 {
		shifted := append(make([]byte, shift), credential...)
		for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
			// The characters at each end also depend on the neighbouring bytes.
			forms = append(forms, encoding.EncodeToString(shifted)[(shift*8+5)/6:len(shifted)*8/6])
		}
	}
	for line := range strings.Lines(credential) {
		if line = strings.TrimSpace(line); len(line) >= 16 && !strings.HasPrefix(line, "-----") {
			forms = append(forms, line)
		}
	}
	return forms
}

// A credential below this length is hidden only where it is a whole word.
const shortCredential = 6

func (s *scan) findCredentials() {
	for _, form := range s.credentials {
		for at := range occurrences(s.text, form) {
			if end := at + len(form); len(form) >= shortCredential || !s.alnumAt(at-1) && !s.alnumAt(end) {
				s.add(at, end, secret)
			}
		}
	}
}

var tokenPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\b(?:(?:AKIA|ASIA)[A-Z0-9]{16}` +
		`|(?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|[srp]k_(?:live|test)_|whsec_|AGE-SECRET-KEY-)[\w-]{8,}` +
		`|(?:sk-|AIza|ya29\.|hvs\.)[\w-]{16,}|(?:npm_|hf_)[A-Za-z0-9]{30,}|SG\.[\w-]{16,}\.[\w-]{16,}` +
		`|eyJ[\w-]{6,}\.[\w-]{2,}\.[\w-]*)`)
})

func isBase64(c byte) bool { return isAlnum(c) || c == '+' || c == '/' || c == '-' || c == '_' }

// findWords finds tokens by their prefix or their randomness, and encoded findings.
func (s *scan) findWords() {
	for start, end := range runs(s.text, 12, func(c byte) bool { return isBase64(c) || c == '.' }) {
		s.addMatches(tokenPattern(), start, end, secret)
	}
	for start, end := range runs(s.text, 10, isBase64) {
		padded := skip(s.text[:min(end+2, len(s.text))], end, func(c byte) bool { return c == '=' })
		if !s.addEncoded(start, end, padded) && looksRandom(s.text[start:end]) {
			s.add(start, padded, secret)
		}
	}
	for _, scheme := range []string{"Bearer ", "bearer "} {
		for at := range occurrences(s.text, scheme) {
			start := at + len(scheme)
			if end := skip(s.text, start,
				func(c byte) bool { return isBase64(c) || c == '.' || c == '=' || c == '~' }); end-start >= 8 {
				s.add(start, end, secret)
			}
		}
	}
}

// looksRandom tells a generated key from a long name or path: it has both cases
// of letter, and changes often between them and digits. Hashes and UUIDs, which
// have one case, are left alone.
func looksRandom(word string) bool {
	var upper, lower, digits, changes int
	previous := &digits
	for i := range len(word) {
		counter := &lower
		switch c := word[i]; {
		case isDigit(c):
			counter = &digits
		case !isLetter(c):
			continue
		case c < 'a':
			counter = &upper
		}
		// A capital that starts a word is no sign of chance.
		if counter != previous && (previous != &upper || counter != &lower) {
			changes++
		}
		*counter++
		previous = counter
	}
	return len(word) >= 24 && min(upper, lower)*6 >= len(word) && changes*4 >= len(word) &&
		(digits > 0 || upper*3 >= len(word))
}

const keyBegin, keyEnd, keyLabel = "-----BEGIN ", "-----END ", "PRIVATE KEY"

func (s *scan) findPrivateKeys() {
	done := 0
	for start := range occurrences(s.text, keyBegin) {
		header := s.text[start:min(start+48, len(s.text))]
		if start < done || !strings.Contains(header, keyLabel) {
			continue
		}
		done = len(s.text)
		if at := strings.Index(s.text[start:], keyEnd); at >= 0 {
			done = skip(s.text, start+at, func(c byte) bool { return c-'A' < 26 || c == ' ' || c == '-' })
		}
		s.add(start, done, secret)
	}
}

func (s *scan) findURLPasswords() {
	for at := range occurrences(s.text, "://") {
		start := at + len("://")
		authority := s.text[start:skip(s.text, start, func(c byte) bool { return c > ' ' && c != '/' && c != '"' })]
		if colon := strings.IndexByte(authority, ':'); colon >= 0 {
			s.add(start+colon+1, start+strings.LastIndexByte(authority, '@'), secret)
		}
	}
}
