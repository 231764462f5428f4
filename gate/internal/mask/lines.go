package mask

import (
	"bufio"
	"errors"
	"io"
	"iter"
	"strings"
)

const (
	// MaxText is how much of one text or line is kept.
	MaxText   = 1 << 20
	lookahead = 16 << 10
	cutMark   = "…[cut]"
)

// Lines yields each line of r, masked and without its line ending: exactly one
// for each line read, so that they can be counted. It follows a private key,
// a table's columns and an indented value across lines, which [Masker.Text] on
// single lines cannot. Memory is bounded by
// [MaxText]. After an error nothing more is yielded, and the line that the error
// cut short is dropped. To start inside a file, start at the beginning of a line.
func (m *Masker) Lines(r io.Reader) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		reader := bufio.NewReaderSize(r, 32<<10)
		inKey, layout := false, layout{Masker: m}
		for {
			line, err := readLine(reader)
			if err != nil && !errors.Is(err, io.EOF) {
				yield("", err)
				return
			}
			if line == "" {
				return
			}
			line = strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")
			masked := layout.next(line)
			if inKey {
				masked = m.pseudonym(secret, line)
			} else {
				masked = m.Text(masked)
			}
			inKey = keyStaysOpen(line, inKey)
			if !yield(masked, nil) || err != nil {
				return
			}
		}
	}
}

// readLine reads a whole line and keeps as much of it as Text looks at.
func readLine(reader *bufio.Reader) (string, error) {
	var line strings.Builder
	for {
		piece, err := reader.ReadSlice('\n')
		if line.Len() < MaxText+lookahead {
			line.Write(piece)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line.String(), err
		}
	}
}

// keyStaysOpen reports whether a private key is unfinished after line.
func keyStaysOpen(line string, open bool) bool {
	at := strings.LastIndex(line, keyLabel)
	if at < 0 {
		return open
	}
	begin, end := strings.LastIndex(line[:at], keyBegin), strings.LastIndex(line[:at], keyEnd)
	return begin > end || begin == end && open
}
