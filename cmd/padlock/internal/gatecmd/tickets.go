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
	"github.com/padlock-kit/padlock/internal/phrase"
	"github.com/padlock-kit/padlock/internal/setting"
	"github.com/padlock-kit/padlock/internal/terminal"
)

func (g *gateFlags) withHub(
	run func(*cobra.Command, gate.Remote, []string) error,
) func(*cobra.Command, []string) error {
	return g.withStore(func(cmd *cobra.Command, store gate.Gate, args []string) error {
		return adviseOnHub(run(cmd, store.Remote(hubToken()), args))
	})
}

// adviseOnHub adds the next step to an error from the hub.
func adviseOnHub(err error) error {
	switch {
	case errors.Is(err, gate.ErrWrongToken) && hubToken() == "":
		return errors.New("set " + gate.TokenVariable + " to the secret that the hub was started with")
	case errors.Is(err, gate.ErrWrongToken):
		return cli.Finding(err)
	case errors.Is(err, gate.ErrHasScreen):
		return fmt.Errorf("%w; for commands, start it with --headless", err)
	case errors.Is(err, gate.ErrHubNotRunning):
		return fmt.Errorf("%w; start 'padlock gate run --headless'", err)
	case errors.Is(err, gate.ErrNotPending):
		return fmt.Errorf("%w; see 'padlock gate pending'", err)
	case errors.Is(err, gate.ErrUnconfirmed):
		return fmt.Errorf("%w; give it with --confirm", err)
	}
	return err
}

func (g *gateFlags) pendingCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "pending", Short: "List the tickets that wait at a headless hub", Args: cobra.NoArgs,
		Example: "  padlock gate pending",
	}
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
	if t.Production {
		text += "\n  production: approve it with --confirm and the profile's name"
	}
	if changes := t.Changes(); changes != "" {
		text += "\n  changes: " + changes
	}
	for _, reason := range t.Reasons {
		text += "\n  why: " + terminal.EscapeLine(reason)
	}
	return text + strings.ReplaceAll("\n"+terminal.EscapeText(t.Action), "\n", "\n  │ ")
}

func (g *gateFlags) approveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "approve ID", Short: "Approve a ticket at a headless hub", Args: cli.Arguments(1, 1),
		Example: "  padlock gate approve \"$ID\" --for 10m",
	}
	answer := gate.Answer{Approve: true}
	cmd.Flags().StringVar(&answer.Confirm, "confirm", "", "the profile's name, which a write to production needs")
	cmd.Flags().Var(setting.Duration(&answer.For), "for",
		"also allow this agent the same kind of read for this long, such as 15m")
	cmd.RunE = g.sendAnswer("Approved", &answer)
	return cmd
}

func (g *gateFlags) denyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "deny ID", Short: "Deny a ticket at a headless hub", Args: cli.Arguments(1, 1),
		Example: "  padlock gate deny \"$ID\" --reason 'Use the staging copy.'",
	}
	var answer gate.Answer
	cmd.Flags().StringVar(&answer.Note, "reason", "", "tell the agent why")
	cmd.RunE = g.sendAnswer("Denied", &answer)
	return cmd
}

func (g *gateFlags) sendAnswer(verdict string, answer *gate.Answer) func(*cobra.Command, []string) error {
	return g.withHub(func(cmd *cobra.Command, remote gate.Remote, args []string) error {
		answered, err := remote.Answer(cmd.Context(), args[0], *answer)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), verdict, describeTicket(answered))
		if answer.For > 0 {
			cli.Note(cmd, "Such reads are allowed for %s. 'padlock gate revoke' ends that sooner.", answer.For)
		}
		return err
	})
}

func (g *gateFlags) allowedCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "allowed", Short: "List the kinds of read that a headless hub allows for a while", Args: cobra.NoArgs,
		Example: "  padlock gate allowed",
	}
	asJSON := cmd.Flags().Bool("json", false, "print an array of allowances")
	cmd.RunE = g.withHub(func(cmd *cobra.Command, remote gate.Remote, _ []string) error {
		allowed, err := remote.Allowed(cmd.Context())
		if err != nil {
			return err
		}
		if *asJSON {
			return cli.PrintJSON(cmd, allowed)
		}
		if len(allowed) == 0 {
			cli.Note(cmd, "No kind of read is allowed for a while.")
		}
		for _, allowance := range allowed {
			fmt.Fprintln(cmd.OutOrStdout(), terminal.EscapeLine(allowance.String()))
		}
		return nil
	})
	return cmd
}

func (g *gateFlags) revokeCommand() *cobra.Command {
	return &cobra.Command{
		Use: "revoke", Short: "End every allowance at a headless hub", Args: cobra.NoArgs,
		Example: "  padlock gate revoke",
		RunE: g.withHub(func(cmd *cobra.Command, remote gate.Remote, _ []string) error {
			count, err := remote.Revoke(cmd.Context())
			if err == nil {
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "Ended %s.\n", phrase.Count(count, "allowance"))
			}
			return err
		}),
	}
}

func (g *gateFlags) auditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "audit", Short: "Verify and list the log of tickets, decisions and outcomes", Args: cobra.NoArgs,
		Example: "  padlock gate audit",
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
		if until := r.Decision.Body.Until; !until.IsZero() {
			detail += ", and such reads are allowed until " + until.Format(time.RFC3339)
		}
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
