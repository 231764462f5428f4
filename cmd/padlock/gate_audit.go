package main

import (
	"bufio"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/gate/audit"
	"github.com/padlock-kit/padlock/gate/profile"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/terminal"
)

func (g *gateFlags) auditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "audit", Short: "Verify and list the log of tickets, decisions and outcomes", Args: cobra.NoArgs,
		Long: "Audit checks the log's hash chain, and that it passes through every head that the hub saw.\n" +
			"It lists the entries only if all is well, and otherwise exits 1.",
	}
	asJSON := cmd.Flags().Bool("json", false, "print an array of entries")
	cmd.RunE = g.withConsoleStore(func(cmd *cobra.Command, store profile.Store, _ []string) error {
		records, lines := []audit.Record{}, []string{}
		summary, err := audit.Verify(store.Dir.AuditLog(), store.Dir.Anchors(), func(record audit.Record) {
			if *asJSON {
				records = append(records, record)
			} else {
				lines = append(lines, describeGateRecord(record))
			}
		})
		if errors.Is(err, audit.ErrBroken) {
			return cli.Finding(err)
		} else if err != nil {
			return err
		}
		defer fmt.Fprintf(cmd.ErrOrStderr(), "Verified %d entries, of which the hub vouches for %d. Head %s\n", summary.Entries, summary.Anchored, summary.Head)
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

func describeGateRecord(r audit.Record) string {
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
