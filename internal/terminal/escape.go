// Package terminal talks to a person: it makes untrusted text safe to show, and asks questions.
package terminal

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// EscapeLine spells out, as Go escapes, whatever could move the cursor, reorder
// the text or start a new line, and bytes that are not UTF-8.
func EscapeLine(text string) string { return escape(text, "") }

// EscapeText is [EscapeLine], except that it keeps line feeds and tabs.
func EscapeText(text string) string { return escape(text, "\n\t") }

func escape(text, keep string) string {
	var out strings.Builder
	out.Grow(len(text))
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		piece := text[:size]
		invalid := r == utf8.RuneError && size == 1
		if invalid || unicode.In(r, unicode.Cc, unicode.Bidi_Control, unicode.Zl, unicode.Zp) &&
			!strings.ContainsRune(keep, r) {
			piece = strings.Trim(strconv.QuoteToASCII(piece), `"`)
		}
		out.WriteString(piece)
		text = text[size:]
	}
	return out.String()
}
