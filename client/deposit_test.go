package client_test

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/internal/test/testdaemon"
	"github.com/padlock-kit/padlock/internal/test/testproxy"
	"github.com/padlock-kit/padlock/pad"
)

func TestAHandoffArrivesOnEitherDaemon(t *testing.T) {
	t.Parallel()
	daemon := testdaemon.Start(t)
	blocks := blocksOf("naïve ✓", "\x00\xff", strings.Repeat("x", pad.MaxBlockBytes))
	for name, layers := range generations {
		c, proxy := through(t, daemon.URL, layers...)
		var sent, received atomic.Int64
		receipt := must(c.Deposit(t.Context(), blocks, client.DepositOptions{
			Progress: func(done, _ int64) { sent.Store(done) },
		}))
		verified := must(c.ReadLink(t.Context(), receipt.Link, func(done, _ int64) { received.Store(done) }))
		if !samePayloads(verified.Blocks(), blocks) || verified.Verdict() != client.TrustedHeadMatch ||
			!verified.Sealed() ||
			verified.Blocks()[1].ContentType != "text/plain" || verified.Access().TicketType != pad.ReadUnlimited {
			t.Errorf("%s: got %.500v", name, verified)
		}
		if min(sent.Load(), received.Load()) < verified.Manifest().TotalBytes {
			t.Errorf("%s: progress stopped at %d and %d", name, sent.Load(), received.Load())
		}
		if requests := len(proxy.Requests("")); layers == nil && requests != 3 {
			t.Errorf("health, deposit and export took %d requests", requests)
		}
	}
}

func TestABadDepositSendsNoWrite(t *testing.T) {
	t.Parallel()
	c, proxy := through(t, testdaemon.Start(t, "LOCKER_MAX_DEPOSIT_BYTES=256KiB").URL)
	full := strings.Repeat("x", pad.MaxBlockBytes)
	for want, call := range map[string]struct {
		blocks  []pad.Block
		options client.DepositOptions
	}{
		"at least its envelope":  {},
		"invalid envelope":       {blocks: blocksOf("{}")[1:]},
		"not 0":                  {blocks: blocksOf("")},
		"not 65537":              {blocks: blocksOf(full + "x")},
		"the limit is 262144":    {blocks: blocksOf(full, full, full, full)},
		"4096 blocks":            {blocks: blocksOf(slices.Repeat([]string{"x"}, pad.MaxBlocks)...)},
		"control character":      {blocks: append(blocksOf(), pad.Block{Payload: []byte("x"), ContentType: "a\nb"})},
		"ttl_seconds":            {blocksOf(), client.DepositOptions{TTLSeconds: -1}},
		"at least 32 characters": {blocksOf(), client.DepositOptions{IdempotencyKey: "short"}},
		"ticket type":            {blocksOf(), client.DepositOptions{TicketType: "forever"}},
		"line break":             {blocksOf(), client.DepositOptions{PaymentProof: "0x1\n2"}},
	} {
		_, err := c.Deposit(t.Context(), call.blocks, call.options)
		failure := errorAs[*client.DepositError](t, err)
		if failure.Outcome != client.NotCreated || !errors.Is(err, client.ErrInvalid) ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if len(proxy.Requests("")) != len(proxy.Requests("/health")) {
		t.Error("a write was sent")
	}
}

func TestARaisedLimitIsSeenAtOnce(t *testing.T) {
	t.Parallel()
	daemon := testdaemon.Start(t, "LOCKER_MAX_PAD_BYTES=256KiB")
	c, blocks := connect(daemon.URL), blocksOf(slices.Repeat([]string{strings.Repeat("x", pad.MaxBlockBytes)}, 40)...)
	if _, err := c.Deposit(t.Context(), blocks, client.DepositOptions{}); !errors.Is(err, client.ErrInvalid) {
		t.Fatal(err)
	}
	daemon.Restart("LOCKER_MAX_PAD_BYTES=4000000")
	if link := must(c.Deposit(t.Context(), blocks,
		client.DepositOptions{})).Link; !samePayloads(must(c.ReadLink(t.Context(), link, nil)).Blocks(), blocks) {
		t.Error("the payloads changed")
	}
}

func TestTheCallersKeyRecoversThePadInAnotherProcess(t *testing.T) {
	t.Parallel()
	daemon := testdaemon.Start(t)
	options := client.DepositOptions{IdempotencyKey: pad.NewSecret()}
	first := must(connect(daemon.URL).Deposit(t.Context(), blocksOf("x"), options))
	daemon.Restart()
	if again := must(connect(daemon.URL).Deposit(t.Context(), blocksOf("x"), options)); again != first {
		t.Errorf("got %+v, then %+v", first, again)
	}
}

func TestAProofIsSplitIntoItsHeaders(t *testing.T) {
	t.Parallel()
	const challenge = `{"error":"payment_required","network":"base","amount":"0.002","recipient":"0xabc"}`
	c, proxy := through(t, testdaemon.Start(t).URL,
		testproxy.Answer("/v1/deposits", http.StatusPaymentRequired, challenge))
	for i, proof := range []string{"", " 0xAB\n", "0xAB.0xCD"} {
		_, err := c.Deposit(t.Context(), blocksOf(), client.DepositOptions{PaymentProof: proof})
		if string(errorAs[*client.APIError](t, err).Challenge) != challenge ||
			!strings.Contains(err.Error(), "0.002 USDC") {
			t.Errorf("the challenge is lost: %v", err)
		}
		header := proxy.Requests("/v1/deposits")[i].Header
		if got := header.Get(pad.HeaderPaymentProof) + "|" +
			header.Get(pad.HeaderPaymentSignature); got != []string{"|", "0xAB|", "0xAB|0xCD"}[i] {
			t.Errorf("%q was sent as %q", proof, got)
		}
	}
}

func TestTicketsAreListedAndRevoked(t *testing.T) {
	t.Parallel()
	daemon := testdaemon.Start(t)
	c := connect(daemon.URL)
	receipt := must(c.Deposit(t.Context(), blocksOf(), client.DepositOptions{}))
	id, key := receipt.Link.PadID, receipt.WriteKey
	listed := must(c.Tickets(t.Context(), id, key))
	if revoked := must(c.Revoke(t.Context(), id, key, listed[0].ID)); revoked.RevokedAt == nil {
		t.Errorf("got %+v", revoked)
	}
	if _, err := c.ReadLink(t.Context(), receipt.Link, nil); errorAs[*client.APIError](t,
		err).Status != http.StatusUnauthorized {
		t.Error(err)
	}
	if _, err := c.Revoke(t.Context(), id, key, receipt.Link.Ticket); !errors.Is(err, client.ErrInvalid) {
		t.Errorf("a ticket was taken for its id: %v", err)
	}
	old, _ := through(t, daemon.URL, testproxy.BaseRoutes)
	if _, err := old.Tickets(t.Context(), id, key); !errors.Is(err, errors.ErrUnsupported) {
		t.Error(err)
	}
}
