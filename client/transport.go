package client

import (
	"bytes"
	"cmp"
	"context"
	"errors"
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
	// upload, if set, opens a body that is too large for memory, afresh for each attempt.
	upload func() (body io.Reader, size int64)
	// pauses makes an upload wait for an early refusal: see [uploadPause].
	pauses bool

	creates    bool // only then may a refusal ask for a payment
	repeatable bool
	// storesNothing marks a POST that cannot change the daemon, whatever becomes of it.
	storesNothing bool
	// prepareRepeat runs once an attempt may have been kept. It may change
	// header, and reports whether a repeat is then safe.
	prepareRepeat func() bool

	// held is how long the daemon has been told that it may keep silent.
	held time.Duration

	maxReply       int64 // maxSmallReply if zero
	sent, received Progress
	// consume, if set, reads a successful reply in place of [reply.body], and bounds it.
	consume func(body io.Reader) error
}

type reply struct {
	status int
	header http.Header
	body   []byte
	// cutShort says that an upload ended before its last byte. It is set even beside an error.
	cutShort bool
}

// attempt sends a request once. It calls the transport directly, which follows
// no redirect and does not quote the URL, with its ticket, in errors.
func (c *Client) attempt(ctx context.Context, r request) (answer reply, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stall := time.AfterFunc(r.held+c.config.Timeout, func() {
		cancel(fmt.Errorf("nothing moved for %v", c.config.Timeout))
	})
	defer stall.Stop()
	watch := func(body io.Reader, total int64, progress Progress) *meter {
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
	if r.upload != nil {
		body := &upload{ctx: ctx, pauses: r.pauses}
		body.source, body.size = r.upload()
		defer func() {
			var unreadable error
			if answer.cutShort, unreadable = body.end(); unreadable != nil {
				err = &sourceError{unreadable}
			}
		}()
		outgoing.Body, outgoing.GetBody = io.NopCloser(watch(body, body.size, r.sent)), nil
		outgoing.ContentLength = body.size
		outgoing.Header.Set("Expect", "100-continue") // Hear a refusal before uploading.
	} else if len(r.body) > pad.MaxRequestBytes { // net/http sends a small, unwrapped body in its header's packet.
		outgoing.Body = io.NopCloser(watch(outgoing.Body, outgoing.ContentLength, r.sent))
	}
	response, err := c.config.Transport.RoundTrip(outgoing)
	if err != nil {
		return reply{}, &TransportError{URL: c.config.URL, Connected: connected.Load() || !dialled.Load(), Err: err}
	}
	defer response.Body.Close()
	c.answered.Store(true)
	if response.StatusCode/100 != 2 {
		r.maxReply, r.received, r.consume = 0, nil, nil
	}
	return c.readReply(r, response, watch(response.Body, response.ContentLength, r.received))
}

func (c *Client) readReply(r request, response *http.Response, body *meter) (reply, error) {
	answer := reply{status: response.StatusCode, header: response.Header}
	var lost error
	if r.consume == nil {
		answer.body, lost = readBounded(body, response.ContentLength, cmp.Or(r.maxReply, maxSmallReply))
	} else if err := r.consume(body); err != nil {
		lost = body.failure // A broken connection is no finding about the pad.
		if lost == nil {
			return reply{}, err
		}
	}
	if lost != nil {
		return reply{}, &TransportError{URL: c.config.URL, Connected: true, Err: lost}
	}
	return answer, nil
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
	for name, values := range outgoing.Header {
		if bytes.ContainsFunc([]byte(values[0]), func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }) {
			return nil, invalid("the value for %s holds a line break or another control character; copy it again", name)
		}
	}
	return outgoing, nil
}

type oversizeError int64

func (e oversizeError) Error() string { return fmt.Sprintf("the reply exceeds %d bytes", int64(e)) }

// readBounded reads a whole reply into one buffer, allocated once if the length is stated.
func readBounded(body io.Reader, size, limit int64) ([]byte, error) {
	if size > limit {
		return nil, oversizeError(limit)
	}
	buffer := bytes.NewBuffer(make([]byte, 0, max(size, 0)+bytes.MinRead))
	if _, err := buffer.ReadFrom(io.LimitReader(body, limit+1)); err != nil {
		return nil, err
	}
	if int64(buffer.Len()) > limit {
		return nil, oversizeError(limit)
	}
	return buffer.Bytes(), nil
}

// meter reports how much has been read through it, and remembers a failure of its reader.
type meter struct {
	io.Reader
	done    int64
	onRead  func(done int64)
	failure error
}

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	if n > 0 {
		m.done += int64(n)
		m.onRead(m.done)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		m.failure = err
	}
	return n, err
}
