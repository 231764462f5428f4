package mask

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"strings"
)

const (
	// MaxText is how much of one text or line is kept.
	MaxText   = 1 << 20
	lookahead = 16 << 10
	cutMark   = "…[cut]"
	chunkSize = 256 << 10
)

// Line is one line of a text, with all that the lines around it say about it.
// Masking is the costly part of reading, so it is left until it is asked for.
type Line struct {
	Number int // from 1

	masker *Masker
	text   string
	ending string
	around string // the text, with up to reach bytes on each side
	offset int    // of text in around
	above  *parent
	hidden []span // by an earlier line, such as a header
	labels []span
}

// Len is the size of the line before masking.
func (l *Line) Len() int { return len(l.text) }

// Masked returns the line with pseudonyms, and without its ending.
func (l *Line) Masked() string { return l.maskedBy(l.masker) }

func (l *Line) maskedBy(m *Masker) string {
	s := scan{Masker: m, text: l.text, around: l.around, offset: l.offset, above: l.above, labels: l.labels}
	s.found = append(s.found, l.hidden...)
	s.findInserts()
	s.findPair()
	return m.replace(l.text, s.run())
}

// after returns the start of the following lines.
func (l *Line) after() string {
	return l.around[min(l.offset+len(l.text)+len(l.ending), len(l.around)):]
}

// Lines reads a text line by line. It follows a private key, a table's columns, a
// SQL dump and an indented value across lines, which [Masker.Text] on single
// lines cannot. Memory is bounded by [MaxText].
type Lines struct {
	reader io.Reader
	err    error  // that ended the reading
	buffer []byte // for reading
	text   string // what has been read, from reach bytes before the next line on
	at     int    // of the next line in text
	ends   string // the bytes that end a line; blank until the first ending is seen
	line   Line
	layout layout
}

// Lines starts reading r.
func (m *Masker) Lines(r io.Reader) *Lines { return &Lines{reader: r, layout: layout{Masker: m}} }

// Document is [Masker.Text] for a text that may hold a table or other layout.
func (m *Masker) Document(text string) string {
	lines := Lines{text: text[:min(len(text), MaxText+lookahead)], err: io.EOF, layout: layout{Masker: m}}
	var out strings.Builder
	for lines.Next() {
		if len(text) > MaxText && lines.at > MaxText && lines.line.Number > 1 {
			return out.String() + cutMark
		}
		out.WriteString(lines.line.Masked())
		out.WriteString(lines.line.ending)
	}
	return out.String()
}

// Line returns the current line. Next overwrites it, so copy it to keep it.
func (r *Lines) Line() *Line { return &r.line }

// Err returns the error that stopped the reading. The line that it cut short is
// dropped, since half of a value would not be recognised.
func (r *Lines) Err() error {
	if errors.Is(r.err, io.EOF) {
		return nil
	}
	return r.err
}

// HasLayout reports whether the lines so far showed a table or a dump. Such a text
// can only be masked from its start.
func (r *Lines) HasLayout() bool { return r.layout.seen }

// Next moves to the next line, and reports whether there is one.
func (r *Lines) Next() bool {
	end := r.lineEnd()
	// A line is judged with the same neighbours however the reads happen to fall.
	for r.err == nil && (end < 0 || len(r.text)-end <= reach) {
		r.fill(end < 0)
		end = r.lineEnd()
	}
	after := end + 1
	switch {
	case end < 0 && (r.at == len(r.text) || r.Err() != nil):
		return false
	case end < 0:
		end, after = len(r.text), len(r.text)
	case strings.HasPrefix(r.text[end:], "\r\n"):
		after++
	}
	if end > r.at && r.text[end-1] == '\r' {
		end--
	}
	kept, from := min(end, r.at+MaxText+lookahead), max(r.at-reach, 0)
	l := &r.line
	l.Number++
	l.masker, l.text, l.ending = r.layout.Masker, r.text[r.at:kept], r.text[end:after]
	l.around, l.offset = r.text[from:min(kept+reach, len(r.text))], r.at-from
	if kept < end {
		l.around = r.text[from:kept]
	}
	r.at = after
	r.layout.follow(l)
	return true
}

// lineEnd returns the offset of the next line ending, or -1. A lone carriage
// return ends a line only if it ends the first, as in a file from an old Mac.
func (r *Lines) lineEnd() int {
	rest := r.text[r.at:]
	if r.ends == "" {
		switch at := next(rest, 0, newlines); {
		case at == len(rest) || at == len(rest)-1 && r.err == nil:
			return -1
		case rest[at] == '\r' && !strings.HasPrefix(rest[at:], "\r\n"):
			r.ends = "\r\n"
		default:
			r.ends = "\n"
		}
	}
	if at := strings.IndexAny(rest, r.ends); at >= 0 {
		return r.at + at
	}
	return -1
}

// fill reads more. If the line is unfinished, it reads up to a line ending, and
// drops what lies beyond the part of a line that is kept.
func (r *Lines) fill(unfinished bool) {
	if r.buffer == nil {
		r.buffer = make([]byte, chunkSize)
	}
	from := max(r.at-reach, 0)
	pieces, size := []string{r.text[from:]}, len(r.text)-r.at
	for r.err == nil {
		var n int
		n, r.err = r.reader.Read(r.buffer)
		piece := r.buffer[:n]
		ends := bytes.ContainsAny(piece, cmp.Or(r.ends, "\r\n"))
		if ends || !unfinished {
			r.text, r.at = strings.Join(pieces, "")+string(piece), r.at-from
			return
		}
		if size <= MaxText+lookahead {
			pieces, size = append(pieces, string(piece)), size+n
		}
		if r.ends == "" && strings.ContainsAny(pieces[0], "\r\n") {
			break // the byte that tells which ending the first one is has come
		}
	}
	r.text, r.at = strings.Join(pieces, ""), r.at-from
}
