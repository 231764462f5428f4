package rules

import (
	"fmt"
	"math"

	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/pad"
)

// Audit recomputes a pad from its stored blocks and lists every disagreement.
func Audit(r store.Reader, p store.Pad) (problems []string, err error) {
	var a auditor
	err = r.Blocks(p, math.MinInt32, math.MaxInt32, a.visit)
	return a.finish(p), err
}

// AuditBlocks is [Audit] for blocks that are in memory.
func AuditBlocks(p store.Pad, blocks []store.Block) []string {
	var a auditor
	for _, block := range blocks {
		a.visit(block)
	}
	return a.finish(p)
}

type auditor struct {
	found    pad.Chain
	nextSeq  int
	problems []string
}

func (a *auditor) report(format string, args ...any) {
	a.problems = append(a.problems, fmt.Sprintf(format, args...))
}

// visit goes on from what each block states, so that one fault is reported once
// and not again for every later block.
func (a *auditor) visit(block store.Block) bool {
	if block.Seq != a.nextSeq {
		a.report("block %d stands where block %d should", block.Seq, a.nextSeq)
	}
	if block.Prev != a.found.Head {
		a.report("block %d does not link to the block before it", block.Seq)
	}
	a.found.Head = block.Prev
	if a.found.Add(block.Payload) != block.Hash {
		a.report("block %d does not match its hash", block.Seq)
	}
	a.found.Head, a.nextSeq = block.Hash, block.Seq+1
	return true
}

func (a *auditor) finish(p store.Pad) []string {
	want := p.Chain
	if p.State == pad.Purged {
		want = pad.Chain{}
	}
	if a.found.Blocks != want.Blocks {
		a.report("%d blocks are stored, not %d", a.found.Blocks, want.Blocks)
	}
	if a.found.Head != want.Head {
		a.report("the head is not the last block's hash")
	}
	if a.found.Bytes != want.Bytes {
		a.report("the blocks hold %d bytes, not %d", a.found.Bytes, want.Bytes)
	}
	return a.problems
}
