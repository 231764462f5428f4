// Package testmodel is a scripted stand-in for the Anthropic, OpenAI and Gemini model APIs, on loopback.
package testmodel

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

// Key is the only key that the stand-in accepts.
const Key = "stand-in-model-key-7f3a9c"

// Call is a request that reached the stand-in.
type Call struct {
	URI    string
	Header http.Header
	Body   []byte
	Limit  int // the request's limit on output tokens, or zero
}

// Reply is what the model says, and the tokens that it reports.
type Reply struct {
	Text string
	// Tool, if set, is a tool that the model calls with ToolInput. Only Anthropic's API carries it.
	Tool      string
	ToolInput any
	// Input leaves out the cached tokens. Output is cut to the request's limit. Gemini reports no CacheWrite.
	Input, Output, CacheRead, CacheWrite int
	// Cut breaks a stream off before its final counts.
	Cut bool
}

// Server is a running stand-in.
type Server struct {
	URL string

	script func(Call) Reply
	mu     sync.Mutex
	calls  []Call
}

// Start serves until the test ends. script answers each call that has the key, and may run concurrently.
func Start(t testing.TB, script func(Call) Reply) *Server {
	s := &Server{script: script}
	server := httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// Variables returns the environment that sends all three vendors' SDKs to the stand-in.
func (s *Server) Variables() map[string]string {
	return map[string]string{
		"ANTHROPIC_BASE_URL": s.URL, "OPENAI_BASE_URL": s.URL + "/v1", "GOOGLE_GEMINI_BASE_URL": s.URL,
		"ANTHROPIC_API_KEY": Key, "OPENAI_API_KEY": Key, "GEMINI_API_KEY": Key,
	}
}

// Calls returns every request so far, with or without the key.
func (s *Server) Calls() []Call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.calls)
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Model               string
		Stream              bool
		MaxTokens           int `json:"max_tokens"`
		MaxOutputTokens     int `json:"max_output_tokens"`
		MaxCompletionTokens int `json:"max_completion_tokens"`
		GenerationConfig    struct{ MaxOutputTokens int }
	}
	body, _ := io.ReadAll(r.Body)
	err := json.Unmarshal(body, &request)
	call := Call{r.RequestURI, r.Header, body, cmp.Or(request.MaxCompletionTokens, request.MaxTokens,
		request.MaxOutputTokens, request.GenerationConfig.MaxOutputTokens)}
	s.mu.Lock()
	s.calls = append(s.calls, call)
	number := len(s.calls)
	s.mu.Unlock()

	api, ok := apis[r.URL.Path[strings.LastIndexAny(r.URL.Path, "/:")+1:]]
	if !ok || err != nil {
		http.Error(w, "not a model call", http.StatusBadRequest)
		return
	}
	if r.Header.Get(api.keyHeader) != api.keyPrefix+Key {
		http.Error(w, "wrong key", http.StatusUnauthorized)
		return
	}
	reply := s.script(call)
	reply.Output = min(reply.Output, cmp.Or(call.Limit, reply.Output))
	whole, events := api.render(reply, request.Model, fmt.Sprint(number))
	if !request.Stream && r.URL.Query().Get("alt") != "sse" {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(whole)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range events {
		if kind, ok := event["type"]; ok {
			fmt.Fprintf(w, "event: %s\n", kind)
		}
		data, _ := json.Marshal(event)
		fmt.Fprintf(w, "data: %s\n\n", data)
		w.(http.Flusher).Flush()
		if reply.Cut {
			panic(http.ErrAbortHandler)
		}
	}
}
