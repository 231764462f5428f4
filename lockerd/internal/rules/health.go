package rules

import (
	"context"
	"errors"
	"time"

	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/pad"
)

// storeTimeout bounds the calls that must notice a dead store.
const storeTimeout = 2 * time.Second

// Stats measures the store.
func (s *Service) Stats(ctx context.Context) (store.Stats, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	stats, err := s.store.Stats(ctx, s.settings.Now())
	if err == nil {
		s.usedBytes.Store(stats.Bytes)
	}
	return stats, err
}

// Health reports on the store and the payment node, at a cost that does not grow
// with the store. Database.Writable is false while writes fail.
func (s *Service) Health(ctx context.Context) pad.Health {
	stats, err := s.Stats(ctx)
	health := pad.Health{
		Status: "ok", Pads: stats.Pads,
		Database: pad.DatabaseHealth{Writable: true, WALMode: true},
		RPC:      pad.RPCHealth{Network: "base", Reachable: new(true)},
		Limits: &pad.Limits{
			MaxBlockBytes: pad.MaxBlockBytes, MaxPadBytes: s.settings.MaxPadBytes, MaxBlocks: pad.MaxBlocks,
		},
	}
	if verifier := s.settings.Verifier; verifier != nil {
		health.RPC = pad.RPCHealth{Network: verifier.Network(), Reachable: new(verifier.Reachable())}
	}
	if err != nil || s.failing.Load() {
		health.Status, health.Database.Writable, health.RPC.Reachable = "unavailable", false, nil
	}
	return health
}

// UsedBytes is the size of the store, as its quota counts it.
func (s *Service) UsedBytes() int64 { return s.usedBytes.Load() }

// MaxPadBytes is the most that a new pad may hold.
func (s *Service) MaxPadBytes() int64 { return s.settings.MaxPadBytes }

// Maintain calls [Service.Tend] each second until ctx ends.
func (s *Service) Maintain(ctx context.Context) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			if err := s.Tend(ctx); err != nil && ctx.Err() == nil {
				s.settings.Log.Error("the store is failing", "error", err)
			}
		}
	}
}

// Tend marks overdue pads, measures the store for its quota and, after a failed
// write, finds out whether writing works again.
func (s *Service) Tend(ctx context.Context) error {
	s.sealed.empty()
	if s.failing.Load() {
		if err := s.store.Probe(ctx); err != nil {
			return err
		}
		s.failing.Store(false)
		s.settings.Log.Info("the store takes writes again")
	}
	expiryErr := s.store.Expire(ctx, s.settings.Now())
	_, statsErr := s.Stats(ctx)
	return errors.Join(expiryErr, statsErr)
}
