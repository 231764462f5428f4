package review

import (
	"cmp"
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
		return r.measureUnrestricted(ctx, allowed)
	}
	base, err := r.chooseBase(ctx)
	if err != nil {
		return Check{}, err
	}
	r.report.Base = &base
	check, err := r.measure(ctx, base, allowed)
	if err != nil || check.Outcome != Failed {
		return check, err
	}
	// With history missing, git can find no fork, or one so early that others' changes seem to be the worker's.
	cut, err := r.repo.HistoryIsCut(ctx, base.Commit, r.commit())
	if cut && !r.provablyDescends(ctx, base) {
		r.report.Changed, r.report.OutOfScope, r.report.Changes, r.report.forks = nil, nil, nil, nil
		return Check{}, blocked(HistoryMissing, "this shallow clone lacks the history between the commit and %s", base)
	}
	return check, err
}

// measureUnrestricted lists the changes if it can. With no limit on paths, only commits that came
// with the result are held to the base: they may bring any history along.
func (r *reviewer) measureUnrestricted(ctx context.Context, allowed scope.Scope) (Check, error) {
	if base, err := r.chooseBase(ctx); err == nil {
		r.report.Base = &base
		if check, err := r.measure(ctx, base, allowed); r.report.Ref != "" && check.Outcome != Passed {
			return check, err
		}
	}
	return pass("the task has no allowed_paths, so any file may change")
}

// provablyDescends reports whether the base is an ancestor of the work, which no deeper history could alter.
func (r *reviewer) provablyDescends(ctx context.Context, base Base) bool {
	descends, _ := r.repo.Holds(ctx, r.commit(), base.Commit)
	return descends && (base.pinned || r.Base != "")
}

// measure compares the work with the base.
func (r *reviewer) measure(ctx context.Context, base Base, allowed scope.Scope) (Check, error) {
	forks, err := r.repo.MergeBases(ctx, base.Commit, r.commit())
	switch {
	case err != nil:
		return Check{}, err
	case len(forks) == 0:
		return fail("the commit shares no history with %s", base)
	case base.pinned && !slices.Contains(forks, base.Commit):
		return fail("the commit does not descend from %s; the worker must rebase onto it", base)
	}
	r.locksSince(ctx, forks[0])
	changed, outside, err := r.changedSince(ctx, forks, allowed)
	if err != nil {
		return Check{}, err
	}
	r.report.Changed, r.report.OutOfScope, r.report.forks = changed, outside, forks
	if r.report.Changes, err = r.repo.Changes(ctx, forks[0], r.commit()); err != nil {
		// A partial clone can name the changed files without having their content.
		if r.requireFiles(ctx, r.commit(), forks[0]) == nil {
			return Check{}, err
		}
	}
	if len(outside) > 0 {
		return r.judgeOutside(ctx, base, allowed)
	}
	aside, err := r.describeInherited(ctx, base, allowed)
	if err != nil {
		return Check{}, err
	}
	if r.report.InHistory, err = r.changedAndRestored(ctx, allowed); err != nil {
		return Check{}, err
	} else if len(r.report.InHistory) > 0 {
		aside += "; but its history changes and then restores " + phrase.List(r.report.InHistory) +
			", which stops a merge"
	}
	var steps []string
	for _, step := range r.report.LockSteps {
		steps = append(steps, fmt.Sprintf("%s (%s)", step.FilePath, step.Kind))
	}
	if steps != nil {
		aside += "; the lock state records " + phrase.List(steps)
	}
	return pass("%s changed since %s, none outside allowed_paths%s", phrase.Count(len(changed), "file"), base, aside)
}

// changedAndRestored lists the files out of scope that only the commits in between have changed.
func (r *reviewer) changedAndRestored(ctx context.Context, allowed scope.Scope) ([]string, error) {
	if !allowed.Restricted() {
		return nil, nil
	}
	touched, err := r.repo.Touched(ctx, r.commit(), r.report.forks)
	return slices.DeleteFunc(touched, func(name string) bool {
		_, stillChanged := slices.BinarySearch(r.report.Changed, name) // Such a file is lock state that has passed.
		return stillChanged || allowed.Allows(name)
	}), err
}

// judgeOutside fails work that changed files out of scope, unless every such change came through the
// main branch after the task's base. Only the reviewer knows whether the worker can push to that branch.
func (r *reviewer) judgeOutside(ctx context.Context, base Base, allowed scope.Scope) (Check, error) {
	outside := phrase.List(r.report.OutOfScope)
	check, _ := fail("changed outside allowed_paths since %s: %s", base, outside)
	if !base.pinned {
		if r.Base == "" {
			check.Reason = BaseGuessed
		}
		return check, nil
	}
	mainLine, err := r.mainLine(ctx)
	if err != nil || mainLine.Commit == "" {
		return check, err
	}
	forks, err := r.repo.MergeBases(ctx, mainLine.Commit, r.commit())
	if err != nil || len(forks) != 1 {
		return check, err
	}
	if later, err := r.repo.Holds(ctx, forks[0], base.Commit); !later {
		return check, err
	}
	if _, own, err := r.changedSince(ctx, forks, allowed); err != nil || len(own) > 0 {
		return check, err
	}
	return Check{}, blocked(Rebased, "the work is within allowed_paths, but since %s it took in changes from %s: %s",
		base, mainLine.Source, outside)
}

// describeInherited names what reached the commit through the main branch since
// the task was sent. That is others' work, unless the worker can push there.
func (r *reviewer) describeInherited(ctx context.Context, base Base, allowed scope.Scope) (string, error) {
	if base.sentAt == "" {
		return "", nil
	}
	_, inherited, err := r.changedSince(ctx, []string{base.sentAt}, allowed)
	if len(inherited) == 0 {
		return "", err
	}
	return "; not counted, as that branch changed them after the task was sent: " + phrase.List(inherited), nil
}

// changedSince takes every fork point, so that a worker who arranges several
// cannot hide a change behind the one that git would pick.
func (r *reviewer) changedSince(
	ctx context.Context, forks []string, allowed scope.Scope,
) (changed, outside []string, err error) {
	for _, fork := range forks {
		paths, err := r.repo.Changed(ctx, fork, r.commit())
		if err != nil {
			return nil, nil, cmp.Or(r.requireFiles(ctx, r.commit(), fork), err)
		}
		changed = append(changed, paths...)
		paths, err = r.excuseLockState(ctx, fork, slices.DeleteFunc(paths, allowed.Allows), allowed)
		if err != nil {
			return nil, nil, cmp.Or(r.requireFiles(ctx, r.commit(), fork), err)
		}
		outside = append(outside, paths...)
	}
	slices.Sort(changed)
	slices.Sort(outside)
	return slices.Compact(changed), slices.Compact(outside), nil
}
