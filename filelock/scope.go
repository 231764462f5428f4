package filelock

import (
	"context"
	"fmt"
	"slices"

	"github.com/padlock-kit/padlock/internal/scope"
	"github.com/padlock-kit/padlock/pad"
)

// ScopeEvent sets or clears the project's scope: the paths that may be changed.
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

// Scope returns the last event that set or cleared the scope, or the zero event.
func (p *Project) Scope() (ScopeEvent, error) {
	_, inForce, err := p.Overview()
	return inForce, err
}

// SetScope puts a handoff's allowed_paths in force; nil restricts nothing. source
// names the handoff. It is committed with the state, so it must hold no secret.
// While a scope is in force, the same paths change nothing and any others, nil
// included, fail with [ErrRefused].
func (p *Project) SetScope(ctx context.Context, actor Actor, source string, allowedPaths []string) error {
	if _, err := scope.New(allowedPaths); err != nil {
		return err
	}
	return p.transact(ctx, actor, func(tx *transaction) error {
		current := scopeInForce(tx.doc.scopes)
		if current.InForce() == (allowedPaths != nil) &&
			slices.Equal(slices.Sorted(slices.Values(current.AllowedPaths)),
				slices.Sorted(slices.Values(allowedPaths))) {
			return nil
		}
		if current.InForce() {
			return fmt.Errorf("%w: another scope is in force, %s. A person must first run 'padlock files scope clear'",
				ErrRefused, current.describe())
		}
		commit, _ := p.commit(ctx, "HEAD") // there may be no repository, or no commit yet
		return tx.recordScope(ScopeEvent{AllowedPaths: allowedPaths, Reason: source, Commit: commit})
	})
}

// ClearScope ends the scope in force, if any. It needs a confirmed actor.
func (p *Project) ClearScope(ctx context.Context, actor Actor, reason string) error {
	return p.transact(ctx, actor, func(tx *transaction) error {
		current := scopeInForce(tx.doc.scopes)
		if !current.InForce() {
			return nil
		}
		if !actor.Confirmed {
			return personError{
				"a scope is in force, " + current.describe(),
				"Only a person can clear it, with 'padlock files scope clear' at a terminal",
			}
		}
		return tx.recordScope(ScopeEvent{Reason: reason})
	})
}

func (tx *transaction) recordScope(s ScopeEvent) error {
	common := tx.event("", "", s.Reason)
	s.Timestamp, s.Actor, s.Confirmed = common.Timestamp, common.Actor, common.Confirmed
	s.Hash = scopeInForce(tx.doc.scopes).Hash.Next(s.payload())
	tx.doc.scopes, tx.dirty = append(tx.doc.scopes, s), true
	return checkText("reason", s.Reason, false)
}

func scopeInForce(history []ScopeEvent) ScopeEvent {
	if len(history) == 0 {
		return ScopeEvent{}
	}
	return history[len(history)-1]
}

func (s ScopeEvent) payload() []byte {
	action := "clear"
	if s.InForce() {
		action = "set"
	}
	return appendPayload(nil,
		append([]string{action, s.Timestamp, s.Actor, s.Reason, s.Commit, s.Confirmed}, s.AllowedPaths...)...)
}

func verifyScopes(history []ScopeEvent) error {
	blocks := make([]pad.Block, len(history))
	for i, s := range history {
		blocks[i] = pad.Block{Hash: s.Hash, Payload: s.payload()}
	}
	if _, err := pad.Verify(blocks); err != nil {
		return fmt.Errorf("the scope's history was edited: %w", err)
	}
	return nil
}

func (s ScopeEvent) allows() (scope.Scope, error) { return scope.New(s.AllowedPaths) }

func (s ScopeEvent) describe() string {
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

func (s ScopeEvent) outside() string { return "outside the scope in force, " + s.describe() }
