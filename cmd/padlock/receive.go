package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/handoff/settings"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/daemonflags"
	"github.com/padlock-kit/padlock/pad"
)

// receiveFlags are those of every command that follows a link.
type receiveFlags struct{ settings.Reader }

func (f *receiveFlags) bind(cmd *cobra.Command) {
	daemonflags.Bind(cmd.Flags())
	f.Bind(cmd.Flags())
}

func (f *receiveFlags) receive(cmd *cobra.Command, linkText string) (*handoff.Received, pad.Link, error) {
	daemon, link, err := connectWithLink(cmd, linkText)
	if err != nil {
		return nil, link, err
	}
	policy, err := f.Policy(passphrasePrompt(cmd))
	if err != nil {
		return nil, link, err
	}
	meter := newTransferMeter(cmd, "receiving")
	defer meter.end()
	received, err := handoff.Receive(cmd.Context(), daemon, link, policy, meter.update)
	return received, link, markFinding(err)
}

func receiveCommand() *cobra.Command {
	var in receiveFlags
	var out deliveryFlags
	var recordsScope bool
	cmd := &cobra.Command{
		Use:   "receive LINK [--out DIR]",
		Short: "Verify a handoff, then show it or save its files",
		Long: `Verify the pad that a link names, then show its envelope and texts, or with --out save its items.
If any check fails, nothing is shown or written and the exit code is 1. Put the link in quotes, or
pass "-" to read it from standard input.`,
		Example: `  padlock receive "$LINK" --out task/
  padlock receive "$LINK" --allowed-signers team_keys --as worker --max-age 1d --scope
  padlock receive "$LINK" --out - | git apply`,
		Args: takesArguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			received, link, err := in.receive(cmd, args[0])
			if err == nil && recordsScope {
				err = recordScope(cmd, link.PadID, received.Envelope.AllowedPaths)
			}
			if err != nil {
				return out.fail(cmd, err)
			}
			return out.deliver(cmd, received)
		},
	}
	in.bind(cmd)
	out.bind(cmd)
	cmd.Flags().BoolVar(&recordsScope, "scope", false, "hold this project to the handoff's allowed_paths, until 'padlock files scope clear'")
	cmd.Flags().String("project", ".", "for --scope, a folder in the project")
	cmd.Flags().String("actor", "", "for --scope, your name in the history (default: your user name)")
	cli.BindEnv(cmd.Flags(), "project", "PADLOCK_PROJECT")
	cli.BindEnv(cmd.Flags(), "actor", "PADLOCK_ACTOR")
	return cmd
}

func recordScope(cmd *cobra.Command, padID string, allowedPaths []string) error {
	return withProject(func(f filesRun) error {
		if err := f.SetScope(cmd.Context(), f.actor(), "pad "+padID, allowedPaths); err != nil {
			return fmt.Errorf("--scope: %w", err)
		}
		if allowedPaths == nil {
			printNote(cmd, "the handoff has no allowed_paths, so no scope was recorded")
		} else {
			printNote(cmd, "recorded the handoff's scope in %s; 'padlock files install' adds the hooks that enforce it", f.Dir())
		}
		return nil
	})(cmd, nil)
}
