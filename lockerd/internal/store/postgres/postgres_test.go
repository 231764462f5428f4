//go:build unix

package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/padlock-kit/padlock/internal/test/testpg"
	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/lockerd/internal/store/postgres"
	"github.com/padlock-kit/padlock/lockerd/internal/store/storetest"
	"github.com/padlock-kit/padlock/pad"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t testing.TB, url string) *postgres.Store {
	t.Helper()
	s, err := postgres.Open(t.Context(), url, postgres.Options{})
	must(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func create(ctx context.Context, s store.Store, id string, blocks, size int) error {
	change := store.Change{Pad: &store.Pad{ID: id, State: pad.Open, ExpiresAt: 100}}
	for range blocks {
		change.Blocks = append(change.Blocks, nextBlock(change.Pad, size))
	}
	return s.Update(ctx, func(store.Reader) (store.Change, error) { return change, nil })
}

func nextBlock(p *store.Pad, size int) store.Block {
	block := store.Block{Seq: p.Blocks, Prev: p.Head, Block: pad.Block{Payload: make([]byte, size)}}
	block.Hash = p.Add(block.Payload)
	return block
}

func change(ctx context.Context, s store.Store, id string, edit func(*store.Pad) []store.Block) error {
	return s.Update(ctx, func(r store.Reader) (store.Change, error) {
		p, err := r.Pad(id)
		return store.Change{Pad: &p, Blocks: edit(&p)}, err
	})
}

func appendKilobyte(p *store.Pad) []store.Block { return []store.Block{nextBlock(p, 1024)} }

func stats(t *testing.T, s store.Store) store.Stats {
	t.Helper()
	stats, err := s.Stats(t.Context(), time.Unix(0, 0))
	must(t, err)
	return stats
}

func TestStore(t *testing.T) {
	t.Parallel()
	server := testpg.Start(t)
	t.Run("contract", func(t *testing.T) {
		storetest.Run(t, func(t *testing.T) store.Store { return open(t, server.Schema(t)+"&pool_max_conns=6") })
	})
	for name, test := range map[string]func(*testing.T, string){
		"daemons start together":            daemonsStartTogether,
		"a newer schema is refused":         newerSchemaIsRefused,
		"blocks come back across pages":     blocksCrossPages,
		"a view is one snapshot":            viewIsOneSnapshot,
		"a failed read stops the write":     failedReadStopsWrite,
		"locked pads hold up no other":      lockedPadsHoldUpNoOther,
		"writes share commits":              writesShareCommits,
		"a member's writes share commits":   membersWritesShareCommits,
		"a locked member holds up no other": lockedMemberHoldsUpNoOther,
		"a bad write fails no other":        badWriteFailsNoOther,
		"a slow write holds up no other":    slowWriteHoldsUpNoOther,
		"format 1 is migrated":              formatOneIsMigrated,
		"purging frees quota":               purgingFreesQuota,
		"racing expiry counts a pad once":   racingExpiry,
	} {
		t.Run(name, func(t *testing.T) { test(t, server.Schema(t)) })
	}
}

func daemonsStartTogether(t *testing.T, url string) {
	const daemons = 4
	var group sync.WaitGroup
	for i := range int64(daemons) {
		group.Go(func() {
			s, err := postgres.Open(t.Context(), url, postgres.Options{})
			if err == nil {
				defer s.Close()
				err = s.Update(t.Context(), func(r store.Reader) (store.Change, error) {
					terms, err := r.Terms()
					return store.Change{Prices: []store.Price{{Since: int64(len(terms.Prices)), Units: i}}}, err
				})
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	must(t, open(t, url).View(t.Context(), func(r store.Reader) error {
		terms, err := r.Terms()
		if len(terms.Prices) != daemons {
			t.Errorf("a daemon's price was overwritten: %v", terms.Prices)
		}
		return err
	}))
}

func newerSchemaIsRefused(t *testing.T, url string) {
	open(t, url)
	testpg.Exec(t, url, "INSERT INTO padlock_schema VALUES (999)")
	if _, err := postgres.Open(t.Context(), url, postgres.Options{}); err == nil ||
		!strings.Contains(err.Error(), "upgrade lockerd") {
		t.Errorf("got %v", err)
	}
}

func blocksCrossPages(t *testing.T, url string) {
	s := open(t, url)
	for _, shape := range []struct{ blocks, size int }{{1025, 1}, {512, 1}, {9, 64 << 10},
		{8, 64 << 10}, {20, 50_000}} {
		id := fmt.Sprint(shape)
		must(t, create(t.Context(), s, id, shape.blocks, shape.size))
		must(t, s.View(t.Context(), func(r store.Reader) error {
			p, _ := r.Pad(id)
			var chain pad.Chain
			err := r.Blocks(p, math.MinInt, math.MaxInt, func(b store.Block) bool {
				return chain.Add(b.Payload) == b.Hash
			})
			if chain != p.Chain {
				t.Errorf("%v: read %d blocks", shape, chain.Blocks)
			}
			return err
		}))
	}
}

func viewIsOneSnapshot(t *testing.T, url string) {
	s, other := open(t, url), open(t, url)
	must(t, create(t.Context(), s, "a", 1, 1))
	must(t, s.View(t.Context(), func(r store.Reader) error {
		before, _ := r.Pad("a")
		must(t, change(t.Context(), other, "a", appendKilobyte))
		after, err := r.Pad("a")
		if after != before {
			t.Error("a later append showed in the view")
		}
		return err
	}))
}

func failedReadStopsWrite(t *testing.T, url string) {
	s := open(t, url)
	err := s.Update(t.Context(), func(r store.Reader) (store.Change, error) {
		_, _ = r.Pad("\x00") // which PostgreSQL refuses
		return store.Change{Pad: &store.Pad{ID: "a", State: pad.Open}}, nil
	})
	if pads := stats(t, s).Pads.Total; err == nil || pads != 0 {
		t.Errorf("got %v and %d pads", err, pads)
	}
}

func lockedPadsHoldUpNoOther(t *testing.T, url string) {
	const locked, writers = 6, 48
	s := open(t, url+"&pool_max_conns=4")
	for i := range locked + 1 {
		must(t, create(t.Context(), s, fmt.Sprint(i), 0, 0))
	}
	var group sync.WaitGroup
	var waiting atomic.Int32
	must(t, open(t, url).Update(t.Context(), func(r store.Reader) (store.Change, error) {
		_, err := r.Pads(0, locked)
		arrived := make(chan struct{}, writers)
		for i := range writers {
			group.Go(func() {
				waiting.Add(1)
				defer waiting.Add(-1)
				arrived <- struct{}{}
				err := change(t.Context(), s, fmt.Sprint(i%locked), appendKilobyte)
				if err != nil && !errors.Is(err, store.ErrBusy) {
					t.Error(err)
				}
			})
		}
		for range writers {
			<-arrived
		}
		must(t, change(t.Context(), s, fmt.Sprint(locked), appendKilobyte))
		if waiting.Load() < writers {
			t.Error("the free pad had to wait until other writers gave up")
		}
		return store.Change{}, err
	}))
	group.Wait()
}

func formatOneIsMigrated(t *testing.T, url string) {
	script, err := os.ReadFile("migrations/001_pads.sql")
	must(t, err)
	testpg.Exec(t, url, string(script)+`;
		CREATE TABLE padlock_schema (version integer PRIMARY KEY); INSERT INTO padlock_schema VALUES (1);
		INSERT INTO pads VALUES (DEFAULT, 1, 2, 3, 99, 1, 9, 1, 'kept', 'sealed', sha256('k'), sha256('h')),
			(DEFAULT, 1, 2, 3, 99, 1, 9, 1, 'gone', 'purged', sha256('k'), sha256('h'));
		INSERT INTO blocks VALUES (1, 1, 0, sha256('p'), sha256('h'), 'text/plain', 'x');
		INSERT INTO tickets SELECT key, 1, 0, 0, 't', 'read_once', sha256('t') FROM pads;
		INSERT INTO requests SELECT sha256(id::bytea), sha256('f'), id FROM pads;
		UPDATE totals SET pads = 2, sealed = 1, bytes = 1401 WHERE slot = 7`)
	s := open(t, url)
	must(t, s.View(t.Context(), func(r store.Reader) error {
		p, padErr := r.Pad("kept")
		_, ticketErr := r.Ticket(p, "t")
		_, requestErr := r.Request(pad.DigestOf("kept"))
		block, err := r.BlockAfter(p, pad.Hash(pad.DigestOf("p")))
		if string(block.Payload) != "x" || p.State != pad.Sealed || p.DeleteAt != 0 {
			t.Errorf("got %+v with %+v", p, block)
		}
		return errors.Join(padErr, ticketErr, requestErr, err)
	}))
	must(t, change(t.Context(), s, "kept", func(p *store.Pad) []store.Block { p.State = pad.Purged; return nil }))
	if got := stats(t, s); got != (store.Stats{Pads: pad.PadCounts{Total: 2}}) {
		t.Errorf("with every pad purged: %+v", got)
	}
}

func purgingFreesQuota(t *testing.T, url string) {
	s := open(t, url)
	must(t, create(t.Context(), s, "a", 4, 50_000))
	must(t, change(t.Context(), s, "a", appendKilobyte))
	full := stats(t, s)
	must(t, change(t.Context(), s, "a", func(p *store.Pad) []store.Block { p.State = pad.Purged; return nil }))
	if purged := stats(t, s); full.Bytes < 201_024 || purged.Bytes > 1000 || purged.Pads != (pad.PadCounts{Total: 1}) {
		t.Errorf("before the purge %+v, after it %+v", full, purged)
	}
}

func racingExpiry(t *testing.T, url string) {
	s := open(t, url)
	for i := range 30 {
		must(t, create(t.Context(), s, fmt.Sprint(i), 0, 0))
	}
	var group sync.WaitGroup
	for _, daemon := range []store.Store{s, open(t, url), open(t, url)} {
		group.Go(func() {
			if err := daemon.Expire(t.Context(), time.Unix(100, 0)); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	if got := stats(t, s).Pads; got != (pad.PadCounts{Total: 30}) {
		t.Errorf("got %+v", got)
	}
}

func TestWritesOutliveACrashAndTheStoreRecovers(t *testing.T) {
	t.Parallel()
	server := testpg.Start(t)
	// The store must override a server that prefers speed.
	testpg.Exec(t, server.URL, "ALTER ROLE padlock SET synchronous_commit = off")
	s := open(t, server.URL)
	must(t, create(t.Context(), s, "a", 1, 1))
	server.Crash()
	for _, err := range []error{create(t.Context(), s, "b", 1, 1), create(t.Context(), s, "b", 1, 1),
		s.Probe(t.Context())} {
		if err == nil || strings.Contains(err.Error(), testpg.Password) {
			t.Errorf("with the server down: %v", err)
		}
	}
	server.Restart()
	must(t, change(t.Context(), s, "a", appendKilobyte))
	must(t, s.Probe(t.Context()))

	testpg.Exec(t, server.URL, "ALTER SYSTEM SET fsync = off")
	server.Restart()
	if _, err := postgres.Open(t.Context(), server.URL, postgres.Options{}); err == nil ||
		!strings.Contains(err.Error(), "fsync") {
		t.Errorf("with fsync off: %v", err)
	}
	vouchedFor, err := postgres.Open(t.Context(), server.URL, postgres.Options{Durable: true})
	must(t, err)
	must(t, vouchedFor.Close())
}

func TestErrorsNeverHoldThePassword(t *testing.T) {
	t.Parallel()
	// The listener never answers, like a server that has frozen.
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer silent.Close()
	for _, form := range []string{
		"postgres://u:hunter2@%s/db?sslmode=disable", "postgres://u:x@hunter2@%s/db", "postgres://u:1/hunter2@%s/db",
		"postgres://u:hunter2%%zz@%s/db", "postgres://%s/db?password=hunter2&sslmode=maybe", "mysql://u:hunter2@%s/db",
	} {
		_, err := postgres.Open(t.Context(), fmt.Sprintf(form, silent.Addr()), postgres.Options{})
		if err == nil || strings.Contains(err.Error(), "hunter2") ||
			!strings.Contains(err.Error(), "LOCKER_DATABASE_URL") {
			t.Errorf("%s: got %v", form, err)
		}
	}
}

func TestAWriteThatCannotGetItsTurnIsBusy(t *testing.T) {
	t.Parallel()
	url := testpg.Start(t).URL + "&pool_max_conns=1"
	s, other := open(t, url), open(t, url)
	must(t, create(t.Context(), s, "a", 0, 0))
	must(t, change(t.Context(), s, "a", func(*store.Pad) []store.Block {
		// The first has no connection left, and the second finds the pad locked.
		var group sync.WaitGroup
		for i, daemon := range []store.Store{s, other} {
			group.Go(func() {
				if err := errors.Join(daemon.Probe(t.Context()),
					daemon.Expire(t.Context(), time.Unix(100, 0))); err != nil {
					t.Errorf("daemon %d is unhealthy: %v", i, err)
				}
				if err := change(t.Context(), daemon, "a", appendKilobyte); !errors.Is(err, store.ErrBusy) {
					t.Errorf("daemon %d: got %v, want ErrBusy", i, err)
				}
			})
		}
		group.Wait()
		return nil
	}))
}

func BenchmarkAppend(b *testing.B) {
	s := open(b, testpg.Start(b).URL)
	var writers atomic.Int64
	b.SetParallelism(16)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		id := fmt.Sprint(writers.Add(1))
		err := create(b.Context(), s, id, 0, 0)
		for err == nil && pb.Next() {
			err = change(b.Context(), s, id, appendKilobyte)
		}
		if err != nil {
			b.Error(err)
		}
	})
}
