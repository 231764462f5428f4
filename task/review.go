package task

import (
	"context"
	"errors"
	"fmt"

	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task/internal/checkout"

	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/task/internal/attest"
	"github.com/padlock-kit/padlock/task/internal/review"
)

// The parts of a review.
type (
	// Change is one file's line in the summary of a diff.
	Change = checkout.Change
	// ReviewReport is the outcome of every check, and what the checks found on the way.
	ReviewReport = review.Report
	// Outcome is how one check ended.
	Outcome = review.Outcome
	// CheckReason tells programs why a check did not pass.
	CheckReason = review.Reason
)

// The outcomes of a check.
const (
	CheckPassed  = review.Passed
	CheckFailed  = review.Failed
	CheckUnknown = review.Unknown
	CheckSkipped = review.Skipped
)

// The reasons for which a check can be unknown. Only [BaseGuessed] belongs to a failed check.
const (
	CommitMissing    = review.CommitMissing
	BaseMissing      = review.BaseMissing
	HistoryMissing   = review.HistoryMissing
	FilesMissing     = review.FilesMissing
	SubmoduleMissing = review.SubmoduleMissing
	BaseNeeded       = review.BaseNeeded
	Rebased          = review.Rebased
	BaseGuessed      = review.BaseGuessed
)

// ReviewOptions are the reviewer's own choices.
type ReviewOptions struct {
	// Dir is inside the checkout. "" is the working directory.
	Dir string
	// Base is the revision to measure changes against. If it is empty, that is the task's base, or else
	// the later of the main branch and the commit that the task was sent from.
	Base string
	// Rerun, if set, runs at the attested commit in a scratch worktree, with the reviewer's rights.
	// If it has no words, they are those of the check that was typed when the task was sent.
	Rerun *Command
	// MayRun, if set, can refuse the rerun's command.
	MayRun func(words []string) error
	// Merge merges the attested commit into the current branch, if every check passes.
	Merge bool
	// State is the folder in which the typed check was kept.
	State *handoff.State
}

// Errors of a merge, after which the checkout is as it was.
var (
	ErrNotMerged    = checkout.ErrNotMerged
	ErrHiddenChange = review.ErrHiddenChange
)

// Review checks a result against its task and the reviewer's checkout, into which it takes any commits
// that came along. task is nil for a run that answers none. It never runs a command that it finds in a pad.
// A result that is wrong is a report, and no error. If only the merge fails, the report comes with the error.
func Review(ctx context.Context, task, result *handoff.Received, options ReviewOptions) (ReviewReport, error) {
	return reviewAndMerge(ctx, task, result, options, nil)
}

// reviewAndMerge is given accept only for a result from the task's own thread.
func reviewAndMerge(
	ctx context.Context, task, result *handoff.Received, options ReviewOptions, accept func() error,
) (ReviewReport, error) {
	rerun, err := options.command(task)
	if err != nil {
		return ReviewReport{}, err
	}
	report, err := review.Review(ctx, task, result,
		review.Options{Dir: options.Dir, Base: options.Base, Rerun: rerun, Threaded: accept != nil})
	if err != nil || !options.Merge || !report.Passed {
		return report, err
	}
	if r, _ := readRecord(report.GitDir()); task != nil && r.Head == task.Pad.Head() {
		if branch, _ := (checkout.Checkout{Root: options.Dir}).Branch(ctx); branch == r.Branch {
			return report, fmt.Errorf("%w: this is the worker's own branch, %s; review in the checkout, "+
				"and on the branch, that should get the work", ErrNotMerged, branch)
		}
	}
	if accept == nil {
		accept = func() error { return nil }
	}
	err = report.MergeWork(ctx, accept)
	return report, err
}

// command returns the rerun with its words, or nil if there is to be none.
func (o ReviewOptions) command(task *handoff.Received) (_ *Command, err error) {
	if o.Rerun == nil {
		return nil, nil
	}
	rerun := *o.Rerun
	if len(rerun.Args) == 0 && (task == nil || o.State == nil) {
		err = ErrNoCheck
	} else if len(rerun.Args) == 0 {
		rerun.Args, err = typedCheck(o.State, task.Pad.Head())
	}
	if err == nil && o.MayRun != nil {
		err = o.MayRun(rerun.Args)
	}
	return &rerun, err
}

// ErrNoResult means that a task has ended with nothing to review.
var ErrNoResult = errors.New("there is no attested result")

// Review is [Review] for the result of a thread's current round, or for the pads that were forwarded in it.
// A merge accepts the result, so that its worker can no longer replace it. If the worker
// is still at work, the error is [ErrNothingYet].
func (m *Mailbox) Review(ctx context.Context, thread *Thread, options ReviewOptions) (ReviewReport, error) {
	options.State = handoff.OpenState(m.settings.Writer.StateDir)
	task, err := m.Open(ctx, thread.Messages[0], nil)
	if err != nil {
		return ReviewReport{}, err
	}
	defer task.Close()
	switch forwarded, err := m.openForwarded(ctx, task); {
	case err != nil:
		return ReviewReport{}, err
	case forwarded != nil:
		defer forwarded.Close()
		return reviewAndMerge(ctx, forwarded.task, forwarded.result, options, func() error { return nil })
	}
	result, err := m.openResult(ctx, thread)
	if err != nil {
		return ReviewReport{}, err
	}
	defer result.Close()
	report, err := reviewAndMerge(ctx, task, result, options, func() error {
		if thread.Status.From != m.Name() {
			return nil
		}
		if err := m.Accept(ctx, thread); err != nil {
			return fmt.Errorf("%w: the task has changed since its result was read, so review it again: %w",
				ErrNotMerged, err)
		}
		return nil
	})
	if report.Checks != nil {
		_ = m.MarkSeen(ctx, thread) // The task would only stay in the inbox.
	}
	return report, err
}

// openResult fetches the attested result of a thread's current round.
func (m *Mailbox) openResult(ctx context.Context, thread *Thread) (*handoff.Received, error) {
	switch state := thread.Status.State; {
	case !state.Ended():
		return nil, fmt.Errorf("%w: the task is %s, and has no result", ErrNothingYet, state)
	case !thread.HasResult() || state == pad.TaskCancelled:
		return nil, fmt.Errorf("%w: the task is %s", ErrNoResult, state)
	}
	result, err := m.Open(ctx, thread.Messages[thread.LastResult()], nil)
	if err != nil {
		return nil, err
	}
	if _, attested := StatusOf(result); !attested {
		result.Close()
		return nil, fmt.Errorf("%w: %s ended the task as %s with a plain reply, which its thread shows",
			ErrNoResult, thread.Status.To, thread.Status.State)
	}
	return result, nil
}

// StatusOf returns the status that a result claims, or false if the handoff is no result. The
// status is [Completed] only if the claim agrees with itself: a claim of success beside a failing
// exit code or a failed test, or in an attestation that cannot be read, is [Failed].
func StatusOf(received *handoff.Received) (Status, bool) {
	return attest.ClaimedStatus(received)
}
