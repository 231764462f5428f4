package taskcmd

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/cmd/padlock/internal/connect"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task"
)

type attestRun struct {
	in      connect.Receiver
	out     connect.Sender
	options task.AttestOptions
	replyTo string
}

type attestResult struct {
	Link        string           `json:"link"`
	PadID       string           `json:"pad_id"`
	Head        pad.Hash         `json:"head_hash"`
	Attestation task.Attestation `json:"attestation"`
}

func attestCommand() *cobra.Command {
	var a attestRun
	cmd := &cobra.Command{
		Use:   "attest --reply-to LINK [flags] -- COMMAND...",
		Short: "Run a command, and deposit what happened as the result of a task",
		Long: `Run a command in this git checkout, and deposit its outcome, the commit and the dependency hash as
the reply to a task. Commit your work first. Prints the result's link, and exits 1 if its status is
not "completed". The result of an encrypted task is always encrypted.`,
		Example: `  padlock attest --reply-to "$TASK" -- go test ./...
  padlock attest --reply-to "$TASK" --sign ~/.ssh/id_ed25519 --junit report.xml -- pytest --junitxml=report.xml`,
		Args: func(cmd *cobra.Command, args []string) error {
			if a.replyTo == "" || cmd.ArgsLenAtDash() != 0 || len(args) == 0 {
				return fmt.Errorf("name the task, and put the command after --; usage: %s", cmd.UseLine())
			}
			return nil
		},
		RunE: a.run,
	}
	a.in.Bind(cmd)
	a.out.Bind(cmd)
	flags := cmd.Flags()
	flags.StringVar(&a.replyTo, "reply-to", "", "the task's `link`, or - to read it from standard input")
	flags.StringVar(&a.options.Command.JUnit, "junit", "",
		"count tests in the JUnit reports that the command writes at this `path` or glob")
	flags.StringArrayVar(&a.options.Outputs, "artifact", nil, "send the file or folder at this `path` too (repeatable)")
	flags.StringVar(&a.options.Manifest, "manifest", "",
		"the committed `file` that pins dependencies (default: the nearest go.sum, uv.lock or the like)")
	flags.StringVar(&a.options.Runtime, "runtime", "", "record this `text` in place of the platform and toolchain")
	flags.StringVar(&a.options.From, "from", "", "the `agent` that the result is from (default: the task's to_agent)")
	flags.StringVar(&a.options.To, "to", "", "the `agent` that the result is for (default: the task's from_agent)")
	flags.Bool("json", false, "print the link and the attestation as JSON")
	return cmd
}

func (a *attestRun) run(cmd *cobra.Command, command []string) error {
	received, err := a.in.Receive(cmd, a.replyTo)
	if err != nil {
		return err
	}
	sender, err := a.out.Open(cmd)
	if err != nil {
		return err
	}
	meter := connect.NewMeter(cmd, "sending")
	a.out.Options.Progress = meter.Update
	a.options.Command.Args, a.options.Command.Output = command, cmd.ErrOrStderr()
	a.options.Private, a.options.Send = handoff.PrivateFiles(a.out.WriterSettings, a.in.ReaderSettings), a.out.Options
	attested, err := task.Attest(cmd.Context(), sender, received, a.options)
	meter.End()
	if err != nil {
		return explainChallenge(err, sender)
	}
	noteOmissions(cmd, attested.Omitted)
	noteSent(cmd, attested.Sent)
	return a.report(cmd, attested.Link, attested.Attestation)
}

func (a *attestRun) report(cmd *cobra.Command, link pad.Link, attestation task.Attestation) (err error) {
	if cli.WantsJSON(cmd) {
		err = cli.PrintJSON(cmd, attestResult{
			Link: link.String(), PadID: link.PadID, Head: link.Head, Attestation: attestation,
		})
	} else {
		_, err = fmt.Fprintln(cmd.OutOrStdout(), link)
	}
	summary := fmt.Sprintf("attested %s at commit %.12s (%s)",
		attestation.Status, attestation.CanonicalRef.CommitSHA, attestation.Verification)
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
