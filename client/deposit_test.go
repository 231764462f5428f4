package client_test

import (
	"errors"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/internal/test/paytest"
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

func TestOnlyTheDaemonsOwnRefusalShowsThatNothingWasCreated(t *testing.T) {
	t.Parallel()
	daemon := testdaemon.Start(t)
	for _, test := range []struct {
		status int
		body   string
		want   client.Outcome
	}{
		{409, `{"detail":"x"}`, client.Unknown},
		{400, `<h1>Bad Request</h1>`, client.Unknown},
		{403, `{"error":"blocked","detail":"x"}`, client.Unknown},
		{413, ``, client.Unknown},
		{302, ``, client.Unknown},
		{507, `{"detail":"x"}`, client.Unknown},
		{409, `{"error":"conflict","reason":"too_many_bytes","detail":"x"}`, client.NotCreated},
		// The Python package's daemon gives these.
		{422, `{"error":"unprocessable","detail":"invalid request body"}`, client.NotCreated},
		{409, `{"detail":"payment already redeemed"}`, client.NotCreated},
		{400, `{"detail":"payment verification failed: invalid transaction format"}`, client.NotCreated},
		{402, `{"detail":"payment verification failed: too little"}`, client.NotCreated},
		{402, `{"error":"payment_required","network":"base","recipient":"0x1"}`, client.NotCreated},
	} {
		c, _ := through(t, daemon.URL, testproxy.Answer("/deposits", test.status, test.body))
		_, err := c.Deposit(t.Context(), blocksOf(), client.DepositOptions{})
		if got := errorAs[*client.DepositError](t, err).Outcome; got != test.want {
			t.Errorf("%d %s: got %s, want %s", test.status, test.body, got, test.want)
		}
	}
}

func TestALifeIsNeverSilentlyDropped(t *testing.T) {
	t.Parallel()
	daemon, options := testdaemon.Start(t), client.DepositOptions{Life: time.Hour}
	c := connect(daemon.URL)
	link := must(c.Deposit(t.Context(), blocksOf(), options)).Link
	if manifest := must(c.Manifest(t.Context(), link.PadID)); manifest.DeleteAt != manifest.CreatedAt+3600 {
		t.Errorf("got %+v", manifest)
	}
	old, proxy := through(t, daemon.URL, testproxy.BaseRoutes)
	if _, err := old.Deposit(t.Context(), blocksOf(), options); !errors.Is(err, client.ErrInvalid) ||
		len(proxy.Requests("/pads")) > 0 {
		t.Errorf("an older daemon: %v", err)
	}
	if _, err := old.Delete(t.Context(), link.PadID, "key"); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("an older daemon: %v", err)
	}
}

// downAtFirst fails its first request, as a dial to a daemon that is restarting does.
type downAtFirst struct{ tried atomic.Bool }

func (d *downAtFirst) RoundTrip(request *http.Request) (*http.Response, error) {
	if d.tried.Swap(true) {
		return http.DefaultTransport.RoundTrip(request)
	}
	httptrace.ContextClientTrace(request.Context()).GetConn(request.Host)
	return nil, syscall.ECONNREFUSED
}

func TestADaemonThatIsDownIsWaitedForOnlyOnRequest(t *testing.T) {
	t.Parallel()
	daemon := testdaemon.Start(t)
	for retryFor, waits := range map[time.Duration]bool{0: false, time.Minute: true} {
		c := must(client.New(client.Config{RetryFor: retryFor, Transport: new(downAtFirst)}))
		if _, err := must(c.At(daemon.URL)).Deposit(t.Context(), blocksOf(),
			client.DepositOptions{}); (err == nil) != waits {
			t.Errorf("RetryFor %v: %v", retryFor, err)
		}
	}
}

func TestCheckCreateMakesNoPad(t *testing.T) {
	t.Parallel()
	const token = "the-operators-own-long-token"
	daemon := testdaemon.Start(t, "LOCKER_CREATE_TOKEN="+token)
	if err := connect(daemon.URL).CheckCreate(t.Context()); client.ReasonOf(err) != pad.BadCreateToken {
		t.Errorf("with no token: %v", err)
	}
	c := must(client.New(client.Config{URL: daemon.URL, CreateToken: token}))
	if err := c.CheckCreate(t.Context()); err != nil || must(c.Health(t.Context())).Pads.Total != 1 {
		t.Errorf("with the token: %v", err)
	}
}

func TestAnEarlyRefusalOfALargeUploadIsHeard(t *testing.T) {
	t.Parallel()
	daemon := testdaemon.Start(t, "LOCKER_MODE=txid", "PAYMENT_WALLET_ADDRESS="+paytest.Wallet,
		"BASE_RPC_URL="+paytest.Start(t).URL, "LOCKER_MAX_PAD_BYTES=64MiB")
	var attempts atomic.Int32
	c, _ := through(t, daemon.URL,
		testproxy.On("/deposits", func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if attempts.Add(1) == 1 {
				_, _ = r.Body.Read(make([]byte, 100))
				panic(http.ErrAbortHandler)
			}
			next.ServeHTTP(w, r)
		}))
	blocks := blocksOf(slices.Repeat([]string{strings.Repeat("x", pad.MaxBlockBytes)}, 500)...)
	_, err := c.Deposit(t.Context(), blocks, client.DepositOptions{})
	if errorAs[*client.DepositError](t, err).Outcome != client.NotCreated ||
		errorAs[*client.APIError](t, err).Challenge == nil {
		t.Errorf("after %d attempts: %v", attempts.Load(), err)
	}
}
