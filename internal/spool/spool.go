// Package spool holds bytes that may be too many for memory, and reads them back at any offset.
package spool

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sort"
)

// MemoryBytes is the most that a [Spool] keeps in memory.
const MemoryBytes = 4 << 20

// smallBytes is the size past which a spool takes all of its memory at once.
const smallBytes = 256 << 10

// Spool collects bytes in memory and, past [MemoryBytes], in a private temporary file. The
// file loses its name at once, so no other process can open it and no crash leaves it behind.
// The zero value is empty. Reads may run side by side, but not beside a write.
type Spool struct {
	memory []byte
	file   *os.File
	named  bool // Windows cannot remove a file while it is open.
	size   int64
}

// Write appends data.
func (s *Spool) Write(data []byte) (n int, err error) {
	if s.file == nil && len(s.memory)+len(data) <= MemoryBytes {
		if len(s.memory) > smallBytes { // Growing step by step would leave five times as much garbage.
			s.memory = slices.Grow(s.memory, MemoryBytes-len(s.memory))
		}
		s.memory = append(s.memory, data...)
		s.size += int64(len(data))
		return len(data), nil
	}
	if s.file == nil {
		err = s.moveToFile()
	}
	if err == nil {
		n, err = s.file.Write(data)
		s.size += int64(n)
	}
	if err != nil {
		return n, &Error{err}
	}
	return n, nil
}

func (s *Spool) moveToFile() (err error) {
	if s.file, err = os.CreateTemp("", "padlock-spool-"); err != nil {
		return err
	}
	s.named = os.Remove(s.file.Name()) != nil
	_, err = s.file.Write(s.memory)
	s.memory = nil
	return err
}

// Size returns the number of bytes written.
func (s *Spool) Size() int64 { return s.size }

// ReadAt reads bytes that were written earlier.
func (s *Spool) ReadAt(data []byte, offset int64) (int, error) {
	if s.file != nil {
		return s.file.ReadAt(data, offset)
	}
	return bytes.NewReader(s.memory).ReadAt(data, offset)
}

// Close gives the file's room back. It does nothing to a nil spool, or to one in memory.
func (s *Spool) Close() error {
	if s == nil || s.file == nil {
		return nil
	}
	err := s.file.Close()
	if errors.Is(err, os.ErrClosed) {
		return nil
	}
	if s.named {
		return errors.Join(err, os.Remove(s.file.Name()))
	}
	return err
}

// Error means that the temporary folder could not take the bytes.
type Error struct{ Err error }

// Error does not unwrap, so that a missing temporary folder is not taken for a missing input.
func (e *Error) Error() string {
	return fmt.Sprintf("a large pad needs room in the temporary folder (%v); make room, or set TMPDIR to another",
		e.Err)
}

// Join returns the parts as one run of bytes. It copies nothing.
func Join(parts ...*io.SectionReader) *io.SectionReader {
	all := joined{parts: parts, ends: make([]int64, len(parts))}
	var size int64
	for i, part := range parts {
		size += part.Size()
		all.ends[i] = size
	}
	return io.NewSectionReader(all, 0, size)
}

type joined struct {
	parts []*io.SectionReader
	ends  []int64 // the offset that follows each part
}

// ReadAt is called only through a section, which keeps each read inside the parts.
func (j joined) ReadAt(data []byte, offset int64) (done int, err error) {
	first := sort.Search(len(j.ends), func(i int) bool { return j.ends[i] > offset })
	for i := first; done < len(data); i++ {
		left := j.ends[i] - offset - int64(done)
		wanted := int(min(left, int64(len(data)-done)))
		n, err := j.parts[i].ReadAt(data[done:done+wanted], j.parts[i].Size()-left)
		done += n
		if n < wanted {
			return done, err
		}
	}
	return done, nil
}

// Of returns a section that reads data.
func Of(data []byte) *io.SectionReader {
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data)))
}
