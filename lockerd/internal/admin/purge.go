package admin

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/padlock-kit/padlock/lockerd/internal/rules"
	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/pad"
)

// FindPads returns the named pads, for [Purge].
func FindPads(ctx context.Context, backend store.Store, ids []string) (pads []store.Pad, err error) {
	err = backend.View(ctx, func(r store.Reader) error {
		for _, id := range ids {
			if id == pad.DemoID {
				return errors.New("the demo pad cannot be purged")
			}
			p, err := r.Pad(id)
			if err != nil {
				return fmt.Errorf("pad %q: %w; give the id that follows /p/ in its link", id, err)
			}
			pads = append(pads, p)
		}
		return nil
	})
	return pads, err
}

// FindOlder returns the pads made no later than cutoff that [Purge] can delete.
func FindOlder(ctx context.Context, backend store.Store, cutoff time.Time) (pads []store.Pad, err error) {
	err = eachPad(ctx, backend, func(_ store.Reader, p store.Pad) error {
		if p.CreatedAt <= cutoff.Unix() && p.ID != pad.DemoID && p.State != pad.Purged {
			pads = append(pads, p)
		}
		return nil
	})
	return pads, err
}

// Purge deletes the pads and gives their space back. It is safe to run again after a
// failure, and must be for the bytes to be wiped.
func Purge(ctx context.Context, backend store.Store, pads []store.Pad) error {
	ids := make([]string, len(pads))
	for i, p := range pads {
		ids[i] = p.ID
	}
	if err := rules.Purge(ctx, backend, ids, time.Now()); err != nil {
		return err
	}
	if err := rules.Sweep(ctx, backend, time.Now()); err != nil {
		return err
	}
	return backend.Reclaim(ctx)
}
