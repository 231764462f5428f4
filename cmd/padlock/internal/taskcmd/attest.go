package taskcmd

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/cmd/padlock/internal/connect"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/setting"
	"github.com/padlock-kit/padlock/internal/shell"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task"
)

type attestRun struct {
	in      connect.Receiver
	out     connect.Sender
	options task.AttestOptions
	replyTo string
	resend  bool
	taskID  string
	noTask  bool
}

type attestResult struct {
	// Delivered says that the result has joined its task's thread, so that nobody needs the link.
	Delivered   bool             `json:"delivered"`
	Link        string           `json:"link"`
	PadID       string           `json:"pad_id"`
	Head        pad.Hash         `json:"head_hash"`
	Attestation task.Attestation `json:"attestation"`
}

func attestCommand() *cobra.Command {
	var a attestRun
	cmd := &cobra.Command{
		Use:   "attest [flags] -- COMMAND...",
		Short: "Run a command, and send what happened as the result of a task",
		Long: `Run a command in this git checkout, and send its outcome as the result of a task, with your commits and
the end of the output. Commit your work first. Prints the result's link, and exits 1 if its status is
not "completed". The result of an encrypted task is always encrypted.

The task is the one that this checkout was made for, or else the one that you hold. For a task that came
by link without its code, give --reply-to. With no task, the run is attested by itself, as in CI.

A result that cannot be sent is saved. 'padlock attest --resend' sends it without another run.`,
		Example: `  padlock attest --note "Renamed the flag." -- go test ./...
  padlock attest --reply-to "$LINK" --sign ~/.ssh/id_ed25519 --junit report.xml -- pytest --junitxml=report.xml`,
		Args: a.checkArguments,
		RunE: a.run,
	}
	a.in.Bind(cmd)
	a.out.Bind(cmd)
	flags := cmd.Flags()
	flags.StringVar(&a.replyTo, "reply-to", "", "the task's `link`, or - to read it from standard input")
	flags.Var(setting.Path(&a.options.Command.JUnit), "junit",
		"count tests in the JUnit reports that the command writes at this `path` or glob")
	flags.Var(setting.Paths(&a.options.Outputs), "artifact", "send the file or folder at this `path` too (repeatable)")
	flags.Var(setting.Path(&a.options.Manifest), "manifest",
		"the committed `file` that pins dependencies (default: the nearest go.sum, uv.lock or the like)")
	flags.StringVar(&a.options.Runtime, "runtime", "", "record this `text` in place of the platform and toolchain")
	flags.StringVar(&a.options.From, "from", "", "the `agent` that the result is from (default: the task's to_agent)")
	flags.StringVar(&a.options.To, "to", "", "the `agent` that the result is for (default: the task's from_agent)")
	flags.Var(setting.Text(&a.taskID), "task",
		"the `task` that you hold, if there are several; with --no-task, a label")
	flags.BoolVar(&a.noTask, "no-task", false, "attest a run that answers no task")
	flags.StringVar(&a.options.Note, "note", "", "send this `text` about the work")
	flags.BoolVar(&a.options.Commits, "commits", false, "with --reply-to, send your commits and the output too")
	flags.BoolVar(&a.options.Output, "output", false, "with --reply-to or no task, send the end of the output too")
	flags.BoolVar(&a.options.NoOutput, "no-output", false, "send none of the command's output")
	cmd.MarkFlagsMutuallyExclusive("output", "no-output")
	cmd.MarkFlagsMutuallyExclusive("reply-to", "task")
	cmd.MarkFlagsMutuallyExclusive("reply-to", "no-task")
	flags.BoolVar(&a.resend, "resend", false, "send the result that an earlier run in this checkout could not send")
	flags.Bool("json", false, "print the link and the attestation as JSON")
	return cmd
}

func (a *attestRun) checkArguments(cmd *cobra.Command, args []string) error {
	run := a.options.Run
	switch {
	case a.resend && (len(args) > 0 || run.Command.JUnit != "" || run.Manifest != "" || run.Runtime != ""):
		return errors.New("--resend runs nothing, so it takes no command, --junit, --manifest or --runtime")
	case !a.resend && (cmd.ArgsLenAtDash() != 0 || len(args) == 0):
		if check := task.CheckIn(cmd.Context(), ""); check != "" {
			return fmt.Errorf("put the command after --; for this task that is: padlock attest -- %.300s", check)
		}
		return fmt.Errorf("put the command after --; usage: %s", cmd.UseLine())
	case a.replyTo == "" && cmd.Flags().Changed("reply-to"):
		return errors.New("--reply-to is empty; did the command that should have printed the link fail?")
	case slices.Contains(run.Outputs, ""):
		return errors.New("--artifact is empty; name a file or folder")
	}
	return nil
}

func (a *attestRun) run(cmd *cobra.Command, command []string) error {
	sender, err := a.out.Open(cmd)
	if err != nil {
		return err
	}
	member := connect.Member{Writer: a.out.WriterSettings, Reader: a.in.ReaderSettings}
	if a.options.Member, err = member.Settings(cmd); err != nil {
		return err
	}
	meter := connect.NewMeter(cmd, "sending")
	a.out.Options.Progress = meter.Update
	a.options.Command.Args, a.options.Command.Output = command, cmd.ErrOrStderr()
	a.options.Private, a.options.Send = handoff.PrivateFiles(a.out.WriterSettings, a.in.ReaderSettings), a.out.Options
	deliver := a.attest
	if a.resend {
		deliver = a.sendSaved
	}
	attested, err := deliver(cmd, sender)
	meter.End()
	if err != nil {
		noteUnsent(cmd, err)
		return showKept(cmd, explainChallenge(err, sender))
	}
	noteOmissions(cmd, attested.Omitted)
	noteSent(cmd, attested.Sent)
	return a.report(cmd, attested)
}

func (a *attestRun) attest(cmd *cobra.Command, sender handoff.Sender) (task.Attested, error) {
	assignment, err := a.findTask(cmd, sender)
	if err != nil {
		return task.Attested{}, err
	}
	if assignment.Check != "" && !assignment.MatchesCheck(shell.Quote(a.options.Command.Args...)) {
		cli.Note(cmd, "warning: the task's check is %.300s, and its review fails a result for another command",
			assignment.Check)
	}
	return task.Attest(cmd.Context(), sender, assignment, a.options)
}

func (a *attestRun) findTask(cmd *cobra.Command, sender handoff.Sender) (assignment task.Assignment, err error) {
	if a.replyTo != "" {
		return connect.ReadTask(cmd, a.replyTo, a.in.ReaderSettings, sender.State, task.Reader.Assignment)
	}
	if !a.noTask {
		assignment, err = task.AssignmentIn(cmd.Context(), a.options.Member, "", a.taskID)
		if errors.Is(err, task.ErrAmbiguous) && a.taskID == "" {
			return assignment, fmt.Errorf("%w; choose one with --task, or give --no-task", err)
		} else if errors.Is(err, task.ErrWrongFolder) {
			return assignment, fmt.Errorf("%w; attest there, or give --task or --no-task to attest what is here", err)
		} else if err != nil || assignment.TaskID != "" {
			return assignment, err
		}
		cli.Note(cmd, "this checkout is for no task, so the run is attested by itself; --reply-to LINK answers a task")
	}
	return task.NoTask(a.taskID, cmp.Or(a.in.As, os.Getenv("PADLOCK_FROM"), os.Getenv("USER"))), nil
}

func (a *attestRun) sendSaved(cmd *cobra.Command, sender handoff.Sender) (task.Attested, error) {
	var head *pad.Hash
	if a.replyTo != "" {
		link, err := connect.LinkArgument(cmd, a.replyTo)
		if err != nil {
			return task.Attested{}, err
		}
		head = &link.Head
	}
	attested, err := task.Resend(cmd.Context(), sender, head, a.options)
	switch {
	case errors.Is(err, task.ErrSeveralUnsent):
		err = fmt.Errorf("%w; choose one with --reply-to LINK", err)
	case errors.Is(err, task.ErrUnprotected):
		err = fmt.Errorf("%w; give --sign and --recipient as you did before", err)
	}
	return attested, err
}

// noteUnsent tells the user how to send a result that was saved.
func noteUnsent(cmd *cobra.Command, err error) {
	unsent, saved := errors.AsType[*task.UnsentError](err)
	if !saved {
		return
	}
	cli.Note(cmd, "the result (%s, %s) was not sent, but is saved: "+
		"'padlock attest --resend' sends it without another run",
		unsent.Attestation.Status, unsent.Attestation.Verification)
	if unsent.BadArtifact {
		cli.Note(cmd, "it is saved without the artifact below; to replace its artifacts, give --artifact with --resend")
	}
}

func (a *attestRun) report(cmd *cobra.Command, attested task.Attested) (err error) {
	link, attestation := attested.Link, attested.Attestation
	if cli.WantsJSON(cmd) {
		err = cli.PrintJSON(cmd, attestResult{
			Delivered: attested.Delivered, Link: link.String(), PadID: link.PadID, Head: link.Head,
			Attestation: attestation,
		})
	} else {
		_, err = fmt.Fprintln(cmd.OutOrStdout(), link)
	}
	summary := fmt.Sprintf("attested %s at commit %.12s (%s)",
		attestation.Status, attestation.CanonicalRef.CommitSHA, attestation.Verification)
	if attested.Delivered {
		summary += ", and delivered to " + attestation.ToAgent
	}
	switch {
	case err != nil:
		return err
	case attestation.Status == task.FailedDirty:
		return cli.Finding(fmt.Errorf("%s: the checkout differs from the commit in %s; commit, "+
			"ignore or remove that, and attest again",
			summary, strings.Join(attestation.DirtyPaths, ", ")))
	case attestation.Status == task.Failed:
		return cli.Finding(errors.New(summary))
	}
	cli.Note(cmd, "%s", summary)
	return nil
}
