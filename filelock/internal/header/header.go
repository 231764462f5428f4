// Package header adds and removes the comment "LOCKED: <id> STATE=<state>"
// without changing what a file means.
package header

import (
	"bytes"
	"regexp"
	"slices"
	"sync"
)

const bom = "\uFEFF"

var comment = sync.OnceValue(func() *regexp.Regexp {
	const text = `LOCKED: ([\w-]+) STATE=(?:locked-context|locked|unlocked)`
	return regexp.MustCompile(`\A(?:<!-- ` + text + ` -->|/\* ` + text + ` \*/|(?://|#|--|;|@REM) ` + text + `)`)
})

// IsBinary reports whether content holds a NUL byte, as UTF-16 text also does.
func IsBinary(content []byte) bool { return bytes.IndexByte(content, 0) >= 0 }

// Add returns body with a header, or body itself if it has no safe place for
// one. [Remove] always undoes it exactly.
func Add(name string, body []byte, id, state string) []byte {
	lang, at, ok := place(name, body)
	if !ok {
		return body
	}
	eol := "\n"
	if i := bytes.IndexByte(body, '\n'); i > 0 && body[i-1] == '\r' {
		eol = "\r\n"
	}
	text := lang.open + " LOCKED: " + id + " STATE=" + state + lang.close
	switch {
	case lineStart(body, at) != at: // the prologue ends in mid-line
		text = eol + text
	case lang.spaced && at < len(body):
		text += eol + eol
	default:
		text += eol
	}
	stamped := slices.Concat(body[:at], []byte(text), body[at:])
	if !bytes.Equal(Remove(name, stamped, id), body) {
		return body
	}
	return stamped
}

// place returns the offset at which a header belongs.
func place(name string, content []byte) (lang language, at int, ok bool) {
	lang, ok = languageOf(name, content)
	firstLine, _, _ := bytes.Cut(content, []byte("\n"))
	endsLinesWithCR := bytes.ContainsRune(bytes.TrimSuffix(firstLine, []byte("\r")), '\r')
	// Some extensions are shared with XML formats, as .ts is with Qt's translations.
	strayXML := lang.open != "<!--" && bytes.HasPrefix(bytes.TrimPrefix(firstLine, []byte(bom)), []byte("<?xml"))
	if !ok || endsLinesWithCR || strayXML || IsBinary(content) {
		return lang, 0, false
	}
	match := lang.prologue().FindIndex(content)
	if match == nil {
		return lang, 0, false
	}
	return lang, match[1], true
}

// Remove returns content without the header that [Add] wrote for id.
func Remove(name string, content []byte, id string) []byte {
	lang, _ := languageOf(name, content)
	return remove(content, id, lang.spaced)
}

// RemoveLine is [Remove] for a header written by Locker-MCP, which is one line
// in any kind of file.
func RemoveLine(content []byte, id string) []byte { return remove(content, id, false) }

func remove(content []byte, id string, spaced bool) []byte {
	at := bytes.Index(content, []byte(" LOCKED: "+id+" STATE="))
	if at < 0 {
		return content
	}
	start := lineStart(content, at)
	text := comment().Find(content[start:])
	if text == nil || start+len(text) < at {
		return content
	}
	before := content[:start]
	after, wholeLine := cutLineEnd(content[start+len(text):])
	if !wholeLine {
		before = bytes.TrimSuffix(bytes.TrimSuffix(before, []byte("\n")), []byte("\r"))
	} else if spaced {
		after, _ = cutLineEnd(after)
	}
	return slices.Concat(before, after)
}

// ID returns the id in a header that stands where [Add] would put one, or "".
func ID(name string, content []byte) string {
	_, at, ok := place(name, content)
	if !ok {
		return ""
	}
	match := comment().FindSubmatch(content[at:])
	if match == nil {
		return ""
	}
	return string(slices.Concat(match[1:]...))
}

func lineStart(content []byte, at int) int {
	start := bytes.LastIndexByte(content[:at], '\n') + 1
	if start == 0 && bytes.HasPrefix(content[:at], []byte(bom)) {
		return len(bom)
	}
	return start
}

func cutLineEnd(text []byte) ([]byte, bool) {
	if rest, ok := bytes.CutPrefix(text, []byte("\r\n")); ok {
		return rest, true
	}
	return bytes.CutPrefix(text, []byte("\n"))
}
