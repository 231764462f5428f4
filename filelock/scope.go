package filelock

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/padlock-kit/padlock/internal/durable"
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

// SetScope holds this checkout to a handoff's allowed_paths; nil restricts nothing.
// source names the handoff. The scope is kept where git does not see it. While a scope
// is in force, the same paths change nothing and any others fail with [ErrRefused].
func (p *Project) SetScope(ctx context.Context, actor Actor, source string, allowedPaths []string) error {
	if err := p.MaySetScope(allowedPaths); err != nil {
		return err
	}
	if current, err := p.Scope(); err != nil || current.InForce() || allowedPaths == nil {
		return err
	}
	return p.ReplaceScope(ctx, actor, source, allowedPaths)
}

// MaySetScope returns the error that [Project.SetScope] would, and changes nothing.
func (p *Project) MaySetScope(allowedPaths []string) error {
	if _, err := scope.New(allowedPaths); err != nil {
		return err
	}
	current, err := p.Scope()
	if err != nil || !current.InForce() || allowedPaths != nil &&
		slices.Equal(slices.Sorted(slices.Values(current.AllowedPaths)), slices.Sorted(slices.Values(allowedPaths))) {
		return err
	}
	return fmt.Errorf("%w: another scope is in force, %s. A person must first run 'padlock files scope clear'",
		ErrRefused, current.describe())
}

// ReplaceScope is [Project.SetScope] for the code that made this checkout for a task.
// It replaces the checkout's scope without asking, and measures changes from HEAD.
func (p *Project) ReplaceScope(ctx context.Context, actor Actor, source string, allowedPaths []string) error {
	if _, err := scope.New(allowedPaths); err != nil {
		return err
	}
	commit, _ := p.commit(ctx, "HEAD") // There may be no repository, or no commit yet.
	data, err := json.Marshal(ScopeEvent{
		AllowedPaths: allowedPaths, Reason: source, Commit: commit, Actor: actor.Name, Timestamp: timestamp(time.Now()),
	})
	if err == nil && !p.inRepository() {
		err = p.makeLocalDir()
	}
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(scopeFile(p.dir)), 0o777); err != nil {
		return err
	}
	return durable.WriteFile(scopeFile(p.dir), data)
}

// scopeFile is where the project at dir keeps its scope: in the checkout's own git folder.
func scopeFile(dir string) string {
	for top := range upwards(dir) {
		if gitDir := filepath.Join(top, ".git"); exists(gitDir, "") {
			if link, err := os.ReadFile(gitDir); err == nil {
				gitDir = strings.TrimSpace(strings.TrimPrefix(string(link), "gitdir:"))
			}
			if !filepath.IsAbs(gitDir) {
				gitDir = filepath.Join(top, gitDir)
			}
			return filepath.Join(gitDir, "padlock-scope", strings.TrimPrefix(dir, top), "scope.json")
		}
	}
	return filepath.Join(dir, localDir, "scope.json")
}

// scopeOver returns the checkout's scope if there is one, and else the committed one.
func (p *Project) scopeOver(committed ScopeEvent) (own ScopeEvent, err error) {
	data, err := os.ReadFile(scopeFile(p.dir))
	if err == nil {
		err = json.Unmarshal(data, &own)
	}
	if isAbsent(err) || err == nil && !own.InForce() {
		return committed, nil
	}
	return own, err
}

// ClearScope ends the scope in force, if any. It needs a confirmed actor.
func (p *Project) ClearScope(ctx context.Context, actor Actor, reason string) error {
	return p.transact(ctx, actor, func(tx *transaction) error {
		current, err := p.scopeOver(scopeInForce(tx.doc.scopes))
		if err != nil || !current.InForce() {
			return err
		}
		if !actor.Confirmed {
			return personError{
				"a scope is in force, " + current.describe(),
				"Only a person can clear it, with 'padlock files scope clear' at a terminal",
			}
		}
		if err := os.RemoveAll(scopeFile(p.dir)); err != nil || !scopeInForce(tx.doc.scopes).InForce() {
			return err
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
