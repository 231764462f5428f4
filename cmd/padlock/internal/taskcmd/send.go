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
	shared "github.com/padlock-kit/padlock/cmd/internal/flags"
	"github.com/padlock-kit/padlock/cmd/padlock/internal/connect"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/setting"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task"
)

// Loop returns the commands that take a task to a merge, in the order of their use.
func Loop() []*cobra.Command {
	return []*cobra.Command{joinCommand(), sendCommand(), takeCommand(), attestCommand(), reviewCommand()}
}

// Following returns the commands that follow and answer tasks.
func Following() []*cobra.Command {
	return []*cobra.Command{statusCommand(), inboxCommand(), replyCommand(), cancelCommand(), membersCommand()}
}

type sendRun struct {
	out          connect.Sender
	spec         task.Spec
	envelopeFile string
	allowNothing bool
	content      contentFlags
	linkOnly     bool
}

type sendResult struct {
	TaskID string `json:"task_id"`
	// DeliveredTo is the member whose inbox holds the task. It is absent for a handoff by link.
	DeliveredTo string             `json:"delivered_to,omitempty"`
	Link        string             `json:"link"`
	PadID       string             `json:"pad_id"`
	Head        pad.Hash           `json:"head_hash"`
	Items       int                `json:"items"`
	Omitted     []handoff.Omission `json:"omitted"`
	Recovered   bool               `json:"recovered"`
	Notes       []string           `json:"notes,omitempty"`
}

func sendCommand() *cobra.Command {
	var s sendRun
	cmd := &cobra.Command{
		Use:   "send --to NAME [--task ID] [flags] [PATH...]",
		Short: "Send a task, with files, folders or standard input",
		Long: `Deposit files, folders or standard input ("-") as one sealed pad, and print its link. If you
have joined, the pad is also signed and delivered to its addressee's inbox.

Paths inside the working directory keep their relative path; others arrive under their last name.
Inside a folder, symbolic links, special files, .git and whatever git ignores are left out and listed.`,
		Example: `  padlock send --to worker --task fix --code --allow-path doc --check 'go test ./doc' task.md
  padlock send --to worker -m "Summarise these notes." notes/
  git diff | padlock send --link-only --task fix-login --to reviewer --name fix.diff --encrypt`,
		RunE: s.run,
	}
	s.bindEnvelope(cmd)
	s.out.Bind(cmd)
	s.content.bind(cmd)
	shared.BindAs(cmd.Flags(), new(string))
	cmd.Flags().BoolVar(&s.linkOnly, "link-only", false, "print the link, and deliver to no inbox")
	return withJSON(cmd)
}

func (s *sendRun) bindEnvelope(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&s.spec.TaskID, "task", "", "the task's `id` (default for a delivered task: a new one)")
	flags.StringVar(&s.spec.To, "to", "", "the `agent` that it is for")
	flags.StringVar(&s.spec.DefaultFrom, "from", "", "the `agent` that it is from (default: your name)")
	setting.BindEnv(flags, "from", "PADLOCK_FROM")
	flags.StringArrayVar(&s.spec.Constraints, "constraint", nil, "a `rule` for the reader (repeatable)")
	flags.StringArrayVar(&s.spec.AllowedPaths, "allow-path", nil,
		"a `glob` or folder that the reader may change (repeatable; default: all)")
	flags.BoolVar(&s.allowNothing, "allow-nothing", false, "let the reader change no file")
	flags.Var(setting.Text(&s.spec.Base), "base",
		"record this git `revision` as where the work starts, for 'padlock review'")
	flags.BoolVar(&s.spec.Code, "code", false,
		"send this checkout's last commit, or --base, for the worker to start from")
	flags.Var(setting.Text(&s.spec.Check), "check",
		"the `command` that must pass; it runs at the checkout's top, with no shell")
	flags.Var(setting.Text(&s.spec.ReviewOf), "review",
		"ask the addressee to review the result of this `task`, with its code")
	for _, own := range []string{"code", "check", "base"} {
		cmd.MarkFlagsMutuallyExclusive("review", own)
	}
	flags.StringVar(&s.spec.Budget, "budget", "", "the reader's budget in US `dollars`")
	flags.Var(setting.Path(&s.envelopeFile), "envelope", "start from the JSON envelope in this `file`")
	cmd.MarkFlagsMutuallyExclusive("allow-path", "allow-nothing")
}

// fillSpec completes what the flags say. Only a --from that was typed overrides an envelope's own.
func (s *sendRun) fillSpec(cmd *cobra.Command) (err error) {
	if cmd.Flags().Changed("from") {
		s.spec.From = s.spec.DefaultFrom
	}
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

// mailbox returns the member that delivers the task, or nil for a handoff by link.
func (s *sendRun) mailbox(cmd *cobra.Command) (*task.Mailbox, error) {
	settings, err := (&connect.Member{Writer: s.out.WriterSettings}).Settings(cmd)
	if err != nil {
		return nil, err
	}
	if cmd.Flags().Changed("from") && !cmd.Flags().Changed("as") {
		settings.Reader.As = s.spec.From
	}
	mailbox, err := task.OpenMailbox(settings)
	switch {
	case s.spec.ReviewOf != "" && s.linkOnly:
		return nil, errors.New("--review delivers a task, so it cannot go with --link-only; " +
			"pass on the two links instead")
	case s.spec.ReviewOf != "" && err != nil:
		return nil, err
	case s.linkOnly && mailbox != nil:
		s.spec.DefaultFrom = cmp.Or(s.spec.DefaultFrom, mailbox.Name())
		return nil, nil
	case s.linkOnly, errors.Is(err, task.ErrNotJoined):
		return nil, nil
	case err != nil:
		return nil, err
	case s.out.Options.Once || cmd.Flags().Changed("sign") || s.out.Options.PaymentProof != "":
		return nil, errors.New("--once, --sign and --payment are for a handoff by link, so add --link-only; " +
			"a delivered task is signed with the key that you joined with")
	}
	return mailbox, nil
}

func orLinkOnly(err error) error {
	if errors.Is(err, task.ErrNoAddressee) {
		return fmt.Errorf("%w; to get only a link, add --link-only", err)
	}
	return err
}

func (s *sendRun) run(cmd *cobra.Command, paths []string) error {
	if err := s.fillSpec(cmd); err != nil {
		return err
	}
	mailbox, err := s.mailbox(cmd)
	if err != nil {
		return err
	}
	if err := s.check(cmd, mailbox); err != nil {
		return err
	}
	var sender handoff.Sender
	if mailbox == nil {
		if sender, err = s.out.Open(cmd); err != nil {
			return err
		}
	}
	files, err := s.content.collect(cmd, paths, s.out.WriterSettings, s.envelopeFile != "-")
	if err != nil {
		return err
	}
	defer files.Close()
	if len(files.Items) == 0 && (len(paths) > 0 || s.envelopeFile == "" && s.spec.ReviewOf == "") {
		return errors.New("there is nothing to send; give --message, name files or folders, or pipe text in")
	}
	var parcel *task.Parcel
	if mailbox == nil {
		parcel, err = s.spec.Pack(cmd.Context(), files.Items)
	} else {
		parcel, err = mailbox.Pack(cmd.Context(), s.spec, files.Items)
	}
	if err != nil {
		return err
	}
	defer parcel.Close()
	for _, note := range parcel.Notes {
		cli.Note(cmd, "%s", note)
	}
	sent, err := s.send(cmd, mailbox, sender, parcel)
	if err != nil {
		return err
	}
	return s.report(cmd, mailbox, parcel, sent, files.Omitted)
}

func (s *sendRun) report(
	cmd *cobra.Command, mailbox *task.Mailbox, parcel *task.Parcel, sent handoff.Sent, omitted []handoff.Omission,
) error {
	envelope, _ := parcel.Brief.Envelope() // It has just been sent.
	result := sendResult{
		TaskID: envelope.TaskID, Link: sent.Link.String(), PadID: sent.Link.PadID, Head: sent.Link.Head,
		Items: len(parcel.Items), Omitted: append([]handoff.Omission{}, omitted...), Notes: parcel.Notes,
		Recovered: sent.Recovered,
	}
	noteSent(cmd, sent)
	if mailbox != nil {
		result.DeliveredTo = envelope.ToAgent
		next, name := "status", result.TaskID
		if mailbox.IsReused(name) {
			name = pad.ShortID(result.PadID)
		}
		if s.spec.Code || s.spec.Check != "" {
			next = "review"
		}
		cli.Note(cmd, "delivered to %s; 'padlock %s %s --wait' waits for an answer",
			result.DeliveredTo, next, naming(cmd, name))
	}
	if cli.WantsJSON(cmd) {
		return cli.PrintJSON(cmd, result)
	}
	_, err := fmt.Fprintln(cmd.OutOrStdout(), sent.Link)
	return err
}

// check judges the flags, before any file is read.
func (s *sendRun) check(cmd *cobra.Command, mailbox *task.Mailbox) (err error) {
	missing := "give --task ID --to AGENT, or put them in --envelope FILE"
	if mailbox != nil {
		missing = "give --to NAME; 'padlock members' lists the names"
		err = mailbox.Address(&s.spec)
	}
	s.spec.DefaultFrom = cmp.Or(s.spec.DefaultFrom, os.Getenv("USER"), os.Getenv("USERNAME"), "padlock")
	if err == nil {
		err = s.spec.Resolve(cmd.Context())
	}
	if errors.Is(err, handoff.ErrUnaddressed) {
		return fmt.Errorf("%w; %s", err, missing)
	}
	return orLinkOnly(err)
}

func (s *sendRun) send(
	cmd *cobra.Command, mailbox *task.Mailbox, sender handoff.Sender, parcel *task.Parcel,
) (handoff.Sent, error) {
	meter := connect.NewMeter(cmd, "sending")
	defer meter.End()
	s.out.Options.Progress = meter.Update
	if mailbox != nil {
		delivered, err := mailbox.Send(cmd.Context(), parcel, s.out.Options)
		return delivered.Sent, orLinkOnly(err)
	}
	sent, err := parcel.Deposit(cmd.Context(), sender, s.out.Options)
	return sent, explainChallenge(err, sender)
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
