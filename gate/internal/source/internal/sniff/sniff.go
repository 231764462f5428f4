// Package sniff tells text from data that masks cannot see into.
package sniff

import (
	"bufio"
	"bytes"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const sample = 4 << 10

// Text returns all of r as UTF-8, and reports whether r starts as text: with no
// NUL, which archives and compressed data have. It drops a byte order mark, and
// decodes UTF-16 that has one, and the Windows-1252 that spreadsheets save.
func Text(r io.Reader) (text io.Reader, isText bool) {
	r, start := peek(r)
	switch {
	case hasBOM(start):
		r, start = peek(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	case isWindows1252(start):
		r = charmap.Windows1252.NewDecoder().Reader(r)
	}
	return r, bytes.IndexByte(start[:min(len(start), 512)], 0) < 0
}

// Plain reports whether r starts as text that [Text] leaves as it is, so that it
// can also be read from the middle.
func Plain(r io.Reader) (all io.Reader, plain bool) {
	r, start := peek(r)
	return r, !hasBOM(start) && !isWindows1252(start) && bytes.IndexByte(start, 0) < 0
}

func peek(r io.Reader) (all io.Reader, start []byte) {
	buffered := bufio.NewReaderSize(r, sample)
	start, err := buffered.Peek(sample)
	if err != nil && err != io.EOF {
		return io.MultiReader(bytes.NewReader(start), failed{err}), start
	}
	return buffered, start
}

func hasBOM(start []byte) bool {
	return bytes.HasPrefix(start, []byte("\xff\xfe")) || bytes.HasPrefix(start, []byte("\xfe\xff")) ||
		bytes.HasPrefix(start, []byte("\uFEFF"))
}

// isWindows1252 reports whether the first character beyond ASCII is not UTF-8.
func isWindows1252(start []byte) bool {
	rest := bytes.TrimLeftFunc(start, func(r rune) bool { return r < utf8.RuneSelf })
	_, size := utf8.DecodeRune(rest)
	return size == 1 && utf8.FullRune(rest)
}

// failed hands on the error that Peek took.
type failed struct{ err error }

func (f failed) Read([]byte) (int, error) { return 0, f.err }
