package tree

import (
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/padlock-kit/padlock/gate/internal/mask"
	"github.com/padlock-kit/padlock/gate/internal/source"
	"github.com/padlock-kit/padlock/gate/internal/source/internal/sniff"
)

// text is an open text file.
type text struct {
	*mask.Lines
	io.Closer
	name  string
	plain bool // it can be read from any offset
}

// open starts reading a file, or a plain one's part from offset on.
func (j *job) open(ctx context.Context, name string, kind Type, offset int64) (*text, error) {
	if kind == Folder {
		return nil, fmt.Errorf("%s is a folder; list it with file_list", name)
	} else if kind != File {
		return nil, fmt.Errorf("%s is not a regular file", name)
	}
	f, err := j.tree.Open(ctx, name, offset)
	if err != nil {
		return nil, fmt.Errorf("cannot open %s: %w", name, err)
	}
	t := &text{Closer: f, name: name}
	var r io.Reader = interruptible{ctx, f}
	if offset == 0 {
		r, t.plain = sniff.Plain(r)
		r, err = decode(name, r)
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	t.Lines = j.mask.Within(strings.Split(name, "/")...).Lines(r)
	return t, nil
}

func decode(name string, r io.Reader) (io.Reader, error) {
	if strings.HasSuffix(strings.ToLower(name), ".gz") {
		unpacked, err := gzip.NewReader(r)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		r = unpacked
	}
	r, isText := sniff.Text(r)
	if !isText {
		return nil, fmt.Errorf("%s is not text, so it cannot be masked", name)
	}
	return r, nil
}

func (t *text) failure() error {
	if err := t.Err(); err != nil {
		return fmt.Errorf("read %s: %w", t.name, err)
	}
	return nil
}

type interruptible struct {
	ctx context.Context
	io.Reader
}

func (r interruptible) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}

func (j *job) read(ctx context.Context, first int, out *source.Output) error {
	t, err := j.open(ctx, j.name, j.entry.Type, 0)
	if err != nil {
		return err
	}
	defer t.Close()
	for t.Next() {
		line := t.Line()
		if line.Number < first || line.Number-first < j.limit && out.MaskedLine(line) {
			continue
		}
		// A first line that does not fit has been given in part.
		out.Fact("next_line", source.Int(int64(max(line.Number, first+1))))
		out.Truncate()
		return nil
	}
	return t.failure()
}

const (
	// tailWindow is how much of a large log's end a tail reads, to learn what the
	// lines that it returns are part of.
	tailWindow = 16 << 20
	// headLines is how many lines must show a large file to be a log and no table.
	headLines = 1000
)

func (j *job) tail(ctx context.Context, out *source.Output) error {
	t, err := j.openForTail(ctx)
	if err != nil {
		return err
	}
	defer t.Close()
	last := recent{most: j.limit}
	for t.Next() {
		last.add(t.Line())
	}
	if err := t.failure(); err != nil {
		return err
	}
	lines := last.take()
	kept := fitting(lines, j.limits.Bytes, len(`\n`))
	if len(kept) == 0 && len(lines) > 0 {
		kept = lines[len(lines)-1:] // it is given in part
	}
	if len(kept) < len(lines) || len(lines) < j.limit && j.entry.Size > tailWindow {
		out.Truncate()
	}
	for i := range kept {
		out.MaskedLine(&kept[i])
	}
	return nil
}

func (j *job) openForTail(ctx context.Context) (*text, error) {
	t, err := j.open(ctx, j.name, j.entry.Type, 0)
	if err != nil || !t.plain || j.entry.Size <= tailWindow {
		return t, err
	}
	for t.Next() && t.Line().Number < headLines && !t.HasLayout() {
	}
	t.Close()
	if t.HasLayout() || t.Line().Number < headLines {
		return j.open(ctx, j.name, File, 0)
	}
	t, err = j.open(ctx, j.name, File, j.entry.Size-tailWindow)
	if err == nil {
		t.Next() // the line that the window cut
	}
	return t, err
}

// recent keeps the last lines that it was given, as far as they could fit in a result.
type recent struct {
	most  int
	lines []mask.Line
	first int // the lines before it have been dropped
	bytes int
}

func (r *recent) add(line *mask.Line) {
	if r.most == 0 {
		return
	}
	if r.first >= r.most || r.first > 0 && r.lines[0].Len() > 64<<10 {
		r.lines, r.first = slices.Delete(r.lines, 0, r.first), 0
	}
	r.lines, r.bytes = append(r.lines, *line), r.bytes+line.Len()
	for len(r.lines)-r.first > r.most || r.bytes > tailWindow {
		r.bytes -= r.lines[r.first].Len()
		r.first++
	}
}

// take returns the lines and forgets them.
func (r *recent) take() []mask.Line {
	lines := r.lines[r.first:]
	*r = recent{most: r.most}
	return lines
}

// fitting returns the last of the lines that fit in room, if each costs overhead more.
func fitting(lines []mask.Line, room, overhead int) []mask.Line {
	for i := len(lines) - 1; i >= 0; i-- {
		room -= source.JSONSize(lines[i].Masked()) + overhead
		if room < 0 {
			return lines[i+1:]
		}
	}
	return lines
}
