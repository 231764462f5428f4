package httpapi

import (
	"context"
	"log/slog"
	"math"
	"net"
	"net/http"
	"sync"
	"time"
)

// These bound the memory that connections take. Those on which the daemon waits for its peer
// get only half, which leaves room for requests that wait for a task.
const (
	maxConnections     = 8192
	maxIdleConnections = maxConnections / 2
)

// NewServer returns a server on which slow and idle connections time out. The API's routes
// replace the read and write timeouts with a rate of progress.
func NewServer(handler http.Handler, log *slog.Logger) *http.Server {
	open := &connections{peers: map[net.Conn]*peer{}}
	return &http.Server{
		Handler:           handler,
		ConnContext:       open.admit,
		ConnState:         open.track,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       maxUploadLag,
		WriteTimeout:      maxDownloadLag,
		// Longer than a proxy keeps an idle connection, so that the proxy closes first.
		IdleTimeout:    130 * time.Second,
		MaxHeaderBytes: 28 << 10,
		ErrorLog:       slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
}

// connections keeps a server within its bounds. To admit one more, it closes the
// connection that has kept the daemon waiting longest, so nobody can hold the door shut.
type connections struct {
	mu    sync.Mutex
	peers map[net.Conn]*peer
}

type peerKey struct{}

func (c *connections) admit(ctx context.Context, conn net.Conn) context.Context {
	arrival := &peer{conn: conn}
	arrival.await(0) // Only the API's handlers end the wait, and only while they work.
	limitUnsent(conn)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.peers[conn] = arrival
	if len(c.peers) > maxIdleConnections {
		c.makeRoom(conn)
	}
	return context.WithValue(ctx, peerKey{}, arrival)
}

func (c *connections) makeRoom(newest net.Conn) {
	slowest, earliest, idle := newest, int64(math.MaxInt64), 0
	for conn, p := range c.peers {
		since := p.behindSince.Load()
		if since == 0 {
			continue
		}
		idle++
		if since < earliest {
			slowest, earliest = conn, since
		}
	}
	if idle > maxIdleConnections || len(c.peers) > maxConnections {
		delete(c.peers, slowest)
		slowest.Close()
	}
}

func (c *connections) track(conn net.Conn, state http.ConnState) {
	if state == http.StateClosed {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.peers, conn)
	}
}

// peerOf returns the peer of a request, which has none of its own on another kind of server.
func peerOf(r *http.Request) *peer {
	if p, found := r.Context().Value(peerKey{}).(*peer); found {
		return p
	}
	return new(peer)
}
