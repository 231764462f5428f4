// Package hub turns tickets into signed decisions, by rule or by asking a person.
// It sees only masked text, holds no credential and runs nothing.
package hub

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/padlock-kit/padlock/gate/internal/audit"
	"github.com/padlock-kit/padlock/gate/internal/folder"
	"github.com/padlock-kit/padlock/gate/internal/profile"
	"github.com/padlock-kit/padlock/gate/internal/ticket"
	"github.com/padlock-kit/padlock/gate/internal/wire"
)

const (
	// decisionLife need only cover the way back to the console.
	decisionLife = time.Minute
	recentKept   = 32
)

// Config sets up a hub.
type Config struct {
	Dir  folder.Dir
	Mode profile.Mode
	// Locked holds the hub in manual mode, as a managed policy may.
	Locked bool
	// Token is the secret that answers from other processes must carry. When it
	// is blank, the hub takes none: it has a screen.
	Token string
}

// Hub is safe for concurrent use.
type Hub struct {
	dir      folder.Dir
	keys     folder.Keys
	claim    *flock.Flock
	listener net.Listener
	guard    *guard
	changed  chan struct{}

	mu      sync.Mutex
	mode    profile.Mode
	locked  bool
	waiting []*question // oldest first
	recent  []ticket.Report
	allowed []Allowance
	// lastWrite holds, for each profile, the ticket of the write that was approved last.
	lastWrite map[string]string
}

type question struct {
	ticket.Ticket
	answer chan ticket.Decision // holds one
}

// State is what a screen shows.
type State struct {
	Mode    profile.Mode
	Locked  bool
	Pending []ticket.Ticket // oldest first
	Recent  []ticket.Report // oldest first
	Allowed []Allowance
}

// Open claims the hub's role and its socket.
func Open(config Config) (*Hub, error) {
	h := &Hub{
		dir: config.Dir, mode: config.Mode, locked: config.Locked, guard: newGuard(config.Token),
		changed: make(chan struct{}, 1), lastWrite: map[string]string{},
	}
	if h.locked {
		h.mode = profile.Manual
	}
	var err error
	if h.keys, err = h.dir.Keys(folder.Hub); err != nil {
		return nil, err
	}
	if h.claim, err = h.dir.Claim(folder.Hub); err != nil {
		return nil, err
	}
	if h.listener, err = wire.Listen(h.dir.HubSocket(), 0o600); err != nil {
		return nil, errors.Join(err, h.claim.Close())
	}
	return h, nil
}

// Serve answers until ctx ends, and then gives up the role.
func (h *Hub) Serve(ctx context.Context) error {
	defer h.claim.Close()
	mux := http.NewServeMux()
	ticket.DecideRoute.Handle(mux, h.decide)
	ticket.ReportRoute.Handle(mux, h.report)
	pendingRoute.Handle(mux, h.listForToken)
	answerRoute.Handle(mux, h.answerForToken)
	allowedRoute.Handle(mux, h.allowedForToken)
	revokeRoute.Handle(mux, h.revokeForToken)
	return wire.Serve(ctx, h.listener, mux)
}

func (h *Hub) decide(
	ctx context.Context, signed ticket.Signed[ticket.Ticket],
) (none ticket.Signed[ticket.Decision], err error) {
	asked, err := signed.Open(h.keys.Peer)
	if err != nil {
		return none, fmt.Errorf("the hub refused the ticket: %w", err)
	}
	q := &question{asked, make(chan ticket.Decision, 1)}
	if h.enqueue(q) {
		defer h.withdraw(q)
		wire.Hold(ctx)
	}
	select {
	case decision := <-q.answer:
		decision.Binding, decision.Expires = asked.Binding, time.Now().UTC().Add(decisionLife)
		return ticket.Sign(h.keys.Own, decision)
	case <-ctx.Done():
		// With no answer at all, the console asks the next hub.
		panic(http.ErrAbortHandler)
	}
}

// enqueue approves q by rule or by an allowance, or else queues it for a person and returns true.
func (h *Hub) enqueue(q *question) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if q.Routine() {
		if h.mode == profile.Auto {
			q.answer <- ticket.Decision{Approved: true, By: ticket.ByRule}
			return false
		}
		q.Reasons = []string{"the hub is in manual mode"}
	}
	if h.approveIfAllowed(q) {
		return false
	}
	h.waiting = append(h.waiting, q)
	h.notify()
	return true
}

// withdraw removes a question whose console no longer waits for it.
func (h *Hub) withdraw(q *question) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.waiting = slices.DeleteFunc(h.waiting, func(other *question) bool { return other == q })
	h.notify()
}

func (h *Hub) report(_ context.Context, signed ticket.Signed[ticket.Report]) (struct{}, error) {
	report, err := signed.Open(h.keys.Peer)
	if err != nil {
		return struct{}{}, fmt.Errorf("the hub refused the report: %w", err)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.recent = append(h.recent[max(len(h.recent)+1-recentKept, 0):], report)
	h.notify()
	return struct{}{}, audit.SaveAnchor(h.dir.Anchors(), report.Anchor)
}

// ToggleMode switches between auto and manual, unless the mode is locked.
// Tickets that are already pending stay with the person. A switch to manual ends
// every allowance, since the person then expects to be asked.
func (h *Hub) ToggleMode() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.mode == profile.Manual && !h.locked {
		h.mode = profile.Auto
	} else {
		h.mode, h.allowed = profile.Manual, nil
	}
	h.notify()
}

// State returns a copy of the present state.
func (h *Hub) State() State {
	h.mu.Lock()
	defer h.mu.Unlock()
	state := State{Mode: h.mode, Locked: h.locked, Pending: []ticket.Ticket{}, Recent: slices.Clone(h.recent)}
	state.Allowed = h.liveAllowances()
	for _, q := range h.waiting {
		state.Pending = append(state.Pending, q.Ticket)
	}
	return state
}

// Changed tells its one reader when [Hub.State] has something new.
func (h *Hub) Changed() <-chan struct{} { return h.changed }

func (h *Hub) notify() {
	select {
	case h.changed <- struct{}{}:
	default:
	}
}
