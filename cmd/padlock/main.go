// Command padlock sends, receives and checks handoffs, and runs file locks and
// the approval gate.
package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/internal/cli"
)

// commands is filled by each subcommand's file.
var commands []func() *cobra.Command

func main() { os.Exit(run()) }

func run() int {
	root := &cobra.Command{Use: "padlock", Short: "Hand work between agents, and prove that it arrived unchanged"}
	for _, command := range commands {
		root.AddCommand(command())
	}
	return cli.Run(root)
}
