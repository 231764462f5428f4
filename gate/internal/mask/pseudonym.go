package mask

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base32"
	"hash"
	"iter"
	"slices"
	"strings"
	"sync"
)

// Pseudonyms yields each pseudonym in text, with its offset.
func Pseudonyms(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for at := range occurrences(text, opening) {
			if inPseudonym(text, at, at+len(opening)) &&
				!yield(at, text[at:at+strings.Index(text[at:], closing)+len(closing)]) {
				return
			}
		}
	}
}

// HoldsPseudonym reports whether text has a pseudonym in it.
func HoldsPseudonym(text string) bool {
	for range Pseudonyms(text) {
		return true
	}
	return false
}

// IsCursor reports whether a pseudonym stands for a paging token.
func IsCursor(pseudonym string) bool {
	return strings.HasPrefix(pseudonym, opening+classNames[cursor]+":")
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
	iban
	mac
	cursor // a paging token that holds something sensitive
	secret
	credential // a secret that the gate itself holds
)

var classNames = [...]string{
	"value", "field", "phone", "card", "ip", "email", "iban", "mac", "cursor", "secret", "secret",
}

const (
	opening, closing = "⟦", "⟧"
	idLength         = 12
	longestPseudonym = len(opening+"secret:"+closing) + idLength
	idAlphabet       = "abcdefghijklmnopqrstuvwxyz234567"
)

var idEncoding = base32.NewEncoding(idAlphabet).WithPadding(base32.NoPadding)

// signer is a keyed hash with its buffer. Making one costs more than using it.
type signer struct {
	hash.Hash
	buffer []byte
}

func newSigners(key []byte) *sync.Pool {
	return &sync.Pool{New: func() any { return &signer{Hash: hmac.New(sha256.New, key)} }}
}

func (m *Masker) pseudonym(found span) string {
	name := classNames[found.class]
	s := m.signers.Get().(*signer)
	defer m.signers.Put(s)
	s.Reset()
	s.buffer = append(append(append(s.buffer[:0], name...), 0), normalise(found.class, found.value)...)
	s.Write(s.buffer)
	s.buffer = s.Sum(s.buffer[:0])
	var id [idLength + 1]byte
	idEncoding.Encode(id[:], s.buffer[:8])
	pseudonym := opening + name + ":" + string(id[:idLength]) + closing
	if m.remember != nil && found.class < secret {
		m.remember(pseudonym, found.value)
		if m.locate != nil && found.name != "" {
			m.locate(pseudonym, found.name)
		}
	}
	return pseudonym
}

func normalise(c class, value string) string {
	switch c {
	case email, ip:
		return strings.ToLower(value)
	case phone, card:
		return digitsOf(value)
	case iban, mac:
		return foldName(value)
	}
	return value
}

// inPseudonym reports whether text[start:end] is no more than part of a pseudonym.
func inPseudonym(text string, start, end int) bool {
	from := max(end-longestPseudonym, 0)
	if from > start {
		return false
	}
	at := strings.LastIndex(text[from:min(start+len(opening), len(text))], opening)
	if at < 0 {
		return false
	}
	at += from
	inner, _, closed := strings.Cut(text[at+len(opening):min(at+longestPseudonym, len(text))], closing)
	name, id, _ := strings.Cut(inner, ":")
	return closed && len(id) == idLength && strings.Trim(id, idAlphabet) == "" &&
		slices.Contains(classNames[:], name) && end <= at+len(opening+closing)+len(inner)
}
