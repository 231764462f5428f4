package handoff

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/padlock-kit/padlock/internal/spool"
)

// smallFileAttempts is how often a small file is read before its changes are an error.
const smallFileAttempts = 5

// AddReader takes the rest of a stream as the item's bytes.
func (c *Collector) AddReader(item Item, stream io.Reader) error {
	stream = io.LimitReader(stream, c.limit()-c.size+1)
	opening, err := io.ReadAll(io.LimitReader(stream, int64(spool.MemoryBytes-c.inMemory)+1))
	if err != nil {
		return err
	}
	return c.keep(item, opening, stream)
}

// keep adds an item whose bytes are opening and then rest, which is read only if memory is used up.
func (c *Collector) keep(item Item, opening []byte, rest io.Reader) error {
	if c.inMemory+len(opening) <= spool.MemoryBytes {
		item.Data = opening
		c.inMemory += len(opening)
	} else {
		if c.copies == nil {
			c.copies = new(spool.Spool)
		}
		start := c.copies.Size()
		size, err := io.Copy(c.copies, io.MultiReader(bytes.NewReader(opening), rest))
		if err != nil {
			return err
		}
		item = item.WithSource(io.NewSectionReader(c.copies, start, size), size)
	}
	c.Items = append(c.Items, item)
	return c.grow(item.Size())
}

// takeFile copies a small file, and keeps a large one open. So few files are ever open at once.
func (c *Collector) takeFile(root *os.Root, name string, item Item) error {
	file, err := root.Open(name)
	if err == nil {
		err = c.takeOpenFile(file, item)
	}
	if unreadable, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("read %s: %w", item.Path, unreadable.Err)
	}
	return err
}

func (c *Collector) takeOpenFile(file *os.File, item Item) error {
	info, err := file.Stat()
	if err == nil && info.Size() > spool.MemoryBytes {
		c.open = append(c.open, file)
		c.Items = append(c.Items, item.WithSource(steadyFile{file, info, item.Path}, info.Size()))
		return c.grow(info.Size())
	}
	defer file.Close()
	for attempt := 0; err == nil && attempt < smallFileAttempts; attempt++ {
		// The file is read to its end, because those in /proc state no size.
		data := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
		if _, err := data.ReadFrom(io.NewSectionReader(file, 0, c.limit()+1)); err != nil {
			return err
		}
		before := info
		if info, err = file.Stat(); err == nil && unchanged(before, info) {
			return c.keep(item, data.Bytes(), bytes.NewReader(nil))
		}
	}
	return cmp.Or[error](err, &ChangedError{Name: item.Path})
}

func unchanged(before, now fs.FileInfo) bool {
	return now.Size() == before.Size() && now.ModTime().Equal(before.ModTime())
}

// steadyFile reads a file only for as long as it has the size and time with which it was collected.
type steadyFile struct {
	file      *os.File
	collected fs.FileInfo
	name      string
}

func (f steadyFile) ReadAt(data []byte, offset int64) (int, error) {
	n, err := f.file.ReadAt(data, offset)
	if now, statErr := f.file.Stat(); statErr == nil && !unchanged(f.collected, now) {
		return 0, &ChangedError{Name: f.name}
	}
	return n, err
}

// Close releases the files behind the items, of which large ones then cannot be read.
// It does nothing to nil.
func (c *Collector) Close() error {
	if c == nil {
		return nil
	}
	err := c.copies.Close()
	for _, file := range c.open {
		err = errors.Join(err, file.Close())
	}
	c.open = nil
	return err
}
