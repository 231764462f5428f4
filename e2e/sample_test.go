package e2e

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/internal/test/mcptest"
	"github.com/padlock-kit/padlock/pad"
)

var readOnly = settings{"LOCKER_READ_ONLY": "true"}

func TestSample(t *testing.T) {
	t.Parallel()
	s := startStack(t, newPlatform(t), stackOptions{topology: "sample", daemon: readOnly, tapped: true})

	t.Run("request shapes", s.sendEveryShape) // first, while the cache is empty
	t.Run("origin has no published port", func(t *testing.T) {
		origin, ok := s.daemon.(containerNode)
		if !ok {
			t.Skip("skipped: local processes have no published ports")
		}
		inspected, err := origin.Inspect(t.Context())
		must(t, err)
		if ports := inspected.NetworkSettings.Ports; len(ports) > 0 {
			t.Errorf("the daemon has ports %v", ports)
		}
	})
	t.Run("probe passes", func(t *testing.T) {
		if table := s.probe(t, 0); !strings.Contains(table, "chain verified") {
			t.Error(table)
		}
	})
	t.Run("headers", s.checkReadingHeaders)
	t.Run("ranges", s.checkRanges)
	t.Run("agent", s.checkAgentOnSample)
	t.Run("site", s.site.checkSite)
	t.Run("daemon down", func(t *testing.T) {
		s.daemon.kill(t)
		eventually(t, "/health to go red", func() bool {
			return s.status("/health?ticket=secret") == http.StatusBadGateway
		})
		s.expect(t, http.StatusForbidden, http.MethodGet, "/docs", "")
		s.checkLogHoldsNo(t, "secret", "no usable answer")
		s.daemon.start(t)
		s.awaitHealth(t)
	})
	t.Run("daemon saw nothing else", s.checkTap)
}

func (s *stack) sendEveryShape(t *testing.T) {
	for _, refused := range refusedShapes() {
		refused.check(t, s.address)
	}
	for upstream, stripped := range strippedShapes() {
		stripped.check(t, s.address)
		eventually(t, "the daemon to be asked for "+upstream, func() bool {
			return strings.Contains(s.tap.logs(t), "GET "+upstream+" ")
		})
	}
	for _, served := range servedShapes {
		served.check(t, s.address)
	}
}

// checkTap accounts for every byte that the edge has sent to the daemon.
func (s *stack) checkTap(t *testing.T) {
	fresh := regexp.MustCompile(`GET (/health|` + demo + `/(manifest|blocks(\?from=\d(&to=\d)?)?)) HTTP/1\.1\r\n` +
		`Host: (tap|127\.0\.0\.1):\d+\r\nVia: 1\.1 Caddy\r\n\r\n`)
	seen := s.tap.logs(t)
	if rest := fresh.ReplaceAllString(seen, ""); rest != "" || seen == "" {
		t.Errorf("of %d bytes that the daemon received, these are not the edge's own: %.1000q", len(seen), rest)
	}
}

func (s *stack) checkReadingHeaders(t *testing.T) {
	for _, path := range samplePaths {
		got := s.expect(t, http.StatusOK, http.MethodGet, path, "", "Origin: https://elsewhere.test")
		for name, want := range map[string]string{"Access-Control-Allow-Origin": "*",
			"X-Content-Type-Options": "nosniff", "Content-Type": "application/json"} {
			if got.header.Get(name) != want {
				t.Errorf("%s has %s: %q", path, name, got.header.Get(name))
			}
		}
		s.expect(t, http.StatusNotModified, http.MethodGet, path, "", "If-None-Match: "+got.header.Get("ETag"))
	}
}

func (s *stack) checkRanges(t *testing.T) {
	for query, want := range map[string]int{"": 3, "?from=1": 2, "?to=0": 1, "?from=0&to=255": 3, "?from=5&to=9": 0} {
		if got := decode[pad.Slice](t,
			s.expect(t, http.StatusOK, http.MethodGet, demo+"/blocks"+query, "").body); len(got.Blocks) != want {
			t.Errorf("%q gave %d blocks, want %d", query, len(got.Blocks), want)
		}
	}
	s.expect(t, http.StatusUnprocessableEntity, http.MethodGet, demo+"/blocks?from=2&to=1", "")
}

func (e endpoint) checkAgentOnSample(t *testing.T) {
	visitor := e.newAgent(t)
	_, chain := pad.Demo()
	visitor.OK("locker_read_blocks", mcptest.Args{
		"pad_id": pad.DemoID, "ticket": "any", "to_block": 2, "expected_head_hash": chain.Head,
	}).
		Expect(t, mcptest.Args{"integrity.verdict": "trusted_head_match", "count": chain.Blocks})
	refused := visitor.Fail("locker_deposit", depositOf("note"))
	if refused.String("partial.status") != "not_created" ||
		!strings.Contains(refused.String("error.detail"), "read-only") {
		t.Errorf("deposit: %s", refused.Text)
	}
}

func (e endpoint) checkSite(t *testing.T) {
	for path, want := range map[string]string{
		"/": "text/html", "/demo.js": "text/javascript", "/llms.txt": "text/plain", "/viewer/style.css": "text/css",
		"/.well-known/mcp.json": "application/json", demo + "/blocks": "application/json",
	} {
		got := e.expect(t, http.StatusOK, http.MethodGet, path, "")
		if !strings.HasPrefix(got.header.Get("Content-Type"), want) ||
			got.header.Get("X-Content-Type-Options") != "nosniff" {
			t.Errorf("%s has %v", path, got.header)
		}
	}
	e.expect(t, http.StatusForbidden, http.MethodPost, "/v1/pads", "{}")
	e.expect(t, http.StatusForbidden, http.MethodGet, "/HEALTH", "")
	e.expect(t, http.StatusNotFound, http.MethodGet, "/openapi.json", "")
}

// checkLogHoldsNo first waits for the failure that might have leaked the secret.
func (s *stack) checkLogHoldsNo(t *testing.T, secret, failure string) {
	t.Helper()
	eventually(t, "the edge to log "+failure, func() bool { return strings.Contains(s.edge.logs(t), failure) })
	if strings.Contains(s.edge.logs(t)+s.daemon.logs(t), secret) {
		t.Errorf("a log holds %q", secret)
	}
}
