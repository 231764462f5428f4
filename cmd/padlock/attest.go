package main

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/handoff/attest"
	"github.com/padlock-kit/padlock/handoff/settings"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/pad"
)

type attestRun struct {
	in                receiveFlags
	out               sendFlags
	options           attest.Options
	replyTo, from, to string
	asJSON            bool
}

type attestResult struct {
	Link        string             `json:"link"`
	PadID       string             `json:"pad_id"`
	Head        pad.Hash           `json:"head_hash"`
	Attestation attest.Attestation `json:"attestation"`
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
	a.in.bind(cmd)
	a.out.bind(cmd)
	flags := cmd.Flags()
	flags.StringVar(&a.replyTo, "reply-to", "", "the task's `link`, or - to read it from standard input")
	flags.StringVar(&a.options.Command.JUnit, "junit", "", "count tests in the JUnit reports that the command writes at this `path` or glob")
	flags.StringArrayVar(&a.options.Outputs, "artifact", nil, "send the file or folder at this `path` too (repeatable)")
	flags.StringVar(&a.options.Manifest, "manifest", "", "the committed `file` that pins dependencies (default: the nearest go.sum, uv.lock or the like)")
	flags.StringVar(&a.options.Runtime, "runtime", "", "record this `text` in place of the platform and toolchain")
	flags.StringVar(&a.from, "from", "", "the `agent` that the result is from (default: the task's to_agent)")
	flags.StringVar(&a.to, "to", "", "the `agent` that the result is for (default: the task's from_agent)")
	flags.BoolVar(&a.asJSON, "json", false, "print the link and the attestation as JSON")
	return cmd
}

func (a *attestRun) run(cmd *cobra.Command, command []string) error {
	task, _, err := a.in.receive(cmd, a.replyTo)
	if err != nil {
		return reportFailure(cmd, a.asJSON, err)
	}
	// A result repeats the task's id and agents, so it is as secret as the task.
	a.out.Encrypt = a.out.Encrypt || task.Encrypted
	// Meet a bad key or an absent daemon before the run, which may be long.
	if err := a.out.prepare(cmd); err != nil {
		return err
	}
	if _, err := a.out.sender.Client.Limits(cmd.Context()); err != nil {
		return err
	}
	a.options.Command.Args, a.options.Command.Output = command, cmd.ErrOrStderr()
	attestation, err := attest.Record(cmd.Context(), a.options)
	if err != nil {
		return err
	}
	artifacts, err := a.collect(cmd, attestation.Verification)
	if err != nil {
		return err
	}
	attestation.FromAgent, attestation.ToAgent = a.from, a.to
	draft, err := attestation.Reply(task, artifacts)
	if err != nil {
		return err
	}
	sent, err := a.out.send(cmd, draft)
	if err != nil {
		return err
	}
	return a.report(cmd, sent.Link, attestation)
}

// collect forgives a missing artifact after a failed run, which is still worth reporting.
func (a *attestRun) collect(cmd *cobra.Command, outcome attest.Verification) ([]handoff.Item, error) {
	files := sendRun{collector: handoff.Collector{Ignored: true, Private: settings.Private(a.out.Writer, a.in.Reader)}}
	for _, path := range a.options.Outputs {
		switch err := files.add(cmd, path); {
		case errors.Is(err, fs.ErrNotExist) && !outcome.Passed():
			printNote(cmd, "left out %s: the command did not write it", path)
		case err != nil:
			return nil, err
		}
	}
	files.noteOmissions(cmd)
	return files.collector.Items, nil
}

func (a *attestRun) report(cmd *cobra.Command, link pad.Link, attestation attest.Attestation) (err error) {
	if a.asJSON {
		err = cli.PrintJSON(cmd, attestResult{Link: link.String(), PadID: link.PadID, Head: link.Head, Attestation: attestation})
	} else {
		_, err = fmt.Fprintln(cmd.OutOrStdout(), link)
	}
	summary := fmt.Sprintf("attested %s at commit %.12s (%s)", attestation.Status, attestation.CanonicalRef.CommitSHA, attestation.Verification)
	switch {
	case err != nil:
		return err
	case attestation.Status == attest.FailedDirty:
		return cli.Finding(fmt.Errorf("%s: the checkout differs from the commit in %s; commit, ignore or remove that, and attest again",
			summary, strings.Join(attestation.DirtyPaths, ", ")))
	case attestation.Status == attest.Failed:
		return cli.Finding(errors.New(summary))
	}
	printNote(cmd, "%s", summary)
	return nil
}
