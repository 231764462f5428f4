package tasks

import (
	"context"
	"errors"
	"fmt"

	"github.com/padlock-kit/padlock/mcp/internal/tool"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task"
)

func (t *Toolset) reviewTool() tool.Tool {
	return tool.Tool{
		Name: "task_review",
		Description: "Check the result of a task about code: its signature, check, commits and scope. " +
			"Then task_read shows the diff. If the worker has a question instead, it is shown.",
		Params: []tool.Param{
			taskParam(), waitParam(),
			tool.Boolean("rerun", "Run the check that you sent again, on the result."),
			tool.String("check", "Rerun this command instead."),
			tool.Boolean("merge", "Merge into the current branch if all passes."),
		},
		Run: asMember(t, t.review),
	}
}

type reviewArguments struct {
	waiting
	Task  string `json:"task"`
	Rerun bool   `json:"rerun"`
	Check string `json:"check"`
	Merge bool   `json:"merge"`
}

type reviewResult struct {
	// Verdict is "passed", "failed", "undecided", "nothing_yet" or "no_result".
	Verdict string `json:"verdict"`
	Merged  bool   `json:"merged"`
	// NotMerged says why a merge was refused after the checks had passed.
	NotMerged string `json:"not_merged,omitempty"`
	Next      string `json:"next,omitempty"`
	Task      string `json:"task"`
	// State is given if there is nothing to review.
	State     pad.TaskState `json:"state,omitempty"`
	Commit    string        `json:"commit,omitempty"`
	Notice    string        `json:"notice"`
	Untrusted reviewContent `json:"untrusted"`
}

// reviewContent is what the worker wrote, or what may quote it.
type reviewContent struct {
	Checks   []reviewCheck `json:"checks,omitempty"`
	Changes  []string      `json:"changes,omitempty"`
	Note     string        `json:"note,omitempty"`
	Output   string        `json:"output,omitempty"`
	Messages []message     `json:"messages,omitempty"`
}

type reviewCheck struct {
	Name    string           `json:"name"`
	Outcome task.Outcome     `json:"outcome"`
	Reason  task.CheckReason `json:"reason,omitempty"`
	Detail  string           `json:"detail,omitempty"`
}

func (t *Toolset) review(ctx context.Context, mailbox *task.Mailbox, args reviewArguments) (reviewResult, error) {
	options, err := t.reviewOptions(args)
	if err != nil {
		return reviewResult{}, err
	}
	thread, err := mailbox.FindThread(ctx, args.Task, pad.AsSender)
	if err != nil {
		return reviewResult{}, err
	}
	padID := thread.Status.PadID
	if thread.Status.From != mailbox.Name() {
		if options.Dir = t.checkoutOf(ctx, padID); options.Dir == "" || args.Merge {
			return reviewResult{}, invalid("a review that was forwarded to you needs its checkout from task_take, " +
				"and only its sender merges")
		}
	} else if err := t.requireRepository(); err != nil {
		return reviewResult{}, err
	} else if !thread.Status.State.Ended() && args.wait() > 0 {
		if thread, err = mailbox.Await(ctx, thread.Status, args.wait()); thread == nil {
			return reviewResult{}, err
		}
	}
	t.reviews.Delete(padID)
	report, err := mailbox.Review(ctx, thread, options)
	switch {
	case errors.Is(err, task.ErrNothingYet), errors.Is(err, task.ErrNoResult):
		return nothingToReview(ctx, mailbox, thread)
	case errors.Is(err, task.ErrNoCheck):
		return reviewResult{}, fmt.Errorf("name the command to rerun in check: %w", err)
	case report.Checks == nil:
		return reviewResult{}, err
	}
	t.reviews.Store(padID, report)
	return describeReview(thread, report, err), nil
}

func (t *Toolset) reviewOptions(args reviewArguments) (task.ReviewOptions, error) {
	options := task.ReviewOptions{Dir: t.settings.Workdir, Merge: args.Merge, MayRun: t.mayRun}
	if args.Merge && !t.settings.AllowMerge {
		return options, forbidden("merge_not_allowed", "this server does not merge; review without merge. The user "+
			"can merge with 'padlock review TASK --merge', or allow it with PADLOCK_ALLOW_MERGE=true")
	}
	words, err := t.allowedCheck(args.Check)
	if args.Rerun || words != nil {
		options.Rerun = &task.Command{Args: words}
	}
	return options, err
}

func nothingToReview(ctx context.Context, mailbox *task.Mailbox, thread *task.Thread) (reviewResult, error) {
	view, err := viewThread(ctx, mailbox, thread)
	if err != nil {
		return reviewResult{}, err
	}
	result := reviewResult{
		Verdict: string(nothingYet), Task: thread.ID(), State: view.State, Notice: tool.UntrustedNote,
		Untrusted: reviewContent{Messages: view.Untrusted.Messages},
		Next:      "Answer any question with task_reply, and call again with wait_seconds.",
	}
	if view.State.Ended() {
		result.Verdict, result.Next = "no_result", "The task ended with no attested work. task_reply can reopen it."
	}
	return result, nil
}

func describeReview(thread *task.Thread, report task.ReviewReport, mergeErr error) reviewResult {
	result := reviewResult{
		Verdict: "passed", Merged: report.Merge != nil, Task: thread.ID(), Notice: tool.UntrustedNote,
		Untrusted: reviewContent{
			Changes: lines(report.Changes, task.Change.String),
			Note:    clip(report.Note, messageBytes), Output: ending(report.Output),
		},
	}
	if report.With(task.CheckFailed) != nil {
		result.Verdict, result.Next = "failed", "Do not accept this result. Ask for changes with task_reply's reopen."
	} else if !report.Passed {
		result.Verdict, result.Next = "undecided", "A check could not be made. Tell the user its detail."
	}
	if mergeErr != nil {
		result.NotMerged = clip(mergeErr.Error(), messageBytes)
	}
	if report.Attestation != nil {
		result.Commit = tool.Clipped(report.Attestation.CanonicalRef.CommitSHA)
	}
	for _, check := range report.Checks {
		shown := reviewCheck{Name: string(check.Name), Outcome: check.Outcome, Reason: check.Reason}
		if check.Outcome != task.CheckPassed {
			shown.Detail = clip(check.Detail, 1000)
		}
		result.Untrusted.Checks = append(result.Untrusted.Checks, shown)
	}
	return result
}
