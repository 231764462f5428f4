package viewer_test

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/test/testdaemon"
	"github.com/padlock-kit/padlock/pad"
)

const plainEnvelope = `{"schema":"locker.handoff.v1","task_id":"fix-login","from_agent":"planner",` +
	`"to_agent":"worker","constraints":[],"artifacts":[],"budget_usd":null}`

// host is a real daemon, and a client that writes to it.
type host struct {
	*client.Client
	t testing.TB
}

func newHost(t testing.TB, settings ...string) host {
	return host{must(client.New(client.Config{URL: testdaemon.Start(t, settings...).URL}))(t), t}
}

func (h host) deposit(blocks []pad.Block, ticket pad.TicketType) client.Receipt {
	h.t.Helper()
	return must(h.Deposit(h.t.Context(), blocks, client.DepositOptions{TicketType: ticket}))(h.t)
}

func (h host) linkTo(blocks []pad.Block) pad.Link { return h.deposit(blocks, pad.ReadUnlimited).Link }

func blocksOf(payloads ...string) []pad.Block {
	blocks := make([]pad.Block, len(payloads))
	for i, payload := range payloads {
		blocks[i].Payload = []byte(payload)
	}
	pad.Stamp(blocks)
	return blocks
}

func pack(t testing.TB, protection handoff.Protection, items ...handoff.Item) []pad.Block {
	t.Helper()
	return must(handoff.Pack(handoff.Draft{Envelope: []byte(plainEnvelope), Items: items}, protection))(t).Blocks
}

// proxy passes requests to the daemon, and edits the body of each GET whose path has this suffix.
func (h host) proxy(suffix string, edit func(body []byte) []byte) http.Handler {
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(h.URL()))(h.t))
	proxy.ModifyResponse = func(reply *http.Response) error {
		if reply.Request.Method != http.MethodGet || !strings.HasSuffix(reply.Request.URL.Path, suffix) {
			return nil
		}
		defer reply.Body.Close()
		body, err := io.ReadAll(reply.Body)
		reply.Body = io.NopCloser(bytes.NewReader(edit(body)))
		reply.Header.Del("Content-Length")
		return err
	}
	return proxy
}

func serve(t testing.TB, handler http.Handler) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}
