package probe

import (
	"errors"
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/terminal"
)

// Command returns "padlock probe".
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "probe URL",
		Short: "Check that a public sample serves the demo and refuses all else",
		Long: "Probe checks a live sample from outside: its three paths are served, the demo's chain\n" +
			"verifies, and a spread of other requests is refused. It stores nothing, even on a\n" +
			"daemon that takes writes. It exits 1 if a check fails and 2 if there is no answer.",
		Example: "  padlock probe http://localhost:8080",
	}
	asJSON := cmd.Flags().Bool("json", false, "print the report as JSON")
	timeout := cmd.Flags().Duration("timeout", 10*time.Second, "time allowed for each request")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return errors.New("give the address of one sample, such as http://localhost:8080")
		}
		report, err := Run(cmd.Context(), args[0], *timeout)
		if err != nil {
			return err
		}
		if *asJSON {
			err = cli.PrintJSON(cmd, report)
		} else {
			err = printProbe(cmd.OutOrStdout(), report)
		}
		if err == nil && !report.Passed {
			return cli.Finding(fmt.Errorf("%d of %d checks failed: %s is not a sound sample; "+
				"docs/sample.md shows how to run one",
				report.Failed, len(report.Checks), report.URL))
		}
		return err
	}
	return cmd
}

func printProbe(out io.Writer, report Report) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "METHOD\tPATH\tEXPECTED\tSTATUS\tRESULT")
	for _, check := range report.Checks {
		result := "ok"
		if !check.Passed {
			result = "FAIL: " + terminal.EscapeLine(check.Problem)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%s\n", check.Method, check.Target, check.Expect, check.Status, result)
	}
	if report.Passed {
		fmt.Fprintf(table, "\nAll %d checks passed.\n", len(report.Checks))
	}
	return table.Flush()
}
