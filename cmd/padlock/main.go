// Command padlock sends, receives and checks handoffs, and runs file locks and
// the approval gate.
package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/internal/cli"
)

func main() { os.Exit(run()) }

func run() int {
	root := &cobra.Command{Use: "padlock", Short: "Hand work between agents, and prove that it arrived unchanged"}
	root.AddCommand(
		sendCommand(), receiveCommand(), inspectCommand(), exportCommand(), verifyCommand(), ticketsCommand(), demoCommand(),
		attestCommand(), reviewCommand(), payCommand(), probeCommand(), filesCommand(), gateCommand(),
		cli.Group("mcp", "Set up the MCP server", mcpConfigCommand()),
	)
	return cli.Run(root)
}
