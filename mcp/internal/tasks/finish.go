package tasks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/padlock-kit/padlock/filelock"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/mcp/internal/tool"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task"
)

// noCheck is attested if a task names no check, since commits travel only with an attestation.
var noCheck = []string{"true"}

func (t *Toolset) finishTool() tool.Tool {
	return tool.Tool{
		Name: "task_finish",
		Description: "End a task that you took. If it has a checkout, this commits all changes there, runs the " +
			"task's check, and sends the commits with the signed outcome. If the check fails, mend and call again.",
		Params: []tool.Param{
			taskParam(),
			tool.String("text", "Your answer or report; also the commit message.").Required(),
			pathsParam(),
			tool.Array("delete", "Files to delete from the checkout.", tool.String("", "")),
			tool.String("check", "A command to run, if the task names none."),
			tool.Boolean("failed", "Give up. Nothing is committed or run."),
		},
		Run: asMember(t, t.finish),
	}
}

type finishArguments struct {
	Task   string   `json:"task"`
	Text   string   `json:"text"`
	Paths  []string `json:"paths"`
	Delete []string `json:"delete"`
	Check  string   `json:"check"`
	Failed bool     `json:"failed"`
}

type finishResult struct {
	receipt
	*attestedRun
}

type attestedRun struct {
	Status   task.Status `json:"status"`
	Commit   string      `json:"commit"`
	Check    string      `json:"check"`
	ExitCode int         `json:"exit_code"`
	// Changes and Output are read back from the result, so they are what the sender gets.
	Changes []string `json:"changes,omitempty"`
	Output  string   `json:"output,omitempty"`
}

func (t *Toolset) finish(ctx context.Context, mailbox *task.Mailbox, args finishArguments) (finishResult, error) {
	thread, err := mailbox.FindThread(ctx, args.Task, pad.AsWorker)
	if err != nil {
		return finishResult{}, err
	}
	padID := thread.Status.PadID
	if _, busy := t.finishing.LoadOrStore(padID, true); busy {
		return finishResult{},
			invalid("an earlier task_finish for this task still runs; repeat that call to wait for it")
	}
	defer t.finishing.Delete(padID)
	result, err := t.end(ctx, mailbox, thread, args)
	if err == nil {
		t.leases.drop(padID)
	}
	return result, err
}

func (t *Toolset) end(
	ctx context.Context, mailbox *task.Mailbox, thread *task.Thread, args finishArguments,
) (result finishResult, err error) {
	kind := pad.KindFailed
	if !args.Failed {
		kind = pad.KindDone
		assigned, err := mailbox.AssignmentOf(ctx, thread)
		if err != nil {
			return result, err
		}
		folder := t.checkoutOf(ctx, thread.Status.PadID)
		if !assigned.Review && (folder != "" || assigned.Pinned || assigned.Check != "" || args.Check != "") {
			return t.attest(ctx, mailbox, assigned, folder, args)
		}
	}
	if len(args.Delete) > 0 || args.Check != "" {
		return result, invalid("this result commits and runs nothing, so leave out delete and check")
	}
	files, err := t.collect(ctx, args.Text, args.Paths)
	if err != nil {
		return result, err
	}
	defer files.Close()
	result.receipt, err = post(ctx, mailbox, thread, kind, files)
	return result, err
}

// attest commits and runs in a task's checkout. With none, it runs in the project as that is.
func (t *Toolset) attest(
	ctx context.Context, mailbox *task.Mailbox, assigned task.Assignment, folder string, args finishArguments,
) (result finishResult, err error) {
	if folder == "" && (assigned.Pinned || len(args.Delete) > 0) {
		return result, invalid("the task has no checkout here; call task_take with task (and dir, if you gave one) " +
			"to get it, or give up with failed")
	}
	words, err := t.allowedCheck(cmp.Or(assigned.Check, args.Check))
	if err != nil {
		return result, err
	} else if assigned.Check != "" && args.Check != "" && !assigned.MatchesCheck(args.Check) {
		return result, invalid("the task names its check, and its review fails any other; leave out check")
	} else if words == nil {
		words = noCheck
	}
	files, err := t.collect(ctx, "", args.Paths)
	if err != nil {
		return result, err
	}
	defer files.Close()
	if folder == "" {
		// With a base, the user's own commits since then would go to a sender who only had to name one.
		folder, assigned.Base, err = t.settings.Workdir, "", t.requireRepository()
	} else {
		err = task.Commit(ctx, folder, cmp.Or(strings.TrimSpace(args.Text), assigned.TaskID), args.Delete)
	}
	if errors.Is(err, filelock.ErrRefused) {
		return result, fmt.Errorf("%w; put those files back as they were, or name new ones in delete", err)
	} else if err != nil {
		return result, err
	}
	attested, err := task.Attest(ctx, handoff.Sender{}, assigned, task.AttestOptions{
		Run:  task.Run{Dir: folder, Command: task.Command{Args: words}},
		Note: args.Text, Attached: files.Items, Member: t.settings.Member(),
	})
	if err != nil {
		return result, err
	}
	attested.Omitted = append(attested.Omitted, files.Omitted...)
	return describeRun(ctx, mailbox, assigned, attested), nil
}

func describeRun(
	ctx context.Context, mailbox *task.Mailbox, assigned task.Assignment, attested task.Attested,
) finishResult {
	a := attested.Attestation
	sent := receipt{
		State: pad.TaskDone, Task: assigned.TaskID, Pad: pad.ShortID(assigned.Held.PadID), To: assigned.From,
		Notes: omissions(attested.Omitted),
	}
	run := &attestedRun{
		Status: a.Status, Commit: a.CanonicalRef.CommitSHA, Check: a.Verification.TestCommand,
		ExitCode: a.Verification.ExitCode,
	}
	if a.Status != task.Completed {
		sent.State, sent.Next = pad.TaskFailed, "The sender sees a failed result. Mend the cause, and call again."
	}
	if a.Status == task.FailedDirty {
		sent.Notes = append(sent.Notes, "the files differed from the commit in "+strings.Join(a.DirtyPaths, ", "))
	}
	// The result has been delivered, so a failure to read it back must not fail the call.
	received, err := mailbox.Open(ctx, task.Message{PadID: attested.Link.PadID, Head: attested.Link.Head}, nil)
	if err != nil {
		sent.Notes = append(sent.Notes, "the result could not be read back: "+err.Error())
		return finishResult{sent, run}
	}
	defer received.Close()
	for _, item := range received.Items {
		switch {
		case item.Path == task.SummaryFile:
			summary, _, _ := page(item.Open(), 0, firstPageBytes)
			run.Changes = lines(strings.FieldsFunc(summary, func(r rune) bool { return r == '\n' }), strings.TrimSpace)
		case item.Path == task.OutputFile && a.Status != task.Completed:
			output, _ := item.Bytes(item.Size())
			run.Output = ending(string(output))
		}
	}
	return finishResult{sent, run}
}
