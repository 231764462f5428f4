package pad

import (
	"fmt"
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
		if computed := prev.Next(blocks[seq].Payload); computed != blocks[seq].Hash {
			return &BrokenChainError{Seq: seq, Stated: blocks[seq].Hash, Computed: computed}
		}
	}
	return nil
}
