// Command lockermcp serves Padlock's tools to an MCP host over standard input
// and output.
package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/cmd/internal/flags"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/terminal"
	"github.com/padlock-kit/padlock/mcp"
)

func main() {
	root := &cobra.Command{
		Use:     "lockermcp",
		Short:   "Serve Padlock's tools to an MCP host over stdio",
		Example: "  lockermcp --tools pads,tasks --as worker --accept-from planner --checks 'go test ./...'",
		Args:    cobra.NoArgs,
	}
	var toolsets []string
	var settings mcp.Settings
	flags.BindServer(root.Flags(), &toolsets, &settings)
	root.RunE = func(cmd *cobra.Command, _ []string) error {
		member, err := flags.Member(cmd.Flags(), settings.Member())
		if err != nil {
			return err
		}
		settings.Client, settings.Exported = member.Client, member.Exported
		if terminal.Is(os.Stdin) {
			cli.Note(cmd, "lockermcp is waiting for an MCP host on standard input; "+
				"'padlock mcp config' prints the set-up for yours.")
		}
		return mcp.Serve(cmd.Context(), toolsets, settings, os.Stdin, os.Stdout)
	}
	os.Exit(cli.Run(root, cli.Describe))
}
