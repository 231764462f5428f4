// Package sniff tells text from data that masks cannot see into.
package sniff

import (
	"bufio"
	"bytes"
	"io"
)

// Text reports whether r starts as text: with no NUL, which archives, compressed
// data and UTF-16 have. The returned reader yields all of r.
func Text(r io.Reader) (io.Reader, bool) {
	buffered := bufio.NewReader(r)
	start, err := buffered.Peek(512)
	isText := bytes.IndexByte(start, 0) < 0
	if err != nil && err != io.EOF {
		return io.MultiReader(bytes.NewReader(start), failed{err}), isText
	}
	return buffered, isText
}

// failed hands on the error that Peek took.
type failed struct{ err error }

func (f failed) Read([]byte) (int, error) { return 0, f.err }
