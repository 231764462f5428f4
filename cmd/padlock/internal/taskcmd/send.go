// Package taskcmd holds the commands of the work loop.
package taskcmd

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/cmd/padlock/internal/connect"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/setting"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task"
)

// Commands returns the package's commands.
func Commands() []*cobra.Command {
	return []*cobra.Command{sendCommand(), attestCommand(), reviewCommand()}
}

type sendRun struct {
	out          connect.Sender
	spec         task.Spec
	envelopeFile string
	allowNothing bool
	content      contentFlags
}

type sendResult struct {
	Link      string             `json:"link"`
	PadID     string             `json:"pad_id"`
	Head      pad.Hash           `json:"head_hash"`
	Items     int                `json:"items"`
	Omitted   []handoff.Omission `json:"omitted"`
	Recovered bool               `json:"recovered"`
}

func sendCommand() *cobra.Command {
	var s sendRun
	cmd := &cobra.Command{
		Use:   "send --task ID --to AGENT [flags] PATH...",
		Short: "Deposit files, folders or standard input, and print the link",
		Long: `Deposit files, folders or standard input ("-") as one sealed pad, and print its link.

Paths inside the working directory keep their relative path; others arrive under their last name.
Inside a folder, links, special files, .git and whatever git ignores are left out and listed.`,
		Example: `  padlock send --task fix-login --to worker --allow-path 'auth/**' plan.md auth/
  git diff | padlock send --task fix-login --to reviewer --name fix.diff --sign ~/.ssh/id_ed25519 --encrypt`,
		RunE: s.run,
	}
	s.bindEnvelope(cmd)
	s.out.Bind(cmd)
	s.content.bind(cmd)
	cmd.Flags().Bool("json", false, "print the result as JSON")
	return cmd
}

func (s *sendRun) bindEnvelope(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&s.spec.TaskID, "task", "", "the task's `id`")
	flags.StringVar(&s.spec.To, "to", "", "the `agent` that it is for")
	flags.StringVar(&s.spec.DefaultFrom, "from", "", "the `agent` that it is from (default: your user name)")
	setting.BindEnv(flags, "from", "PADLOCK_FROM")
	flags.StringArrayVar(&s.spec.Constraints, "constraint", nil, "a `rule` for the reader (repeatable)")
	flags.StringArrayVar(&s.spec.AllowedPaths, "allow-path", nil,
		"a `glob` or folder that the reader may change (repeatable; default: all)")
	flags.BoolVar(&s.allowNothing, "allow-nothing", false, "let the reader change no file")
	flags.Var(setting.Text(&s.spec.Base), "base",
		"record this git `revision` as where the work starts, for 'padlock review'")
	flags.StringVar(&s.spec.Budget, "budget", "", "the reader's budget in US `dollars`")
	flags.StringVar(&s.envelopeFile, "envelope", "", "start from the JSON envelope in this `file`")
	cmd.MarkFlagsMutuallyExclusive("allow-path", "allow-nothing")
}

// fillSpec completes what the flags say. Only a --from that was typed overrides an envelope's own.
func (s *sendRun) fillSpec(cmd *cobra.Command) (err error) {
	if cmd.Flags().Changed("from") {
		s.spec.From = s.spec.DefaultFrom
	}
	s.spec.DefaultFrom = cmp.Or(s.spec.DefaultFrom, os.Getenv("USER"), os.Getenv("USERNAME"), "padlock")
	if s.allowNothing {
		s.spec.AllowedPaths = []string{}
	}
	if s.envelopeFile == "" {
		return nil
	}
	if s.spec.Written, err = connect.ReadArgument(cmd, s.envelopeFile, pad.MaxBlockBytes); err != nil {
		return fmt.Errorf("--envelope %s: %w", s.envelopeFile, err)
	}
	return nil
}

func (s *sendRun) run(cmd *cobra.Command, paths []string) error {
	if err := s.fillSpec(cmd); err != nil {
		return err
	}
	brief, err := s.spec.Resolve(cmd.Context())
	if errors.Is(err, handoff.ErrUnaddressed) {
		return fmt.Errorf("%w; give --task ID --to AGENT, or put them in --envelope FILE", err)
	} else if err != nil {
		return err
	}
	sender, err := s.out.Open(cmd)
	if err != nil {
		return err
	}
	files, err := s.content.collect(cmd, paths, s.out.WriterSettings, s.envelopeFile != "-")
	if err != nil {
		return err
	}
	if len(files.Items) == 0 && (len(paths) > 0 || s.envelopeFile == "") {
		return errors.New("there is nothing to send; name files or folders, or pipe text in")
	}
	draft, err := brief.Draft(files.Items)
	if err != nil {
		return err
	}
	meter := connect.NewMeter(cmd, "sending")
	s.out.Options.Progress = meter.Update
	sent, err := sender.Send(cmd.Context(), draft, s.out.Options)
	meter.End()
	if err != nil {
		return explainChallenge(err, sender)
	}
	noteSent(cmd, sent)
	if cli.WantsJSON(cmd) {
		return cli.PrintJSON(cmd, sendResult{
			Link: sent.Link.String(), PadID: sent.Link.PadID, Head: sent.Link.Head, Items: len(files.Items),
			Omitted: append([]handoff.Omission{}, files.Omitted...), Recovered: sent.Recovered,
		})
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), sent.Link)
	return err
}

func noteSent(cmd *cobra.Command, sent handoff.Sent) {
	if sent.Recovered {
		cli.Note(cmd, "an earlier run sent this paid request; this is its pad")
	}
	if sent.NotKept != nil {
		cli.Note(cmd, "warning: %v", sent.NotKept)
	}
}

// explainChallenge turns a daemon's request for payment into steps, and passes any other error on.
func explainChallenge(err error, sender handoff.Sender) error {
	var challenge struct{ Amount, Currency, Network, Recipient string }
	refusal, refused := errors.AsType[*client.APIError](err)
	if !refused || json.Unmarshal(refusal.Challenge, &challenge) != nil {
		return err
	}
	return fmt.Errorf(`payment required (402): a pad at %s costs %s %s on %s, paid to %s. Nothing was created.
  1. Pay: 'padlock pay --keystore FILE' shows the price, asks, and prints a proof.
  2. Run this command again with --payment PROOF.
From another wallet, the transaction's hash is the proof, unless the daemon requires signed ones`,
		sender.Client.URL(), challenge.Amount, challenge.Currency, challenge.Network, challenge.Recipient)
}
