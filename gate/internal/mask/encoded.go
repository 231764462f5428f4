package mask

import (
	"encoding/base64"
	"encoding/hex"
	"html"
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
	for from, to := range runs(word, 14, isHex) {
		decoded, _ := hex.DecodeString(word[from:to]) // an odd digit at the end is dropped
		s.addDecoded(start+from, start+to, decoded)
	}
	if s.addDecoded(start, padded, decodeBase64(word)) {
		return true
	}
	// The word may be a path or a name with an encoded part.
	for from, to := range runs(word, 10, isAlnum) {
		if to-from < len(word) {
			s.addDecoded(start+from, start+to, decodeBase64(word[from:to]))
		}
	}
	return false
}

func decodeBase64(word string) []byte {
	encoding := base64.RawStdEncoding
	if strings.ContainsAny(word, "-_") {
		encoding = base64.RawURLEncoding
	}
	decoded, _ := encoding.DecodeString(word) // what precedes a fault is still worth a look
	return decoded
}

func (s *scan) addDecoded(start, end int, decoded []byte) bool {
	// Most words decode to noise, in which a short address turns up by chance.
	text := strings.ToValidUTF8(string(decoded), "")
	if len(text) < 6 || len(text)*10 < len(decoded)*9 {
		return false
	}
	inner := s.find(text, s.depth+1)
	if len(inner) == 0 {
		return false
	}
	whole := merge(text, append(inner, span{0, len(text), field, text}))[0]
	s.found = append(s.found, span{start, end, whole.class, whole.value})
	return true
}

// findEscaped looks at the text again with its escapes undone.
func (s *scan) findEscaped() {
	if s.depth == maxDepth || !strings.ContainsAny(s.text, "%\\&\x00") {
		return
	}
	plain := make([]byte, 0, len(s.text))
	origins := make([]int32, 0, len(s.text)+1) // for each byte of plain, its offset in the text
	for at := 0; at < len(s.text); {
		piece, size := unescape(s.text[at:])
		plain = append(plain, piece...)
		for range len(piece) {
			origins = append(origins, int32(at))
		}
		at += size
	}
	if string(plain) == s.text {
		return
	}
	origins = append(origins, int32(len(s.text)))
	inner := s.find(string(plain), s.depth+1)
	for i, found := range inner {
		inner[i].start, inner[i].end = int(origins[found.start]), int(origins[found.end])
	}
	// Of two findings with one extent, merge keeps the first: the decoded one.
	s.found = append(inner, s.found...)
}

// unescape returns what the first size bytes of text stand for.
func unescape(text string) (piece string, size int) {
	switch text[0] {
	case 0: // between the letters of UTF-16
		return "", 1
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
			(text[1] != 'x' || skip(rest[:min(12, len(rest))], 0, isHex) < 12) {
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
