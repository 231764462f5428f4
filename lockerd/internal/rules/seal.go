package rules

import (
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/pad"
)

// Seal closes a pad for good, once its stored chain has been recomputed. With
// ifMatch it does so only at that head, and a repeat gets the first answer.
func (s *Service) Seal(ctx context.Context, w WriteAccess, ifMatch *pad.Hash) (pad.Seal, error) {
	var p store.Pad
	var audited []store.Block
	cache := s.cacheView()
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
		if audited, err = checkStored(r, p); err != nil {
			return store.Change{}, err
		}
		p.State, p.SealedAt = pad.Sealed, now
		return store.Change{Pad: &p}, nil
	})
	if err == nil {
		cache.offer(p, audited, store.Ticket{})
	}
	return pad.Seal{PadID: p.ID, State: p.State, SealedAt: p.SealedAt, HeadHash: p.Head}, err
}

// checkStored refuses an inconsistent pad. It returns the blocks of a small one.
func checkStored(r store.Reader, p store.Pad) (blocks []store.Block, err error) {
	var a auditor
	err = r.Blocks(p, math.MinInt32, math.MaxInt32, func(block store.Block) bool {
		if fitsCache(p) {
			blocks = append(blocks, block)
		}
		return a.visit(block)
	})
	if problems := a.finish(p); err == nil && len(problems) > 0 {
		err = &Refusal{Reason: pad.PadInconsistent, Detail: fmt.Sprintf(
			"refusing to seal: %d problem(s) in the stored chain: %s",
			len(problems), strings.Join(problems[:min(len(problems), 3)], "; "))}
	}
	return blocks, err
}
