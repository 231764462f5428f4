package hub

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/padlock-kit/padlock/gate/internal/folder"
	"github.com/padlock-kit/padlock/gate/internal/ticket"
	"github.com/padlock-kit/padlock/gate/internal/wire"
	"github.com/padlock-kit/padlock/pad"
)

// TokenVariable holds the secret of a headless hub. It has no flag, since
// other users can see a command line.
const TokenVariable = "PADLOCK_GATE_TOKEN"

// The two ways in which a hub turns a [Remote] away.
const (
	ErrWrongToken = wire.Refusal(TokenVariable + " is not the secret that the hub was started with")
	ErrHasScreen  = wire.Refusal("this hub has a screen and takes answers only there")
)

// guard checks the token of a headless hub.
type guard struct {
	token pad.Digest
	pace  *rate.Limiter // against guessing
}

func newGuard(token string) *guard {
	if token == "" {
		return nil
	}
	return &guard{pad.DigestOf(token), rate.NewLimiter(50, 50)}
}

func (g *guard) admit(ctx context.Context, token string) error {
	if g == nil {
		return ErrHasScreen
	}
	if err := g.pace.Wait(ctx); err != nil {
		return err
	}
	if given := pad.DigestOf(token); subtle.ConstantTimeCompare(given[:], g.token[:]) != 1 {
		return ErrWrongToken
	}
	return nil
}

type command struct {
	Token string `json:"token"`
	ID    string `json:"id,omitempty"`
	Answer
}

var (
	pendingRoute = wire.Route[command, []ticket.Ticket]{Path: "/v1/pending", MaxSize: 8 << 10}
	answerRoute  = wire.Route[command, ticket.Ticket]{Path: "/v1/answer", MaxSize: 8 << 10}
	allowedRoute = wire.Route[command, []Allowance]{Path: "/v1/allowed", MaxSize: 8 << 10}
	revokeRoute  = wire.Route[command, int]{Path: "/v1/revoke", MaxSize: 8 << 10}
)

func (h *Hub) listForToken(ctx context.Context, c command) ([]ticket.Ticket, error) {
	if err := h.guard.admit(ctx, c.Token); err != nil {
		return nil, err
	}
	return h.State().Pending, nil
}

func (h *Hub) answerForToken(ctx context.Context, c command) (ticket.Ticket, error) {
	pending, err := h.listForToken(ctx, c)
	if err != nil {
		return ticket.Ticket{}, err
	}
	for _, asked := range pending {
		if strings.EqualFold(asked.ID, strings.TrimSpace(c.ID)) {
			return asked, h.Answer(asked.Binding, ticket.ByToken, c.Answer)
		}
	}
	return ticket.Ticket{}, ErrNotPending
}

func (h *Hub) allowedForToken(ctx context.Context, c command) ([]Allowance, error) {
	if err := h.guard.admit(ctx, c.Token); err != nil {
		return nil, err
	}
	return h.State().Allowed, nil
}

func (h *Hub) revokeForToken(ctx context.Context, c command) (int, error) {
	if err := h.guard.admit(ctx, c.Token); err != nil {
		return 0, err
	}
	return h.Revoke(), nil
}

// ErrNotRunning means that a [Remote] found no hub.
var ErrNotRunning = errors.New("the hub is not running")

// Remote reaches a headless hub from another process.
type Remote struct {
	Dir   folder.Dir
	Token string
}

// Pending lists the tickets that wait for a person, oldest first.
func (r Remote) Pending(ctx context.Context) ([]ticket.Ticket, error) {
	return call(ctx, r, pendingRoute, command{})
}

// Answer answers a ticket, and returns it.
func (r Remote) Answer(ctx context.Context, id string, answer Answer) (ticket.Ticket, error) {
	return call(ctx, r, answerRoute, command{ID: id, Answer: answer})
}

// Allowed lists the kinds of read that are allowed for a while.
func (r Remote) Allowed(ctx context.Context) ([]Allowance, error) {
	return call(ctx, r, allowedRoute, command{})
}

// Revoke ends every allowance, and returns how many there were.
func (r Remote) Revoke(ctx context.Context) (int, error) { return call(ctx, r, revokeRoute, command{}) }

func call[Out any](ctx context.Context, r Remote, route wire.Route[command, Out], c command) (Out, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	c.Token = r.Token
	out, err := route.Call(ctx, r.Dir.HubSocket(), c)
	if errors.Is(err, wire.ErrUnreachable) {
		err = fmt.Errorf("%w: %w", ErrNotRunning, err)
	}
	return out, err
}
