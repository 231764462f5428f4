package httpapi

import (
	"log/slog"
	"net/http"
	"time"
)

const (
	readTimeout = 30 * time.Second
	// writeTimeout runs from the end of the headers, so it covers reading the body
	// and waiting for a payment too.
	writeTimeout = 75 * time.Second
)

// NewServer returns a server on which slow and idle connections time out.
func NewServer(handler http.Handler, log *slog.Logger) *http.Server {
	return &http.Server{
		Handler:           handler,
		ConnContext:       rememberConn,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       readTimeout,
		WriteTimeout:      writeTimeout,
		// Longer than a proxy keeps an idle connection, so that the proxy closes first.
		IdleTimeout:    130 * time.Second,
		MaxHeaderBytes: 28 << 10,
		ErrorLog:       slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
}

// allow restarts the request's deadlines, with extra time for a large transfer.
func (x *exchange) allow(extra time.Duration) {
	controller, now := http.NewResponseController(x.w), time.Now()
	// These fail only for a connection that is gone, which the next read or write reports.
	if x.r.Method == http.MethodPost {
		_ = controller.SetReadDeadline(now.Add(readTimeout + extra))
	}
	_ = controller.SetWriteDeadline(now.Add(writeTimeout + extra))
}
