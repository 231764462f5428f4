// Package node calls an Ethereum JSON-RPC endpoint whose URL is a secret.
package node

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/rpc"
)

// MaxCalls is how many calls one [Client] has in flight at most.
const MaxCalls = 16

const (
	callTimeout   = 5 * time.Second // includes the wait for a turn
	maxReplyBytes = 16 << 20
)

// Err is wrapped by every failed call.
var Err = errors.New("rpc provider unreachable")

// Odd returns an [Err] for a reply that cannot be right.
func Odd(what string) error { return fmt.Errorf("%w: the node sent %s", Err, what) }

// Client is safe for concurrent use.
type Client struct {
	rpc       *rpc.Client
	transport *http.Transport
	turns     chan struct{}
}

// New checks the URL and connects to nothing.
func New(rawURL string) (*Client, error) {
	errURL := errors.New("BASE_RPC_URL must be an http:// or https:// URL")
	parsed, err := url.Parse(rawURL)
	if err != nil || parsed.Hostname() == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		return nil, errURL
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = MaxCalls
	client, err := rpc.DialOptions(context.Background(), rawURL, rpc.WithHTTPClient(&http.Client{
		Transport: boundedReplies{transport},
		// A redirect would pass the URL on, as the Referer.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}))
	if err != nil {
		return nil, errURL
	}
	return &Client{rpc: client, transport: transport, turns: make(chan struct{}, MaxCalls)}, nil
}

// Close drops idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

type boundedReplies struct{ http.RoundTripper }

func (b boundedReplies) RoundTrip(request *http.Request) (*http.Response, error) {
	reply, err := b.RoundTripper.RoundTrip(request)
	if err == nil {
		reply.Body = http.MaxBytesReader(nil, reply.Body, maxReplyBytes)
	}
	return reply, err
}

// Call returns the method's result, or nil for a null one. It fails with ctx's
// error or with [Err], unless the node refuses a transaction for lack of ETH.
func Call[Result any](ctx context.Context, c *Client, method string, params ...any) (*Result, error) {
	limited, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	var result *Result
	var err error
	select {
	case c.turns <- struct{}{}:
		err = c.rpc.CallContext(limited, &result, method, params...)
		<-c.turns
	case <-limited.Done():
		err = limited.Err()
	}
	switch {
	case err == nil:
		return result, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	}
	// Nodes give this refusal no code of its own.
	if refusal, ok := errors.AsType[rpc.Error](err); ok && method == "eth_sendRawTransaction" &&
		strings.Contains(refusal.Error(), "insufficient funds") {
		return nil, errors.New("the account holds too little ETH for gas and the L1 data fee; fund it")
	}
	return nil, fmt.Errorf("%w: %s: %s", Err, method, describe(err))
}

// Require is [Call] for a method whose result is never null.
func Require[Result any](ctx context.Context, c *Client, method string, params ...any) (*Result, error) {
	result, err := Call[Result](ctx, c, method, params...)
	if err == nil && result == nil {
		return nil, Odd("no result for " + method)
	}
	return result, err
}

// describe names a failure in our own words. Those of the transport hold the
// URL or its host, and those of the node may echo its API key.
func describe(err error) string {
	var status rpc.HTTPError
	var refusal rpc.Error
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return "timed out"
	case errors.As(err, &status):
		return fmt.Sprintf("HTTP %d %s", status.StatusCode, http.StatusText(status.StatusCode))
	case errors.As(err, &refusal):
		return fmt.Sprintf("JSON-RPC error %d", refusal.ErrorCode())
	case errors.As(err, new(*net.DNSError)):
		return "the host name does not resolve"
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return "the TLS certificate is not trusted"
	case errors.As(err, new(*url.Error)):
		return "the connection failed"
	}
	return "malformed reply"
}

// ChainID asks which chain the node follows.
func (c *Client) ChainID(ctx context.Context) (uint64, error) {
	id, err := Require[hexutil.Uint64](ctx, c, "eth_chainId")
	if err != nil {
		return 0, err
	}
	return uint64(*id), nil
}

// Knows reports whether the node holds the transaction, mined or not.
func (c *Client) Knows(ctx context.Context, hash common.Hash) (bool, error) {
	found, err := Call[struct{}](ctx, c, "eth_getTransactionByHash", hash)
	return found != nil, err
}
