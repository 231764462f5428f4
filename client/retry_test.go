package client_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/internal/test/testdaemon"
	"github.com/padlock-kit/padlock/internal/test/testproxy"
	"github.com/padlock-kit/padlock/pad"
)

// everyCall makes two sealed pads, by every route that the client knows.
func everyCall(t *testing.T, c *client.Client) {
	ctx, blocks := t.Context(), blocksOf("same", "same")
	must(c.ReadLink(ctx, must(c.Deposit(ctx, blocks, client.DepositOptions{})).Link, nil))

	created := must(c.Create(ctx, client.CreateOptions{}))
	id, key := created.PadID, created.WriteKey
	must(c.Append(ctx, id, key, blocks[0], &pad.Hash{}))
	must(c.Append(ctx, id, key, blocks[1], nil))
	must(c.Append(ctx, id, key, blocks[2], nil))
	must(c.Seal(ctx, id, key, nil))
	minted := must(c.Mint(ctx, id, key, ""))
	must(c.Read(ctx, id, client.ReadOptions{Ticket: minted.Ticket, Head: &blocks[2].Hash}))
	must(c.Revoke(ctx, id, key, pad.TicketID(pad.DigestOf(minted.Ticket))))
	if tickets := must(c.Tickets(ctx, id, key)); len(tickets) != 2 {
		t.Errorf("%d tickets, want 2", len(tickets))
	}
}

func TestNoDroppedReplyCausesADuplicateAnOrphanOrALoss(t *testing.T) {
	t.Parallel()
	daemon := testdaemon.Start(t)
	c, proxy := through(t, daemon.URL)
	everyCall(t, c)
	replies := len(proxy.Requests(""))
	for nth := 1; nth <= replies; nth++ {
		c, proxy := through(t, daemon.URL, testproxy.DropReply("", nth))
		everyCall(t, c)
		// An append that names no head looks at the manifest before its repeat.
		if extra := len(proxy.Requests("")) - replies; extra != 1 && extra != 2 {
			t.Errorf("reply %d: %d more requests, want 1 or 2", nth, extra)
		}
	}
	want := int64(1 + 2*(replies+1)) // with the demo
	if pads := must(c.Health(t.Context())).Pads; pads != (pad.PadCounts{Total: want, Sealed: want}) {
		t.Errorf("got %+v, want %d pads, all sealed", pads, want)
	}
}

func TestNoWriteIsRepeatedOnTheBaseRoutes(t *testing.T) {
	t.Parallel()
	daemon := testdaemon.Start(t)
	for route, want := range map[string]string{
		"/v1/pads": "unknown creation_outcome_unknown [] [create]",
		"/append":  "partial append_outcome_unknown [create] [append 0]",
		"/seal":    "partial seal_outcome_unknown [create append 0] [seal]",
		"/tickets": "partial mint_outcome_unknown [create append 0 seal] [mint]",
	} {
		c, proxy := through(t, daemon.URL, testproxy.DropReply(route, 1), testproxy.BaseRoutes)
		_, err := c.Deposit(t.Context(), blocksOf(), client.DepositOptions{})
		failure := errorAs[*client.DepositError](t, err)
		got := fmt.Sprint(failure.Outcome, " ", failure.Cause, " ", failure.Acknowledged, failure.Uncertain)
		if got != want || len(proxy.Requests(route)) != 1 || !errors.Is(err, client.ErrOutcomeUnknown) {
			t.Errorf("%s: got %s after %d requests, want %s", route, got, len(proxy.Requests(route)), want)
		}
	}
}

func TestAnAppendThatArrivesLateIsNotDoubled(t *testing.T) {
	t.Parallel()
	var late atomic.Pointer[func()]
	c, _ := through(t, testdaemon.Start(t).URL,
		testproxy.On("/append", func(w http.ResponseWriter, r *http.Request, next http.Handler) {
			if r.Header.Get("If-Match") != "" {
				next.ServeHTTP(w, r)
				return
			}
			held := r.Clone(context.Background())
			held.Body = io.NopCloser(bytes.NewReader(must(io.ReadAll(r.Body))))
			late.Store(new(func() { next.ServeHTTP(httptest.NewRecorder(), held) }))
			w.WriteHeader(http.StatusGatewayTimeout)
		}))
	created := must(c.Create(t.Context(), client.CreateOptions{}))
	_, err := c.Append(t.Context(), created.PadID, created.WriteKey, blocksOf()[0], nil)
	(*late.Load())()
	if count := must(c.Manifest(t.Context(), created.PadID)).BlockCount; count != 1 ||
		!errors.Is(err, client.ErrOutcomeUnknown) {
		t.Errorf("%d blocks after the error %v, want 1 and an unknown outcome", count, err)
	}
}

func TestRacingEqualAppendsAreAllKept(t *testing.T) {
	t.Parallel()
	c, blocks := connect(testdaemon.Start(t).URL), blocksOf("ack")
	created := must(c.Create(t.Context(), client.CreateOptions{}))
	must(c.Append(t.Context(), created.PadID, created.WriteKey, blocks[0], nil))
	var writers sync.WaitGroup
	for range 16 {
		writers.Go(func() { must(c.Append(t.Context(), created.PadID, created.WriteKey, blocks[1], nil)) })
	}
	writers.Wait()
	if count := must(c.Manifest(t.Context(), created.PadID)).BlockCount; count != 17 {
		t.Errorf("%d blocks, want 17", count)
	}
}

// failFirst answers the first two matching requests in the daemon's place.
func failFirst(suffix string, status int, body string) testproxy.Layer {
	var seen atomic.Int64
	return testproxy.On(suffix, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if seen.Add(1) <= 2 {
			next = testproxy.Answer("", status, body)(next)
		}
		next.ServeHTTP(w, r)
	})
}

func TestPassingFaultsAreHidden(t *testing.T) {
	t.Parallel()
	daemon := testdaemon.Start(t)
	for name, layer := range map[string]testproxy.Layer{
		"no daemon behind the edge": failFirst("/health", 502, ""),
		"health is an error":        failFirst("/health", 503, `{"error":"unavailable","detail":"x"}`),
		"health is red": failFirst("/health", 503,
			`{"status":"unavailable","features":["deposit","idempotency_key"]}`),
		"database down":   failFirst("/v1/deposits", 503, `{"error":"unavailable","detail":"x"}`),
		"rate limit":      failFirst("/v1/deposits", 429, `{"error":"rate_limited","detail":"x"}`),
		"payment pending": failFirst("/v1/deposits", 402, `{"error":"payment_pending","detail":"x"}`),
	} {
		c, proxy := through(t, daemon.URL, layer)
		if _, err := c.Deposit(t.Context(), blocksOf(), client.DepositOptions{}); err != nil ||
			len(proxy.Requests("/append")) > 0 {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestRetriesOutlastAKilledDaemon(t *testing.T) {
	t.Parallel()
	daemon := testdaemon.Start(t)
	refused := make(chan struct{}, 1)
	c := must(client.New(client.Config{URL: daemon.URL, RetryFor: time.Minute,
		Transport: roundTripper(func(r *http.Request) (*http.Response, error) {
			response, err := http.DefaultTransport.RoundTrip(r)
			if err != nil && len(refused) == 0 {
				refused <- struct{}{}
			}
			return response, err
		})}))
	must(c.Health(t.Context()))
	daemon.Kill()
	done := make(chan error)
	go func() { _, err := c.Deposit(t.Context(), blocksOf(), client.DepositOptions{}); done <- err }()
	<-refused
	daemon.Restart()
	if err := <-done; err != nil {
		t.Error(err)
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func TestARefusalAfterALostReplyIsNotDefinite(t *testing.T) {
	t.Parallel()
	c, _ := through(t, testdaemon.Start(t).URL, testproxy.DropReply("/v1/deposits", 1),
		testproxy.Answer("/v1/deposits", 401, `{}`))
	_, err := c.Deposit(t.Context(), blocksOf(), client.DepositOptions{})
	if failure := errorAs[*client.DepositError](t, err); failure.Outcome != client.Unknown {
		t.Errorf("got %s: %v", failure.Outcome, err)
	}
}

func TestWaitingEnds(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.Contains(r.URL.Path, "stalled"):
			<-r.Context().Done()
		case strings.Contains(r.URL.Path, "tomorrow"):
			w.Header().Set("Retry-After", "60000")
			fallthrough
		default:
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	defer server.Close()
	_, err := must(client.New(client.Config{URL: server.URL, RetryFor: -1,
		Timeout: time.Millisecond})).Manifest(t.Context(), "stalled")
	if !strings.Contains(errorAs[*client.TransportError](t, err).Error(), "nothing moved") {
		t.Error(err)
	}
	patient := must(client.New(client.Config{URL: server.URL, RetryFor: time.Hour}))
	if _, err := patient.Manifest(t.Context(), "tomorrow"); errorAs[*client.APIError](t,
		err).RetryAfter != 60000*time.Second {
		t.Error(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	if _, err := patient.Manifest(ctx, "down"); !errors.Is(err, context.DeadlineExceeded) {
		t.Error(err)
	}
}
