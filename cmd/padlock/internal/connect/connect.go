// Package connect turns a command's flags and arguments into a client, a sender or a
// received handoff.
package connect

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/client"
	shared "github.com/padlock-kit/padlock/cmd/internal/flags"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/setting"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task"
)

// maxLinkBytes bounds a link that is read from standard input.
const maxLinkBytes = 8192

// Daemon returns the client that the command's flags describe. It acts as the member
// if the user has joined that daemon.
func Daemon(cmd *cobra.Command) (*client.Client, error) {
	settings, err := new(Member).Settings(cmd)
	if err != nil {
		return nil, err
	}
	return task.LinkClient(settings)
}

// Policy returns what a reader's flags demand of a pad, with every key that the user can decrypt with.
func Policy(cmd *cobra.Command, reader handoff.ReaderSettings) (handoff.Policy, error) {
	settings, err := (&Member{Reader: reader}).Settings(cmd)
	if err != nil {
		return handoff.Policy{}, err
	}
	return task.LinkPolicy(settings)
}

// WithLink is [Daemon] and [LinkArgument].
func WithLink(cmd *cobra.Command, linkText string) (*client.Client, pad.Link, error) {
	link, linkErr := LinkArgument(cmd, linkText)
	daemon, err := Daemon(cmd)
	return daemon, link, errors.Join(linkErr, err)
}

// LinkArgument parses a link. "-" reads it from standard input, which keeps it
// out of the list of processes.
func LinkArgument(cmd *cobra.Command, text string) (pad.Link, error) {
	if text == "-" {
		data, err := ReadArgument(cmd, text, maxLinkBytes)
		if err != nil {
			return pad.Link{}, fmt.Errorf("the link on standard input: %w", err)
		}
		text = string(data)
	}
	if strings.TrimSpace(text) == "" {
		return pad.Link{}, errors.New("the link is empty; did the command that should have printed it fail?")
	}
	return pad.ParseLink(text)
}

// Receiver holds the flags of every command that follows a link.
type Receiver struct{ handoff.ReaderSettings }

// Bind defines the flags.
func (r *Receiver) Bind(cmd *cobra.Command) {
	shared.BindDaemon(cmd.Flags())
	shared.BindReader(cmd.Flags(), &r.ReaderSettings)
}

// Receive follows a link, and holds its pad to the flags.
func (r *Receiver) Receive(cmd *cobra.Command, linkText string) (*handoff.Received, error) {
	daemon, link, err := WithLink(cmd, linkText)
	if err != nil {
		return nil, err
	}
	policy, err := Policy(cmd, r.ReaderSettings)
	if err != nil {
		return nil, err
	}
	meter := NewMeter(cmd, "receiving")
	defer meter.End()
	return handoff.Receive(cmd.Context(), daemon, link, policy, meter.Update)
}

// Sender holds the flags of every command that deposits a pad.
type Sender struct {
	handoff.WriterSettings
	Options handoff.SendOptions
}

// Bind defines the flags.
func (s *Sender) Bind(cmd *cobra.Command) {
	flags := cmd.Flags()
	shared.BindDaemon(flags)
	shared.BindCreateToken(flags)
	shared.BindWriter(flags, &s.WriterSettings)
	flags.BoolVar(&s.Options.Once, "once", false, "give the link a lease that starts with its first read")
	flags.Var(setting.Duration(&s.Options.Life), "expires",
		"have the daemon delete the pad after this `time`, such as 12h or 7d")
	flags.StringVar(&s.Options.PaymentProof, "payment", "",
		"the `proof` that 'padlock pay' printed, or a transaction hash")
}

// Open checks the settings and loads the keys.
func (s *Sender) Open(cmd *cobra.Command) (handoff.Sender, error) {
	daemon, err := Daemon(cmd)
	if err != nil {
		return handoff.Sender{}, err
	}
	return s.Sender(daemon, Prompt(cmd))
}
