package httpapi

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"
)

// maxConnections bounds the memory that connections take, whatever they are doing.
const maxConnections = 8192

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

// connections keeps a server under [maxConnections]. To admit one more, it closes the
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
	if len(c.peers) > maxConnections {
		slowest, longest := conn, time.Duration(0)
		for other, p := range c.peers {
			if lag := p.lag(); lag > longest {
				slowest, longest = other, lag
			}
		}
		delete(c.peers, slowest)
		slowest.Close()
	}
	return context.WithValue(ctx, peerKey{}, arrival)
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
