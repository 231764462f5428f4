package taskcmd

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	shared "github.com/padlock-kit/padlock/cmd/internal/flags"
	"github.com/padlock-kit/padlock/cmd/padlock/internal/connect"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/setting"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task"
)

type reviewRun struct {
	in                  connect.Receiver
	options             task.ReviewOptions
	junit, stateDir     string
	wait                time.Duration
	rerun, diff, asJSON bool
	// names holds a task's name, or the link of a result, or the links of a task and of its result.
	names, command []string
}

type reviewResult struct {
	task.ReviewReport
	Diff *string `json:"diff,omitempty"`
	// NotMerged says why a merge was refused after the checks had passed.
	NotMerged string `json:"not_merged,omitempty"`
}

func reviewCommand() *cobra.Command {
	var r reviewRun
	cmd := &cobra.Command{
		Use:   "review TASK | [TASK_LINK] RESULT_LINK [flags] [--rerun [-- COMMAND...]]",
		Short: "Check a task's result against this checkout, and merge it",
		Long: `Take the commits of a result into a private ref, and check that the result answers the task, that it
attests the task's check, and that every changed file lies within the task's scope and breaks no lock.
Exits 1 if a check fails, 2 if one cannot be made, and 3 if there is no result yet.

A command found in a pad is never run. --rerun runs the check that you typed at send, or the command
after --, on the worker's code, in a scratch worktree that is no sandbox. --merge merges exactly the
commit that passed. With links, --allowed-signers applies to both pads; --as and --max-age to the result.`,
		Example: `  padlock review fix --wait --rerun --merge
  padlock review fix --diff
  padlock review "$TASK_LINK" "$RESULT_LINK" --allowed-signers team_keys --rerun -- go test ./...`,
		Args: r.checkArguments,
		RunE: r.run,
	}
	r.in.Bind(cmd)
	flags := cmd.Flags()
	shared.BindStateDir(flags, &r.stateDir)
	bindWait(cmd, &r.wait, "wait for the result or the next message")
	flags.StringVar(&r.options.Base, "base", "",
		"measure changes against this `revision` (default: from the task or the main branch)")
	flags.BoolVar(&r.diff, "diff", false, "show the changes of the real commits")
	flags.BoolVar(&r.rerun, "rerun", false, "run the check at the attested commit, and compare")
	flags.Var(setting.Path(&r.junit), "junit",
		"with --rerun, also compare the counts in the JUnit reports at this `path` or glob")
	flags.BoolVar(&r.options.Merge, "merge", false, "if every check passes, merge the work into the current branch")
	flags.BoolVar(&r.asJSON, "json", false, "print the report as JSON")
	return cmd
}

func (r *reviewRun) checkArguments(cmd *cobra.Command, args []string) error {
	r.names = args
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		r.names, r.command = args[:dash], args[dash:]
	}
	switch {
	case len(r.names) < 1 || len(r.names) > 2:
		return fmt.Errorf("name a task or give two links, and put any command after --; usage: %s", cmd.UseLine())
	case !r.rerun && (len(r.command) > 0 || r.junit != ""):
		return errors.New("a command and --junit are used only with --rerun; add it")
	case cmd.Flags().Changed("base") && r.options.Base == "":
		return errors.New("--base is empty; name the commit that the work started from")
	case cmd.Flags().Changed("wait") && connect.AreLinks(r.names):
		return errors.New("--wait is for a delivered task, and takes its time after =, as in --wait=10m")
	}
	return nil
}

func (r *reviewRun) run(cmd *cobra.Command, _ []string) error {
	r.options.State = handoff.OpenState(r.stateDir)
	if r.rerun {
		r.options.Rerun = &task.Command{Args: r.command, JUnit: r.junit, Output: cmd.ErrOrStderr()}
	}
	review := r.reviewTask
	if connect.AreLinks(r.names) {
		review = r.reviewLinks
	}
	report, err := review(cmd)
	if errors.Is(err, task.ErrNoCheck) {
		return fmt.Errorf("--rerun needs your own command after --: %w", err)
	} else if report.Checks == nil {
		return err
	}
	if printErr := r.print(cmd, report, err); printErr != nil {
		return errors.Join(err, printErr)
	}
	if err != nil || report.Passed {
		return err
	}
	return explainVerdict(report)
}

func (r *reviewRun) reviewTask(cmd *cobra.Command) (none task.ReviewReport, _ error) {
	mailbox, err := (&connect.Member{Reader: r.in.ReaderSettings}).Open(cmd)
	if err != nil {
		return none, err
	}
	thread, err := mailbox.FindThread(cmd.Context(), r.names[0], pad.AsSender)
	if err != nil {
		return none, err
	}
	if cmd.Flags().Changed("wait") && thread.Status.From == mailbox.Name() && !thread.Status.State.Ended() {
		if thread, err = mailbox.Await(cmd.Context(), thread.Status, r.wait); err != nil {
			return none, explainTimeout(err)
		}
	}
	report, err := mailbox.Review(cmd.Context(), thread, r.options)
	if errors.Is(err, task.ErrNothingYet) || errors.Is(err, task.ErrNoResult) {
		return none, showNews(cmd, mailbox, thread, err)
	}
	return report, err
}

// showNews prints what the worker has written in place of a result, and returns cause with the next step.
func showNews(cmd *cobra.Command, mailbox *task.Mailbox, thread *task.Thread, cause error) error {
	id, last := naming(cmd, thread.ID()), len(thread.Messages)-1
	switch {
	case thread.Messages[last].Role != pad.AsWorker && !thread.Status.State.Ended():
		return fmt.Errorf("%w; --wait waits for one", cause)
	case thread.Messages[last].Role != pad.AsWorker:
		return fmt.Errorf("%w; 'padlock status %s' shows its thread", cause, id)
	}
	entries, err := mailbox.Transcript(cmd.Context(), thread, last, shownTextBytes)
	if err != nil {
		return err
	}
	out := cmd.OutOrStdout()
	if cli.WantsJSON(cmd) {
		out = cmd.ErrOrStderr()
	}
	if err := cmp.Or(printEntries(out, entries), mailbox.MarkSeen(cmd.Context(), thread)); err != nil {
		return err
	}
	if thread.Status.State.Ended() {
		return fmt.Errorf("%w; 'padlock status %s --out DIR' saves any files, and "+
			"'padlock reply %[2]s --reopen -m TEXT' asks for more", cause, id)
	}
	return fmt.Errorf("%w; answer the message with 'padlock reply %s -m TEXT' if it needs that, and review again",
		cause, id)
}

func (r *reviewRun) reviewLinks(cmd *cobra.Command) (none task.ReviewReport, err error) {
	var assigned *handoff.Received
	if len(r.names) == 2 {
		taskFlags := r.in.ReaderSettings
		taskFlags.As, taskFlags.MaxAge = "", 0 // A task is addressed to the worker, and is older than its result.
		assigned, err = connect.ReadTask(cmd, r.names[0], taskFlags, r.options.State, task.Reader.Sent)
		if err != nil {
			return none, fmt.Errorf("the task: %w", err)
		}
		defer assigned.Close()
	}
	result, err := r.in.Receive(cmd, r.names[len(r.names)-1])
	if err != nil {
		return none, fmt.Errorf("the result: %w", err)
	}
	defer result.Close()
	return task.Review(cmd.Context(), assigned, result, r.options)
}

func (r *reviewRun) print(cmd *cobra.Command, report task.ReviewReport, mergeErr error) error {
	showsDiff := r.diff && report.Changes != nil
	if r.diff && !showsDiff {
		cli.Note(cmd, "there is no diff to show, because the work could not be measured against a base")
	}
	if !r.asJSON {
		if err := printReview(cmd.OutOrStdout(), report); err != nil || !showsDiff {
			return err
		}
		return printDiff(cmd, report)
	}
	result := reviewResult{ReviewReport: report}
	if mergeErr != nil {
		result.NotMerged = mergeErr.Error()
	}
	if showsDiff {
		var diff strings.Builder
		if err := report.WriteDiff(cmd.Context(), &diff); err != nil {
			return err
		}
		result.Diff = new(diff.String())
	}
	return cli.PrintJSON(cmd, result)
}
