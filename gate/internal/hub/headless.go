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
	ErrHasScreen  = wire.Refusal("this hub has a screen and takes answers only there; for commands, " +
		"start it with --headless")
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
	Token   string `json:"token"`
	ID      string `json:"id,omitempty"`
	Approve bool   `json:"approve,omitempty"`
	Note    string `json:"note,omitempty"`
}

var (
	pendingRoute = wire.Route[command, []ticket.Ticket]{Path: "/v1/pending", MaxSize: 8 << 10}
	answerRoute  = wire.Route[command, ticket.Ticket]{Path: "/v1/answer", MaxSize: 8 << 10}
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
		decision := ticket.Decision{Binding: asked.Binding, Approved: c.Approve, By: ticket.ByToken, Note: c.Note}
		if strings.EqualFold(asked.ID, c.ID) && h.Answer(decision) {
			return asked, nil
		}
	}
	return ticket.Ticket{},
		fmt.Errorf("no ticket %q is pending: it was answered, has expired or is mistyped; see 'padlock gate pending'",
			c.ID)
}

// Remote reaches a headless hub from another process.
type Remote struct {
	Dir   folder.Dir
	Token string
}

// Pending lists the tickets that wait for a person, oldest first.
func (r Remote) Pending(ctx context.Context) ([]ticket.Ticket, error) {
	return call(ctx, r, pendingRoute, command{})
}

// Answer approves or denies a ticket, and returns it. The agent sees the note.
func (r Remote) Answer(ctx context.Context, id string, approve bool, note string) (ticket.Ticket, error) {
	return call(ctx, r, answerRoute, command{ID: id, Approve: approve, Note: note})
}

func call[Out any](ctx context.Context, r Remote, route wire.Route[command, Out], c command) (Out, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	c.Token = r.Token
	out, err := route.Call(ctx, r.Dir.HubSocket(), c)
	if errors.Is(err, wire.ErrUnreachable) {
		err = fmt.Errorf("the hub is not running: %w; start 'padlock gate run --headless'", err)
	}
	return out, err
}
