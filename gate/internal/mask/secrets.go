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
		line = strings.TrimSpace(line)
		if len(line) >= 16 && !strings.HasPrefix(line, "-----") {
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
				s.add(at, end, credential)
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

// tokenHints spare tokenPattern, which is slow, the words that hold none of its prefixes.
var tokenHints = []string{
	"IA", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "pat", "xox", "k_live", "k_test", "whsec_", "AGE-", "sk-", "AIza",
	"ya29", "hvs.", "npm_", "hf_", "SG.", "eyJ",
}

func mayHoldToken(word string) bool {
	for at := range len(word) - 1 {
		if !is(word[at], hintStarts) || !is(word[at+1], hintSeconds) {
			continue
		}
		for _, hint := range tokenHints {
			if hint[0] == word[at] && hint[1] == word[at+1] && strings.HasPrefix(word[at:], hint) {
				return true
			}
		}
	}
	return false
}

// findWords finds tokens by their prefix or their randomness, and encoded findings.
func (s *scan) findWords() {
	for from, to := range runs(s.text, 10, base64Bytes|dots) {
		// A word with at most one letter is a time, a version or a number, unless it is long enough for hex.
		letter := next(s.text[:to], from, letters)
		if next(s.text[:to], min(letter+1, to), letters) == to &&
			(to-from < 14 || skip(s.text, from, hexDigits) < from+5) &&
			to-from < 24 {
			continue
		}
		if mayHoldToken(s.text[from:to]) {
			s.addMatches(tokenPattern(), from, to, secret)
		}
		for start, end := range runs(s.text[from:to], 10, base64Bytes) {
			s.addWord(from+start, from+end)
		}
	}
	for _, scheme := range []string{"Bearer ", "bearer "} {
		for at := range occurrences(s.text, scheme) {
			start := at + len(scheme)
			if end := skip(s.text, start, base64Bytes|dots|tokenMarks); end-start >= 8 {
				s.add(start, end, secret)
			}
		}
	}
}

func (s *scan) addWord(start, end int) {
	padded := end
	for padded < min(end+2, len(s.text)) && s.text[padded] == '=' {
		padded++
	}
	word := s.text[start:end]
	if s.addEncoded(start, end, padded) {
		return
	}
	// PostgreSQL and MySQL store a password as md5… and *… followed by its hash.
	isHash := len(word) == 35 && strings.HasPrefix(word, "md5") && skip(word, 3, hexDigits) == 35 ||
		len(word) == 40 && strings.HasSuffix(s.text[:start], "*") && strings.Trim(word, "0123456789ABCDEF") == ""
	if isHash || looksRandom(word) && !s.labelAt(start).namesAnID() {
		s.add(start, padded, secret)
	}
}

// namesAnID reports whether a random word under this name is an id or a paging
// token, which the agent needs, and not a key.
func (m *meaning) namesAnID() bool {
	if m.last != "id" || m.topic != nil {
		return m.topic == aPage
	}
	subject, _ := known().ending(m.words[:len(m.words)-1])
	return subject.topic == nil
}

var hashPattern = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?:\$(?:2[abxy]?|[1567yPHS]|gy|apr1|argon2(?:id|i|d)|scrypt|pbkdf2[\w-]*|sha1|md5)` +
		`|\b(?:pbkdf2[_:][\w:]+|scrypt[\d:]*|argon2|bcrypt(?:_sha256)?|SCRAM-SHA-\d+))` +
		`\$[\w$./+=,:-]{19,}[\w./+=]`)
})

// findHashes finds password hashes in the forms of crypt, Django and PostgreSQL.
func (s *scan) findHashes() {
	if !s.holds(dollars) {
		return
	}
	for start, end := range runs(s.text, 22, base64Bytes|dots|tokenMarks|dollars|colons|commas) {
		if strings.Count(s.text[start:end], "$") >= 2 {
			s.addMatches(hashPattern(), start, end, secret)
		}
	}
}

// looksRandom tells a generated key from a long name or path: it has both cases
// of letter, and changes often between them and digits. Hashes and UUIDs, which
// have one case, are left alone.
func looksRandom(word string) bool {
	if len(word) < 24 {
		return false
	}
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
	return min(upper, lower)*6 >= len(word) && changes*4 >= len(word) &&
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
			done = len(s.text) - len(strings.TrimLeft(s.text[start+at:], "ABCDEFGHIJKLMNOPQRSTUVWXYZ -"))
		}
		s.add(start, done, secret)
	}
}

func (s *scan) findURLPasswords() {
	for at := range occurrences(s.text, "://") {
		start := at + len("://")
		authority := s.text[start:next(s.text, start, authorityEnds)]
		if colon := strings.IndexByte(authority, ':'); colon >= 0 {
			s.add(start+colon+1, start+strings.LastIndexByte(authority, '@'), secret)
		}
	}
}
