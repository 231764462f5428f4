package mask

import (
	"encoding/base64"
	"encoding/hex"
	"html"
	"sort"
	"strconv"
	"strings"
	"unicode/utf8"
)

// maxDepth is how many layers of encoding are looked through.
const maxDepth = 3

// addEncoded hides a word, up to padded, if it is base64 or hex for text with a
// finding. It reports whether it hid the whole word.
func (s *scan) addEncoded(start, end, padded int) bool {
	if s.depth == maxDepth {
		return false
	}
	word := s.text[start:end]
	var buffer [96]byte // most words fit, and then cost no allocation
	for from, to := range runs(word, 14, hexDigits) {
		decoded, _ := hex.AppendDecode(buffer[:0], []byte(word[from:to])) // an odd digit at the end is dropped
		s.addDecoded(start+from, start+to, decoded)
	}
	if next(word, 0, capitals) == len(word) {
		return false // base64 of text has capitals, and most paths and ids have none
	}
	if s.addDecoded(start, padded, decodeBase64(buffer[:0], word)) {
		return true
	}
	// The word may be a path or a name with an encoded part.
	for from, to := range runs(word, 10, alnums) {
		if to-from < len(word) {
			s.addDecoded(start+from, start+to, decodeBase64(buffer[:0], word[from:to]))
		}
	}
	return false
}

func decodeBase64(buffer []byte, word string) []byte {
	encoding := base64.RawStdEncoding
	if strings.Contains(word, "-") || strings.Contains(word, "_") {
		encoding = base64.RawURLEncoding
	}
	decoded, _ := encoding.AppendDecode(buffer, []byte(word)) // what precedes a fault is still worth a look
	return decoded
}

func (s *scan) addDecoded(start, end int, decoded []byte) bool {
	// Most words decode to noise, in which a short address turns up by chance.
	noise := 0
	for rest := decoded; len(rest) > 0; {
		r, size := utf8.DecodeRune(rest)
		if r == utf8.RuneError && size == 1 {
			noise++
		}
		if noise*10 > len(decoded) {
			return false
		}
		rest = rest[size:]
	}
	if len(decoded)-noise < 6 {
		return false
	}
	text := strings.ToValidUTF8(string(decoded), "")
	inner := s.findDecoded(text)
	if len(inner) == 0 {
		return false
	}
	whole := merge(text, append(inner, span{end: len(text), class: field, value: text}))[0]
	whole.start, whole.end = start, end
	s.found = append(s.found, whole)
	return true
}

func (s *scan) findDecoded(text string) []span {
	inner := scan{Masker: s.Masker, text: text, around: text, depth: s.depth + 1, above: s.above}
	return inner.run()
}

// findEscaped looks at the text again with its escapes undone.
func (s *scan) findEscaped() {
	if s.depth == maxDepth || !s.holds(escapes) {
		return
	}
	// A shift says that the plain text and the text are in step from these offsets on.
	type shift struct{ plain, text int }
	var plain strings.Builder
	var shifts []shift
	done := 0
	for at := next(s.text, 0, escapes); at < len(s.text); at = next(s.text, at, escapes) {
		piece, size := unescape(s.text[at:])
		if piece != s.text[at:at+size] {
			plain.Grow(len(s.text) - done)
			plain.WriteString(s.text[done:at])
			plain.WriteString(piece)
			done = at + size
			shifts = append(shifts, shift{plain.Len(), done})
		}
		at += size
	}
	if done == 0 {
		return
	}
	plain.WriteString(s.text[done:])
	origin := func(at int) int {
		i := sort.Search(len(shifts), func(i int) bool { return shifts[i].plain > at })
		if i == 0 {
			return at
		}
		return min(shifts[i-1].text+at-shifts[i-1].plain, len(s.text))
	}
	inner := s.findDecoded(plain.String())
	for i, found := range inner {
		inner[i].start, inner[i].end = origin(found.start), origin(found.end)
	}
	s.found = append(s.found, inner...)
}

// unescape returns what the first size bytes of text stand for.
func unescape(text string) (piece string, size int) {
	switch text[0] {
	case 0: // between the letters of UTF-16
		return "", 1
	case 0x1b: // a colour, which loggers put between a name and its value
		codes, isEscape := strings.CutPrefix(text, "\x1b[")
		if rest, isColour := strings.CutPrefix(strings.TrimLeft(codes, "0123456789;"), "m"); isEscape && isColour {
			return "", len(text) - len(rest)
		}
	case '%':
		if decoded, err := hex.DecodeString(text[1:min(3, len(text))]); err == nil && len(decoded) == 1 {
			return string(decoded), 3
		}
	case '\\':
		if strings.HasPrefix(text, `\/`) {
			return "/", 2
		}
		// PostgreSQL puts one \x before a whole run of hex.
		if r, _, rest, err := strconv.UnquoteChar(text, '"'); err == nil &&
			(text[1] != 'x' || skip(rest[:min(12, len(rest))], 0, hexDigits) < 12) {
			return string(utf8.AppendRune(nil, r)), len(text) - len(rest)
		}
	case '&':
		entity := text[:strings.IndexByte(text[:min(12, len(text))], ';')+1]
		if decoded := html.UnescapeString(entity); decoded != entity {
			return decoded, len(entity)
		}
	}
	return text[:1], 1
}
