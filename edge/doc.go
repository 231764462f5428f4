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
//
// # Compatibility
//
// The directive's name, the module's id (http.handlers.padlock_sample) and the three paths do not change.
package edge
