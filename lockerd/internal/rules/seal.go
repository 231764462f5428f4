package rules

import (
	"context"
	"strings"

	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/pad"
)

// Seal closes a pad for good, once its stored chain has been recomputed. With
// ifMatch it does so only at that head, and a repeat gets the first answer.
func (s *Service) Seal(ctx context.Context, w WriteAccess, ifMatch *pad.Hash) (pad.Seal, error) {
	var p store.Pad
	err := s.update(ctx, func(r store.Reader) (_ store.Change, err error) {
		if p, err = s.changeablePad(r, w); err != nil {
			return store.Change{}, err
		}
		if ifMatch != nil && *ifMatch != p.Head {
			return store.Change{}, staleHead(p)
		}
		if ifMatch != nil && p.State == pad.Sealed {
			return store.Change{}, nil
		}
		if err := checkOpen(p); err != nil {
			return store.Change{}, err
		}
		if err := checkStored(r, p); err != nil {
			return store.Change{}, err
		}
		p.State, p.SealedAt = pad.Sealed, s.now()
		return store.Change{Pad: &p}, nil
	})
	return pad.Seal{PadID: p.ID, State: p.State, SealedAt: p.SealedAt, HeadHash: p.Head}, err
}

// checkStored refuses an inconsistent pad.
func checkStored(r store.Reader, p store.Pad) error {
	faults, err := Audit(r, p)
	if err == nil && len(faults) > 0 {
		return Refuse(pad.PadInconsistent, "refusing to seal: %d problem(s) in the stored chain: %s",
			len(faults), strings.Join(faults[:min(len(faults), 3)], "; "))
	}
	return err
}
