// Package review checks a result against its task and against the reviewer's
// own git checkout. It never runs a command that it finds in a pad.
package review

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/padlock-kit/padlock/filelock"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/task/internal/attest"
	"github.com/padlock-kit/padlock/task/internal/checkout"
)

// Options are the reviewer's own choices.
type Options struct {
	Dir string // inside the checkout; "" is the working directory
	// Base is the revision to measure changes against. If empty, it is the task's
	// base commit, or else the later of the main branch and the planner's commit.
	Base string
	// Rerun, if set, runs at the attested commit in a scratch worktree, in the
	// folder that matches Dir. It runs the worker's code with the reviewer's rights.
	Rerun *attest.Command
	// Threaded says that the caller has verified the result as a message of the task's thread.
	Threaded bool
}

// Outcome is how a check ended.
type Outcome string

// The outcomes of a check.
const (
	Passed  Outcome = "passed"
	Failed  Outcome = "failed"
	Unknown Outcome = "unknown" // it could not be made; the detail says why
	Skipped Outcome = "skipped" // not asked for, or an earlier check rules it out
)

// Name identifies a check.
type Name string

// The checks, in the order in which they run. A report has [CheckCommand] only if the task names
// a check, and [CheckLocks] only if the project has file locks.
const (
	CheckTask         Name = "task"
	CheckAttestation  Name = "attestation"
	CheckStatus       Name = "status"
	CheckCommand      Name = "command"
	CheckCommit       Name = "commit"
	CheckDependencies Name = "dependencies"
	CheckScope        Name = "scope"
	CheckLocks        Name = "locks"
	CheckRerun        Name = "rerun"
)

// Check is one line of a report. Detail may hold text from a pad.
type Check struct {
	Name    Name    `json:"name"`
	Outcome Outcome `json:"outcome"`
	Reason  Reason  `json:"reason,omitempty"`
	Detail  string  `json:"detail"`
}

// Report is the outcome of every check, and what they found on the way.
type Report struct {
	Passed       bool                 `json:"passed"`
	TaskSigner   *handoff.Signature   `json:"task_signer"`
	ResultSigner *handoff.Signature   `json:"result_signer"`
	Checks       []Check              `json:"checks"`
	Attestation  *attest.Attestation  `json:"attestation"`
	Base         *Base                `json:"base"`
	Changed      []string             `json:"changed_files"` // nil if there is nothing to measure against
	OutOfScope   []string             `json:"out_of_scope"`
	LockSteps    []filelock.Item      `json:"lock_steps,omitempty"` // granted edits and lifted locks, in scope
	Rerun        *attest.Verification `json:"rerun"`
	// Changes sums up the real commits. It is not the worker's word.
	Changes []checkout.Change `json:"changes"`
	// InHistory lists the files out of scope that one commit changed and a later one changed back.
	InHistory []string `json:"out_of_scope_in_history,omitempty"`
	// Note and Output are the worker's word, and are cut to a length that can be shown.
	Note   string `json:"note,omitempty"`
	Output string `json:"output,omitempty"`
	// Ref names the commit in the reviewer's repository, if it came with the result.
	Ref string `json:"ref,omitempty"`
	// Merge is set by [Report.MergeWork].
	Merge *checkout.Merge `json:"merge,omitempty"`

	repo checkout.Checkout
	// forks are the commits at which the work left the base.
	forks []string
}

// With names the checks that ended in this outcome.
func (r Report) With(outcome Outcome) []Name {
	var names []Name
	for _, check := range r.Checks {
		if check.Outcome == outcome {
			names = append(names, check.Name)
		}
	}
	return names
}

// First returns the first check that ended in this outcome.
func (r Report) First(outcome Outcome) (Check, bool) {
	for _, check := range r.Checks {
		if check.Outcome == outcome {
			return check, true
		}
	}
	return Check{}, false
}

type reviewer struct {
	Options
	repo         checkout.Checkout
	task, result *handoff.Received
	assigned     attest.Assignment
	report       Report
	// lockChecks holds, for each commit that the work is measured from, the check of the file locks.
	lockChecks map[string]func() (filelock.Report, error)
}

// Review checks a result, and first takes in any commits that came with it. task is nil for a
// run that answers none. It returns an error only if there is no checkout or
// ctx ends. The report has passed if no check is [Failed] or [Unknown].
func Review(ctx context.Context, task, result *handoff.Received, options Options) (Report, error) {
	repo, err := checkout.Open(ctx, options.Dir)
	if err != nil {
		return Report{}, err
	}
	ctx, stopQueries := context.WithCancel(ctx)
	defer stopQueries()
	r := &reviewer{
		Options: options, repo: repo, task: task, result: result,
		lockChecks: map[string]func() (filelock.Report, error){},
	}
	r.report.ResultSigner, r.report.repo = result.Signature, repo
	if task == nil {
		r.task = new(handoff.Received)
	} else {
		r.report.TaskSigner, r.assigned = task.Signature, attest.AssignmentOf(task)
	}
	for _, step := range []struct {
		name  Name
		run   func(context.Context) (Check, error)
		needs []Name
	}{
		{CheckTask, r.checkTask, nil},
		{CheckAttestation, r.checkAttestation, nil},
		{CheckStatus, r.checkStatus, []Name{CheckAttestation}},
		{CheckCommand, r.checkCommand, []Name{CheckAttestation}},
		{CheckCommit, r.checkCommit, []Name{CheckAttestation}},
		{CheckDependencies, r.checkDependencies, []Name{CheckCommit}},
		{CheckScope, r.checkScope, []Name{CheckTask, CheckCommit}},
		{CheckLocks, r.checkLocks, nil},
		// Out of scope, the worker may have rewritten the very script that is to be run.
		{CheckRerun, r.checkRerun, []Name{CheckScope, CheckLocks}},
	} {
		if step.name == CheckCommand && r.assigned.Check == "" {
			continue
		}
		check, err := r.runUnlessBlocked(ctx, step.run, step.needs)
		if ctx.Err() != nil {
			return Report{}, fmt.Errorf("the review was interrupted: %w", context.Cause(ctx))
		}
		if errors.Is(err, errNotNeeded) {
			continue
		} else if err != nil {
			check = undecided(err)
		}
		check.Name = step.name
		r.report.Checks = append(r.report.Checks, check)
	}
	r.report.Passed = r.report.With(Failed) == nil && r.report.With(Unknown) == nil
	return r.report, nil
}

func (r *reviewer) runUnlessBlocked(
	ctx context.Context, run func(context.Context) (Check, error), needs []Name,
) (Check, error) {
	for _, earlier := range r.report.Checks {
		if earlier.Outcome != Passed && slices.Contains(needs, earlier.Name) {
			return Check{Outcome: Skipped, Detail: fmt.Sprintf("the %s check must pass first", earlier.Name)}, nil
		}
	}
	return run(ctx)
}

// errNotNeeded leaves a check out of the report.
var errNotNeeded = errors.New("the check does not apply")

// undecided describes a check that an error has stopped.
func undecided(err error) Check {
	check := Check{Outcome: Unknown, Detail: err.Error()}
	if known, ok := errors.AsType[*obstacle](err); ok {
		check.Reason = known.reason
	}
	return check
}

// requireFiles returns an obstacle if a partial clone lacks a part of any of the commits.
func (r *reviewer) requireFiles(ctx context.Context, commits ...string) error {
	for _, commit := range commits {
		lacks, err := r.repo.LacksFiles(ctx, commit)
		if lacks {
			return blocked(FilesMissing, "this partial clone lacks files of commit %s", commit)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// commit is the attested commit, once the attestation has passed.
func (r *reviewer) commit() string { return r.report.Attestation.CanonicalRef.CommitSHA }

func pass(format string, args ...any) (Check, error) {
	return Check{Outcome: Passed, Detail: fmt.Sprintf(format, args...)}, nil
}

func fail(format string, args ...any) (Check, error) {
	return Check{Outcome: Failed, Detail: fmt.Sprintf(format, args...)}, nil
}
