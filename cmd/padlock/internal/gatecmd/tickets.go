package gatecmd

import (
	"bufio"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/gate"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/terminal"
)

func (g *gateFlags) withHub(
	run func(*cobra.Command, gate.Remote, []string) error,
) func(*cobra.Command, []string) error {
	return g.withStore(func(cmd *cobra.Command, store gate.Gate, args []string) error {
		err := run(cmd, store.Remote(hubToken()), args)
		if errors.Is(err, gate.ErrWrongToken) && hubToken() == "" {
			return errors.New("set " + gate.TokenVariable + " to the secret that the hub was started with")
		} else if errors.Is(err, gate.ErrWrongToken) {
			return cli.Finding(err)
		}
		return err
	})
}

func (g *gateFlags) pendingCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "pending", Short: "List the tickets that wait at a headless hub", Args: cobra.NoArgs}
	asJSON := cmd.Flags().Bool("json", false, "print an array of tickets")
	cmd.RunE = g.withHub(func(cmd *cobra.Command, remote gate.Remote, _ []string) error {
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
			fmt.Fprintln(cmd.OutOrStdout(), describeTicket(t))
		}
		return nil
	})
	return cmd
}

func describeTicket(t gate.Ticket) string {
	text := terminal.EscapeLine(fmt.Sprintf("%s  %s  %s on %s (%s)", t.ID, t.Risk, t.Tool, t.Profile, t.Target))
	for _, reason := range t.Reasons {
		text += "\n  why: " + terminal.EscapeLine(reason)
	}
	return text + strings.ReplaceAll("\n"+terminal.EscapeText(t.Action), "\n", "\n  │ ")
}

func (g *gateFlags) answerCommand(approve bool) *cobra.Command {
	cmd := &cobra.Command{Use: "approve ID", Short: "Approve a ticket at a headless hub", Args: cli.Arguments(1, 1)}
	verdict, note := "Approved", ""
	if !approve {
		cmd.Use, cmd.Short, verdict = "deny ID", "Deny a ticket at a headless hub", "Denied"
		cmd.Flags().StringVar(&note, "reason", "", "tell the agent why")
	}
	cmd.RunE = g.withHub(func(cmd *cobra.Command, remote gate.Remote, args []string) error {
		answered, err := remote.Answer(cmd.Context(), args[0], approve, note)
		if err == nil {
			_, err = fmt.Fprintln(cmd.OutOrStdout(), verdict, describeTicket(answered))
		}
		return err
	})
	return cmd
}

func (g *gateFlags) auditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "audit", Short: "Verify and list the log of tickets, decisions and outcomes", Args: cobra.NoArgs,
		Long: "Audit checks the log's hash chain, and that it passes through every head that the hub saw.\n" +
			"It lists the entries only if all is well, and otherwise exits 1.",
	}
	asJSON := cmd.Flags().Bool("json", false, "print an array of entries")
	cmd.RunE = g.withConsoleStore(func(cmd *cobra.Command, store gate.Gate, _ []string) error {
		records, lines := []gate.Record{}, []string{}
		summary, err := store.Audit(func(record gate.Record) {
			if *asJSON {
				records = append(records, record)
			} else {
				lines = append(lines, describeRecord(record))
			}
		})
		if errors.Is(err, gate.ErrBrokenLog) {
			return cli.Finding(err)
		} else if err != nil {
			return err
		}
		defer fmt.Fprintf(cmd.ErrOrStderr(), "Verified %d entries, of which the hub vouches for %d. Head %s\n",
			summary.Entries, summary.Anchored, summary.Head)
		if *asJSON {
			return cli.PrintJSON(cmd, records)
		}
		out := bufio.NewWriter(cmd.OutOrStdout())
		for _, line := range lines {
			fmt.Fprintln(out, line)
		}
		return out.Flush()
	})
	return cmd
}

func describeRecord(r gate.Record) string {
	var detail string
	switch {
	case r.Ticket != nil:
		t := r.Ticket.Body
		detail = fmt.Sprintf("%s, %s on %s: %s", t.Risk, t.Tool, t.Profile, t.Action)
	case r.Decision != nil && r.Decision.Body.Approved:
		detail = "approved by " + string(r.Decision.Body.By)
	case r.Decision != nil:
		detail = "denied by " + string(r.Decision.Body.By)
	case r.Outcome != nil:
		detail = strings.TrimSuffix(string(r.Outcome.Status)+": "+r.Outcome.Message, ": ")
		if r.Outcome.Request != "" {
			detail += fmt.Sprintf(" (%s on %s: %s)", r.Outcome.Tool, r.Outcome.Profile, r.Outcome.Request)
		}
	}
	return terminal.EscapeLine(fmt.Sprintf("%s  %s  %-8s  %s", r.Time.Format(time.RFC3339), r.ID, r.Event, detail))
}
