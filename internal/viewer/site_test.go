package viewer_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/internal/test/testbin"
	"github.com/padlock-kit/padlock/pad"
)

// The sample's site is built on the viewer's assets, so it is tested with them.
func siteFile(name string) string { return filepath.Join(testbin.Root(), "deploy", "site", name) }

// serveSite offers what the edge does: the files, under a strict policy, and three paths of the API.
func serveSite(t *testing.T, api http.Handler) string {
	mux := http.NewServeMux()
	for _, path := range []string{"/health", "/v1/pads/demo-pad-v1/manifest", "/v1/pads/demo-pad-v1/blocks"} {
		mux.Handle("GET "+path, api)
	}
	mux.Handle("GET /viewer/", http.StripPrefix("/viewer", http.FileServer(http.Dir("assets"))))
	mux.HandleFunc("GET /", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", "default-src 'self'")
		http.FileServer(http.Dir(siteFile("."))).ServeHTTP(w, r)
	})
	return serve(t, mux)
}

func TestTheSiteVerifiesTheDemo(t *testing.T) {
	b, h := useTab(t), newHost(t, "LOCKER_READ_ONLY=true")
	blocks, demo := pad.Demo()
	b.open(serveSite(t, h.proxy("/blocks", bytes.Clone)), "verified", "3 blocks")
	if head := b.text(".blocks li:last-child .hash"); head != demo.Head.String() {
		t.Errorf("the page computed the head %s", head)
	}
	b.checkLayouts("site")

	b.do(chromedp.SendKeys(chromedp.CSS(`[aria-label="Block 1"]`), "!"))
	b.await("refused", "You changed block 1")
	if broken := b.count(".broken"); broken != 2 {
		t.Errorf("%d blocks are marked as broken, want the last 2", broken)
	}
	b.do(chromedp.Click(chromedp.CSS("button.more")))
	b.await("verified", "")

	encode := base64.StdEncoding.AppendEncode
	b.open(serveSite(t, h.proxy("/blocks", func(body []byte) []byte {
		return bytes.Replace(body, encode(nil, blocks[1].Payload), encode(nil, []byte("<img src=x>")), 1)
	})), "refused", "not the demo pad")
	b.expectNoContent()
	b.open(serveSite(t, http.NotFoundHandler()), "unchecked", "answered 404")
}

func TestTheSitePointsAgentsAtTheirOwnDaemon(t *testing.T) {
	var config struct {
		MCPServers map[string]struct {
			Command string
			Env     map[string]string
		}
	}
	check(t, json.Unmarshal(must(os.ReadFile(siteFile(".well-known/mcp.json")))(t), &config))
	if server := config.MCPServers["padlock"]; server.Command != "lockermcp" ||
		server.Env["LOCKER_URL"] != client.DefaultURL {
		t.Errorf("mcp.json describes %+v", server)
	}
	if _, demo := pad.Demo(); !strings.Contains(string(must(os.ReadFile(siteFile("llms.txt")))(t)),
		demo.Head.String()) {
		t.Error("llms.txt lacks the demo's head")
	}
}
