package hub

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/padlock-kit/padlock/gate/internal/source"
	"github.com/padlock-kit/padlock/gate/internal/ticket"
	"github.com/padlock-kit/padlock/gate/internal/wire"
	"github.com/padlock-kit/padlock/internal/phrase"
)

// MaxAllowance is the longest that one answer can allow a kind of read.
const MaxAllowance = 8 * time.Hour

// Answer is what a person says to a ticket.
type Answer struct {
	Approve bool   `json:"approve,omitempty"`
	Note    string `json:"note,omitempty"` // for the agent
	// Confirm is the name of the profile, which a write to production needs.
	Confirm string `json:"confirm,omitempty"`
	// For, unless zero, also approves the same kind of read for this long.
	For time.Duration `json:"for_ns,omitempty"`
}

// Why [Hub.Answer] refuses an answer.
const (
	ErrNotPending    = wire.Refusal("no such ticket is pending: it was answered, has expired or is mistyped")
	ErrUnconfirmed   = wire.Refusal("a write to production needs the exact name of its profile")
	ErrNotRepeatable = wire.Refusal("this kind of request is asked each time, so it cannot be allowed for a while")
)

func (a Answer) check(t ticket.Ticket, locked bool) error {
	switch {
	case a.For == 0 && !a.Approve:
		return nil
	case a.For < 0 || a.For > MaxAllowance || !a.Approve:
		return errors.New("a kind of read can be allowed for at most " + phrase.Span(MaxAllowance))
	case a.For > 0 && (!t.Repeatable || locked):
		return ErrNotRepeatable
	case (t.Production || a.Confirm != "") && a.Confirm != t.Profile:
		return ErrUnconfirmed
	}
	return nil
}

// Allowance approves reads like one that a person approved, until it ends. Reads
// are alike if they have the same agent, profile, policy, tool and reasons.
type Allowance struct {
	Like  ticket.Ticket `json:"like"`
	Until time.Time     `json:"until"`
}

func (a Allowance) covers(t ticket.Ticket, now time.Time) bool {
	return now.Before(a.Until) && t.Repeatable && t.Console == a.Like.Console && t.Connection == a.Like.Connection &&
		t.Policy == a.Like.Policy && t.Tool == a.Like.Tool && slices.Equal(t.Reasons, a.Like.Reasons)
}

func (a Allowance) String() string {
	return fmt.Sprintf("until %s, agent %s, %s on %s where %s", a.Until.Local().Format(time.TimeOnly),
		a.Like.Connection, a.Like.Tool, a.Like.Profile, strings.Join(a.Like.Reasons, "; "))
}

// Answer gives a person's answer to the pending ticket with this binding. After
// an error, the ticket is as it was.
func (h *Hub) Answer(binding ticket.Binding, by ticket.Approver, answer Answer) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	at := slices.IndexFunc(h.waiting, func(q *question) bool { return q.Binding == binding })
	if at < 0 {
		return ErrNotPending
	}
	q := h.waiting[at]
	if err := answer.check(q.Ticket, h.locked); err != nil {
		return err
	}
	decision := ticket.Decision{Approved: answer.Approve, By: by, Note: answer.Note, Confirmed: answer.Confirm}
	if answer.Approve && q.Risk != source.Read {
		decision.After, h.lastWrite[q.Profile] = h.lastWrite[q.Profile], q.ID
	}
	h.waiting = slices.Delete(h.waiting, at, at+1)
	if answer.For > 0 {
		h.allowed = append(h.allowed, Allowance{q.Ticket, time.Now().UTC().Add(answer.For)})
		decision.Until = h.allowed[len(h.allowed)-1].Until
		h.waiting = slices.DeleteFunc(h.waiting, h.approveIfAllowed)
		time.AfterFunc(answer.For, h.notify)
	}
	q.answer <- decision
	h.notify()
	return nil
}

// approveIfAllowed answers q if an allowance covers it. The caller holds the lock.
func (h *Hub) approveIfAllowed(q *question) bool {
	allowed := slices.ContainsFunc(h.allowed, func(a Allowance) bool { return a.covers(q.Ticket, time.Now()) })
	if allowed {
		q.answer <- ticket.Decision{Approved: true, By: ticket.ByAllowance}
	}
	return allowed
}

// Revoke ends every allowance, and returns how many there were.
func (h *Hub) Revoke() int {
	h.mu.Lock()
	defer h.mu.Unlock()
	count := len(h.liveAllowances())
	h.allowed = nil
	h.notify()
	return count
}

// liveAllowances forgets the allowances that have ended, and returns a copy of the rest.
func (h *Hub) liveAllowances() []Allowance {
	h.allowed = slices.DeleteFunc(h.allowed, func(a Allowance) bool { return !time.Now().Before(a.Until) })
	return append([]Allowance{}, h.allowed...)
}
