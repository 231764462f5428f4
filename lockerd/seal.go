package lockerd

import (
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/padlock-kit/padlock/lockerd/store"
	"github.com/padlock-kit/padlock/pad"
)

// Seal closes a pad for good, once its stored chain has been recomputed. With
// ifMatch it does so only at that head, and a repeat gets the first answer.
func (s *Service) Seal(ctx context.Context, w Writer, ifMatch *pad.Hash) (pad.Seal, error) {
	var p store.Pad
	err := s.update(ctx, func(r store.Reader) (_ store.Change, err error) {
		if p, err = w.changeablePad(r); err != nil {
			return store.Change{}, err
		}
		if ifMatch != nil && *ifMatch != p.Head {
			return store.Change{}, staleHead(p)
		}
		if ifMatch != nil && p.State == pad.Sealed {
			return store.Change{}, nil
		}
		now := s.now()
		if err := checkOpen(p, now); err != nil {
			return store.Change{}, err
		}
		problems, err := Audit(r, p)
		if err != nil {
			return store.Change{}, err
		}
		if len(problems) > 0 {
			return store.Change{}, errInconsistent.withDetail(fmt.Sprintf("refusing to seal: %d problem(s) in the stored chain: %s",
				len(problems), strings.Join(problems[:min(len(problems), 3)], "; ")))
		}
		p.State, p.SealedAt = pad.Sealed, now
		return store.Change{Pad: &p}, nil
	})
	return pad.Seal{PadID: p.ID, State: p.State, SealedAt: p.SealedAt, HeadHash: p.Head}, err
}

// Audit recomputes a pad from its stored blocks and lists every disagreement.
func Audit(r store.Reader, p store.Pad) (problems []string, err error) {
	var found pad.Chain
	report := func(format string, args ...any) { problems = append(problems, fmt.Sprintf(format, args...)) }
	err = r.Blocks(p, math.MinInt32, math.MaxInt32, func(block store.Block) bool {
		if block.Seq != found.Blocks {
			report("block %d is stored in place %d", block.Seq, found.Blocks)
		}
		if block.Prev != found.Head {
			report("block %d does not link to the block before it", block.Seq)
		}
		// Going on from the stored hashes reports one fault once, not in every later block.
		found.Head = block.Prev
		if found.Add(block.Payload) != block.Hash {
			report("block %d does not match its hash", block.Seq)
		}
		found.Head = block.Hash
		return true
	})
	want := p.Chain
	if p.State == pad.Purged {
		want = pad.Chain{}
	}
	if found.Blocks != want.Blocks {
		report("%d blocks are stored, not %d", found.Blocks, want.Blocks)
	}
	if found.Head != want.Head {
		report("the head is not the last block's hash")
	}
	if found.Bytes != want.Bytes {
		report("the blocks hold %d bytes, not %d", found.Bytes, want.Bytes)
	}
	return problems, err
}
