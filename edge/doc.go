// Package edge is the Caddy module that guards Padlock's public sample. It serves GET and HEAD of
// three paths from a short cache, and refuses all else with a 403:
//
//	/health
//	/v1/pads/demo-pad-v1/manifest
//	/v1/pads/demo-pad-v1/blocks
//
// # Use
//
// Import the package in a build of Caddy, as cmd/padlock-edge does, and put the
// directive in a site that proxies to lockerd:
//
//	demo.example.com {
//		padlock_sample
//		reverse_proxy 127.0.0.1:8001
//	}
//
// The directive takes no matcher, argument or block, and runs before any standard directive
// that could answer. In JSON the written order holds, so make [Sample] the first handler.
//
// # Why a module
//
// Caddy's own matchers decode and clean a path before they compare it, while its proxy forwards the
// path as sent. This module compares the bytes as sent. It then makes a request of its own, so no
// header, body or address of a client reaches the daemon.
//
// # Load
//
// A reply is reused for one second, and clients that wait for the same reply share one request.
// The daemon therefore gets at most eleven requests a second, however many clients there are.
// Nine of those are the distinct requests that are always served, since "to" is clamped to the demo's
// last block. Ranges that hold no block share the other two. Failures are cached too, and /health is
// given 0.9 s, so it goes red within 2 s even when the daemon hangs.
//
// # Replies
//
// A reply carries Access-Control-Allow-Origin: *, X-Content-Type-Options: nosniff and none of the
// daemon's headers. A 200 has an ETag, and If-None-Match gives 304. The module's own errors are JSON:
//
//	403 forbidden      any other method or path
//	422 unprocessable  from or to is not an integer
//	429 rate_limited   too many ranges that hold no block; see Retry-After
//	502 unavailable    the daemon is down or slow, or its reply is a redirect, an upgrade or over 64 KiB
//
// Go's server and Caddy answer the following before any handler runs. None reaches the daemon, and
// none is JSON.
//
//	200  OPTIONS *
//	308  with HTTPS, anything on port 80
//	400  a malformed request line, escape, Content-Length or Host; on HTTP/2 and HTTP/3, also a reset
//	405  a method of more than 32 bytes
//	417  an Expect other than 100-continue
//	421  with HTTPS, a Host that differs from the TLS server name
//	431  a request line and headers well past 16 KiB
//	501  a Transfer-Encoding other than chunked
//	505  an unknown HTTP version
//
// While a certificate is being issued, Caddy also answers /.well-known/acme-challenge/.
//
// # Compatibility
//
// The directive's name, the module's id (http.handlers.padlock_sample) and the three paths do not change.
package edge
