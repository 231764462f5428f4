// Package ticket defines what the console and the hub say to each other. Every
// message is signed, and none holds a value in clear.
package ticket

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"time"

	"github.com/padlock-kit/padlock/gate/agent"
	"github.com/padlock-kit/padlock/gate/internal/source"
	"github.com/padlock-kit/padlock/gate/internal/wire"
	"github.com/padlock-kit/padlock/internal/phrase"
	"github.com/padlock-kit/padlock/pad"
)

// Binding is what a decision is about. A decision counts only for the ticket
// whose binding is equal in every field.
type Binding struct {
	ID string `json:"id"` // the agent's ticket
	// Nonce is new each time the console asks, and lives only in its memory. So
	// no decision fits twice, and none outlasts the console that asked for it.
	Nonce   string `json:"nonce"`
	Console string `json:"console"` // the fingerprint of its key
	// Plan and Policy are keyed hashes, so that the hub cannot test guesses at
	// what was masked.
	Plan   pad.Hash `json:"plan"`
	Policy pad.Hash `json:"policy"`
}

// Ticket asks for a decision.
type Ticket struct {
	Binding
	Connection string      `json:"connection"` // tells one agent from another
	Profile    string      `json:"profile"`
	Target     string      `json:"target"`
	Tool       agent.Op    `json:"tool"`
	Risk       source.Risk `json:"risk"`
	Action     string      `json:"action"`
	// Reasons say why a person must decide, each as a clause.
	Reasons []string  `json:"reasons,omitempty"`
	Expires time.Time `json:"expires"`
	// Estimate is for the approver alone, since it could answer a filter that nobody approved.
	Estimate *source.Estimate `json:"estimate,omitempty"`
	// Production marks a write that a person approves by typing the profile's name.
	Production bool `json:"production,omitempty"`
	// Repeatable marks a read whose kind a person may allow for a while.
	Repeatable bool `json:"repeatable,omitempty"`
}

// Changes words the estimate of a write's rows. It is "" for a request to which none applies.
func (t Ticket) Changes() string {
	switch {
	case t.Estimate == nil && t.Tool == agent.SQLExecute && t.Risk == source.Write:
		return "an unknown number of rows"
	case t.Estimate == nil:
		return ""
	case t.Estimate.AtMost:
		return "at most " + phrase.Count(int(t.Estimate.Rows), "row")
	}
	return "about " + phrase.Count(int(t.Estimate.Rows), "row")
}

// Routine reports whether a rule may approve the ticket.
func (t Ticket) Routine() bool { return t.Risk == source.Read && len(t.Reasons) == 0 }

// Approver is who decided.
type Approver string

// A person answers on the screen or, at a headless hub, with the token. An
// allowance is a person's earlier yes to a kind of read.
const (
	ByRule      Approver = "rule"
	ByScreen    Approver = "screen"
	ByToken     Approver = "token"
	ByAllowance Approver = "allowance"
)

// Decision answers a ticket.
type Decision struct {
	Binding
	Approved bool      `json:"approved"`
	By       Approver  `json:"by"`
	Note     string    `json:"note,omitempty"` // for the agent
	Expires  time.Time `json:"expires"`
	// Confirmed is the name of the profile, as the person typed it.
	Confirmed string `json:"confirmed,omitempty"`
	// After is the ticket of the write to the same profile that was approved before this one.
	After string `json:"after,omitempty"`
	// Until records how long the person allowed this kind of read.
	Until time.Time `json:"until,omitzero"`
}

// Anchor is a point that the audit log has reached.
type Anchor struct {
	Entries int      `json:"entries"`
	Head    pad.Hash `json:"head"`
}

// Report tells the hub how a request ended, and where the log then stood.
type Report struct {
	ID      string       `json:"id"`
	Profile string       `json:"profile"`
	Action  string       `json:"action"`
	By      Approver     `json:"by,omitempty"`
	Status  agent.Status `json:"status"`
	Anchor  Anchor       `json:"anchor"`
}

// The console's calls to the hub. A ticket is pending for as long as its call lasts.
var (
	DecideRoute = wire.Route[Signed[Ticket], Signed[Decision]]{Path: "/v1/decide", MaxSize: 4 << 20}
	ReportRoute = wire.Route[Signed[Report], struct{}]{Path: "/v1/report", MaxSize: 64 << 10}
)

// Why [Accept] refuses a decision, besides [ErrForged].
var (
	ErrMismatch    = errors.New("it was made for another ticket, plan, policy or console")
	ErrExpired     = errors.New("it has expired")
	ErrNotByRule   = errors.New("a rule approved what only a person may")
	ErrUnconfirmed = errors.New("the name of the production profile was not typed")
)

// Accept returns the decision if the hub made it for exactly this ticket and it
// still holds at now.
func Accept(signed Signed[Decision], hub ed25519.PublicKey, asked Ticket, now time.Time) (Decision, error) {
	decision, err := signed.Open(hub)
	switch {
	case err != nil:
		return Decision{}, err
	case decision.Binding != asked.Binding:
		return Decision{}, ErrMismatch
	case !now.Before(decision.Expires) || !now.Before(asked.Expires):
		return Decision{}, ErrExpired
	case decision.Approved && decision.By == ByRule && !asked.Routine(),
		decision.Approved && decision.By == ByAllowance && !asked.Repeatable:
		return Decision{}, ErrNotByRule
	case decision.Approved && asked.Production && decision.Confirmed != asked.Profile:
		return Decision{}, ErrUnconfirmed
	}
	return decision, nil
}

// Fingerprint is the short name of a key.
func Fingerprint(key ed25519.PublicKey) string {
	digest := sha256.Sum256(key)
	return hex.EncodeToString(digest[:16])
}
