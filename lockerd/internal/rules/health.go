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
		s.diskBytes.Store(stats.DiskBytes)
		s.watchQuota(stats.Bytes)
	}
	return stats, err
}

// watchQuota warns once when the store reaches 80% of its quota, and again only after the
// store has been under 75%.
func (s *Service) watchQuota(usedBytes int64) {
	switch full := float64(usedBytes) / float64(s.settings.QuotaBytes); {
	case full < 0.75:
		s.nearQuota.Store(false)
	case full >= 0.8 && !s.nearQuota.Swap(true):
		s.settings.Log.Warn("the store has passed 80% of its quota; purge pads, set LOCKER_RETENTION, "+
			"or raise LOCKER_STORE_QUOTA_BYTES", "used_bytes", usedBytes, "quota_bytes", s.settings.QuotaBytes)
	}
}

// statsInTime is [Service.Stats] that also gives up on a call which is stuck on the disk, where
// no context can reach it. The store's few connections bound how many can be stuck.
func (s *Service) statsInTime(ctx context.Context) (store.Stats, error) {
	var stats store.Stats
	done := make(chan error, 1)
	go func() {
		var err error
		stats, err = s.Stats(ctx)
		done <- err
	}()
	select {
	case err := <-done:
		return stats, err
	case <-time.After(storeTimeout):
		return store.Stats{}, context.DeadlineExceeded
	}
}

// Health reports on the store and the payment node, at a cost that does not grow
// with the store. Database.Writable is false while writes fail.
func (s *Service) Health(ctx context.Context) pad.Health {
	stats, err := s.statsInTime(ctx)
	health := pad.Health{
		Status: "ok", Pads: stats.Pads,
		Database: pad.DatabaseHealth{Writable: true, WALMode: true},
		RPC:      pad.RPCHealth{Network: "base", Reachable: new(true)},
		Limits: &pad.Limits{
			MaxBlockBytes: pad.MaxBlockBytes, MaxPadBytes: s.settings.MaxPadBytes, MaxBlocks: pad.MaxBlocks,
			MaxDepositBytes: s.settings.MaxDepositBytes,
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

// MaxDepositBytes is the most that a deposit may hold.
func (s *Service) MaxDepositBytes() int64 { return s.settings.MaxDepositBytes }

// Maintain calls [Service.Tend] each second until ctx ends.
func (s *Service) Maintain(ctx context.Context) {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	go s.listen(ctx)
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			if err := s.Tend(ctx); err != nil && ctx.Err() == nil && !errors.Is(err, store.ErrBusy) {
				s.settings.Log.Error("the store is failing", "error", err)
			}
		}
	}
}

// Tend ends lapsed claims, marks overdue pads, purges those whose time has come, frees room and measures the
// store. After a failed write, it also finds out whether writing works again.
func (s *Service) Tend(ctx context.Context) error {
	const round = time.Second
	now, start := s.steadyNow(), time.Now()
	err := errors.Join(s.lapseClaims(ctx, now), s.store.Expire(ctx, now))
	for more := err == nil; more && err == nil && time.Since(start) < round; {
		more, err = s.purgeDue(ctx, now)
	}
	// Room is freed before the probe, since a full disk may be why writes fail.
	err = errors.Join(err, s.freeRoom(ctx, round))
	if s.failing.Load() {
		if err := s.store.Probe(ctx); err != nil {
			return err
		}
		s.failing.Store(false)
		s.settings.Log.Info("the store takes writes again")
	}
	return err
}
