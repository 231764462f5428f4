package crewcmd

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/crew"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/phrase"
)

func egressCommand() *cobra.Command {
	changing := func(change func(*crew.Egress, ...string) error) func(*cobra.Command, *crew.Egress, []string) error {
		return func(cmd *cobra.Command, list *crew.Egress, hosts []string) error {
			if err := change(list, hosts...); err != nil {
				return err
			}
			return printEgress(cmd, list, nil)
		}
	}
	group := cli.Group("egress", "Say which hosts agents may reach",
		onEgress(&cobra.Command{
			Use: "allow HOST...", Short: "Let agents reach these hosts, from now on", Args: cobra.MinimumNArgs(1),
			Long: `Let agents and checks reach hosts. A name opens its ports 80 and 443, HOST:PORT opens that port, and
*.NAME covers every name below. A private or loopback address is reached only if the address itself is listed.`,
			Example: "  padlock crew egress allow proxy.golang.org '*.example.com' 10.0.0.5:8080",
		}, changing((*crew.Egress).Allow)),
		onEgress(&cobra.Command{
			Use: "deny HOST...", Short: "Take hosts off the list, and end open connections to them",
			Args: cobra.MinimumNArgs(1), Example: "  padlock crew egress deny example.com",
		}, changing((*crew.Egress).Deny)),
		onEgress(&cobra.Command{
			Use: "list", Short: "List the hosts that agents may reach", Args: cobra.NoArgs,
			Example: "  padlock crew egress list",
		}, printEgress),
		onEgress(&cobra.Command{
			Use: "denied", Short: "List the hosts that agents were refused", Args: cobra.NoArgs,
			Example: "  padlock crew egress denied",
		}, printDenials),
	)
	group.Example = "  padlock crew egress denied\n  padlock crew egress allow example.com"
	return group
}

func onEgress(cmd *cobra.Command, run func(*cobra.Command, *crew.Egress, []string) error) *cobra.Command {
	cmd.Flags().Bool("json", false, "print the list as JSON")
	cmd.RunE = inFolder(cmd, func(cmd *cobra.Command, dir string, args []string) error {
		return run(cmd, crew.OpenEgress(dir), args)
	})
	return cmd
}

func printEgress(cmd *cobra.Command, list *crew.Egress, _ []string) error {
	entries, err := list.Entries()
	if err != nil {
		return err
	}
	hosts := make([]string, len(entries))
	for i, entry := range entries {
		hosts[i] = entry.String()
	}
	if cli.WantsJSON(cmd) {
		return cli.PrintJSON(cmd, hosts)
	}
	if len(hosts) == 0 {
		cli.Note(cmd, "no host is listed, so agents reach only their model")
		return nil
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), strings.Join(hosts, "\n"))
	return err
}

func printDenials(cmd *cobra.Command, list *crew.Egress, _ []string) error {
	denials, err := list.Denials()
	if err != nil {
		return err
	}
	if cli.WantsJSON(cmd) {
		return cli.PrintJSON(cmd, denials)
	}
	if len(denials) == 0 {
		cli.Note(cmd, "no agent has been refused a host")
		return nil
	}
	rows := [][]string{{"TIME", "TASK", "HOST", "REASON"}}
	for _, denial := range denials {
		rows = append(rows, []string{phrase.Time(denial.Time.Unix()), denial.Task, denial.Entry, denial.Reason})
	}
	return cli.PrintRows(cmd, rows)
}
