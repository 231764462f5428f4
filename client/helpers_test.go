package client_test

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/internal/test/testproxy"
	"github.com/padlock-kit/padlock/pad"
)

const envelope = `{"schema":"locker.handoff.v1","task_id":"t","from_agent":"a","to_agent":"b",` +
	`"constraints":[],"artifacts":[],"budget_usd":null}`

// generations are the two kinds of daemon that the client must work with.
var generations = map[string][]testproxy.Layer{"lockerd": nil, "base routes": {testproxy.BaseRoutes}}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func blocksOf(payloads ...string) []pad.Block {
	blocks := []pad.Block{{Payload: []byte(envelope)}}
	for _, payload := range payloads {
		blocks = append(blocks, pad.Block{Payload: []byte(payload), ContentType: "text/plain"})
	}
	pad.Stamp(blocks)
	return blocks
}

func connect(url string) *client.Client { return must(client.New(client.Config{URL: url})) }

func through(t testing.TB, upstream string, layers ...testproxy.Layer) (*client.Client, *testproxy.Proxy) {
	proxy := testproxy.Start(t, upstream, layers...)
	return connect(proxy.URL), proxy
}

func optionsOf(link pad.Link) client.ReadOptions {
	return client.ReadOptions{Ticket: link.Ticket, Head: &link.Head}
}

func samePayloads(got, want []pad.Block) bool {
	return slices.EqualFunc(got, want, func(a, b pad.Block) bool { return bytes.Equal(a.Payload, b.Payload) })
}

func errorAs[E error](t testing.TB, err error) E {
	t.Helper()
	typed, ok := errors.AsType[E](err)
	if !ok {
		t.Fatalf("got the error %v, want a %T", err, typed)
	}
	return typed
}
