package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/gate/hub"
	"github.com/padlock-kit/padlock/gate/profile"
	"github.com/padlock-kit/padlock/gate/ticket"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/terminal"
)

func (g *gateFlags) withHub(run func(*cobra.Command, hub.Remote, []string) error) func(*cobra.Command, []string) error {
	return g.withStore(func(cmd *cobra.Command, store profile.Store, args []string) error {
		err := run(cmd, hub.Remote{Dir: store.Dir, Token: gateToken()}, args)
		if errors.Is(err, hub.ErrWrongToken) && gateToken() == "" {
			return errors.New("set " + hub.TokenVariable + " to the secret that the hub was started with")
		} else if errors.Is(err, hub.ErrWrongToken) {
			return cli.Finding(err)
		}
		return err
	})
}

func (g *gateFlags) pendingCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "pending", Short: "List the tickets that wait at a headless hub", Args: cobra.NoArgs}
	asJSON := cmd.Flags().Bool("json", false, "print an array of tickets")
	cmd.RunE = g.withHub(func(cmd *cobra.Command, remote hub.Remote, _ []string) error {
		tickets, err := remote.Pending(cmd.Context())
		if err != nil {
			return err
		}
		if *asJSON {
			return cli.PrintJSON(cmd, tickets)
		}
		if len(tickets) == 0 {
			fmt.Fprintln(cmd.ErrOrStderr(), "No ticket needs an answer.")
		}
		for _, t := range tickets {
			fmt.Fprintln(cmd.OutOrStdout(), describeGateTicket(t))
		}
		return nil
	})
	return cmd
}

func describeGateTicket(t ticket.Ticket) string {
	text := terminal.EscapeLine(fmt.Sprintf("%s  %s  %s on %s (%s)", t.ID, t.Risk, t.Tool, t.Profile, t.Target))
	for _, reason := range t.Reasons {
		text += "\n  why: " + terminal.EscapeLine(reason)
	}
	return text + strings.ReplaceAll("\n"+terminal.EscapeText(t.Action), "\n", "\n  │ ")
}

func (g *gateFlags) answerCommand(approve bool) *cobra.Command {
	cmd := &cobra.Command{Use: "approve ID", Short: "Approve a ticket at a headless hub", Args: takesArguments(1, 1)}
	verdict, note := "Approved", ""
	if !approve {
		cmd.Use, cmd.Short, verdict = "deny ID", "Deny a ticket at a headless hub", "Denied"
		cmd.Flags().StringVar(&note, "reason", "", "tell the agent why")
	}
	cmd.RunE = g.withHub(func(cmd *cobra.Command, remote hub.Remote, args []string) error {
		answered, err := remote.Answer(cmd.Context(), args[0], approve, note)
		if err == nil {
			_, err = fmt.Fprintln(cmd.OutOrStdout(), verdict, describeGateTicket(answered))
		}
		return err
	})
	return cmd
}
