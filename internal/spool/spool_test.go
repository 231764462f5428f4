package spool

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"testing"
)

func TestJoinedSectionsOfASpoolReadAsTheBytesWritten(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, size := range []int{0, 100, MemoryBytes, MemoryBytes + 1} {
		want := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(want)
		var spool Spool
		var parts []*io.SectionReader
		for rest := want; len(rest) > 0; {
			start := spool.Size()
			n, err := spool.Write(rest[:min(len(rest), random.IntN(3)*random.IntN(size/4))])
			if err != nil {
				t.Fatal(err)
			}
			parts, rest = append(parts, io.NewSectionReader(&spool, start, int64(n))), rest[n:]
		}
		if got, err := io.ReadAll(Join(parts...)); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%d bytes came back as %d others: %v", size, len(got), err)
		}
		if onDisk := spool.file != nil; onDisk != (size > MemoryBytes) {
			t.Errorf("%d bytes: on disk is %v", size, onDisk)
		}
		if err := errors.Join(spool.Close(), spool.Close()); err != nil {
			t.Error(err)
		}
	}
}
