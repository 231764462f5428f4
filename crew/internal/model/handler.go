package model

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/padlock-kit/padlock/internal/phrase"
)

const (
	maxBody  = 32 << 20 // for a request, a plain reply, or one line of a stream
	maxCalls = 8        // at once for each task, which bounds the runner's memory; further calls wait
)

type handler struct {
	*Proxy
	budget *Budget
	slots  chan struct{}
}

// Handler serves one task's model calls under /anthropic, /openai and /gemini, and charges them to budget.
func (p *Proxy) Handler(budget *Budget) http.Handler {
	return &handler{p, budget, make(chan struct{}, maxCalls)}
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	name, path, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	provider := Provider(name)
	i := slices.IndexFunc(h.accounts, func(a account) bool { return a.provider == provider })
	if i < 0 {
		refuse(w, provider, http.StatusNotFound, fmt.Errorf("the runner holds no key for %.40q", name))
		return
	}
	route, ok := findRoute(provider, "/"+path)
	if !ok || r.Method != http.MethodPost {
		refuse(w, provider, http.StatusNotFound, errors.New("only calls to the model itself are passed on"))
		return
	}
	select {
	case h.slots <- struct{}{}:
		defer func() { <-h.slots }()
	case <-r.Context().Done():
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if err != nil {
		refuse(w, provider, http.StatusRequestEntityTooLarge,
			fmt.Errorf("the request was cut short, or is over %s", phrase.Size(maxBody)))
		return
	}
	c, err := route.parse(body, route.model)
	if err == nil {
		err = h.permit(c)
	}
	if err != nil {
		refuse(w, provider, http.StatusBadRequest, err)
		return
	}
	if route.free {
		h.accounts[i].send(w, r, route, body, func([]byte) {})
		return
	}
	h.charge(w, r, h.accounts[i], route, c, body)
}

// permit refuses a call that would bypass egress, or whose cost has no bound.
func (h *handler) permit(c *call) error {
	switch {
	case c.bypass != "" && !h.settings.ProviderTools:
		return fmt.Errorf("%s is refused, because the provider would run, fetch or look it up outside the crew's "+
			"egress rules; call again without it (the crew's owner can allow it with --provider-tools)", c.bypass)
	case h.budget.limited && (c.bypass != "" || c.surcharge != ""):
		return fmt.Errorf("%s is refused in a task with a budget, because its cost is not known beforehand; "+
			"call again without it", cmp.Or(c.bypass, c.surcharge))
	}
	return nil
}

// charge reserves a call's worst case, sends the call, and settles what it cost.
func (h *handler) charge(w http.ResponseWriter, r *http.Request, a account, route route, c *call, body []byte) {
	price, priced := priceList(h.settings.Prices).find(c.model)
	held, err := h.reserve(r.Context(), c, price, priced)
	if err != nil {
		refuse(w, a.provider, http.StatusBadRequest, err)
		return
	}
	if h.budget.limited {
		body = route.limit(c.request, held.output).encode()
	}
	var m meter
	billable := true
	// Settling is deferred, because a stream that is cut ends in a panic.
	defer func() {
		switch {
		case !billable:
			h.budget.settle(held, 0)
		case m.complete:
			h.budget.settle(held, price.cost(m.used))
		default:
			h.budget.settle(held, max(held.amount, price.cost(m.used)))
		}
	}()
	billable = a.send(w, r, route, body, func(event []byte) { route.meter(&m, event) })
}

// reserve holds the money for a call, and stops the task if it cannot go on.
func (h *handler) reserve(ctx context.Context, c *call, price Price, priced bool) (reservation, error) {
	if h.budget.limited && !priced {
		err := &UnpricedError{c.model}
		h.budget.stop(err)
		return reservation{}, err
	}
	held, err := h.budget.reserve(ctx, price, c.worst, c.leastOutput)
	if errors.Is(err, ErrBudget) {
		if c.unsized != "" {
			return held, fmt.Errorf("the task's budget cannot cover %s, which may fill the model's whole context; "+
				"call again with plain text in its place", c.unsized)
		}
		h.budget.stop(err)
	}
	return held, err
}

// send makes the call with the owner's key and relays the reply. It reports whether the provider may bill the call.
func (a account) send(w http.ResponseWriter, r *http.Request, route route, body []byte, count func([]byte)) bool {
	var sent atomic.Bool
	ctx := httptrace.WithClientTrace(r.Context(), &httptrace.ClientTrace{WroteHeaders: func() { sent.Store(true) }})
	address := a.endpoint + strings.TrimPrefix(route.path, a.urlSuffix)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		refuse(w, a.provider, http.StatusBadGateway, a.failure(err))
		return false
	}
	// The request is built afresh from known parts, so none of the agent's credentials or overrides travel with it.
	query := url.Values{}
	for name, value := range map[string]string{"beta": "true", "alt": "sse"} {
		if r.URL.Query().Get(name) == value {
			query.Set(name, value)
		}
	}
	request.URL.RawQuery = query.Encode()
	for _, name := range []string{"Accept", "User-Agent", "Anthropic-Version", "Anthropic-Beta", "Openai-Beta"} {
		for _, value := range r.Header.Values(name) {
			request.Header.Add(name, value)
		}
	}
	request.Header.Set("Content-Type", "application/json")
	if a.keyHeader == "Authorization" {
		request.Header.Set(a.keyHeader, "Bearer "+a.key)
	} else {
		request.Header.Set(a.keyHeader, a.key)
	}
	// A transport, unlike a client, follows no redirect, so the key goes only to the endpoint.
	reply, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		refuse(w, a.provider, http.StatusBadGateway, a.failure(err))
		return sent.Load()
	}
	defer reply.Body.Close()
	a.relay(w, reply, count)
	// After a gateway's timeout, the model behind it may have gone on working.
	return reply.StatusCode/100 == 2 || reply.StatusCode == http.StatusGatewayTimeout
}

// refuse answers with an error in the provider's own shape, which its SDKs show to the agent.
func refuse(w http.ResponseWriter, provider Provider, status int, reason error) {
	kind, code := "invalid_request_error", "INVALID_ARGUMENT"
	switch status {
	case http.StatusUnauthorized:
		kind, code = "authentication_error", "UNAUTHENTICATED"
	case http.StatusNotFound:
		kind, code = "not_found_error", "NOT_FOUND"
	case http.StatusBadGateway:
		kind, code = "api_error", "UNAVAILABLE"
	}
	message := "padlock: " + reason.Error()
	body := map[string]any{"type": "error", "error": map[string]any{"type": kind, "message": message}}
	switch provider {
	case OpenAI:
		body = map[string]any{"error": map[string]any{"type": kind, "message": message, "param": nil, "code": nil}}
	case Gemini:
		body = map[string]any{"error": map[string]any{"code": status, "message": message, "status": code}}
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}
