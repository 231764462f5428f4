// Package httpapi serves the rules of package rules over HTTP. docs/api.md and
// openapi.json describe the result.
package httpapi

import (
	"context"
	"log/slog"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/padlock-kit/padlock/internal/viewer"
	"github.com/padlock-kit/padlock/lockerd/internal/rules"
	"github.com/padlock-kit/padlock/pad"
)

// Options are the operator's choices about HTTP.
type Options struct {
	Version  string
	ReadOnly bool
	// CreateToken, unless empty, is needed to make a pad.
	CreateToken string
	// CreatesPerMinute limits each client; 0 means no limit.
	CreatesPerMinute int
	// TrustedProxies may name the client in X-Forwarded-For.
	TrustedProxies []netip.Prefix
	Log            *slog.Logger
	// Observe, unless nil, is told of each finished request.
	Observe func(route string, status int, took time.Duration)
	// ObserveTurnedAway, unless nil, is told of each request that is refused or cut off for want of room.
	ObserveTurnedAway func(pad.Reason)
}

type api struct {
	Options
	service *rules.Service
	router  *chi.Mux
	// bodies and replies bound the memory that requests hold while their peers are slow.
	bodies, replies budgets
	creates         *clientLimiter
	// knownWriters spares a writer's later appends the early check of its key.
	knownWriters *lru.Cache[rules.WriteAccess, struct{}]
	turnedAway   recentCount
}

// New returns the daemon's handler.
func New(service *rules.Service, options Options) http.Handler {
	a := &api{
		Options: options, service: service, router: chi.NewRouter(),
		bodies:  budgets{small: newBudget(12 << 20), large: newBudget(28 << 20)},
		replies: budgets{small: newBudget(8 << 20), large: newBudget(16 << 20)},
		creates: newClientLimiter(options.CreatesPerMinute),
	}
	a.knownWriters, _ = lru.New[rules.WriteAccess, struct{}](maxConnections) // It fails only for a size below 1.
	a.route(http.MethodPost, "/v1/pads", a.create)
	a.route(http.MethodPost, "/v1/deposits", a.deposit)
	a.route(http.MethodDelete, "/v1/pads/{id}", a.delete)
	a.route(http.MethodPost, "/v1/pads/{id}/append", a.append)
	a.route(http.MethodPost, "/v1/pads/{id}/seal", a.seal)
	a.route(http.MethodPost, "/v1/pads/{id}/tickets", a.mint)
	a.route(http.MethodGet, "/v1/pads/{id}/tickets", a.tickets)
	a.route(http.MethodDelete, "/v1/pads/{id}/tickets/{ticket_id}", a.revoke)
	a.route(http.MethodGet, "/v1/pads/{id}/manifest", a.manifest)
	a.route(http.MethodGet, "/v1/pads/{id}/blocks", a.blocks)
	a.route(http.MethodGet, "/v1/pads/{id}/export", a.export)
	a.routeInbox()
	a.route(http.MethodGet, "/health", a.health)
	a.route(http.MethodGet, "/openapi.json", serveOpenAPI)
	a.route(http.MethodGet, "/docs", serveDocs)
	a.route(http.MethodGet, "/redoc", serveDocs)
	page := viewer.Handler()
	for _, pattern := range []string{"/p/{id}", "/viewer/*"} {
		a.router.Method(http.MethodGet, pattern, page)
		a.router.Method(http.MethodHead, pattern, page)
	}
	a.router.NotFound(a.serve("unknown", a.notFound))
	a.router.MethodNotAllowed(a.serve("unknown", a.wrongMethod))
	return a.router
}

func (a *api) route(method, pattern string, handle func(*exchange) error) {
	handler := a.serve(method+" "+pattern, handle)
	a.router.Method(method, pattern, handler)
	if method == http.MethodGet {
		a.router.Method(http.MethodHead, pattern, handler)
	}
}

// serve wraps a handler in what every request shares. Logs and metrics get the
// route's pattern and never the URL, which may hold a ticket.
func (a *api) serve(route string, handle func(*exchange) error) http.HandlerFunc {
	logged := a.Log.Enabled(context.Background(), slog.LevelDebug)
	return func(w http.ResponseWriter, r *http.Request) {
		x := &exchange{api: a, w: w, r: r, pace: pace{w: w, body: r.Body, peer: peerOf(r)}}
		x.pace.peer.resume()
		defer x.linger()
		defer x.pace.peer.await(0)
		if logged || a.Observe != nil {
			defer a.record(route, x, time.Now())
		}
		defer x.release()
		err := a.screenWrite(r)
		if err == nil {
			err = handle(x)
		}
		if err != nil {
			a.fail(route, x, err)
		} else if x.pace.evicted.Load() && r.Method == http.MethodGet {
			a.turnAway(pad.Overloaded)
			panic(http.ErrAbortHandler) // Its reply was cut off, and must not pass for a whole one.
		}
	}
}

func (a *api) record(route string, x *exchange, start time.Time) {
	took := time.Since(start)
	a.Log.Debug("request", "route", route, "status", x.status, "seconds", took.Seconds())
	if a.Observe != nil {
		a.Observe(route, x.status, took)
	}
}

// screenWrite refuses writes that no route may take.
func (a *api) screenWrite(r *http.Request) error {
	switch {
	case r.Method != http.MethodPost && r.Method != http.MethodDelete:
		return nil
	case a.ReadOnly:
		return rules.Refuse(pad.ReadOnlyDaemon, "this daemon is read-only; run your own to write pads")
	case len(r.Header["Origin"]) > 0 || len(r.Header["Sec-Fetch-Site"]) > 0:
		// Comparing Origin with Host would let in a page whose name was rebound to loopback.
		return rules.Refuse(pad.WebPageWrite,
			"web pages may not write to this daemon; send the request with no Origin or Sec-Fetch-Site header")
	}
	return nil
}

func (a *api) allowedMethods(path string) (methods []string) {
	for _, method := range []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodDelete} {
		if a.router.Match(chi.NewRouteContext(), method, path) {
			methods = append(methods, method)
		}
	}
	return methods
}

func (a *api) notFound(x *exchange) error {
	path, slashed := strings.CutSuffix(x.r.URL.EscapedPath(), "/")
	if !slashed || path == "" || len(a.allowedMethods(path)) == 0 {
		return rules.Refuse(pad.UnknownRoute, "Not Found")
	}
	if x.r.URL.RawQuery != "" {
		path += "?" + x.r.URL.RawQuery
	}
	x.w.Header().Set("Location", path)
	x.send(http.StatusTemporaryRedirect, jsonType, nil)
	return nil
}

func (a *api) wrongMethod(x *exchange) error {
	x.w.Header().Set("Allow", strings.Join(a.allowedMethods(x.r.URL.EscapedPath()), ", "))
	return rules.Refuse(pad.WrongMethod, "Method Not Allowed")
}
