// Package mask replaces personal data and secrets in text with pseudonyms such
// as ⟦email:k3v7q2mzt5xa⟧. One key and one value always give one pseudonym, so
// masked data can still be compared, counted and joined.
//
// It finds email and IP addresses, card and phone numbers, tokens and keys, the
// values of sensitive fields (password=…, "ssn": …) and given credentials. It
// looks through percent, backslash and HTML escapes, base64 and hex.
package mask

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"slices"
	"strings"
)

// Options say what a [Masker] hides besides what it recognises by shape.
type Options struct {
	// Credentials are hidden wherever they occur.
	Credentials []string
	// Names are fields whose values are hidden. "table.column" counts as "column".
	Names []string
	// Remember, unless nil, is told the value behind each pseudonym, except for
	// tokens, keys and credentials. The value may share memory with a large text.
	Remember func(pseudonym, value string)
}

// Masker masks text. It is safe for concurrent use if Remember is.
type Masker struct {
	key         []byte
	credentials []string
	names       map[string]bool
	remember    func(pseudonym, value string)
}

// New returns a masker whose pseudonyms depend on key.
func New(key []byte, options Options) *Masker {
	m := &Masker{key: key, names: map[string]bool{}, remember: options.Remember}
	for _, credential := range options.Credentials {
		m.credentials = append(m.credentials, spellings(credential)...)
	}
	slices.Sort(m.credentials)
	m.credentials = slices.Compact(m.credentials)
	for _, name := range options.Names {
		m.names[foldName(name[strings.LastIndexByte(name, '.')+1:])] = true
	}
	return m
}

// Detects reports whether text holds anything that is recognised by its shape.
func Detects(text string) bool { return len(new(Masker).find(text, 0)) > 0 }

// Unlinked returns a masker that hides the same things under a random key and
// remembers nothing. Its pseudonyms confirm no guess, so it suits text that an
// agent may have made up.
func (m *Masker) Unlinked() *Masker {
	unlinked := *m
	unlinked.key, unlinked.remember = []byte(rand.Text()), nil
	return &unlinked
}

// Hidden counts the bytes of text that [Masker.Text] would replace.
func (m *Masker) Hidden(text string) (bytes int) {
	for _, found := range m.find(text, 0) {
		bytes += found.end - found.start
	}
	return bytes
}

// Text returns text, as valid UTF-8, with pseudonyms in place of what it finds.
// Pseudonyms that are already there stay as they are. Past [MaxText] bytes the
// text is cut.
func (m *Masker) Text(text string) string {
	keep, ending := len(text), ""
	if keep > MaxText {
		// What straddles the cut must be seen whole to be recognised.
		text, keep, ending = text[:min(keep, MaxText+lookahead)], MaxText, cutMark
	}
	var out strings.Builder
	done := 0
	for _, found := range m.find(text, 0) {
		if found.start >= keep {
			break
		}
		out.WriteString(text[done:found.start])
		out.WriteString(m.pseudonym(found.class, found.value))
		done = found.end
	}
	return strings.ToValidUTF8(out.String()+text[done:max(done, keep)]+ending, "\uFFFD")
}

// Value returns one pseudonym for the whole of value. For an address or the
// like, it is the one that [Masker.Text] gives.
func (m *Masker) Value(value string) string { return m.whole(named, value) }

// Field is [Masker.Value] for a value that an agent wrote. Its pseudonym is that
// of a field in text, and so confirms no guess at a column's values.
func (m *Masker) Field(value string) string { return m.whole(field, value) }

// whole gives value the class c, unless its shape gives it a higher one.
func (m *Masker) whole(c class, value string) string {
	if len(value) > MaxText {
		return m.pseudonym(secret, value)
	}
	whole := span{0, len(value), c, value}
	whole = merge(value, append(m.find(value, 0), whole))[0]
	return m.pseudonym(whole.class, whole.value)
}

// Conceals counts the bytes of text that masking hides although they are more
// than a plain value: they hold, or decode to, the spaces and marks of code.
func (m *Masker) Conceals(text string) (size int) {
	for _, found := range m.find(text, 0) {
		raw := text[found.start:found.end]
		spaced := found.class == phone || found.class == card
		if !spaced && strings.ContainsAny(raw+found.value, " \t\r\n'\"`;|&$()<>*,") {
			size += len(raw)
		}
	}
	return size
}

// HoldsPseudonym reports whether text has a pseudonym in it.
func HoldsPseudonym(text string) bool {
	for at := range occurrences(text, opening) {
		if inPseudonym(text, span{start: at, end: at + len(opening)}) {
			return true
		}
	}
	return false
}

// Bracket restores the brackets of a pseudonym that was copied without them.
func Bracket(pseudonym string) string {
	return opening + strings.Trim(pseudonym, opening+closing+"[] ") + closing
}

// class is the first part of a pseudonym. Of two findings with the same extent,
// the higher class wins.
type class int

const (
	// An agent can have any text of its own masked. Were a column's values of the
	// same class as a field's, it could try guesses until the pseudonyms matched.
	named class = iota
	field
	phone
	card
	ip
	email
	secret
)

var classNames = [...]string{"value", "field", "phone", "card", "ip", "email", "secret"}

const (
	opening, closing = "⟦", "⟧"
	idLength         = 12
)

func (m *Masker) pseudonym(c class, value string) string {
	mac := hmac.New(sha256.New, m.key)
	mac.Write([]byte(classNames[c] + "\x00" + normalise(c, value)))
	id := strings.ToLower(base32.StdEncoding.EncodeToString(mac.Sum(nil))[:idLength])
	pseudonym := opening + classNames[c] + ":" + id + closing
	if m.remember != nil && c != secret {
		m.remember(pseudonym, value)
	}
	return pseudonym
}

func normalise(c class, value string) string {
	switch c {
	case email, ip:
		return strings.ToLower(value)
	case phone, card:
		return digitsOf(value)
	}
	return value
}

// span is a finding: where it lies in the text, and its value once decoded.
type span struct {
	start, end int
	class      class
	value      string
}

// find returns the findings in text, in order and apart from each other.
func (m *Masker) find(text string, depth int) []span {
	s := scan{Masker: m, text: text, depth: depth}
	s.findCredentials()
	s.findEmails()
	s.findAddresses()
	s.findNumbers()
	s.findWords()
	s.findPrivateKeys()
	s.findURLPasswords()
	s.findFields()
	s.findEscaped()
	return merge(text, slices.DeleteFunc(s.found, func(found span) bool { return inPseudonym(text, found) }))
}

// merge joins findings that overlap. Whatever touches a secret is a secret.
func merge(text string, spans []span) []span {
	slices.SortStableFunc(spans, func(a, b span) int {
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(b.end, a.end), cmp.Compare(b.class, a.class))
	})
	merged := spans[:0]
	for _, next := range spans {
		if len(merged) == 0 || next.start >= merged[len(merged)-1].end {
			merged = append(merged, next)
			continue
		}
		last := &merged[len(merged)-1]
		if next.end > last.end {
			last.end, last.value = next.end, text[last.start:next.end]
		}
		if next.class == secret {
			last.class = secret
		}
	}
	return merged
}

// inPseudonym reports whether a finding is no more than part of a pseudonym.
func inPseudonym(text string, found span) bool {
	const longest = len(opening+"secret:"+closing) + idLength
	from := max(found.end-longest, 0)
	if from > found.start {
		return false
	}
	at := strings.LastIndex(text[from:min(found.start+len(opening), len(text))], opening)
	if at < 0 {
		return false
	}
	at += from
	inner, _, closed := strings.Cut(text[at+len(opening):min(at+longest, len(text))], closing)
	name, id, _ := strings.Cut(inner, ":")
	return closed && len(id) == idLength && strings.Trim(id, "abcdefghijklmnopqrstuvwxyz234567") == "" &&
		slices.Contains(classNames[:], name) && found.end <= at+len(opening+closing)+len(inner)
}
