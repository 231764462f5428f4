package review

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/padlock-kit/padlock/internal/shell"
	"github.com/padlock-kit/padlock/task/internal/checkout"

	"github.com/padlock-kit/padlock/internal/git"
	"github.com/padlock-kit/padlock/internal/phrase"
	"github.com/padlock-kit/padlock/task/internal/attest"
)

func (r *reviewer) checkRerun(ctx context.Context) (check Check, err error) {
	if r.Rerun == nil {
		return Check{Outcome: Skipped, Detail: "not asked for, so the exit code is the worker's word"}, nil
	}
	if err := r.requireFiles(ctx, r.commit()); err != nil {
		return Check{}, err
	}
	if r.Rerun.Apart != nil {
		observed, err := r.Rerun.RunApart(ctx, r.repo.Root, r.commit())
		if err != nil {
			return Check{}, err
		}
		return r.compare(observed, nil)
	}
	repo := r.repo
	if slices.ContainsFunc(r.report.Changed, checkout.SteersFilters) {
		if repo, err = repo.WithoutFilters(ctx); err != nil {
			return Check{}, err
		}
	}
	if r.assigned.MatchesCheck(shell.Quote(r.Rerun.Args...)) {
		repo.Prefix = "" // A task's check runs at the top of the checkout.
	}
	scratch, err := repo.Scratch(ctx, r.commit())
	if err != nil {
		return Check{}, err
	}
	defer func() {
		if leftover := scratch.Remove(ctx); leftover != nil {
			check.Detail += fmt.Sprintf("; delete %s yourself and run git worktree prune (%v)", scratch.Root, leftover)
		}
	}()
	if _, err := os.Stat(scratch.Dir()); err != nil {
		return Check{}, fmt.Errorf("the commit has no folder %s to run the command in; "+
			"review from the repository's root", scratch.Prefix)
	}
	env := append(slices.DeleteFunc(git.Environ(), isReviewersSecret), "PWD="+scratch.Dir())
	observed, err := r.Rerun.Run(ctx, scratch.Dir(), env)
	if err != nil {
		return Check{}, err
	}
	return r.compare(observed, scratch.LacksSubmodules)
}

// compare judges the worker's claim by a rerun, which may have lacked some submodules.
func (r *reviewer) compare(observed attest.Verification, lacked []string) (Check, error) {
	r.report.Rerun = &observed
	claimed := r.report.Attestation.Verification
	switch {
	case !contradicts(observed, claimed):
		return pass("%s gave %s, as claimed", observed.TestCommand, observed)
	case lacked != nil:
		return Check{}, blocked(SubmoduleMissing,
			"%s gave %s, but ran without a submodule that this checkout lacks: %s",
			observed.TestCommand, observed, phrase.List(lacked))
	}
	return fail("the result claims %s, but %s gave %s", claimed, observed.TestCommand, observed)
}

// contradicts compares counts only where both runs have them, but a failure
// that the reviewer counts always contradicts a claim of success.
func contradicts(observed, claimed attest.Verification) bool {
	differ := func(a, b *int) bool { return a != nil && b != nil && *a != *b }
	return observed.ExitCode != claimed.ExitCode || claimed.Passed() && !observed.Passed() ||
		differ(observed.TestsPassed, claimed.TestsPassed) || differ(observed.TestsFailed, claimed.TestsFailed)
}

// isReviewersSecret picks the variables that would hand the worker's code the
// reviewer's tokens, or the use of the reviewer's signing key.
func isReviewersSecret(entry string) bool {
	return strings.HasPrefix(entry, "LOCKER_") || strings.HasPrefix(entry, "PADLOCK_") ||
		strings.HasPrefix(entry, "SSH_AUTH_SOCK=")
}
