package file

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path"
	"slices"
	"syscall"

	"github.com/padlock-kit/padlock/gate/internal/source/internal/tree"
)

// localTree is a folder on this machine.
type localTree struct{ root *os.Root }

func (t localTree) Close() error { return t.root.Close() }

func (t localTree) Stat(_ context.Context, name string) (tree.Entry, error) {
	info, err := t.root.Stat(name)
	if err != nil {
		return tree.Entry{}, errors.Unwrap(err)
	}
	return entryOf(info), nil
}

func (t localTree) List(_ context.Context, name string) iter.Seq2[tree.Entry, error] {
	return func(yield func(tree.Entry, error) bool) {
		names, err := t.names(name)
		if err != nil {
			yield(tree.Entry{}, err)
		}
		for _, child := range names {
			// A file that cannot be looked at has been removed meanwhile.
			if info, err := t.root.Lstat(path.Join(name, child)); err == nil && !yield(entryOf(info), nil) {
				return
			}
		}
	}
}

func (t localTree) names(folder string) ([]string, error) {
	f, err := t.open(folder, fs.ModeDir)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	names, err := f.Readdirnames(0)
	slices.Sort(names)
	return names, err
}

func (t localTree) Open(_ context.Context, name string, offset int64) (io.ReadCloser, error) {
	f, err := t.open(name, 0)
	if err != nil {
		return nil, err
	}
	if _, err := f.Seek(offset, io.SeekStart); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// open does not block if a named pipe has taken the place of what was listed.
func (t localTree) open(name string, want fs.FileMode) (*os.File, error) {
	f, err := t.root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	info, err := f.Stat()
	if err == nil && info.Mode().Type() != want {
		err = fmt.Errorf("it is now of the type %s", entryOf(info).Type)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func entryOf(info fs.FileInfo) tree.Entry {
	entry := tree.Entry{Name: info.Name(), Type: tree.Other, Size: info.Size(), Modified: info.ModTime()}
	switch info.Mode().Type() {
	case 0:
		entry.Type = tree.File
	case fs.ModeDir:
		entry.Type = tree.Folder
	case fs.ModeSymlink:
		entry.Type = tree.Link
	}
	return entry
}
