//go:build unix

package cluster_test

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/internal/test/testpg"
	"github.com/padlock-kit/padlock/pad"
)

func TestRequestsGet503UntilTheDatabaseIsBack(t *testing.T) {
	t.Parallel()
	server := testpg.Start(t)
	// The password comes as deploy/cluster.yml passes it.
	c := start(t, strings.Replace(server.URL, ":"+testpg.Password, "", 1), 2, "PGPASSWORD="+testpg.Password)
	sent := c.deposit(c.direct[0], client.DepositOptions{})
	c.everyDaemonAnswers(200, sent.Link)

	server.Stop()
	c.everyDaemonAnswers(503, sent.Link)
	c.expectStatuses(c.tally(40, func(_ int, daemon *client.Client) error {
		_, err := daemon.Create(t.Context(), client.CreateOptions{})
		return err
	}), map[int]int{http.StatusServiceUnavailable: 40})

	server.Restart()
	for i, daemon := range c.daemons {
		c.awaitHealth(daemon.URL)
		c.until("a write works", func() bool {
			_, err := c.direct[i].Create(t.Context(), client.CreateOptions{})
			return err == nil
		})
	}
}

// load is writers that never pause, and their record of what was acknowledged.
type load struct {
	edge   *client.Client
	writes atomic.Int64
	mutex  sync.Mutex
	pads   []pad.Link
}

// deposit and fill each write one pad, whose payloads are unique to label.
func (l *load) deposit(ctx context.Context, label string) (pad.Link, error) {
	blocks := []pad.Block{envelope(), text(label)}
	if l.writes.Load()%16 == 0 { // Some deposits are large enough to be stored in several batches.
		blocks = append(blocks, slices.Repeat([]pad.Block{text(strings.Repeat("x", pad.MaxBlockBytes))}, 20)...)
	}
	receipt, err := l.edge.Deposit(ctx, blocks, client.DepositOptions{})
	l.writes.Add(1)
	return receipt.Link, err
}

func (l *load) fill(ctx context.Context, label string) (pad.Link, error) {
	created, err := l.edge.Create(ctx, client.CreateOptions{})
	var head pad.Hash
	for seq, block := 0, envelope(); err == nil && seq < 10; seq, block = seq+1, text(fmt.Sprint(label, seq)) {
		_, err = l.edge.Append(ctx, created.PadID, created.WriteKey, block, &head)
		head = head.Next(block.Payload)
		l.writes.Add(1)
	}
	if err == nil {
		_, err = l.edge.Seal(ctx, created.PadID, created.WriteKey, &head)
	}
	return l.edge.Link(created.PadID, created.ReadTicket, head), err
}

// run starts the writers. Each finishes its pad before stop returns.
func (l *load) run(t *testing.T, writers int) (stop func()) {
	var stopping atomic.Bool
	var group sync.WaitGroup
	for i := range writers {
		write := []func(context.Context, string) (pad.Link, error){l.deposit, l.fill}[i%2]
		group.Go(func() {
			for n := 0; !stopping.Load(); n++ {
				link, err := write(t.Context(), fmt.Sprintf("writer %d, pad %d, ", i, n))
				if err != nil {
					t.Errorf("a writer saw a failure: %v", err)
					return
				}
				l.mutex.Lock()
				l.pads = append(l.pads, link)
				l.mutex.Unlock()
			}
		})
	}
	return func() {
		stopping.Store(true)
		group.Wait()
	}
}

func TestNoWriteIsLostOrDoubledThroughFailures(t *testing.T) {
	t.Parallel()
	server := testpg.Start(t)
	c := start(t, server.URL, 2)
	l := &load{edge: c.edge()}
	stop := l.run(t, 12)
	defer stop()
	carryOn := func() {
		target := l.writes.Load() + 150
		c.until("the writers make progress", func() bool { return l.writes.Load() >= target })
	}
	for _, fail := range []func(){
		c.daemons[0].Kill,
		func() { c.daemons[0].Restart(); server.Crash(); server.Restart() },
		func() { c.daemons[1].Kill(); server.Restart() },
	} {
		carryOn()
		fail()
	}
	carryOn()
	stop()

	// The head was computed by the writer, so a lost or doubled block cannot match it.
	c.expectStatuses(c.tally(8, func(reader int, _ *client.Client) (err error) {
		for i := reader; err == nil && i < len(l.pads); i += 8 {
			_, err = l.edge.ReadLink(t.Context(), l.pads[i], nil)
		}
		return err
	}), map[int]int{200: 8})
	c.daemons[1].Restart()
	withDemo := int64(len(l.pads) + 1)
	c.expectPads(pad.PadCounts{Total: withDemo, Sealed: withDemo})
	t.Logf("%d writes to %d pads; %s", l.writes.Load(), len(l.pads), c.lockerd("check"))
}

// BenchmarkCluster drives two daemons through the edge with 32 clients.
func BenchmarkCluster(b *testing.B) {
	c := start(b, testpg.Start(b).URL, 2, "LOCKER_MAX_PAD_BYTES=67108864")
	edge, kilobyte := c.edge(), pad.Block{Payload: bytes.Repeat([]byte("x"), 1024)}
	measure := func(name string, newClient func(context.Context) func() error) {
		b.Run(name, func(b *testing.B) {
			var started atomic.Int64
			race(32, func(int) {
				for request := newClient(b.Context()); started.Add(1) <= int64(b.N); {
					if err := request(); err != nil {
						b.Error(err)
						return
					}
				}
			})
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "requests/s")
		})
	}
	measure("append", func(ctx context.Context) func() error {
		var created pad.Created
		var chain pad.Chain
		return func() (err error) {
			block := kilobyte
			if chain.Blocks%pad.MaxBlocks == 0 {
				block, chain = envelope(), pad.Chain{}
				if created, err = edge.Create(ctx, client.CreateOptions{MaxBlocks: pad.MaxBlocks}); err != nil {
					return err
				}
			}
			_, err = edge.Append(ctx, created.PadID, created.WriteKey, block, &chain.Head)
			chain.Add(block.Payload)
			return err
		}
	})
	measure("deposit", func(ctx context.Context) func() error {
		return func() error {
			_, err := edge.Deposit(ctx, []pad.Block{envelope(), kilobyte}, client.DepositOptions{})
			return err
		}
	})
	link := c.deposit(edge, client.DepositOptions{}).Link
	measure("read", func(ctx context.Context) func() error {
		return func() error {
			_, err := edge.ReadLink(ctx, link, nil)
			return err
		}
	})
}
