package taskcmd

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/cmd/padlock/internal/connect"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/setting"
	"github.com/padlock-kit/padlock/internal/terminal"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task"
)

type replyRun struct {
	as                 connect.Member
	content            contentFlags
	done, fail, reopen bool
	claim              int64
}

type replyResult struct {
	TaskID string          `json:"task_id"`
	Kind   pad.MessageKind `json:"kind"`
	To     string          `json:"to"`
	PadID  string          `json:"pad_id"`
	Head   pad.Hash        `json:"head_hash"`
}

func replyCommand() *cobra.Command {
	r := replyRun{content: contentFlags{textBesidePaths: true}}
	cmd := &cobra.Command{
		Use:   "reply TASK [--done | --fail | --reopen] [PATH...]",
		Short: "Send a question, an answer, progress or a result for a task",
		Long: `Add a signed message to a task's thread. Its text comes from --message or standard input, and any
files from the paths. With no flag it is a question, an answer or progress. The worker ends the task
with --done or --fail, and the sender asks for changes with --reopen.`,
		Example: `  echo "Should the old flag stay?" | padlock reply fix && padlock status fix --wait
  padlock reply fix --done -m "The notes are attached." notes.md
  padlock reply fix --reopen -m "Please add a test."`,
		Args: cobra.MinimumNArgs(1),
		RunE: r.run,
	}
	r.as.Bind(cmd)
	r.as.BindEncryption(cmd)
	r.content.bind(cmd)
	flags := cmd.Flags()
	flags.BoolVar(&r.done, "done", false, "end the task as done")
	flags.BoolVar(&r.fail, "fail", false, "end the task as failed")
	flags.BoolVar(&r.reopen, "reopen", false, "ask for changes, which gives the task to a worker again")
	flags.Var(setting.Int(&r.claim), "claim", "the claim's `number` from 'take --json', if workers share a home folder")
	cmd.MarkFlagsMutuallyExclusive("done", "fail", "reopen")
	return withJSON(cmd)
}

func (r *replyRun) kind() (pad.MessageKind, pad.Role) {
	switch {
	case r.done:
		return pad.KindDone, pad.AsWorker
	case r.fail:
		return pad.KindFailed, pad.AsWorker
	case r.reopen:
		return pad.KindReopen, pad.AsSender
	}
	return pad.KindNote, ""
}

func (r *replyRun) run(cmd *cobra.Command, args []string) error {
	mailbox, name, err := r.as.OpenFor(cmd, args[0])
	if err != nil {
		return err
	}
	kind, role := r.kind()
	thread, err := mailbox.FindThread(cmd.Context(), name, role)
	if err != nil {
		return err
	}
	files, err := r.content.collect(cmd, args[1:], r.as.Writer, true)
	if err != nil {
		return err
	}
	defer files.Close()
	if len(files.Items) == 0 && kind == pad.KindNote {
		return errors.New("there is nothing to send; give --message, pipe text in, or name files")
	}
	r.claim = cmp.Or(r.claim, task.ClaimIn(cmd.Context(), "", thread.Status.PadID))
	meter := connect.NewMeter(cmd, "sending")
	delivered, err := mailbox.Reply(cmd.Context(), thread,
		task.Reply{Kind: kind, Items: files.Items, Claim: r.claim, Progress: meter.Update})
	meter.End()
	if err != nil {
		return showKept(cmd, err)
	}
	noteSent(cmd, delivered.Sent)
	sent := delivered.Message
	if cli.WantsJSON(cmd) {
		return cli.PrintJSON(cmd, replyResult{
			TaskID: sent.TaskID, Kind: kind, To: sent.To, PadID: sent.PadID, Head: sent.Head,
		})
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), terminal.EscapeLine(
		fmt.Sprintf("Sent %s to %s, for the task %s", kindNames[kind], sent.To, sent.TaskID)))
	return err
}

func cancelCommand() *cobra.Command {
	return asMember(&cobra.Command{
		Use: "cancel TASK", Short: "Withdraw a task that you sent", Args: cli.Arguments(1, 1),
		Example: "  padlock cancel fix",
	}, func(cmd *cobra.Command, mailbox *task.Mailbox, args []string) error {
		found, err := mailbox.Find(cmd.Context(), args[0], pad.AsSender)
		if err != nil {
			return err
		}
		status, err := mailbox.Cancel(cmd.Context(), found.PadID)
		if err != nil {
			return err
		}
		if cli.WantsJSON(cmd) {
			return cli.PrintJSON(cmd, map[string]string{
				"task_id": found.TaskID, "pad_id": found.PadID, "state": string(status.State),
			})
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), "Cancelled the task", terminal.EscapeLine(nameOf(found)))
		return err
	})
}

// showKept prints the link of a result that came too late, and passes the error on.
func showKept(cmd *cobra.Command, err error) error {
	if late, ok := errors.AsType[*task.LateError](err); ok && !cli.WantsJSON(cmd) {
		fmt.Fprintln(cmd.OutOrStdout(), late.Kept.Link)
	}
	return err
}
