package review

import (
	"context"
	"errors"
	"slices"

	"github.com/padlock-kit/padlock/filelock"
	"github.com/padlock-kit/padlock/internal/scope"
)

// excuseLockState drops the files of lock state from outside, if all that they do is record steps
// on files that the task allows. A worker cannot edit a locked file under a grant without that.
func (r *reviewer) excuseLockState(
	ctx context.Context, fork string, outside []string, allowed scope.Scope,
) ([]string, error) {
	if !slices.ContainsFunc(outside, filelock.IsState) {
		return outside, nil
	}
	project, err := filelock.Open(r.repo.Root)
	if err != nil {
		return nil, err
	}
	defer project.Close()
	report, err := project.Check(ctx, filelock.CheckOptions{Base: fork, Head: r.commit()})
	if errors.Is(err, filelock.ErrDamaged) {
		return outside, nil
	} else if err != nil {
		return nil, err
	}
	oversteps := func(step filelock.Item) bool { return !allowed.Allows(step.FilePath) }
	if len(report.Findings) > 0 || slices.ContainsFunc(report.Notices, oversteps) {
		return outside, nil
	}
	for _, step := range report.Notices {
		if !slices.Contains(r.report.LockSteps, step) {
			r.report.LockSteps = append(r.report.LockSteps, step)
		}
	}
	return slices.DeleteFunc(outside, filelock.IsState), nil
}
