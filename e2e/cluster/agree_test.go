//go:build unix

package cluster_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum/common"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/internal/test/paytest"
	"github.com/padlock-kit/padlock/internal/test/testdaemon"
	"github.com/padlock-kit/padlock/internal/test/testpg"
	"github.com/padlock-kit/padlock/pad"
)

func TestDaemonsAgree(t *testing.T) {
	t.Parallel()
	server := testpg.Start(t)
	for name, test := range map[string]func(*testing.T, string){
		"on the schema and the demo": startTogether,
		"on a chain and its quotas":  racingAppends,
		"on a retried request":       retriesLandAnywhere,
		"on who may read":            accessEndsEverywhere,
		"on payments":                paymentsAreRedeemedOnce,
		"on an imported store":       importKeepsEverything,
	} {
		t.Run(name, func(t *testing.T) { test(t, server.Schema(t)) })
	}
}

func (c *cluster) expectStatuses(got, want map[int]int) {
	c.Helper()
	if !maps.Equal(got, want) {
		c.Errorf("got the statuses %v, want %v", got, want)
	}
}

func (c *cluster) expectPads(want pad.PadCounts) {
	c.Helper()
	for i, daemon := range c.direct {
		if health, err := daemon.Health(c.Context()); health.Pads != want {
			c.Errorf("daemon %d counts %+v, want %+v: %v", i, health.Pads, want, err)
		}
	}
}

func startTogether(t *testing.T, url string) {
	c := start(t, url, 4)
	_, demo := pad.Demo()
	c.everyDaemonAnswers(200, pad.Link{PadID: pad.DemoID, Head: demo.Head})
	c.expectPads(pad.PadCounts{Total: 1, Sealed: 1})
}

func racingAppends(t *testing.T, url string) {
	c := start(t, url, 2)
	// The first pad runs out of blocks, and the second out of bytes.
	for _, quota := range []struct{ maxBlocks, size, fit int }{{21, 10, 20}, {99, 20_000, 13}} {
		created, err := c.direct[0].Create(t.Context(), client.CreateOptions{MaxBlocks: quota.maxBlocks})
		c.must(err)
		_, err = c.direct[1].Append(t.Context(), created.PadID, created.WriteKey, envelope(), nil)
		c.must(err)
		acknowledged := make([]pad.Appended, 40)
		c.expectStatuses(c.tally(40, func(i int, daemon *client.Client) (err error) {
			acknowledged[i], err = daemon.Append(t.Context(), created.PadID, created.WriteKey,
				text(fmt.Sprintf("%*d", quota.size, i)), nil)
			return err
		}), map[int]int{200: quota.fit, 409: 40 - quota.fit})

		read, err := c.direct[0].Read(t.Context(), created.PadID, client.ReadOptions{WriteKey: created.WriteKey})
		c.must(err)
		blocks := read.Blocks()
		if len(blocks) != quota.fit+1 {
			t.Fatalf("the pad has %d blocks", len(blocks))
		}
		for _, appended := range acknowledged {
			if appended.Seq > 0 && blocks[appended.Seq].Hash != appended.CurrHash {
				t.Errorf("block %d is not the one acknowledged", appended.Seq)
			}
		}
	}
}

func retriesLandAnywhere(t *testing.T, url string) {
	c := start(t, url, 2)
	key, answers := pad.NewSecret(), make([]pad.Created, 16)
	c.expectStatuses(c.tally(16, func(i int, daemon *client.Client) (err error) {
		answers[i], err = daemon.Create(t.Context(), client.CreateOptions{IdempotencyKey: key})
		return err
	}), map[int]int{200: 16})
	created := answers[0]
	if distinct := slices.Compact(answers); len(distinct) != 1 {
		t.Fatalf("one key made %v", distinct)
	}
	head := pad.Hash{}.Next(envelope().Payload)
	c.expectStatuses(c.tally(16, func(_ int, daemon *client.Client) error {
		_, err := daemon.Append(t.Context(), created.PadID, created.WriteKey, envelope(), &pad.Hash{})
		if err == nil {
			_, err = daemon.Seal(t.Context(), created.PadID, created.WriteKey, &head)
		}
		return err
	}), map[int]int{200: 16})
	c.expectPads(pad.PadCounts{Total: 2, Sealed: 2})
}

func accessEndsEverywhere(t *testing.T, url string) {
	c := start(t, url, 2, "LOCKER_READ_LEASE_SECONDS=1")
	leased := c.deposit(c.direct[0], client.DepositOptions{TicketType: pad.ReadOnce})
	opened, err := c.direct[0].ReadLink(t.Context(), leased.Link, nil)
	c.must(err)

	revoked := c.deposit(c.direct[0], client.DepositOptions{})
	c.everyDaemonAnswers(200, revoked.Link)
	_, err = c.direct[1].Revoke(t.Context(), revoked.Link.PadID, revoked.WriteKey,
		pad.TicketID(pad.DigestOf(revoked.Link.Ticket)))
	c.must(err)
	c.everyDaemonAnswers(401, revoked.Link)

	purged := c.deposit(c.direct[1], client.DepositOptions{})
	c.everyDaemonAnswers(200, purged.Link)
	c.lockerd("purge", purged.Link.PadID, "--yes")
	c.everyDaemonAnswers(410, purged.Link)
	c.lockerd("check")

	// The second daemon has not seen this ticket before.
	c.until("the lease is over", func() bool { return time.Now().Unix() > opened.Access().LeaseExpiresAt })
	c.everyDaemonAnswers(403, leased.Link)
}

func charging(node *paytest.Node) []string {
	return []string{"LOCKER_MODE=txid", "PAYMENT_WALLET_ADDRESS=" + paytest.Wallet, "BASE_RPC_URL=" + node.URL}
}

func paymentsAreRedeemedOnce(t *testing.T, url string) {
	node := paytest.Start(t)
	c := start(t, url, 2, charging(node)...)
	redeem := func(hash common.Hash, key string) map[int]int {
		return c.tally(24, func(_ int, daemon *client.Client) error {
			_, err := daemon.Create(t.Context(), client.CreateOptions{PaymentProof: hash.Hex(), IdempotencyKey: key})
			return err
		})
	}
	payer := common.Address{1}
	c.expectStatuses(redeem(node.Pay(payer, 2000), ""), map[int]int{200: 1, 409: 23})
	c.expectStatuses(redeem(node.Pay(payer, 2000), pad.NewSecret()), map[int]int{200: 24})
	bundle := node.Mine(time.Now(), paytest.Transfer(payer, 2000), paytest.Transfer(common.Address{2}, 2000),
		paytest.Transfer(common.Address{3}, 2001))
	c.expectStatuses(redeem(bundle, ""), map[int]int{200: 2, 409: 22})
	c.expectPads(pad.PadCounts{Total: 5, Unsealed: 4, Sealed: 1})

	// This is the step after a restore, as docs/cluster.md gives it.
	forgotten := node.Mine(time.Now().Add(-time.Minute), paytest.Transfer(payer, 2000))
	testpg.Exec(t, url, "UPDATE terms SET not_before = extract(epoch FROM now())")
	c.expectStatuses(redeem(forgotten, ""), map[int]int{402: 24})
}

func importKeepsEverything(t *testing.T, url string) {
	node := paytest.Start(t)
	c, old := start(t, url, 2, charging(node)...), testdaemon.Start(t, charging(node)...)
	order := client.DepositOptions{
		PaymentProof: node.Pay(common.Address{1}, 2000).Hex(), IdempotencyKey: pad.NewSecret(),
	}
	sent := c.deposit(c.connect(old.URL, -1), order)
	old.Stop()
	c.lockerd("import", old.DBPath)
	c.lockerd("check")

	c.everyDaemonAnswers(200, sent.Link)
	if again := c.deposit(c.direct[1], order); again.WriteKey != sent.WriteKey {
		t.Error("the idempotency key was not imported")
	}
	if _, err := c.direct[0].Create(t.Context(),
		client.CreateOptions{PaymentProof: order.PaymentProof}); status(err) != 409 {
		t.Errorf("a replay got %v", err)
	}
}
