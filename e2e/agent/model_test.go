package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
)

type object = map[string]any

// A model stands in for a provider's API. The test plays its part, one turn at a time.
type model struct {
	url      string
	requests chan request
	answers  chan object
}

type request struct {
	Tools    []json.RawMessage
	Messages []struct{ Content []block }
}

type block struct {
	Type, Text string
	IsError    bool `json:"is_error"`
	Content    []block
	Source     struct {
		MediaType string `json:"media_type"`
	}
}

func startModel(t *testing.T) *model {
	m := &model{requests: make(chan request, 1), answers: make(chan object, 1)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var asked request
		if err := json.NewDecoder(r.Body).Decode(&asked); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		m.requests <- asked
		select {
		case answer := <-m.answers:
			reason := "end_turn"
			if answer["type"] == "tool_use" {
				reason, answer["id"] = "tool_use", fmt.Sprint("toolu_", len(asked.Messages))
			}
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(object{
				"id": "msg", "type": "message", "role": "assistant", "model": "stand-in", "stop_reason": reason,
				"content": []object{answer}, "usage": object{"input_tokens": 1, "output_tokens": 1},
			})
		case <-t.Context().Done():
		}
	}))
	t.Cleanup(server.Close)
	m.url = server.URL
	return m
}
