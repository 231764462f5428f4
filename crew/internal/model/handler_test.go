package model

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/internal/test/testmodel"
)

const (
	messagesPath  = "/anthropic/v1/messages"
	responsesPath = "/openai/v1/responses"
	chatPath      = "/openai/v1/chat/completions"
	geminiPath    = "/gemini/v1beta/models/m:generateContent"
	geminiStream  = "/gemini/v1beta/models/m:streamGenerateContent?alt=sse"
	smallCall     = `{"model":"m","max_tokens":1000}`
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func priced(t testing.TB, prices ...string) Settings {
	var s Settings
	for _, price := range prices {
		must(t, (*priceList)(&s.Prices).Set(price))
	}
	return s
}

// gateway is one task's proxy, as its agent reaches it.
type gateway struct {
	*httptest.Server
	*Budget
	t testing.TB
}

func startGateway(t testing.TB, s Settings, variables map[string]string, limit *float64) gateway {
	proxy, err := New(s, "", func(name string) string { return variables[name] })
	must(t, err)
	budget, err := OpenBudget(filepath.Join(t.TempDir(), "spend.jsonl"), limit)
	must(t, err)
	server := httptest.NewServer(proxy.Handler(budget))
	t.Cleanup(server.Close)
	return gateway{server, budget, t}
}

// post returns the status, and all that the agent sees of the reply. A broken stream adds "(cut)".
func (g gateway) post(path, body string) (status int, seen string) {
	request, _ := http.NewRequest(http.MethodPost, g.URL+path, strings.NewReader(body))
	for _, name := range []string{"Authorization", "X-Api-Key", "X-Goog-Api-Key", "Cookie", "Openai-Organization"} {
		request.Header.Set(name, "agents-own")
	}
	request.Header.Set("Anthropic-Beta", "some-beta")
	reply, err := g.Client().Do(request)
	if err != nil {
		g.t.Error(err)
		return 0, ""
	}
	defer reply.Body.Close()
	content, err := io.ReadAll(reply.Body)
	if err != nil {
		content = append(content, "(cut)"...)
	}
	return reply.StatusCode, fmt.Sprint(reply.Header, string(content))
}

func answering(t testing.TB, reply testmodel.Reply) *testmodel.Server {
	return testmodel.Start(t, func(testmodel.Call) testmodel.Reply { return reply })
}

func TestEveryRouteAddsTheKeyAndCountsTokens(t *testing.T) {
	const all, noWrite = 100*2 + 50*10 + 30*1 + 20*3, 100*2 + 50*10 + 30*1
	for _, c := range []struct {
		path, body string
		microUSD   float64
	}{
		{messagesPath + "?beta=true", smallCall, all},
		{messagesPath, `{"model":"m","stream":true}`, all},
		{messagesPath + "/count_tokens", `{"model":"unpriced"}`, 0},
		{responsesPath, `{"model":"m"}`, all},
		{responsesPath, `{"model":"m","stream":true}`, all},
		{chatPath, `{"model":"m"}`, all},
		{chatPath, `{"model":"m","stream":true}`, all},
		{geminiPath + "?key=agents-own", `{}`, noWrite},
		{geminiStream, `{}`, noWrite},
		{"/gemini/v1beta/models/m:countTokens", `{}`, 0},
	} {
		model := answering(t, testmodel.Reply{Text: "hello", Input: 100, Output: 50, CacheRead: 30, CacheWrite: 20})
		g := startGateway(t, priced(t, "m=2,10,1,3"), model.Variables(), new(1.0))
		status, seen := g.post(c.path, c.body)
		if status != http.StatusOK || g.Spent() != c.microUSD/1e6 ||
			c.microUSD > 0 && !strings.Contains(seen, "hello") {
			t.Fatalf("%v: status %d, spent %v: %s", c, status, g.Spent(), seen)
		}
		call := model.Calls()[0]
		if strings.Contains(fmt.Sprint(call.URI, call.Header), "agents-own") ||
			call.Header.Get("Anthropic-Beta") != "some-beta" || c.microUSD > 0 && call.Limit == 0 {
			t.Errorf("%v: the provider got %s %v %s", c, call.URI, call.Header, call.Body)
		}
	}
}

func TestCutStreamIsChargedItsReservation(t *testing.T) {
	model := answering(t, testmodel.Reply{Input: 1, Output: 1, Cut: true})
	for path, body := range map[string]string{
		messagesPath:  `{"model":"m","stream":true,"max_tokens":1000}`,
		responsesPath: `{"model":"m","stream":true,"max_output_tokens":1000}`,
		chatPath:      `{"model":"m","stream":true,"max_tokens":1000}`,
		geminiStream:  `{"generation_config":{"max_output_tokens":1000}}`,
	} {
		g := startGateway(t, priced(t, "m=0,10"), model.Variables(), new(1.0))
		if _, seen := g.post(path, body); !strings.HasSuffix(seen, "(cut)") || g.Spent() != 0.01 {
			t.Errorf("%s: spent %v: %s", path, g.Spent(), seen)
		}
	}
}

func TestOnlyTheModelsRoutesPass(t *testing.T) {
	model := answering(t, testmodel.Reply{})
	g := startGateway(t, Settings{}, model.Variables(), nil)
	for _, path := range []string{"/", "/other/v1/messages", "/anthropic/v1/files", messagesPath + "/batches",
		messagesPath + "/../files", "/openai/v1/messages", responsesPath + "/resp_1/cancel",
		"/gemini/v1beta/models/../files:generateContent", "/gemini/v1beta/models/m%3Fx=:generateContent",
		"/gemini/v1beta/models/m:predict"} {
		if status, seen := g.post(path, smallCall); status != http.StatusNotFound {
			t.Errorf("%s: %d %s", path, status, seen)
		}
	}
	if status, _ := g.post(messagesPath, strings.Repeat(" ", maxBody+1)); status != http.StatusRequestEntityTooLarge {
		t.Errorf("a large body got %d", status)
	}
	if calls := model.Calls(); len(calls) > 0 {
		t.Errorf("the provider got %v", calls)
	}
}

func TestKeyNeverComesBackAndErrorsAreFree(t *testing.T) {
	elsewhere := answering(t, testmodel.Reply{})
	for _, status := range []int{200, 307, 400, 401, 429, 500} {
		for _, kind := range []string{"application/json", "text/event-stream"} {
			echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				key := r.Header.Get("X-Api-Key")
				w.Header().Set("Content-Type", kind)
				w.Header().Set("Request-Id", key)
				w.Header().Set("Location", elsewhere.URL+"/v1/messages?"+key)
				w.WriteHeader(status)
				fmt.Fprint(w, "data: "+key[:9])
				w.(http.Flusher).Flush()
				fmt.Fprint(w, key[9:]+"\n\n")
			}))
			variables := map[string]string{"ANTHROPIC_API_KEY": testmodel.Key, "ANTHROPIC_BASE_URL": echo.URL}
			g := startGateway(t, priced(t, "m=1,1"), variables, new(1.0))
			_, seen := g.post(messagesPath, smallCall)
			if strings.Contains(seen, testmodel.Key[:9]) || (g.Spent() > 0) != (status == 200) {
				t.Errorf("%d %s: spent %v: %s", status, kind, g.Spent(), seen)
			}
			echo.Close()
		}
	}
	if len(elsewhere.Calls()) > 0 {
		t.Error("a redirect was followed")
	}
}

func TestUnreachableProviderCostsNothing(t *testing.T) {
	// The TLS handshake with a plain server fails before any request is sent.
	variables := answering(t, testmodel.Reply{}).Variables()
	variables["ANTHROPIC_BASE_URL"] = strings.Replace(variables["ANTHROPIC_BASE_URL"], "http", "https", 1)
	g := startGateway(t, priced(t, "m=1,1"), variables, new(1.0))
	status, seen := g.post(messagesPath, smallCall)
	if left, _ := g.Left(); status != http.StatusBadGateway || left != 1 {
		t.Errorf("status %d, left %v: %s", status, left, seen)
	}
}

func TestLimitIsCutToTheBudgetAndThenTheTaskStops(t *testing.T) {
	model := answering(t, testmodel.Reply{Output: math.MaxInt32})
	g := startGateway(t, priced(t, "m=0,10"), model.Variables(), new(0.05))
	g.post(messagesPath, `{"model":"m","MAX_TOKENS":64000,"thinking":{"budget_tokens":30000},"z":1.0,"a":"\u00e9<"}`)
	want := `{"model":"m","max_tokens":5000,"thinking":{"budget_tokens":2500},"z":1.0,"a":"\u00e9<"}`
	if got := string(model.Calls()[0].Body); got != want || len(g.Stopped()) > 0 {
		t.Errorf("the provider got %s", got)
	}
	for range 2 {
		if status, seen := g.post(messagesPath, smallCall); status != 400 || !strings.Contains(seen, "budget") {
			t.Errorf("%d %s", status, seen)
		}
	}
	if len(g.Stopped()) != 1 || !errors.Is(<-g.Stopped(), ErrBudget) || g.Spent() != 0.05 {
		t.Errorf("the task was not stopped for its budget, at %v", g.Spent())
	}
}

func TestUnpricedModelIsRefusedOnlyUnderABudget(t *testing.T) {
	model := answering(t, testmodel.Reply{Input: 1})
	g := startGateway(t, priced(t, "other=1,1"), model.Variables(), new(1.0))
	_, seen := g.post(messagesPath, smallCall)
	if !strings.Contains(seen, "--price") || !strings.Contains(seen, "m=INPUT") || len(g.Stopped()) != 1 {
		t.Error(seen)
	}
	const spaced = `{ "model": "m" }`
	startGateway(t, Settings{}, model.Variables(), nil).post(messagesPath, spaced)
	if calls := model.Calls(); len(calls) != 1 || string(calls[0].Body) != spaced {
		t.Errorf("the provider got %v", calls)
	}
}

func TestAttachmentsAreReservedByWhatTheyCanHold(t *testing.T) {
	g := startGateway(t, priced(t, "m=1,1"), answering(t, testmodel.Reply{Input: 1}).Variables(), new(0.1))
	const body = `{"model":"m","messages":[{"content":[{"source":{"type":"base64","media_type":%q,"data":%q}}]}]}`
	if status, seen := g.post(messagesPath, fmt.Sprintf(body, "image/png", strings.Repeat("A", 1<<20))); status != 200 {
		t.Errorf("a large image: %s", seen)
	}
	status, seen := g.post(messagesPath, fmt.Sprintf(body, "application/pdf", "AAAA"))
	if status != 400 || !strings.Contains(seen, "document") || len(g.Stopped()) > 0 {
		t.Errorf("a small PDF must be refused without stopping the task: %s", seen)
	}
}

func TestRefusalsHaveTheProvidersShape(t *testing.T) {
	for provider, want := range map[Provider]string{
		Anthropic: `{"error":{"message":"padlock: no","type":"invalid_request_error"},"type":"error"}`,
		OpenAI:    `{"error":{"code":null,"message":"padlock: no","param":null,"type":"invalid_request_error"}}`,
		Gemini:    `{"error":{"code":400,"message":"padlock: no","status":"INVALID_ARGUMENT"}}`,
	} {
		w := httptest.NewRecorder()
		refuse(w, provider, http.StatusBadRequest, errors.New("no"))
		if got := strings.TrimSpace(w.Body.String()); got != want || !json.Valid(w.Body.Bytes()) {
			t.Errorf("%s: %s", provider, got)
		}
	}
}
