package filelock

import (
	"context"

	"github.com/padlock-kit/padlock/filelock/internal/record"
)

// ScopeEvent set or cleared a scope: the AllowedPaths that may be changed, which are nil
// if it cleared one. Its Reason names the handoff, and its InForce method tells the two apart.
type ScopeEvent = record.ScopeEvent

// Scope returns the last event that set or cleared the scope, or the zero event.
func (p *Project) Scope() (ScopeEvent, error) { return p.edit.Scope() }

// SetScope holds this checkout to a handoff's allowed_paths; nil restricts nothing.
// source names the handoff. The scope is kept where git does not see it. While a scope
// is in force, the same paths change nothing and any others fail with [ErrRefused].
func (p *Project) SetScope(ctx context.Context, actor Actor, source string, allowedPaths []string) error {
	needed := func() (bool, error) { return p.edit.NeedsScope(allowedPaths) }
	if write, err := needed(); err != nil || !write {
		return err
	}
	return p.edit.WriteScope(ctx, actor, source, allowedPaths, needed)
}

// MaySetScope returns the error that [Project.SetScope] would, and changes nothing.
func (p *Project) MaySetScope(allowedPaths []string) error {
	_, err := p.edit.NeedsScope(allowedPaths)
	return err
}

// ReplaceScope is [Project.SetScope] for the code that made this checkout for a task.
// It replaces the checkout's scope without asking, and measures changes from HEAD.
func (p *Project) ReplaceScope(ctx context.Context, actor Actor, source string, allowedPaths []string) error {
	return p.edit.WriteScope(ctx, actor, source, allowedPaths, func() (bool, error) { return true, nil })
}

// ClearScope ends the scope in force, if any. It needs a confirmed actor.
func (p *Project) ClearScope(ctx context.Context, actor Actor, reason string) error {
	return p.edit.ClearScope(ctx, actor, reason)
}
