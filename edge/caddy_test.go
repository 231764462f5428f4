package edge_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig"
	_ "github.com/caddyserver/caddy/v2/modules/caddyhttp/reverseproxy"
	_ "github.com/caddyserver/caddy/v2/modules/filestorage"

	_ "github.com/padlock-kit/padlock/edge"
)

const guardedProxy = "padlock_sample\nreverse_proxy DAEMON"

type answer struct {
	status int
	header http.Header
	body   string
}

func adapt(text string) ([]byte, error) {
	config, _, err := caddyconfig.GetAdapter("caddyfile").Adapt([]byte(text), nil)
	return config, err
}

// serve runs Caddy with a site's directives, in which DAEMON stands for the daemon's address.
func serve(t *testing.T, directives string, daemon http.HandlerFunc) (get func(path string) answer) {
	t.Helper()
	upstream := httptest.NewServer(daemon)
	t.Cleanup(upstream.Close)
	dir := t.TempDir()
	t.Setenv("XDG_DATA_HOME", dir)
	socket := filepath.Join(dir, "s")
	config, err := adapt(fmt.Sprintf("{\nadmin off\npersist_config off\nstorage file_system %s\nlog {\n"+
		"output discard\n}\n}\n"+
		"http:// {\nbind unix/%s\n%s\n}", dir, socket, strings.ReplaceAll(directives, "DAEMON", upstream.URL)))
	if err == nil {
		err = caddy.Load(config, true)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = caddy.Stop() })

	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true,
		DialContext: func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", socket) }}}
	return func(path string) answer {
		t.Helper()
		response, err := client.Get("http://sample.test" + path)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if err != nil {
			t.Fatal(err)
		}
		return answer{response.StatusCode, response.Header, string(body)}
	}
}

func TestGuardComesFirst(t *testing.T) {
	for name, directives := range map[string]string{
		"proxy":   "reverse_proxy DAEMON\npadlock_sample",
		"handle":  "handle {\nreverse_proxy DAEMON\n}\npadlock_sample",
		"rewrite": "rewrite /other /health\nreverse_proxy DAEMON\npadlock_sample",
		"route":   "route {\nrewrite /other /health\n" + guardedProxy + "\n}",
	} {
		t.Run(name, func(t *testing.T) {
			var calls atomic.Int64
			get := serve(t, directives, func(w http.ResponseWriter, _ *http.Request) {
				calls.Add(1)
				w.Header().Set("Set-Cookie", "from=daemon")
				fmt.Fprint(w, "{}")
			})
			if got := get("/other"); got.status != http.StatusForbidden || calls.Load() != 0 {
				t.Errorf("/other got %d after %d upstream requests", got.status, calls.Load())
			}
			if got := get("/health"); got.body != "{}" || got.header.Get("Set-Cookie") != "" {
				t.Errorf("/health got %v", got)
			}
		})
	}
}

func TestOddDaemon(t *testing.T) {
	for name, raw := range map[string]string{
		"upgrade":  "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\ntunnel",
		"redirect": "HTTP/1.1 302 Found\r\nLocation: /docs\r\nContent-Length: 0\r\n\r\n",
		"short":    "HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{",
		"long":     "HTTP/1.1 200 OK\r\n\r\n" + strings.Repeat("x", 1<<20),
		"silent":   "",
	} {
		t.Run(name, func(t *testing.T) {
			get := serve(t, guardedProxy, func(w http.ResponseWriter, _ *http.Request) {
				if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
					fmt.Fprint(conn, raw)
					conn.Close()
				}
			})
			if got := get("/health"); got.status != http.StatusBadGateway ||
				!strings.Contains(got.body, `"unavailable"`) {
				t.Errorf("got %d %.100s", got.status, got.body)
			}
		})
	}
}

func TestDaemonErrorsPass(t *testing.T) {
	get := serve(t, guardedProxy, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusEarlyHints)
		w.WriteHeader(http.StatusServiceUnavailable)
		fmt.Fprint(w, `{"status":"unavailable"}`)
	})
	if got := get("/health"); got.status != http.StatusServiceUnavailable || got.body != `{"status":"unavailable"}` {
		t.Errorf("got %v", got)
	}
}

func TestMissingProxyIsNotHealthy(t *testing.T) {
	if got := serve(t, "padlock_sample", nil)("/health"); got.status != http.StatusBadGateway {
		t.Errorf("got %v", got)
	}
}

func TestDirectiveTakesNothing(t *testing.T) {
	if config, err := adapt(":1 {\npadlock_sample\n}"); err != nil ||
		!strings.Contains(string(config), `{"handler":"padlock_sample"}`) {
		t.Errorf("got %s, %v", config, err)
	}
	for _, line := range []string{"padlock_sample /health", "padlock_sample @some",
		"padlock_sample {\nallow /docs\n}"} {
		if _, err := adapt(":1 {\n" + line + "\n}"); err == nil ||
			!strings.Contains(err.Error(), "guards the whole site") {
			t.Errorf("%q: got %v", line, err)
		}
	}
}
