package main

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/padlock-kit/padlock/lockerd/store"
	"github.com/padlock-kit/padlock/lockerd/store/sqlite"
	"github.com/padlock-kit/padlock/pad"
)

const smallStore = 1000

// storedID is the id, and the ticket, of the nth pad that fill makes.
func storedID(n int) string {
	digest := sha256.Sum256([]byte(strconv.Itoa(n)))
	return hex.EncodeToString(digest[:16])
}

// fill makes a store of pads with these blocks, one in ten of them still open.
// It writes to the store directly, which is several times as fast as HTTP.
func (b *bench) fill(name string, pads int, blocks []pad.Block, chain pad.Chain) error {
	file, err := sqlite.Open(filepath.Join(b.dir, name), sqlite.Options{})
	if err != nil {
		return err
	}
	stored := make([]store.Block, len(blocks))
	for seq, block := range blocks {
		if stored[seq] = (store.Block{Seq: seq, Block: block}); seq > 0 {
			stored[seq].Prev = blocks[seq-1].Hash
		}
	}
	const writers = 1000
	var group errgroup.Group
	for first := range writers {
		group.Go(func() (err error) {
			for n := first; n < pads && err == nil; n += writers {
				now := time.Now().Unix()
				p := store.Pad{ID: storedID(n), State: pad.Sealed, CreatedAt: now, SealedAt: now, ExpiresAt: now + pad.MaxTTLSeconds, Chain: chain}
				if n%10 == 0 {
					p.State, p.SealedAt = pad.Open, 0
				}
				err = file.Update(b.ctx, func(store.Reader) (store.Change, error) {
					return store.Change{Pad: &p, Blocks: stored, Tickets: []store.Ticket{{Digest: pad.DigestOf(p.ID), Type: pad.ReadUnlimited}}}, nil
				})
			}
			return err
		})
	}
	return errors.Join(group.Wait(), file.Close())
}

// coldReads skips the envelope: the daemon caches only pads that were read whole.
func coldReads(pads int, head pad.Hash) workload {
	return func(c *conn, _ int) (func() error, error) {
		return func() error {
			id := storedID(rand.IntN(pads))
			reply, err := c.do(200, "GET /v1/pads/"+id+"/blocks?from=1", bearer(id), nil)
			return mentions(reply, err, head)
		}, nil
	}
}

// afterReading first brings a file into the system's cache, which may have dropped it.
func (b *bench) afterReading(name string, measure func() (result, error)) func() (result, error) {
	return func() (result, error) {
		file, err := os.Open(filepath.Join(b.dir, name))
		if err != nil {
			return result{}, err
		}
		defer file.Close()
		if _, err := io.Copy(io.Discard, file); err != nil {
			return result{}, err
		}
		return measure()
	}
}

func (b *bench) scaleRows() error {
	blocks, chain := chainOf(1, 1024)
	if err := errors.Join(b.fill("small.db", smallStore, blocks, chain), b.fill("large.db", b.pads, blocks, chain)); err != nil {
		return err
	}
	versus := func(work string) row {
		return row{name: fmt.Sprintf("%s, %d pads", work, b.pads), against: fmt.Sprint(smallStore, " pads"), target: 1 / 1.5}
	}
	startUps := func(name string) func() (result, error) {
		return func() (result, error) {
			return repeat(9, func() (time.Duration, error) {
				daemon, err := b.startDaemon("LOCKER_DB_PATH=" + name)
				if err != nil {
					return 0, err
				}
				daemon.stop()
				return daemon.startUp, nil
			})
		}
	}
	startErr := b.compare(versus("Start-up"), nil, startUps("small.db"), startUps("large.db"))
	small, smallErr := b.startDaemon("LOCKER_DB_PATH=small.db")
	large, err := b.startDaemon("LOCKER_DB_PATH=large.db")
	if err := errors.Join(startErr, smallErr, err); err != nil {
		return err
	}
	health := plain(200, "GET /health", nil)
	smallReads, largeReads := b.load(small, usualClients, coldReads(smallStore, chain.Head)), b.load(large, usualClients, coldReads(b.pads, chain.Head))
	return errors.Join(
		b.compare(versus("Health"), large, b.load(small, usualClients, health), b.load(large, usualClients, health)),
		b.compare(versus("Cold read, file as found"), large, smallReads, largeReads),
		b.compare(versus("Cold read, file in memory"), large, smallReads, b.afterReading("large.db", largeReads)),
		b.compare(versus("Append"), large, b.load(small, usualClients, appends(1024)), b.load(large, usualClients, appends(1024))),
	)
}
