// Package testproxy stands between a client and a real daemon, and makes that
// daemon seem older, unreliable or dishonest.
package testproxy

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/padlock-kit/padlock/pad"
)

// Layer changes how the daemon behaves.
type Layer func(next http.Handler) http.Handler

// Proxy is a running proxy. It stops when the test ends.
type Proxy struct {
	URL string

	mu       sync.Mutex
	requests []*http.Request
}

// Start serves the daemon at upstream through layers, of which the first is
// nearest the client.
func Start(t testing.TB, upstream string, layers ...Layer) *Proxy {
	t.Helper()
	target, err := url.Parse(upstream)
	if err != nil {
		t.Fatal(err)
	}
	transport := &http.Transport{}
	var handler http.Handler = &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: transport,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}
	for _, layer := range slices.Backward(layers) {
		handler = layer(handler)
	}
	p := &Proxy{}
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		p.requests = append(p.requests, r.Clone(r.Context()))
		p.mu.Unlock()
		handler.ServeHTTP(w, r)
	}))
	// On a reused connection net/http repeats some requests by itself, which
	// would hide whether the client does.
	server.Config.SetKeepAlivesEnabled(false)
	server.Start()
	t.Cleanup(func() { server.Close(); transport.CloseIdleConnections() })
	p.URL = server.URL
	return p
}

// Requests returns those seen so far whose path ends in suffix, without bodies.
func (p *Proxy) Requests(suffix string) []*http.Request {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(p.requests), func(r *http.Request) bool {
		return !strings.HasSuffix(r.URL.Path, suffix)
	})
}

// On hands the requests whose path ends in suffix to handle.
func On(suffix string, handle func(w http.ResponseWriter, r *http.Request, next http.Handler)) Layer {
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasSuffix(r.URL.Path, suffix) {
				handle(w, r, next)
			} else {
				next.ServeHTTP(w, r)
			}
		})
	}
}

// Answer replies in the daemon's place.
func Answer(suffix string, status int, body string) Layer {
	return On(suffix, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.WriteHeader(status)
		_, _ = w.Write([]byte(body))
	})
}

// Edit changes the body of each successful reply.
func Edit(suffix string, edit func(body []byte) []byte) Layer {
	return On(suffix, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		recorded := httptest.NewRecorder()
		next.ServeHTTP(recorded, r)
		body := recorded.Body.Bytes()
		if recorded.Code/100 == 2 {
			body = edit(body)
		}
		w.WriteHeader(recorded.Code)
		_, _ = w.Write(body)
	})
}

// Object is a reply in JSON.
type Object = map[string]any

// EditJSON is [Edit] for a JSON object.
func EditJSON(suffix string, edit func(Object)) Layer {
	return Edit(suffix, func(body []byte) []byte {
		var object Object
		if err := json.Unmarshal(body, &object); err != nil {
			panic(err)
		}
		edit(object)
		edited, _ := json.Marshal(object)
		return edited
	})
}

// Set gives a field of a JSON reply another value.
func Set[T any](suffix, field string, value T) Layer {
	return EditJSON(suffix, func(object Object) { object[field] = value })
}

// DropReply lets the nth matching request, counting from 1, reach the daemon,
// and then closes the connection with no reply.
func DropReply(suffix string, nth int) Layer {
	var seen atomic.Int64
	return On(suffix, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if seen.Add(1) == int64(nth) {
			next.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		next.ServeHTTP(w, r)
	})
}

// CutReply closes the connection before the last byte of the nth matching reply, counting from 1.
func CutReply(suffix string, nth int) Layer {
	var seen atomic.Int64
	return On(suffix, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if seen.Add(1) != int64(nth) {
			next.ServeHTTP(w, r)
			return
		}
		recorded := httptest.NewRecorder()
		next.ServeHTTP(recorded, r)
		_, _ = w.Write(recorded.Body.Bytes()[:recorded.Body.Len()-1])
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	})
}

// BaseRoutes leaves only what the Python package's daemon has: no features in
// /health, no added route, and no header that makes a repeat safe.
func BaseRoutes(next http.Handler) http.Handler {
	next = EditJSON("/health", func(health Object) { delete(health, "features"); delete(health, "limits") })(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		path := r.URL.Path
		if path == "/v1/deposits" || strings.HasSuffix(path, "/export") ||
			strings.Contains(path, "/tickets") && r.Method != http.MethodPost {
			http.Error(w, `{"detail":"Not Found"}`, http.StatusNotFound)
			return
		}
		r.Header.Del(pad.HeaderIdempotencyKey)
		r.Header.Del("If-Match")
		next.ServeHTTP(w, r)
	})
}
