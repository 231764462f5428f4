// Package mask replaces personal data and secrets in text with pseudonyms such
// as ⟦email:k3v7q2mzt5xa⟧. One key and one value always give one pseudonym, so
// masked data can still be compared, counted and joined.
//
// A value is found in three ways. Its shape may give it away, as with an email
// address, a card number or a token. Its name may do so, in a field such as
// password=… or in a table's header; [Classify] judges names. Or it may be one of
// the given credentials. The search looks through percent, backslash and HTML
// escapes, base64 and hex.
package mask

import (
	"crypto/rand"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// Options say what a [Masker] hides besides what it recognises by itself.
type Options struct {
	// Credentials are hidden wherever they occur.
	Credentials []string
	// Names are fields whose values are hidden, also where other words surround
	// them: "bonus" covers "Annual Bonus". "table.column" counts as "column",
	// unless [Classify] already knows it and can tell it from its namesakes.
	Names []string
	// Cleared are fields, as "name" or "parent.name", that are not hidden for
	// their name alone. Names wins over Cleared.
	Cleared []string
	// Remember, unless nil, is told the value behind each pseudonym, except for
	// tokens, keys and credentials. The value may share memory with a large text.
	Remember func(pseudonym, value string)
	// Locate, unless nil, is then told the name of the value's field, if it has one.
	Locate func(pseudonym, name string)
}

// Masker masks text. It is safe for concurrent use if Remember and Locate are.
type Masker struct {
	signers     *sync.Pool
	credentials []string
	names       []*meaning
	cleared     [][]string // folded, from the outermost parent to the name
	parents     []string
	remember    func(pseudonym, value string)
	locate      func(pseudonym, name string)
}

// New returns a masker whose pseudonyms depend on key.
func New(key []byte, options Options) *Masker {
	m := &Masker{signers: newSigners(key), remember: options.Remember, locate: options.Locate}
	for _, credential := range options.Credentials {
		m.credentials = append(m.credentials, spellings(credential)...)
	}
	slices.Sort(m.credentials)
	m.credentials = slices.Compact(m.credentials)
	for _, name := range options.Cleared {
		path := strings.Split(name, ".")
		for i := range path {
			path[i] = foldName(path[i])
		}
		m.cleared = append(m.cleared, path)
	}
	for _, name := range options.Names {
		path := strings.Split(name, ".")
		parents, last := path[:len(path)-1], meaningOf(path[len(path)-1])
		if len(parents) == 0 || m.isCleared(last, parents) || last.topicIn(parents, noSiblings) == nil {
			m.names = append(m.names, last)
		}
	}
	return m
}

// Within returns a masker for text that lies in the named file, table or column,
// outermost first. In customers.csv, a bare "name" is then a person's.
func (m *Masker) Within(parents ...string) *Masker {
	within := *m
	within.parents = parents
	return &within
}

// Unlinked returns a masker that hides the same things under a random key and
// remembers nothing. Its pseudonyms confirm no guess, so it suits text that an
// agent may have made up.
func (m *Masker) Unlinked() *Masker {
	unlinked := *m
	unlinked.signers, unlinked.remember = newSigners([]byte(rand.Text())), nil
	return &unlinked
}

// HidesField reports whether the value of a field with this name is hidden.
func (m *Masker) HidesField(name string) bool {
	return m.topicOf(meaningOf(name), m.parents, noSiblings) != nil
}

// HoldsPersonalData reports whether text has something that is masked and is no
// secret. If an agent wrote the text, it may be a guess at what a pseudonym hides.
func (m *Masker) HoldsPersonalData(text string) bool {
	return slices.ContainsFunc(m.find(text), func(found span) bool { return found.class < cursor })
}

// Hidden counts the bytes of text that [Masker.Text] would replace.
func (m *Masker) Hidden(text string) (bytes int) {
	for _, found := range m.find(text) {
		bytes += found.end - found.start
	}
	return bytes
}

// Text returns text, as valid UTF-8, with pseudonyms in place of what it finds.
// Pseudonyms that are already there stay as they are. Past [MaxText] bytes the
// text is cut. It does not look for tables; [Masker.Document] does.
func (m *Masker) Text(text string) string {
	// What straddles the cut must be seen whole to be recognised.
	text = text[:min(len(text), MaxText+lookahead)]
	return m.replace(text, m.find(text))
}

func (m *Masker) replace(text string, spans []span) string {
	if len(spans) == 0 && len(text) <= MaxText {
		return valid(text)
	}
	keep := min(len(text), MaxText)
	var out strings.Builder
	out.Grow(keep + len(spans)*longestPseudonym)
	done := 0
	for _, found := range spans {
		if found.start >= keep {
			break
		}
		out.WriteString(text[done:found.start])
		out.WriteString(m.pseudonym(found))
		done = found.end
	}
	out.WriteString(text[done:max(done, keep)])
	if len(text) > keep {
		out.WriteString(cutMark)
	}
	return valid(out.String())
}

// valid checks first, since that is several times quicker than a repair that finds nothing.
func valid(text string) string {
	if utf8.ValidString(text) {
		return text
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// Value returns one pseudonym for the whole of value. For an address or the
// like, it is the one that [Masker.Text] gives.
func (m *Masker) Value(value string) string { return m.whole(named, value) }

// Field is [Masker.Value] for a value that an agent wrote. Its pseudonym is that
// of a field in text, and so confirms no guess at a column's values.
func (m *Masker) Field(value string) string { return m.whole(field, value) }

// Secret is [Masker.Value] for a password or key, which is never remembered.
func (m *Masker) Secret(value string) string { return m.pseudonym(span{class: secret, value: value}) }

// whole gives value the class c, unless its shape gives it a higher one.
func (m *Masker) whole(c class, value string) string {
	if len(value) > MaxText {
		return m.Secret(value)
	}
	return m.pseudonym(merge(value, append(m.find(value), span{end: len(value), class: c, value: value}))[0])
}

// Conceals counts the bytes of text that masking hides although they are more
// than a plain value: they hold, or decode to, the spaces and marks of code.
func (m *Masker) Conceals(text string) (size int) {
	for _, found := range m.find(text) {
		raw := text[found.start:found.end]
		spaced := found.class == phone || found.class == card || found.class == iban
		if !spaced && strings.ContainsAny(raw+found.value, " \t\r\n'\"`;|&$()<>*,") {
			size += len(raw)
		}
	}
	return size
}
