package edge

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

const (
	// With maxAge, healthTimeout turns /health red within two seconds of a hang.
	healthTimeout = 900 * time.Millisecond
	padTimeout    = 5 * time.Second
	maxReplyBytes = 64 << 10
)

var errCutShort = errors.New("its reply was cut short or too long")

// fetch sends next a request that shares nothing with any client's: not even
// the context, so one client that leaves cannot fail those that wait with it.
func fetch(wanted target, server *caddyhttp.Server, next caddyhttp.Handler) (*reply, error) {
	timeout := padTimeout
	if wanted.uri == healthPath {
		timeout = healthTimeout
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, wanted.uri, http.NoBody)
	if err != nil {
		return nil, err
	}
	request.RequestURI = wanted.uri

	recorded := &recorder{header: http.Header{}}
	if err := recorded.run(next, caddyhttp.PrepareRequest(request, caddy.NewReplacer(), recorded, server)); err != nil {
		return nil, err
	}
	if recorded.status != http.StatusOK && recorded.status < http.StatusBadRequest {
		return nil, fmt.Errorf("status %d; %s needs a reverse_proxy to lockerd after it", recorded.status, directive)
	}
	return newReply(recorded.status, recorded.body), nil
}

// A recorder keeps a reply in memory. It cannot be hijacked, so a daemon that
// answers 101 opens no tunnel.
type recorder struct {
	header http.Header
	status int // 0 until something is written
	body   []byte
}

func (r *recorder) run(next caddyhttp.Handler, request *http.Request) (err error) {
	defer func() {
		// reverse_proxy panics when it cannot copy a whole body.
		if cause := recover(); cause == http.ErrAbortHandler { //nolint:errorlint // a panic value is not wrapped
			err = errCutShort
		} else if cause != nil {
			panic(cause)
		}
	}()
	return next.ServeHTTP(r, request)
}

func (r *recorder) Header() http.Header { return r.header }

func (r *recorder) WriteHeader(status int) {
	if r.status < http.StatusOK {
		r.status = status
	}
}

func (r *recorder) Write(p []byte) (int, error) {
	r.WriteHeader(http.StatusOK)
	if len(r.body)+len(p) > maxReplyBytes {
		return 0, errCutShort
	}
	r.body = append(r.body, p...)
	return len(p), nil
}
