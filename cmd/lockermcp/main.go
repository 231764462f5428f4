// Command lockermcp serves Padlock's tools to an MCP host over standard input
// and output.
package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/mcp"
)

func main() {
	root := &cobra.Command{
		Use:   "lockermcp",
		Short: "Serve Padlock's tools to an MCP host over stdio",
		Args:  cobra.NoArgs,
	}
	server := mcp.NewServer(root.Flags())
	root.RunE = func(cmd *cobra.Command, _ []string) error {
		if term.IsTerminal(int(os.Stdin.Fd())) {
			fmt.Fprintln(os.Stderr, "lockermcp is waiting for an MCP host on standard input; 'padlock mcp config' prints the set-up for yours.")
		}
		return server.Serve(cmd.Context(), os.Stdin, os.Stdout)
	}
	os.Exit(cli.Run(root))
}
