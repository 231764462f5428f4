package lockerd

import (
	"context"
	"fmt"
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
