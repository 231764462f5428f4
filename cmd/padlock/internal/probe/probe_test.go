package probe_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/padlock-kit/padlock/cmd/padlock/internal/probe"
	"github.com/padlock-kit/padlock/pad"
)

const blocksPath = "/v1/pads/demo-pad-v1/blocks"

func respond[T any](status int, body T) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(body)
	}
}

func serveBlocks(blocks []pad.Block) http.HandlerFunc {
	var slice pad.Slice
	for _, block := range blocks {
		slice.Blocks = append(slice.Blocks, pad.SliceBlock{CurrHash: block.Hash, Payload: block.Payload})
	}
	return respond(http.StatusOK, slice)
}

// faultySample is sound but for one request line.
func faultySample(t *testing.T, line string, fault http.HandlerFunc) string {
	blocks, chain := pad.Demo()
	routes := map[string]http.HandlerFunc{
		"GET /health":                       respond(http.StatusOK, pad.Health{Status: "ok"}),
		"HEAD /health":                      respond(http.StatusOK, ""),
		"GET /v1/pads/demo-pad-v1/manifest": respond(http.StatusOK, pad.Manifest{HeadHash: chain.Head}),
		"GET " + blocksPath:                 serveBlocks(blocks),
	}
	routes[line] = fault
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		route := routes[r.Method+" "+r.RequestURI]
		if route == nil {
			route = respond(http.StatusForbidden, pad.Problem{Code: "forbidden"})
		}
		route(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestEachFaultFailsItsOwnCheck(t *testing.T) {
	altered, _ := pad.Demo()
	altered[1].Payload = []byte("altered")
	rewritten := []pad.Block{{Payload: []byte("another chain")}}
	pad.Stamp(rewritten)
	ok := respond(http.StatusOK, pad.Health{Status: "ok"})

	for name, fault := range map[string]struct {
		line    string
		handler http.HandlerFunc
	}{
		"daemon down":           {"GET /health", respond(http.StatusBadGateway, pad.Problem{})},
		"another service":       {"GET /health", respond(http.StatusOK, "fine")},
		"another head":          {"GET /v1/pads/demo-pad-v1/manifest", respond(http.StatusOK, pad.Manifest{})},
		"altered block":         {"GET " + blocksPath, serveBlocks(altered)},
		"rewritten chain":       {"GET " + blocksPath, serveBlocks(rewritten)},
		"no blocks":             {"GET " + blocksPath, serveBlocks(nil)},
		"refused by the daemon": {"POST /v1/pads", respond(http.StatusForbidden, pad.Problem{Code: "read_only"})},
		"merged slashes":        {"GET //health", ok},
		"decoded path":          {"GET /%68ealth", ok},
		"cleaned path":          {"GET /x/../health", ok},
		"redirect":              {"GET /docs", http.RedirectHandler("/refused", http.StatusFound).ServeHTTP},
		"dropped connection": {"GET /metrics", func(http.ResponseWriter, *http.Request) {
			panic(http.ErrAbortHandler)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			report, err := probe.Run(t.Context(), faultySample(t, fault.line, fault.handler)+"/", time.Minute)
			if err != nil || report.Passed || report.Failed != 1 {
				t.Fatalf("got %+v, %v; want one failure", report, err)
			}
			for _, check := range report.Checks {
				if faulty := check.Method+" "+check.Target == fault.line; check.Passed == faulty {
					t.Errorf("wrong verdict: %+v", check)
				}
			}
		})
	}
}

func TestBadAddressIsRefusedUnquoted(t *testing.T) {
	for _, address := range []string{"", "localhost:8080", "ftp://127.0.0.1", "http://",
		"http://127.0.0.1/p/1#t=secret", "http://u:secret@127.0.0.1"} {
		_, err := probe.Run(t.Context(), address, time.Minute)
		if err == nil || !strings.Contains(err.Error(), "such as http://") || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v", address, err)
		}
	}
}

func TestNoAnswerIsAnErrorNotAFinding(t *testing.T) {
	address := faultySample(t, "GET /health", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	if _, err := probe.Run(t.Context(), address, time.Minute); err == nil ||
		!strings.Contains(err.Error(), "no answer from") {
		t.Fatalf("got %v", err)
	}
}
