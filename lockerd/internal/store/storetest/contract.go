// Package storetest checks that a store keeps the contract of [store.Store].
package storetest

import (
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/pad"
)

// Run runs the contract suite. open returns an empty store and closes it when
// the test ends.
func Run(t *testing.T, open func(*testing.T) store.Store) {
	for name, test := range map[string]func(fixture){
		"records come back whole":          recordsComeBackWhole,
		"missing records are not found":    missingRecords,
		"a refusal leaves no trace":        refusalLeavesNoTrace,
		"racing appends make one chain":    racingAppends,
		"racing inserts have one winner":   racingInserts,
		"counts follow states":             countsFollowStates,
		"purge deletes only its blocks":    purgeDeletesBlocks,
		"an upload becomes a pad whole":    uploadBecomesAPad,
		"abandoned uploads are swept":      abandonedUploadsAreSwept,
		"old purged pads are forgotten":    oldPurgedPadsAreForgotten,
		"due pads are found":               duePadsAreFound,
		"revocation moves the epoch":       revocationMovesEpoch,
		"terms keep order and never relax": termsKeepOrder,
	} {
		t.Run(name, func(t *testing.T) { test(fixture{t, open(t)}) })
	}
}

type fixture struct {
	*testing.T
	store store.Store
}

func (f fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func equal[T any](f fixture, what string, want, got T) {
	f.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		f.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func view[T any](f fixture, read func(store.Reader) (T, error)) (result T) {
	f.Helper()
	f.must(f.store.View(f.Context(), func(r store.Reader) (err error) {
		result, err = read(r)
		return err
	}))
	return result
}

func (f fixture) apply(change store.Change) {
	f.Helper()
	f.must(f.store.Update(f.Context(), func(store.Reader) (store.Change, error) { return change, nil }))
}

func (f fixture) pad(id string) store.Pad {
	return view(f, func(r store.Reader) (store.Pad, error) { return r.Pad(id) })
}

func (f fixture) blocks(p store.Pad, from, to, most int) []store.Block {
	return view(f, func(r store.Reader) (blocks []store.Block, err error) {
		err = r.Blocks(p, from, to, func(b store.Block) bool {
			blocks = append(blocks, b)
			return len(blocks) < most
		})
		return blocks, err
	})
}

func extend(p *store.Pad, payload string) store.Block {
	block := store.Block{Seq: p.Blocks, Prev: p.Head}
	// A header may hold bytes that are not UTF-8.
	block.Block = pad.Block{Payload: []byte(payload), ContentType: "text/plain; x=\xff", CreatedAt: 7}
	block.Hash = p.Add(block.Payload)
	return block
}

func newPad(id string, payloads ...string) store.Change {
	change := store.Change{Pad: &store.Pad{
		ID: id, State: pad.Open, WriteKey: pad.DigestOf(id), CreatedAt: 5, ExpiresAt: 1 << 33,
		MaxBlocks: 99, MaxBytes: 999,
	}}
	for _, payload := range payloads {
		change.Blocks = append(change.Blocks, extend(change.Pad, payload))
	}
	return change
}

func recordsComeBackWhole(f fixture) {
	change := newPad("a", "one", "\x00\xff", "three")
	change.Tickets = []store.Ticket{
		{Digest: pad.DigestOf("t1"), Type: pad.ReadOnce, CreatedAt: 1, LeaseStartedAt: 3},
		{Digest: pad.DigestOf("t2"), Type: pad.ReadUnlimited, CreatedAt: 2, RevokedAt: 4},
	}
	change.Requests = []store.Request{{Key: pad.DigestOf("k"), Fingerprint: pad.DigestOf("f"), PadID: "a"}}
	change.Redemptions = []store.Redemption{
		{
			TxHash: [32]byte{1}, Payer: [20]byte{2}, Payers: 2, Units: "1" + fmt.Sprint(math.MaxInt64),
			PadID: "a", CreatedAt: 9,
		},
	}
	f.apply(change)
	f.apply(newPad("b"))

	p, want := f.pad("a"), *change.Pad
	want.Row = p.Row
	equal(f, "pad", want, p)
	equal(f, "blocks", change.Blocks, f.blocks(p, 0, math.MaxInt32, 9))
	equal(f, "range", change.Blocks[1:2], f.blocks(p, 1, 1, 9))
	equal(f, "early stop", change.Blocks[:2], f.blocks(p, 0, 2, 2))
	equal(f, "block after", change.Blocks[1], view(f, func(r store.Reader) (store.Block, error) {
		return r.BlockAfter(p, change.Blocks[0].Hash)
	}))
	equal(f, "tickets", change.Tickets, view(f, func(r store.Reader) ([]store.Ticket, error) {
		return r.Tickets(p, 9)
	}))
	equal(f, "request", change.Requests[0], view(f, func(r store.Reader) (store.Request, error) {
		return r.Request(pad.DigestOf("k"))
	}))
	equal(f, "redemptions", change.Redemptions, view(f, func(r store.Reader) ([]store.Redemption, error) {
		return r.Redemptions([32]byte{1})
	}))
	equal(f, "first page", []store.Pad{p}, view(f, func(r store.Reader) ([]store.Pad, error) { return r.Pads(0, 1) }))
	equal(f, "next page", []store.Pad{f.pad("b")}, view(f, func(r store.Reader) ([]store.Pad, error) {
		return r.Pads(p.Row, 9)
	}))
}

func missingRecords(f fixture) {
	other := newPad("other")
	other.Tickets = []store.Ticket{{Digest: pad.DigestOf("t"), Type: pad.ReadOnce}}
	f.apply(other)
	f.apply(newPad("a", "x"))
	p := f.pad("a")
	f.must(f.store.View(f.Context(), func(r store.Reader) error {
		_, noPad := r.Pad("A")
		_, noBlock := r.BlockAfter(p, p.Head)
		_, noTicket := r.Ticket(p, other.Tickets[0].ID())
		_, noRequest := r.Request(pad.Digest{})
		for i, err := range []error{noPad, noBlock, noTicket, noRequest} {
			if !errors.Is(err, store.ErrNotFound) {
				f.Errorf("lookup %d: got %v, want ErrNotFound", i, err)
			}
		}
		return nil
	}))
}

func race(n int, run func(i int)) {
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() { run(i) })
	}
	group.Wait()
}

func refusalLeavesNoTrace(f fixture) {
	refused := errors.New("refused")
	race(40, func(i int) {
		want := []error{nil, refused}[i%2]
		err := f.store.Update(f.Context(), func(store.Reader) (store.Change, error) {
			return newPad(fmt.Sprint(i), "x"), want
		})
		if !errors.Is(err, want) {
			f.Errorf("update %d: got %v, want %v", i, err, want)
		}
	})
	equal(f, "pads", 20, len(view(f, func(r store.Reader) ([]store.Pad, error) { return r.Pads(0, 99) })))
}

func racingAppends(f fixture) {
	f.apply(newPad("a"))
	race(50, func(i int) {
		if err := f.store.Update(f.Context(), func(r store.Reader) (store.Change, error) {
			p, err := r.Pad("a")
			block := extend(&p, fmt.Sprint(i))
			return store.Change{Pad: &p, Blocks: []store.Block{block}}, err
		}); err != nil {
			f.Error(err)
		}
	})
	p := f.pad("a")
	var chain pad.Chain
	for _, block := range f.blocks(p, 0, 99, 99) {
		equal(f, "hash", chain.Add(block.Payload), block.Hash)
	}
	equal(f, "chain", chain, p.Chain)
	equal(f, "blocks", 50, p.Blocks)
}

func racingInserts(f fixture) {
	taken := errors.New("taken")
	for name, claim := range map[string]func(store.Reader, *store.Change) bool{
		"pad": func(r store.Reader, c *store.Change) bool {
			c.Pad.ID = "same"
			_, err := r.Pad("same")
			return err != nil
		},
		"request": func(r store.Reader, c *store.Change) bool {
			c.Requests = []store.Request{{PadID: c.Pad.ID}}
			_, err := r.Request(pad.Digest{})
			return err != nil
		},
		"redemption": func(r store.Reader, c *store.Change) bool {
			c.Redemptions = []store.Redemption{{Units: "1", PadID: c.Pad.ID}}
			spent, _ := r.Redemptions([32]byte{})
			return len(spent) == 0
		},
	} {
		var winners atomic.Int32
		race(16, func(i int) {
			err := f.store.Update(f.Context(), func(r store.Reader) (store.Change, error) {
				change := newPad(fmt.Sprint(name, i), "x")
				if !claim(r, &change) {
					return store.Change{}, taken
				}
				return change, nil
			})
			if err == nil {
				winners.Add(1)
			} else if !errors.Is(err, taken) {
				f.Error(err)
			}
		})
		equal(f, name+" winners", 1, winners.Load())
	}
	equal(f, "pads", 3, len(view(f, func(r store.Reader) ([]store.Pad, error) { return r.Pads(0, 99) })))
}

func countsFollowStates(f fixture) {
	for id, expiresAt := range map[string]int64{"overdue": 100, "live": 101, "sealed": 100} {
		change := newPad(id, "x")
		change.Pad.ExpiresAt = expiresAt
		f.apply(change)
	}
	sealed := f.pad("sealed")
	sealed.State, sealed.SealedAt = pad.Sealed, 50
	f.apply(store.Change{Pad: &sealed})
	now := time.Unix(100, 0)
	for range 2 {
		stats, err := f.store.Stats(f.Context(), now)
		f.must(err)
		equal(f, "counts", pad.PadCounts{Total: 3, Unsealed: 1, Sealed: 1}, stats.Pads)
		equal(f, "uses space", true, stats.Bytes > 0)
		f.must(f.store.Expire(f.Context(), now))
		f.must(f.store.Probe(f.Context()))
	}
	equal(f, "overdue pad", pad.Expired, f.pad("overdue").State)
	equal(f, "live pad", pad.Open, f.pad("live").State)
	equal(f, "sealed pad", sealed, f.pad("sealed"))
}

func (f fixture) movesEpoch(change store.Change) {
	f.Helper()
	before, _ := f.store.Epoch()
	f.apply(change)
	if after, known := f.store.Epoch(); known && after == before {
		f.Fatal("the epoch did not change")
	}
}

func purgeDeletesBlocks(f fixture) {
	f.apply(newPad("gone", "x", "y"))
	f.apply(newPad("kept", "z"))
	gone := f.pad("gone")
	gone.State = pad.Purged
	f.movesEpoch(store.Change{Pad: &gone})
	f.must(f.store.Reclaim(f.Context()))
	equal(f, "purged pad", gone, f.pad("gone"))
	equal(f, "its blocks", 0, len(f.blocks(gone, 0, 9, 9)))
	equal(f, "other blocks", 1, len(f.blocks(f.pad("kept"), 0, 9, 9)))
}

func revocationMovesEpoch(f fixture) {
	change := newPad("a")
	ticket := store.Ticket{Digest: pad.DigestOf("t"), Type: pad.ReadOnce, CreatedAt: 1}
	change.Tickets = []store.Ticket{ticket}
	f.apply(change)
	p := f.pad("a")
	ticket.LeaseStartedAt, ticket.RevokedAt = 2, 3
	f.movesEpoch(store.Change{Pad: &p, Tickets: []store.Ticket{ticket}})
	equal(f, "ticket", ticket, view(f, func(r store.Reader) (store.Ticket, error) { return r.Ticket(p, ticket.ID()) }))
}

func termsKeepOrder(f fixture) {
	f.apply(store.Change{Prices: []store.Price{{Since: 9, Units: 1}}, NotBefore: 50})
	f.apply(store.Change{Prices: []store.Price{{Since: 9, Units: 2}, {Since: 3, Units: 7}}, NotBefore: 40})
	equal(f, "terms", store.Terms{Prices: []store.Price{{Since: 3, Units: 7}, {Since: 9, Units: 2}}, NotBefore: 50},
		view(f, store.Reader.Terms))
}
