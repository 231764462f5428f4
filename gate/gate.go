// Package gate is the approval gate, through which an agent reaches real data with no
// credential, on a signed decision, and sees it masked.
//
//	agent → socket → console → masked ticket → hub → rule or person
//	masked result ← console runs the plan ← signed decision
//
// This package is the owner's side: it sets a gate up, runs it and answers its tickets.
// The agent's side is package agent, which is apart so that an MCP server links no
// database driver. docs/gate.md describes the whole.
//
// # Decisions
//
// The console signs each ticket and the hub signs each decision, with Ed25519 over a label
// and RFC 8785 JSON. Setting a gate up pins each one's key for the other. A decision names
// the ticket, a fresh nonce, the console's key and keyed hashes of the plan and the policy,
// and lasts a minute. The console accepts it only if all of these match its own copy and
// the policy has not changed since. It syncs the decision to the log before it runs the plan.
package gate

import (
	"path/filepath"

	"github.com/padlock-kit/padlock/gate/agent"
	"github.com/padlock-kit/padlock/gate/internal/audit"
	"github.com/padlock-kit/padlock/gate/internal/folder"
	"github.com/padlock-kit/padlock/gate/internal/hub"
	"github.com/padlock-kit/padlock/gate/internal/profile"
	"github.com/padlock-kit/padlock/gate/internal/source"
	"github.com/padlock-kit/padlock/gate/internal/source/bucket"
	"github.com/padlock-kit/padlock/gate/internal/source/file"
	"github.com/padlock-kit/padlock/gate/internal/source/http"
	"github.com/padlock-kit/padlock/gate/internal/source/mq"
	"github.com/padlock-kit/padlock/gate/internal/source/sql"
	"github.com/padlock-kit/padlock/gate/internal/source/ssh"
	"github.com/padlock-kit/padlock/gate/internal/ticket"
)

// The types in which the owner's commands speak.
type (
	// Kind is a kind of target, such as a database or an HTTP API.
	Kind = source.Kind
	// Profile names one target and its policy.
	Profile = profile.Profile
	// Draft is a profile to add.
	Draft = profile.Draft
	// Rules are the policy of a profile.
	Rules = profile.Rules
	// Change is what a person asks of a profile's policy.
	Change = profile.Change
	// Report says what a saved profile masks, and why.
	Report = profile.Report
	// Mode says whether plain reads are approved by rule.
	Mode = profile.Mode
	// Ticket is a masked request that waits for a decision.
	Ticket = ticket.Ticket
	// Answer is what a person says to a ticket.
	Answer = hub.Answer
	// Record is one entry of the audit log.
	Record = audit.Record
	// AuditSummary says how much of the audit log was verified.
	AuditSummary = audit.Summary
	// Remote answers the tickets of a headless hub from another process.
	Remote = hub.Remote
)

// Auto is the [Mode] that approves plain reads by rule.
const Auto = profile.Auto

// TokenVariable holds the secret of a headless hub.
const TokenVariable = hub.TokenVariable

// Errors that a caller may branch on.
var (
	ErrWrongToken    error = hub.ErrWrongToken
	ErrHasScreen     error = hub.ErrHasScreen
	ErrNotPending    error = hub.ErrNotPending
	ErrUnconfirmed   error = hub.ErrUnconfirmed
	ErrHubNotRunning       = hub.ErrNotRunning
	ErrProfileExists       = profile.ErrExists
	ErrBrokenLog           = audit.ErrBroken
)

// Kinds lists the kinds of target that the gate can reach.
func Kinds() []Kind {
	return []Kind{sql.Kind(), http.Kind(), file.Kind(), file.LogKind(), bucket.Kind(), ssh.Kind(), mq.Kind()}
}

// DefaultRules are those of a new profile.
func DefaultRules() Rules { return profile.DefaultRules() }

// SystemPolicy is the managed policy that applies to every gate on this machine, if it exists.
func SystemPolicy() string { return profile.SystemPolicy() }

// Gate is one gate's folder. Its embedded methods add, edit, load and remove profiles.
type Gate struct{ profile.Store }

// At returns the gate in dir or, if dir is empty, the user's default one. managed names
// a policy to apply besides [SystemPolicy], or is empty.
func At(dir, managed string) (g Gate, err error) {
	if dir == "" {
		if dir, err = agent.DefaultDir(); err != nil {
			return g, err
		}
	}
	dir, err = filepath.Abs(dir)
	return Gate{
		profile.Store{Dir: folder.Dir(dir), Kinds: Kinds(), SystemPolicy: SystemPolicy(), FurtherPolicy: managed},
	}, err
}

// Init makes whatever is missing of the gate's folders and keys. It reports whether it made a key.
func (g Gate) Init() (created bool, err error) { return g.Dir.Init() }

// CheckConsole returns an error unless this process can read the console's files.
func (g Gate) CheckConsole() error {
	_, err := g.Dir.Keys(folder.Console)
	return err
}

// Remote reaches this gate's headless hub with its secret.
func (g Gate) Remote(token string) Remote { return Remote{Dir: g.Dir, Token: token} }

// Audit verifies the log, and shows each entry to visit. The entries count only if it succeeds.
func (g Gate) Audit(visit func(Record)) (AuditSummary, error) {
	return audit.Verify(g.Dir.AuditLog(), g.Dir.Anchors(), visit)
}
