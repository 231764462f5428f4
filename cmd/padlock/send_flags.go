package main

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/handoff/settings"
	"github.com/padlock-kit/padlock/internal/daemonflags"
)

// sendFlags are those of every command that deposits a pad.
type sendFlags struct {
	settings.Writer
	options handoff.SendOptions
	sender  handoff.Sender
}

func (f *sendFlags) bind(cmd *cobra.Command) {
	daemonflags.Bind(cmd.Flags())
	flags := cmd.Flags()
	f.Bind(flags)
	flags.BoolVar(&f.options.Once, "once", false, "give the link a lease that starts with its first read")
	flags.StringVar(&f.options.PaymentProof, "payment", "", "the `proof` that 'padlock pay' printed, or a transaction hash")
	daemonflags.BindCreateToken(flags)
}

// prepare checks the settings and loads the keys, once.
func (f *sendFlags) prepare(cmd *cobra.Command) error {
	if f.sender.Client != nil {
		return nil
	}
	daemon, err := connectDaemon(cmd)
	if err == nil {
		f.sender, err = f.Sender(daemon, passphrasePrompt(cmd))
	}
	return err
}

func (f *sendFlags) send(cmd *cobra.Command, draft handoff.Draft) (handoff.Sent, error) {
	if err := f.prepare(cmd); err != nil {
		return handoff.Sent{}, err
	}
	meter := newTransferMeter(cmd, "sending")
	f.options.Progress = meter.update
	sent, err := f.sender.Send(cmd.Context(), draft, f.options)
	meter.end()
	if refusal, ok := errors.AsType[*client.APIError](err); ok && refusal.Challenge != nil && f.options.PaymentProof == "" {
		return sent, explainChallenge(refusal, f.sender.Client.URL())
	}
	if sent.Recovered {
		printNote(cmd, "an earlier run sent this paid request; this is its pad")
	}
	if sent.NotKept != nil {
		printNote(cmd, "warning: %v", sent.NotKept)
	}
	return sent, markFinding(err)
}

func explainChallenge(refusal *client.APIError, daemon string) error {
	var challenge struct{ Amount, Currency, Network, Recipient string }
	if json.Unmarshal(refusal.Challenge, &challenge) != nil {
		return refusal
	}
	return fmt.Errorf(`payment required (402): a pad at %s costs %s %s on %s, paid to %s. Nothing was created.
  1. Pay: 'padlock pay --keystore FILE' shows the price, asks, and prints a proof.
  2. Run this command again with --payment PROOF.
From another wallet, the transaction's hash is the proof, unless the daemon requires signed ones`,
		daemon, challenge.Amount, challenge.Currency, challenge.Network, challenge.Recipient)
}
