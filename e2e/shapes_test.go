package e2e

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
)

var samplePaths = []string{"/health", demo + "/manifest", demo + "/blocks"}

var refusedMethods = []string{
	"POST", "PUT", "PATCH", "DELETE", "OPTIONS", "TRACE", "PROPFIND", "QUERY", "get", "Head", "GETS",
}

// refusedTargets are valid in every version of HTTP. Caddy's own path matcher accepts many of them.
var refusedTargets = []string{
	"/HEALTH", "/v1/pads/DEMO-PAD-V1/blocks", demo + "/bloc%E2%84%AAs", demo + "/man%C4%B0fest",
	"//health", "/./health", "/health/.", "/health/x/..", "/x/%2e%2e/health",
	"/v1/pads/other/blocks/../../demo-pad-v1/blocks",
	"/%68ealth", "/v1%2Fpads/demo-pad-v1/blocks", "/v1/pads/other%2F..%2Fdemo-pad-v1/blocks", "/health#/../health",
	"/health/", "/health;x", "/health%00", "/health%20", "/%2568ealth",
	`/x\..\health`, "/x%5C..%5Chealth", "/health%3F",
	"/healt", "/healthz", "/x/health", demo, demo + "/", demo + "/blocks/0", demo + "x/blocks", demo + "/export",
	demo + "/tickets",
	"/v1/pads/0123456789abcdef0123456789abcdef/manifest", "/", "/?/health", "/docs", "/openapi.json",
	"/metrics", "/p/demo-pad-v1", "/v1/members", "/v1/members/worker", "/v1/inbox/take", "/v1/tasks",
	"/v1/tasks/demo-pad-v1?wait_ms=50000",
	"/health%0d%0aX:%20y", "/health%ff", "/health\xff",
	"/" + strings.Repeat("a", 8000), "/.well-known/acme-challenge/x",
}

// A shape is bytes for a fresh connection, and the status of each reply.
type shape struct {
	raw  string
	want []int
}

func request(line string, headers ...string) string {
	return strings.Join(append([]string{line + " HTTP/1.1", "Host: sample.test"}, headers...), "\r\n") + "\r\n\r\n"
}

func answered(raw string, statuses ...int) shape { return shape{raw, statuses} }

func refusedShapes() []shape {
	shapes := []shape{
		answered(request("GET http://sample.test/health"), 403),
		answered(request("GET https://sample.test/health"), 403),
		answered(request("GET http://user:pass@sample.test/health"), 403),
		answered(request("GET *"), 403),
		answered(request("CONNECT sample.test:443"), 403),
		answered(request("CONNECT /health"), 403),
		answered(request("POST /v1/pads", "X-HTTP-Method-Override: GET", "X-Original-URL: /health",
			"Content-Length: 2")+"{}", 403),
		answered("GET /docs HTTP/1.0\r\n\r\n", 403),

		// Go's server or Caddy answers these before any handler runs.
		answered(request("OPTIONS *"), 200),
		answered(request("GET /%zz"), 400),
		answered(request("GET health"), 400),
		answered(request("GET /health x"), 400),
		answered("GET /health HTTP/1.1\r\n\r\n", 400),
		answered("GET /health HTTP/1.1\r\nHost:\r\n\r\n", 400),
		answered("GET /health HTTP/1.1\r\nHost: ..\r\n\r\n", 400),
		answered(request("GET /health", "Host: second.test"), 400),
		answered(request("GET /health", "Content-Length: 1", "Content-Length: 2")+"xx", 400),
		answered(request(strings.Repeat("M", 33)+" /health"), 405),
		answered(request("GET /health", "Expect: more"), 417),
		answered(request("GET /"+strings.Repeat("a", 24<<10)), 431),
		answered(request("GET /health", "Transfer-Encoding: gzip"), 501),
		answered("GET /health HTTP/3.0\r\nHost: sample.test\r\n\r\n", 505),
	}
	for _, target := range refusedTargets {
		shapes = append(shapes, answered(request("GET "+target), 403), answered(request("HEAD "+target), 403))
	}
	for _, method := range refusedMethods {
		for _, path := range samplePaths {
			shapes = append(shapes, answered(request(method+" "+path), 403))
		}
	}
	return shapes
}

// strippedShapes carry something that must not go upstream. Each has a cache
// entry to itself, so that it does cause a request. The keys are those requests.
func strippedShapes() map[string]shape {
	smuggled := request("POST /v1/pads")
	ranged := func(query string) string { return demo + "/blocks?" + query }
	return map[string]shape{
		ranged("from=0&to=0"): answered(request("GET "+ranged("from=0&to=0"), "Content-Length: 45")+smuggled, 200),
		ranged("from=0&to=1"): answered(request("GET "+ranged("from=0&to=1"), "Transfer-Encoding: chunked",
			"Trailer: X-Late")+
			"2d\r\n"+smuggled+"\r\n0\r\nX-Late: 1\r\n\r\n", 200),
		ranged("from=0&to=2"): answered(request("GET "+ranged("to=9"), "Transfer-Encoding: chunked",
			"Content-Length: 3")+"0\r\n\r\n", 200),
		ranged("from=1&to=1"): answered(request("GET "+ranged("from=1&to=1"), "Connection: Upgrade",
			"Upgrade: websocket",
			"Sec-WebSocket-Version: 13", "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA=="), 200),
		ranged("from=1&to=2"): answered(request("GET "+ranged("from=1"), "Connection: Upgrade, HTTP2-Settings",
			"Upgrade: h2c", "HTTP2-Settings: AAMAAABk"), 200),
		ranged("from=2&to=2"): answered(request("GET "+ranged("from=0&ticket=secret&from=2&_method=DELETE"),
			"Expect: 100-continue", "Content-Length: 2"), 200),
		demo + "/blocks": answered(request("HEAD "+demo+"/blocks", "Content-Length: 2")+"{}", 200),
		demo + "/manifest": answered(request("GET "+demo+"/manifest?a=1;b=%zz", "X-HTTP-Method-Override: DELETE",
			"X-Original-URL: /docs",
			"Forwarded: for=192.0.2.1", "X-Forwarded-For: 192.0.2.1", "X-Real-IP: 192.0.2.1",
			"Authorization: Bearer secret",
			"Cookie: a=b", "Range: bytes=0-1", "User-Agent: e2e"), 200),
	}
}

var servedShapes = []shape{
	answered(request("GET /health?"), 200),
	answered("GET /health HTTP/1.0\r\n\r\n", 200),
	answered("GET /health HTTP/1.1\r\nHost: foreign.test\r\n\r\n", 200),
	answered(request("GET /health")+request("GET /docs")+request("POST /v1/pads")+request("GET /health"),
		200, 403, 403, 200),
}

func (s shape) check(t *testing.T, address string) {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	must(t, err)
	defer conn.Close()
	must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	_, err = io.WriteString(conn, s.raw)
	must(t, err)

	method, _, _ := strings.Cut(s.raw, " ")
	replies := bufio.NewReader(conn)
	var got []int
	for range s.want {
		response, err := http.ReadResponse(replies, &http.Request{Method: method})
		if err != nil {
			t.Fatalf("%.100q: %v", s.raw, err)
		}
		body, _ := io.ReadAll(response.Body) // Go's server resets some connections after refusing them
		response.Body.Close()
		if response.StatusCode == http.StatusForbidden && method != http.MethodHead &&
			!strings.HasPrefix(string(body), `{"error":"forbidden"`) {
			t.Errorf("%.100q was refused with %q", s.raw, body)
		}
		got = append(got, response.StatusCode)
	}
	if !slices.Equal(got, s.want) {
		t.Errorf("%.100q got %v, want %v", s.raw, got, s.want)
	}
}
