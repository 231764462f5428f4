package main

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/pad"
)

const smallStore = 1000

// fill makes a store with this many pads, one in ten of them still open, and returns the sealed ones.
func (b *bench) fill(name string, pads int, blocks []pad.Block) ([]pad.Link, error) {
	daemon, err := b.startDaemon("LOCKER_DB_PATH=" + name)
	if err != nil {
		return nil, err
	}
	defer daemon.stop()
	writer, err := client.New(client.Config{URL: daemon.url})
	if err != nil {
		return nil, err
	}
	sealed := make([]pad.Link, pads-pads/10)
	group, ctx := errgroup.WithContext(b.ctx)
	group.SetLimit(128)
	for n := 0; n < pads && ctx.Err() == nil; n++ {
		group.Go(func() error {
			if n >= len(sealed) {
				_, err := writer.Create(ctx, client.CreateOptions{TTLSeconds: pad.MaxTTLSeconds})
				return err
			}
			receipt, err := writer.Deposit(ctx, blocks, client.DepositOptions{})
			sealed[n] = receipt.Link
			return err
		})
	}
	return sealed, group.Wait()
}

// coldReads skips the envelope: the daemon caches only pads that were read whole.
func coldReads(pads []pad.Link) workload {
	return func(c *conn, _ int) (func() error, error) {
		return func() error {
			link := pads[rand.IntN(len(pads))]
			reply, err := c.do(200, "GET /v1/pads/"+link.PadID+"/blocks?from=1", bearer(link.Ticket), nil)
			return mentions(reply, err, link.Head)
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
	blocks, _ := chainOf(1, 1024)
	few, fewErr := b.fill("small.db", smallStore, blocks)
	many, manyErr := b.fill("large.db", b.pads, blocks)
	if err := errors.Join(fewErr, manyErr); err != nil {
		return err
	}
	versus := func(work string) row {
		return row{
			name: fmt.Sprintf("%s, %d pads", work, b.pads), against: fmt.Sprint(smallStore, " pads"), target: 1 / 1.5,
		}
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
	smallReads, largeReads := b.load(small, usualClients, coldReads(few)), b.load(large, usualClients, coldReads(many))
	return errors.Join(
		b.compare(versus("Health"), large, b.load(small, usualClients, health), b.load(large, usualClients, health)),
		b.compare(versus("Cold read, file as found"), large, smallReads, largeReads),
		b.compare(versus("Cold read, file in memory"), large, smallReads, b.afterReading("large.db", largeReads)),
		b.compare(versus("Append"), large, b.load(small, usualClients, appends(1024)),
			b.load(large, usualClients, appends(1024))),
	)
}
