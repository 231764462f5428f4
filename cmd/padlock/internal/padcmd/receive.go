// Package padcmd holds the commands that read and manage pads by their links.
package padcmd

import (
	"fmt"

	"github.com/spf13/cobra"

	shared "github.com/padlock-kit/padlock/cmd/internal/flags"
	"github.com/padlock-kit/padlock/cmd/padlock/internal/connect"
	"github.com/padlock-kit/padlock/cmd/padlock/internal/show"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/setting"
	"github.com/padlock-kit/padlock/task"
)

// Commands returns the package's commands.
func Commands() []*cobra.Command {
	return []*cobra.Command{
		receiveCommand(), inspectCommand(), exportCommand(), verifyCommand(), ticketsCommand(), deleteCommand(),
	}
}

func receiveCommand() *cobra.Command {
	var in connect.Receiver
	var out show.Delivery
	var recordsScope bool
	var actor string
	var own handoff.WriterSettings
	project := "."
	cmd := &cobra.Command{
		Use:   "receive LINK [--out DIR]",
		Short: "Verify a handoff, then show it or save its files",
		Long: `Verify the pad that a link names, then show its envelope and texts, or with --out save its items.
If any check fails, nothing is shown or written and the exit code is 1. Put the link in quotes, or
pass "-" to read it from standard input.`,
		Example: `  padlock receive "$LINK" --out task/
  padlock receive "$LINK" --allowed-signers team_keys --as worker --max-age 1d --scope
  padlock receive "$LINK" --out - | git apply`,
		Args: cli.Arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			received, err := in.Receive(cmd, args[0])
			if err != nil {
				return err
			}
			defer received.Close()
			if recordsScope {
				if err := task.MayHoldToScope(project, received); err != nil {
					return fmt.Errorf("--scope: %w", err)
				}
				out.AfterSave = func() error { return recordScope(cmd, project, actor, received) }
			}
			if err := task.Remember(handoff.OpenState(own.StateDir), received); err != nil {
				cli.Note(cmd, "warning: 'padlock attest' cannot answer this task once its lease ends: %v", err)
			}
			return out.Deliver(cmd, received, handoff.TrustedFiles(own, in.ReaderSettings))
		},
	}
	in.Bind(cmd)
	out.Bind(cmd)
	flags := cmd.Flags()
	shared.BindStateDir(flags, &own.StateDir)
	flags.BoolVar(&recordsScope, "scope", false,
		"hold this project to the handoff's allowed_paths, until 'padlock files scope clear'")
	setting.Define(flags, setting.Path(&project), "project", "PADLOCK_PROJECT",
		"for --scope, a `folder` in the project")
	setting.Define(flags, setting.Text(&actor), "actor", "PADLOCK_ACTOR",
		"for --scope, your `name` in the history (default: your user name)")
	return cmd
}

func recordScope(cmd *cobra.Command, project, actor string, received *handoff.Received) error {
	root, err := task.HoldToScope(cmd.Context(), project, actor, received)
	switch {
	case err != nil:
		return fmt.Errorf("--scope: %w", err)
	case received.Envelope.AllowedPaths == nil:
		cli.Note(cmd, "the handoff has no allowed_paths, so no scope was recorded")
	default:
		cli.Note(cmd, "recorded the handoff's scope in %s; 'padlock files install' adds the hooks that enforce it",
			root)
		if cmd.Flags().Changed("out") {
			cli.Note(cmd, "files saved in the project count as changes, unless git ignores them")
		}
	}
	return nil
}
