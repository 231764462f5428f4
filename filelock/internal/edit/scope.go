package edit

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/padlock-kit/padlock/filelock/internal/checkout"
	"github.com/padlock-kit/padlock/filelock/internal/jsonedit"
	"github.com/padlock-kit/padlock/filelock/internal/record"
	"github.com/padlock-kit/padlock/filelock/internal/state"
	"github.com/padlock-kit/padlock/internal/durable"
	"github.com/padlock-kit/padlock/internal/scope"
)

// View calls read with the state in the working tree.
func View(folder checkout.Folder, read func(*state.State) error) error {
	objects := folder.Objects()
	defer objects.Close()
	files, err := objects.Working(context.Background(), checkout.StateDir)
	if err != nil {
		return err
	}
	locks, err := state.Read(folder, files)
	if err != nil {
		return err
	}
	return read(locks)
}

// Scope returns the scope in force or, with none, the event that cleared the last one.
func (p Project) Scope() (event record.ScopeEvent, err error) {
	err = View(p.Folder, func(locks *state.State) error {
		event, err = state.OwnScope(p.Folder)
		if committed := locks.Scopes.Last(); !event.InForce() && committed.InForce() {
			event = committed
		}
		return err
	})
	return event, err
}

// NeedsScope reports whether paths are yet to be put in force. It refuses them while another scope is.
func (p Project) NeedsScope(paths []string) (bool, error) {
	if _, err := scope.New(paths); err != nil {
		return false, err
	}
	current, err := p.Scope()
	if err != nil || !current.InForce() {
		return err == nil && paths != nil, err
	}
	sorted := func(patterns []string) []string { return slices.Sorted(slices.Values(patterns)) }
	if paths != nil && slices.Equal(sorted(current.AllowedPaths), sorted(paths)) {
		return false, nil
	}
	return false, fmt.Errorf("%w: another scope is in force, %s. A person must first run 'padlock files scope clear'",
		record.ErrRefused, record.Describe(current))
}

// WriteScope replaces the checkout's scope if wanted, which it asks as the only writer, says so.
func (p Project) WriteScope(
	ctx context.Context, actor record.Actor, reason string, paths []string, wanted func() (bool, error),
) error {
	_, err := scope.New(paths)
	err = errors.Join(err, record.CheckText("the actor's name", actor.Name, true),
		record.CheckText("reason", reason, false))
	if err != nil {
		return err
	}
	if _, inRepository := p.Top(); !inRepository {
		if err := p.makeLocalDir(); err != nil {
			return err
		}
	}
	file := p.ScopeFile()
	if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
		return err
	}
	root, err := os.OpenRoot(filepath.Dir(file))
	if err != nil {
		return err
	}
	defer root.Close()
	writer, err := becomeWriter(ctx, root, "scope.writer")
	if err != nil {
		return err
	}
	defer writer.Close()
	if write, err := wanted(); err != nil || !write {
		return err
	}
	event := scopeEvent(actor, reason)
	event.AllowedPaths = paths
	event.Commit, _ = p.Commit(ctx, "HEAD") // There may be no repository, or no commit yet.
	data, err := json.Marshal(event)
	if err = errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	return durable.Replace(root, filepath.Base(file), append(data, '\n'), 0o666)
}

func scopeEvent(actor record.Actor, reason string) record.ScopeEvent {
	return record.ScopeEvent{
		Timestamp: record.Timestamp(time.Now()), Actor: actor.Name, Reason: reason,
		Confirmed: record.Confirmation(actor),
	}
}

// ClearScope ends the checkout's scope, and one that was committed in locker.json.
func (p Project) ClearScope(ctx context.Context, actor record.Actor, reason string) error {
	var committed record.ScopeEvent
	err := View(p.Folder, func(locks *state.State) error {
		committed = locks.Scopes.Last()
		return nil
	})
	own, damage := state.OwnScope(p.Folder)
	obstacle := "the scope cannot be read"
	switch {
	case err != nil:
		return err
	case own.InForce():
		obstacle = "a scope is in force, " + record.Describe(own)
	case committed.InForce():
		obstacle = "a scope is in force, " + record.Describe(committed)
	case damage == nil:
		return nil
	}
	if !actor.Confirmed {
		const advice = "Only a person can clear it, with 'padlock files scope clear' at a terminal"
		return record.PersonError{Obstacle: obstacle, Advice: advice}
	}
	err = p.WriteScope(ctx, actor, reason, nil, func() (bool, error) { return true, nil })
	if err != nil || !committed.InForce() {
		return err
	}
	return p.Run(ctx, actor, func(tx *Tx) error {
		event, err := json.Marshal(tx.State.Scopes.Next(scopeEvent(actor, reason)))
		if err != nil {
			return err
		}
		cleared, err := jsonedit.Append(tx.State.Data, "/scopeHistory", "", event)
		tx.replace(checkout.StateFile, tx.State.Data, cleared)
		return err
	})
}
