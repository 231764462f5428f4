package pad

import "fmt"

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
	var chain Chain
	for seq, block := range blocks {
		if computed := chain.Add(block.Payload); computed != block.Hash {
			return Chain{}, &BrokenChainError{Seq: seq, Stated: block.Hash, Computed: computed}
		}
	}
	return chain, nil
}
