package review

import (
	"context"
	"fmt"
	"slices"

	"github.com/padlock-kit/padlock/internal/phrase"
	"github.com/padlock-kit/padlock/internal/scope"
)

func (r *reviewer) checkScope(ctx context.Context) (Check, error) {
	allowed, err := scope.New(r.task.Envelope.AllowedPaths)
	if err != nil {
		return Check{}, fmt.Errorf("the task cannot be checked: %w", err)
	}
	if !allowed.Restricted() {
		return pass("the task has no allowed_paths, so any file may change")
	}
	base, err := r.chooseBase(ctx)
	if err != nil {
		return Check{}, err
	}
	r.report.Base = &base
	since := fmt.Sprintf("%.12s (%s)", base.Commit, base.Source)
	forks, err := r.repo.MergeBases(ctx, base.Commit, r.commit())
	switch {
	case err != nil:
		return Check{}, err
	case len(forks) == 0:
		return fail("the commit shares no history with %s; if this clone is shallow, run git fetch --unshallow", since)
	case base.pinned && !slices.Contains(forks, base.Commit):
		return fail("the commit does not descend from %s; the worker must rebase onto it", since)
	}
	changed, err := r.changedSince(ctx, forks)
	if err != nil {
		return Check{}, err
	}
	outside := slices.DeleteFunc(slices.Clone(changed), allowed.Allows)
	r.report.Changed, r.report.OutOfScope = changed, outside
	if len(outside) > 0 {
		return fail("changed outside allowed_paths since %s: %s", since, phrase.List(outside))
	}
	aside, err := r.describeInherited(ctx, base, allowed)
	if err != nil {
		return Check{}, err
	}
	return pass("%s changed since %s, none outside allowed_paths%s", phrase.Count(len(changed), "file"), since, aside)
}

// describeInherited names what reached the commit through the main branch since
// the task was sent. That is others' work, unless the worker can push there.
func (r *reviewer) describeInherited(ctx context.Context, base Base, allowed scope.Scope) (string, error) {
	if base.sentAt == "" {
		return "", nil
	}
	changed, err := r.repo.Changed(ctx, base.sentAt, r.commit())
	if changed = slices.DeleteFunc(changed, allowed.Allows); len(changed) == 0 {
		return "", err
	}
	return "; not counted, as that branch changed them after the task was sent: " + phrase.List(changed), nil
}

// changedSince takes every fork point, so that a worker who arranges several
// cannot hide a change behind the one that git would pick.
func (r *reviewer) changedSince(ctx context.Context, forks []string) ([]string, error) {
	var changed []string
	for _, fork := range forks {
		paths, err := r.repo.Changed(ctx, fork, r.commit())
		if err != nil {
			return nil, err
		}
		changed = append(changed, paths...)
	}
	slices.Sort(changed)
	return slices.Compact(changed), nil
}
