package client

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/padlock-kit/padlock/pad"
)

const maxSmallReply = 256 << 10

var sharedTransport = sync.OnceValue(func() http.RoundTripper {
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		ForceAttemptHTTP2:   true,
		DisableCompression:  true,
		MaxIdleConnsPerHost: 128,
		// The Python package's daemon drops a connection that is idle for 5 s,
		// and a write that raced with that could not be repeated.
		IdleConnTimeout:        4 * time.Second,
		ExpectContinueTimeout:  time.Second,
		MaxResponseHeaderBytes: 64 << 10,
	}
})

// Progress is told how many bytes of a transfer have moved, out of a total that
// is 0 if unknown. It starts again if the transfer does, and may be called from
// another goroutine.
type Progress func(done, total int64)

type request struct {
	method, path string
	query        url.Values
	bearer       string
	header       http.Header
	body         []byte

	creates    bool // only then may a refusal ask for a payment
	repeatable bool
	// prepareRepeat runs once an attempt may have been kept. It may change
	// header, and reports whether a repeat is then safe.
	prepareRepeat func() bool

	maxReply       int64 // maxSmallReply if zero
	sent, received Progress
	// expectSize estimates, from its first bytes, a reply of unstated length.
	expectSize func(prefix []byte) int64
}

type reply struct {
	status int
	header http.Header
	body   []byte
}

// attempt sends a request once. It calls the transport directly, which follows
// no redirect and does not quote the URL, with its ticket, in errors.
func (c *Client) attempt(ctx context.Context, r request) (reply, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(c.config.Timeout, func() { cancel(fmt.Errorf("nothing moved for %v", c.config.Timeout)) })
	defer stall.Stop()
	watch := func(body io.Reader, total int64, progress Progress) io.Reader {
		return &meter{Reader: body, onRead: func(done int64) {
			stall.Reset(c.config.Timeout)
			if progress != nil {
				progress(done, max(total, 0))
			}
		}}
	}
	// A transport that reports neither event counts as having connected.
	var dialled, connected atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { dialled.Store(true) },
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	})

	outgoing, err := c.newRequest(ctx, r)
	if err != nil {
		return reply{}, err
	}
	if len(r.body) > pad.MaxRequestBytes { // net/http sends a small, unwrapped body in one packet with its header
		outgoing.Body = io.NopCloser(watch(outgoing.Body, outgoing.ContentLength, r.sent))
	}
	response, err := c.config.Transport.RoundTrip(outgoing)
	if err != nil {
		return reply{}, &TransportError{URL: c.config.URL, Connected: connected.Load() || !dialled.Load(), Err: err}
	}
	defer response.Body.Close()
	c.answered.Store(true)
	if response.StatusCode/100 != 2 || r.maxReply == 0 {
		r.maxReply, r.received, r.expectSize = maxSmallReply, nil, nil
	}
	body, err := readBounded(watch(response.Body, response.ContentLength, r.received), response.ContentLength, r)
	if err != nil {
		return reply{}, &TransportError{URL: c.config.URL, Connected: true, Err: err}
	}
	return reply{status: response.StatusCode, header: response.Header, body: body}, nil
}

func (c *Client) newRequest(ctx context.Context, r request) (*http.Request, error) {
	outgoing, err := http.NewRequestWithContext(ctx, r.method, c.config.URL+r.path, bytes.NewReader(r.body))
	if err != nil {
		return nil, invalid("%v", err)
	}
	outgoing.URL.RawQuery = r.query.Encode()
	maps.Copy(outgoing.Header, r.header)
	if r.bearer != "" {
		outgoing.Header.Set("Authorization", "Bearer "+r.bearer)
	}
	if len(r.body) > pad.DefaultMaxPadBytes {
		outgoing.Header.Set("Expect", "100-continue") // hear a refusal before uploading
	}
	for name, values := range outgoing.Header {
		if bytes.ContainsFunc([]byte(values[0]), func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }) {
			return nil, invalid("the value for %s holds a line break or another control character; copy it again", name)
		}
	}
	return outgoing, nil
}

type oversizeError int64

func (e oversizeError) Error() string { return fmt.Sprintf("the reply exceeds %d bytes", int64(e)) }

// readBounded reads a whole reply into one buffer, allocated once if the length
// is stated or can be estimated.
func readBounded(body io.Reader, size int64, r request) ([]byte, error) {
	if size > r.maxReply {
		return nil, oversizeError(r.maxReply)
	}
	var prefix bytes.Buffer
	if size < 0 && r.expectSize != nil {
		if _, err := prefix.ReadFrom(io.LimitReader(body, pad.MaxRequestBytes)); err != nil {
			return nil, err
		}
		size = r.expectSize(prefix.Bytes())
	}
	buffer := bytes.NewBuffer(make([]byte, 0, min(max(size, 0), r.maxReply)+bytes.MinRead))
	if _, err := buffer.ReadFrom(io.LimitReader(io.MultiReader(&prefix, body), r.maxReply+1)); err != nil {
		return nil, err
	}
	if int64(buffer.Len()) > r.maxReply {
		return nil, oversizeError(r.maxReply)
	}
	return buffer.Bytes(), nil
}

// meter reports how much has been read through it.
type meter struct {
	io.Reader
	done   int64
	onRead func(done int64)
}

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	if n > 0 {
		m.done += int64(n)
		m.onRead(m.done)
	}
	return n, err
}
