package file

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/padlock-kit/padlock/gate/internal/source/internal/sniff"
)

// open does not block on a named pipe, and returns only files and folders.
func (j *job) open(name string) (*os.File, os.FileInfo, error) {
	f, err := j.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot open %s (%w); file_list shows what is there", name, errors.Unwrap(err))
	}
	info, err := f.Stat()
	if err == nil && !info.IsDir() && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a regular file", name)
	}
	if err != nil {
		f.Close()
		return nil, nil, err
	}
	return f, info, nil
}

// eachLine passes the masked lines of a text file, numbered from 1, to visit until
// it returns false. With window above zero, it may start at a line about that
// many bytes before the end.
func (j *job) eachLine(
	ctx context.Context, name string, window int64, visit func(number int, line string) bool,
) (skipped bool, err error) {
	f, info, err := j.open(name)
	if err != nil {
		return false, err
	}
	defer f.Close()
	if info.IsDir() {
		return false, fmt.Errorf("%s is a folder; list it with file_list", name)
	}
	var raw io.Reader = f
	compressed := strings.HasSuffix(strings.ToLower(name), ".gz")
	if compressed {
		if raw, err = gzip.NewReader(f); err != nil {
			return false, fmt.Errorf("%s: %w", name, err)
		}
	}
	raw, plain := sniff.Text(raw)
	text, isText := sniff.Text(transform.NewReader(raw, unicode.BOMOverride(transform.Nop)))
	if !isText {
		return false, fmt.Errorf("%s is not text, so it cannot be masked", name)
	}
	skipped = window > 0 && info.Size() > window && plain && !compressed &&
		!j.mask.HasSensitiveColumns(io.NewSectionReader(f, 0, window))
	if skipped {
		text = io.NewSectionReader(f, info.Size()-window, window)
	}
	number := 0
	for line, err := range j.mask.Lines(interruptible{ctx, text}) {
		if err != nil {
			return skipped, fmt.Errorf("read %s: %w", name, err)
		}
		if number++; !visit(number, line) {
			break
		}
	}
	return skipped, nil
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
