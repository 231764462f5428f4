package edge

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/padlock-kit/padlock/pad"
)

// A rig is the handler in front of a daemon that echoes each target.
type rig struct {
	sample  Sample
	calls   atomic.Int64
	latency atomic.Int64 // a time.Duration
}

func newRig() *rig {
	return &rig{sample: Sample{cache: newCache(), logger: slog.New(slog.DiscardHandler)}}
}

func (g *rig) ServeHTTP(w http.ResponseWriter, r *http.Request) error {
	g.calls.Add(1)
	select {
	case <-time.After(time.Duration(g.latency.Load())):
		_, err := io.WriteString(w, r.RequestURI)
		return err
	case <-r.Context().Done():
		return r.Context().Err()
	}
}

func (g *rig) do(r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	_ = g.sample.ServeHTTP(w, caddyhttp.PrepareRequest(r, caddy.NewReplacer(), w, new(caddyhttp.Server)), g)
	return w
}

func (g *rig) get(target string) *httptest.ResponseRecorder {
	return g.do(httptest.NewRequest(http.MethodGet, target, nil))
}

func TestConstantsDescribeTheDemo(t *testing.T) {
	if blocks, _ := pad.Demo(); len(blocks) != lastDemoBlock+1 || blocksPath != "/v1/pads/"+pad.DemoID+"/blocks" {
		t.Fatalf("the demo is %s, with %d blocks", pad.DemoID, len(blocks))
	}
}

func TestQueryIsBuiltAfresh(t *testing.T) {
	for sent, want := range map[string]string{
		"?":                          "",
		"?ticket=secret&_method=PUT": "",
		"?FROM=1&a=1;b=%zz":          "",
		"?from=1":                    "?from=1&to=2",
		"?to=0":                      "?from=0&to=0",
		"?to=255&from=0&x=y":         "?from=0&to=2",
		"?from=x&from=%2B01&to=1":    "?from=1&to=1",
		"?to=99999999999999999999":   "?from=0&to=2",
		"?from=7":                    "?from=7",
		"?from=2&to=1":               "?from=2&to=1",
		"?from=-1&to=9":              "?from=-1&to=9",
	} {
		if got := newRig().get(blocksPath + sent).Body.String(); got != blocksPath+want {
			t.Errorf("%s went upstream as %s, want %q", sent, got, want)
		}
	}
	for _, sent := range []string{"?from=x", "?to=", "?from=1.5", "?to=1%26ticket=x"} {
		g := newRig()
		if got := g.get(blocksPath + sent); got.Code != http.StatusUnprocessableEntity || g.calls.Load() != 0 {
			t.Errorf("%s: status %d after %d upstream requests", sent, got.Code, g.calls.Load())
		}
	}
}

func FuzzAdmit(f *testing.F) {
	for _, seed := range []string{healthPath, manifestPath + "?x", blocksPath + "?from=1&to=9", "//health",
		"http://h/health"} {
		f.Add(http.MethodGet, seed)
	}
	allowed := regexp.MustCompile(`^(/health|/v1/pads/demo-pad-v1/(manifest|blocks(\?from=-?\d+(&to=-?\d+)?)?))$`)
	f.Fuzz(func(t *testing.T, method, requestURI string) {
		wanted, refusal := admit(method, requestURI)
		if refusal != nil {
			return
		}
		path, _, _ := strings.Cut(wanted.uri, "?")
		if !allowed.MatchString(wanted.uri) || !strings.HasPrefix(requestURI+"?", path+"?") ||
			method != "GET" && method != "HEAD" {
			t.Fatalf("%q %q was admitted as %q", method, requestURI, wanted.uri)
		}
	})
}

func TestWaitingClientsShareOneRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newRig()
		g.latency.Store(int64(3 * time.Second))
		var clients sync.WaitGroup
		for range 100 {
			clients.Go(func() {
				if got := g.get(manifestPath); got.Body.String() != manifestPath {
					t.Errorf("got %d %s", got.Code, got.Body)
				}
			})
			time.Sleep(20 * time.Millisecond)
		}
		clients.Wait()
		if calls := g.calls.Load(); calls != 1 {
			t.Errorf("%d upstream requests", calls)
		}
	})
}

func TestReplyIsAtMostOneSecondOld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newRig()
		g.get(blocksPath)
		time.Sleep(time.Second - time.Millisecond)
		g.get(blocksPath)
		within := g.calls.Load()
		time.Sleep(time.Millisecond)
		g.get(blocksPath)
		if after := g.calls.Load(); within != 1 || after != 2 {
			t.Errorf("%d upstream requests within the second and %d after it", within, after)
		}
	})
}

func TestFloodStaysAtTheEdge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const seconds, perSecond = 5, 1000
		g := newRig()
		for i := range seconds * perSecond {
			odd := g.get(fmt.Sprintf("%s?from=%d&to=%d", blocksPath, 3+i, 7*i%1000))
			if odd.Code != http.StatusOK &&
				(odd.Code != http.StatusTooManyRequests || odd.Header().Get("Retry-After") == "") {
				t.Fatalf("a range with no block got %d", odd.Code)
			}
			for _, ordinary := range []string{fmt.Sprintf("%s?from=%d&to=%d", blocksPath, i%3, i%3+i%100),
				blocksPath, healthPath, manifestPath} {
				if got := g.get(ordinary); got.Code != http.StatusOK {
					t.Fatalf("%s got %d", ordinary, got.Code)
				}
			}
			time.Sleep(time.Second / perSecond)
		}
		if calls, kept := g.calls.Load(), len(g.sample.cache.entries); calls > seconds*11+2 || kept > 13 {
			t.Errorf("%d upstream requests in %d s, and %d entries", calls, seconds, kept)
		}
	})
}

func TestHealthGoesRedWithinTwoSecondsOfAHang(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newRig()
		g.get(healthPath)
		g.latency.Store(int64(time.Hour))
		hung := time.Now()
		for g.get(healthPath).Code == http.StatusOK {
			time.Sleep(10 * time.Millisecond)
		}
		if took := time.Since(hung); took > 2*time.Second {
			t.Errorf("red after %s", took)
		}
		g.latency.Store(0)
		time.Sleep(maxAge)
		if got := g.get(healthPath); got.Code != http.StatusOK {
			t.Errorf("status %d after the daemon recovered", got.Code)
		}
	})
}

func TestConditionalRequests(t *testing.T) {
	g := newRig()
	etag := g.get(blocksPath).Header().Get("ETag")
	for tags, want := range map[string]int{
		etag: 304, `"x", W/` + etag: 304, "*": 304,
		`"x"`: 200, g.get(manifestPath).Header().Get("ETag"): 200,
	} {
		r := httptest.NewRequest(http.MethodGet, blocksPath, nil)
		r.Header.Set("If-None-Match", tags)
		got := g.do(r)
		if got.Code != want || got.Header().Get("ETag") != etag || (got.Body.Len() == 0) != (want == 304) {
			t.Errorf("If-None-Match: %s got %d with %v", tags, got.Code, got.Header())
		}
	}
}

func BenchmarkCachedBlocks(b *testing.B) {
	g, r := newRig(), httptest.NewRequest(http.MethodGet, blocksPath+"?from=0&to=2", nil)
	r = caddyhttp.PrepareRequest(r, caddy.NewReplacer(), nil, new(caddyhttp.Server))
	for b.Loop() {
		_ = g.sample.ServeHTTP(httptest.NewRecorder(), r, g)
	}
}
