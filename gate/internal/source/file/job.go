package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/padlock-kit/padlock/gate/internal/mask"
	"github.com/padlock-kit/padlock/gate/internal/source"
)

// job is one request under an open root.
type job struct {
	root      *os.Root
	mask      *mask.Masker
	name      string
	limit     int // of lines or matches
	room      int // in bytes
	firstLine int
	pattern   *regexp.Regexp
}

const (
	maxEntries = 100_000
	// keyMargin is more than a private key takes up. A tail reads that much
	// before its first line, so as to know whether it starts inside one.
	keyMargin = 32 << 10
)

func (j *job) list(_ context.Context, out *source.Output) error {
	f, info, err := j.open(j.name)
	if err != nil {
		return err
	}
	defer f.Close()
	if !info.IsDir() {
		return fmt.Errorf("%s is a file; read it with file_read", j.name)
	}
	names, err := f.Readdirnames(maxEntries)
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	slices.Sort(names)
	out.Columns("name", "type", "bytes", "modified")
	for _, name := range names {
		info, err := j.root.Lstat(path.Join(j.name, name))
		if err != nil {
			continue // removed meanwhile
		}
		if !out.Row(source.Text(name), source.Text(typeOf(info.Mode())), source.Int(info.Size()),
			source.Text(info.ModTime().UTC().Format(time.RFC3339))) {
			break
		}
	}
	return nil
}

func typeOf(mode fs.FileMode) string {
	switch mode.Type() {
	case 0:
		return "file"
	case fs.ModeDir:
		return "folder"
	case fs.ModeSymlink:
		return "link"
	}
	return "other"
}

func (j *job) read(ctx context.Context, out *source.Output) error {
	_, err := j.eachLine(ctx, j.name, 0, func(number int, line string) bool {
		if number < j.firstLine || number-j.firstLine < j.limit && out.Line(line) {
			return true
		}
		// A first line that does not fit has been given in part.
		out.Fact("next_line", source.Int(int64(max(number, j.firstLine+1))))
		out.Truncate()
		return false
	})
	return err
}

func (j *job) tail(ctx context.Context, out *source.Output) error {
	var last []string
	for window := int64(4 * keyMargin); ; window *= 4 {
		last = nil
		size, passed, dropped := 0, 0, false
		skipped, err := j.eachLine(ctx, j.name, window, func(_ int, line string) bool {
			last, size = append(last, line), size+len(line)+1
			for len(last) > j.limit || len(last) > 1 && size > j.room {
				dropped = len(last) <= j.limit
				size, passed, last = size-len(last[0])-1, passed+len(last[0])+1, last[1:]
			}
			return true
		})
		if err != nil {
			return err
		}
		// Passing a line also gets rid of the one that the window cut.
		if !skipped || passed >= keyMargin {
			if dropped {
				out.Truncate()
			}
			break
		}
	}
	for _, line := range last {
		out.Line(line)
	}
	return nil
}

func (j *job) search(ctx context.Context, out *source.Output) error {
	out.Columns("path", "line", "text")
	matches, full := 0, false
	var unread []string
	err := fs.WalkDir(j.root.FS(), j.name, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && (entry.Type().IsRegular() || name == j.name && !entry.IsDir()) {
			_, err = j.eachLine(ctx, name, 0, func(number int, line string) bool {
				if j.pattern.MatchString(line) {
					matches++
					full = matches > j.limit ||
						!out.Row(source.Text(name), source.Int(int64(number)), source.Text(line))
				}
				return !full
			})
		}
		switch {
		case ctx.Err() != nil:
			out.Fact("timed_out_in", source.Text(name))
			fallthrough
		case full:
			out.Truncate()
			return fs.SkipAll
		case err != nil && name != j.name:
			unread = append(unread, name)
			return nil
		}
		return err
	})
	if len(unread) > 0 {
		out.Fact("not_searched", source.Text(strings.Join(unread, ", ")))
	}
	return err
}
