package edge

import (
	"log/slog"
	"net/http"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

func init() { caddy.RegisterModule(Sample{}) }

// Sample answers every request itself. It calls the handlers after it, which
// should end in a proxy to the daemon, only to fill its cache. It has no
// settings: its JSON form is {"handler": "padlock_sample"}.
type Sample struct {
	cache  *cache
	logger *slog.Logger
}

// CaddyModule implements [caddy.Module].
func (Sample) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "http.handlers.padlock_sample", New: func() caddy.Module { return new(Sample) }}
}

// Provision implements [caddy.Provisioner].
func (s *Sample) Provision(ctx caddy.Context) error {
	s.cache, s.logger = newCache(), ctx.Slogger()
	return nil
}

// ServeHTTP implements [caddyhttp.MiddlewareHandler].
func (s *Sample) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	s.answer(r, next).send(w, r)
	return nil
}

func (s *Sample) answer(r *http.Request, next caddyhttp.Handler) *reply {
	// A handler placed ahead of this one may have rewritten r.
	sent := r.Context().Value(caddyhttp.OriginalRequestCtxKey).(http.Request)
	wanted, refusal := admit(sent.Method, sent.RequestURI)
	if refusal != nil {
		return refusal
	}
	return s.cache.get(wanted, func() *reply {
		server := r.Context().Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server)
		fetched, err := fetch(wanted, server, next)
		if err != nil {
			s.logger.Error("the daemon gave no usable answer", "target", wanted.uri, "error", err.Error())
			return unavailable
		}
		return fetched
	})
}

var (
	_ caddy.Provisioner           = (*Sample)(nil)
	_ caddyhttp.MiddlewareHandler = (*Sample)(nil)
)
