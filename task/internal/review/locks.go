package review

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/padlock-kit/padlock/filelock"
	"github.com/padlock-kit/padlock/internal/phrase"
	"github.com/padlock-kit/padlock/internal/scope"
	"github.com/padlock-kit/padlock/task/internal/checkout"
)

// locksSince starts the check of the file locks between a commit and the work, unless that has begun.
func (r *reviewer) locksSince(ctx context.Context, fork string) func() (filelock.Report, error) {
	if r.lockChecks[fork] == nil {
		options := filelock.CheckOptions{Base: fork, Head: r.commit()}
		r.lockChecks[fork] = checkout.Ahead(func() (filelock.Report, error) {
			project, err := filelock.Open(r.repo.Root)
			if err != nil {
				return filelock.Report{}, err
			}
			defer project.Close()
			return project.Check(ctx, options)
		})
	}
	return r.lockChecks[fork]
}

// excuseLockState drops the files of lock state from outside, if all that they do is record steps
// on files that the task allows. A worker cannot edit a locked file under a grant without that.
func (r *reviewer) excuseLockState(
	ctx context.Context, fork string, outside []string, allowed scope.Scope,
) ([]string, error) {
	if !slices.ContainsFunc(outside, filelock.IsState) {
		return outside, nil
	}
	report, err := r.locksSince(ctx, fork)()
	if errors.Is(err, filelock.ErrDamaged) {
		return outside, nil
	} else if err != nil {
		return nil, err
	}
	forbidden := func(name string) bool { return !allowed.Allows(name) }
	oversteps := func(step filelock.Item) bool { return forbidden(step.FilePath) }
	if len(report.Findings) > 0 || slices.ContainsFunc(report.Notices, oversteps) ||
		slices.ContainsFunc(report.Altered, forbidden) {
		return outside, nil
	}
	for _, step := range report.Notices {
		if !slices.Contains(r.report.LockSteps, step) {
			r.report.LockSteps = append(r.report.LockSteps, step)
		}
	}
	return slices.DeleteFunc(outside, filelock.IsState), nil
}

// checkLocks fails work that changed a locked file, or that removed a lock with no record.
func (r *reviewer) checkLocks(ctx context.Context) (Check, error) {
	if len(r.report.forks) == 0 || len(r.report.OutOfScope) > 0 {
		return Check{}, errNotNeeded
	}
	report, err := r.locksSince(ctx, r.report.forks[0])()
	describe := func(items []filelock.Item) string {
		names := make([]string, len(items))
		for i, item := range items {
			names[i] = fmt.Sprintf("%s (%s)", item.FilePath, item.Kind)
		}
		return phrase.List(names)
	}
	switch {
	case errors.Is(err, filelock.ErrDamaged):
		return fail("%v", err)
	case err != nil:
		return Check{}, err
	case len(report.Findings) > 0:
		return fail("the work breaks file locks: %s", describe(report.Findings))
	case len(report.Notices) > 0:
		return pass("no lock is broken, and the lock state records %s", describe(report.Notices))
	case report.Locks == 0:
		return Check{}, errNotNeeded
	}
	return pass("%s, and none is broken", phrase.Count(report.Locks, "file lock"))
}
