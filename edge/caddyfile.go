package edge

import "github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"

const directive = "padlock_sample"

func init() {
	// RegisterHandlerDirective would read "padlock_sample /health" as a matcher,
	// and leave every other path unguarded.
	httpcaddyfile.RegisterDirective(directive, parseCaddyfile)
	// redir is the first standard directive that can answer, change or forward a request.
	httpcaddyfile.RegisterDirectiveOrder(directive, httpcaddyfile.Before, "redir")
}

func parseCaddyfile(h httpcaddyfile.Helper) ([]httpcaddyfile.ConfigValue, error) {
	h.Next()
	if h.NextArg() || h.NextBlock(0) {
		return nil, h.Errf("%s guards the whole site and takes no matcher, argument or block: remove %q",
			directive, h.Val())
	}
	return h.NewRoute(nil, new(Sample)), nil
}
