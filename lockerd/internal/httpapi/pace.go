package httpapi

import (
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"github.com/padlock-kit/padlock/lockerd/internal/rules"
	"github.com/padlock-kit/padlock/pad"
)

// A peer must move its bytes at slowestRate, in bytes a second. It is dropped once it is a
// whole limit behind that rate, and it cannot save up for a stall by being fast before it.
// Readers get longer, because the kernel reports their progress in larger steps.
const (
	slowestRate    = 4 << 10
	maxUploadLag   = 30 * time.Second
	maxDownloadLag = 60 * time.Second
)

var (
	errTooSlow  = rules.Refuse(pad.BodyTooSlow, "the request body arrived too slowly; nothing was stored")
	errCutShort = rules.Refuse(pad.MalformedRequest, "the request body was cut short; nothing was stored")
)

// started is the origin of the monotonic times that peers store.
var started = time.Now()

// peer is the other end of a connection.
type peer struct {
	// conn is nil unless the server came from [NewServer].
	conn net.Conn
	// behindSince is zero unless the daemon is waiting for the peer.
	behindSince atomic.Int64
}

// await records that the daemon waits for a peer that is already so far behind.
func (p *peer) await(lag time.Duration) { p.behindSince.Store(int64(time.Since(started)-lag) | 1) }

// resume ends the wait, and returns how far behind the peer then was.
func (p *peer) resume() time.Duration {
	lag := p.lag()
	p.behindSince.Store(0)
	return lag
}

func (p *peer) lag() time.Duration {
	since := p.behindSince.Load()
	if since == 0 {
		return 0
	}
	return time.Since(started) - time.Duration(since)
}

// pace reads one request's body and writes its reply, and holds the peer to [slowestRate].
// Setting a deadline fails only on a connection that is gone, which the read or write reports.
type pace struct {
	w    http.ResponseWriter
	body io.Reader
	peer *peer
	lag  time.Duration
	// bodyErr is what ended the body: [io.EOF], or a refusal.
	bodyErr           error
	replying, evicted atomic.Bool
}

func timeFor(bytes int) time.Duration { return time.Duration(bytes) * time.Second / slowestRate }

// Read fails only with [io.EOF] or a [*rules.Refusal].
func (p *pace) Read(into []byte) (n int, err error) {
	if p.bodyErr != nil {
		return 0, p.bodyErr
	}
	_ = http.NewResponseController(p.w).SetReadDeadline(time.Now().Add(maxUploadLag - p.lag))
	if !p.evicted.Load() {
		p.peer.await(p.lag)
		n, err = p.body.Read(into)
		p.lag = max(0, p.peer.resume()-timeFor(n))
	}
	switch {
	case p.evicted.Load():
		p.bodyErr = errOverloaded
	case err == nil, errors.Is(err, io.EOF):
		p.bodyErr = err
	case errors.Is(err, os.ErrDeadlineExceeded):
		p.bodyErr = errTooSlow
	default:
		p.bodyErr = errCutShort
	}
	return n, p.bodyErr
}

// Write sends part of the reply.
func (p *pace) Write(data []byte) (int, error) {
	if !p.replying.Swap(true) {
		p.lag = 0
	}
	_ = http.NewResponseController(p.w).SetWriteDeadline(time.Now().Add(maxDownloadLag - p.lag + timeFor(len(data))))
	if len(data) > freeReply && p.evicted.Load() {
		return 0, errOverloaded
	}
	p.peer.await(p.lag)
	n, err := writeGathered(p.w, p.peer.conn, data)
	p.lag = max(0, p.peer.resume()-timeFor(n))
	return n, err
}

// evict interrupts the read or write in progress. Any goroutine may call it while the
// request's handler runs.
func (p *pace) evict() {
	p.evicted.Store(true)
	controller := http.NewResponseController(p.w)
	if p.replying.Load() {
		_ = controller.SetWriteDeadline(started)
	} else {
		_ = controller.SetReadDeadline(started)
	}
}
