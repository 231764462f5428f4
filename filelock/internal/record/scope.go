package record

import (
	"fmt"

	"github.com/padlock-kit/padlock/internal/scope"
	"github.com/padlock-kit/padlock/pad"
)

// ScopeEvent sets or clears a scope: the paths that may be changed.
type ScopeEvent struct {
	// AllowedPaths is nil when the event clears the scope. Empty allows nothing.
	AllowedPaths []string `json:"allowedPaths,omitzero"`
	Timestamp    string   `json:"timestamp"`
	Actor        string   `json:"actor"`
	// Reason names the handoff that set the scope, or says why it was cleared.
	Reason string `json:"reason,omitempty"`
	// Commit is git's HEAD when the scope was set. Earlier work is not held to it.
	Commit    string   `json:"commit,omitempty"`
	Confirmed string   `json:"confirmed,omitempty"`
	Hash      pad.Hash `json:"hash,omitzero"`
}

// InForce reports whether the event sets a scope.
func (s ScopeEvent) InForce() bool { return s.AllowedPaths != nil }

// Scope is a scope in force, with its patterns checked.
type Scope struct {
	ScopeEvent
	scope.Scope
}

// Compile checks the patterns of an event.
func Compile(e ScopeEvent) (Scope, error) {
	allowed, err := scope.New(e.AllowedPaths)
	return Scope{e, allowed}, err
}

// Describe names a scope's patterns and source, for a message.
func Describe(s ScopeEvent) string {
	const shown = 20
	text := fmt.Sprintf("%q", s.AllowedPaths[:min(len(s.AllowedPaths), shown)])
	if len(s.AllowedPaths) > shown {
		text += fmt.Sprintf(" and %d more", len(s.AllowedPaths)-shown)
	}
	if s.Reason != "" {
		text += fmt.Sprintf(" from %q", s.Reason)
	}
	return text
}

// Outside says where a file is that the scope does not allow.
func (s Scope) Outside() string { return "outside the scope in force, " + Describe(s.ScopeEvent) }

// ScopeHistory is the chain of scopes that format version 1 kept in the committed state.
type ScopeHistory []ScopeEvent

// Last returns the last event, or the zero event.
func (h ScopeHistory) Last() ScopeEvent {
	if len(h) == 0 {
		return ScopeEvent{}
	}
	return h[len(h)-1]
}

// Next returns e with the hash that it needs to follow the history.
func (h ScopeHistory) Next(e ScopeEvent) ScopeEvent {
	action := "clear"
	if e.InForce() {
		action = "set"
	}
	values := append([]string{action, e.Timestamp, e.Actor, e.Reason, e.Commit, e.Confirmed}, e.AllowedPaths...)
	e.Hash = h.Last().Hash.Next(netstrings(values...))
	return e
}

// Verify checks the chain.
func (h ScopeHistory) Verify() error {
	for i, e := range h {
		if h[:i].Next(e).Hash != e.Hash {
			return fmt.Errorf("the scope's history was edited: event %d does not match its hash", i+1)
		}
	}
	return nil
}

// Extends reports whether the history starts with all of old.
func (h ScopeHistory) Extends(old ScopeHistory) bool {
	return len(h) >= len(old) && h[:len(old)].Last().Hash == old.Last().Hash
}

// Forbidding returns the first scope that does not allow a file, or nil.
func Forbidding(scopes []Scope, name string) *Scope {
	for i := range scopes {
		if !scopes[i].Allows(name) {
			return &scopes[i]
		}
	}
	return nil
}
