package pad

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"
)

// bytesPerWorker is the least hashing that is worth a goroutine.
const bytesPerWorker = 1 << 20

// BrokenChainError names the first block whose payload does not give its hash.
type BrokenChainError struct {
	Seq              int
	Stated, Computed Hash
}

func (e *BrokenChainError) Error() string {
	return fmt.Sprintf("block %d hashes to %s, not to the stated %s", e.Seq, e.Computed, e.Stated)
}

// Verify recomputes every hash from genesis. It shows only that the blocks
// agree with each other: the caller must still compare the head with one that
// it trusts. The error is a [*BrokenChainError].
func Verify(blocks []Block) (Chain, error) {
	chain := Chain{Blocks: len(blocks)}
	for _, block := range blocks {
		chain.Head = block.Hash
		chain.Bytes += int64(len(block.Payload))
	}
	// Each block is checked against the stated hash before it, so the parts of a
	// long chain can be checked side by side.
	parts := 1
	if chain.Bytes > bytesPerWorker { // GOMAXPROCS takes a lock
		parts = int(min(chain.Bytes/bytesPerWorker, int64(runtime.GOMAXPROCS(0))))
	}
	failures := make([]error, parts)
	var group sync.WaitGroup
	for part := 1; part < parts; part++ {
		group.Go(func() { failures[part] = verifyRange(blocks, len(blocks)*part/parts, len(blocks)*(part+1)/parts) })
	}
	failures[0] = verifyRange(blocks, 0, len(blocks)/parts)
	group.Wait()
	for _, err := range failures {
		if err != nil {
			return Chain{}, err
		}
	}
	return chain, nil
}

func verifyRange(blocks []Block, from, to int) error {
	for seq := from; seq < to; seq++ {
		var prev Hash
		if seq > 0 {
			prev = blocks[seq-1].Hash
		}
		if err := verifyBlock(seq, prev, blocks[seq]); err != nil {
			return err
		}
	}
	return nil
}

func verifyBlock(seq int, previous Hash, block Block) error {
	if computed := previous.Next(block.Payload); computed != block.Hash {
		return &BrokenChainError{Seq: seq, Stated: block.Hash, Computed: computed}
	}
	return nil
}

// Verify reads all of the archive's blocks and recomputes every hash, as [Verify] does. If
// keep is nil, each frame's offset is that of its payload in the archive. Otherwise the
// payloads are written to keep end to end, and the offsets count from the first of them.
//
// Only an archive that is whole and well formed can give a [*BrokenChainError].
func (r *ArchiveReader) Verify(keep io.Writer) ([]Frame, error) {
	frames, checks := make([]Frame, 0, r.count), newChecks(r.count)
	defer checks.running.Wait()
	var previous Hash
	var kept int64
	for {
		block, err := r.Next()
		if errors.Is(err, io.EOF) {
			return frames, checks.firstFailure()
		} else if err != nil {
			return nil, err
		}
		checks.start(len(frames), previous, block)
		offset := r.offset - int64(len(block.Payload)) - 1
		if keep != nil {
			offset = kept
			if _, err := keep.Write(block.Payload); err != nil {
				return nil, err
			}
		}
		frames, previous = append(frames, frameOf(block, offset)), block.Hash
		kept += int64(len(block.Payload))
	}
}

// blocksInFlight bounds the copies of payloads that wait to be hashed.
const blocksInFlight = 16

// checks hashes the blocks of a large pad beside the goroutine that reads them.
type checks struct {
	failures []error // by sequence number
	bytes    int
	buffers  chan []byte // holds those that are free
	running  sync.WaitGroup
}

func newChecks(count int) *checks {
	c := &checks{failures: make([]error, count), buffers: make(chan []byte, blocksInFlight)}
	for range blocksInFlight {
		c.buffers <- nil
	}
	return c
}

func (c *checks) start(seq int, previous Hash, block Block) {
	c.bytes += len(block.Payload)
	if c.bytes <= bytesPerWorker {
		c.failures[seq] = verifyBlock(seq, previous, block)
		return
	}
	copied := Block{Hash: block.Hash, Payload: append(<-c.buffers, block.Payload...)}
	c.running.Go(func() {
		c.failures[seq] = verifyBlock(seq, previous, copied)
		c.buffers <- copied.Payload[:0]
	})
}

func (c *checks) firstFailure() error {
	c.running.Wait()
	return cmp.Or(c.failures...)
}
