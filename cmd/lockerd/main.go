// Command lockerd is Padlock's daemon, and the operator's tools for its store.
package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/lockerd"
)

func main() { os.Exit(cli.Run(rootCommand(), describe)) }

func rootCommand() *cobra.Command {
	root := serveCommand()
	root.AddCommand(healthCommand(), checkCommand(), backupCommand(), restoreCommand(), importCommand(), purgeCommand(),
		membersCommand())
	return root
}

// describe makes a damaged store a finding, whichever command met it.
func describe(err error) cli.Failure {
	failure := cli.Describe(err)
	if lockerd.IsDamage(err) && failure.ExitCode != cli.ExitFinding {
		failure = cli.Describe(cli.Finding(fmt.Errorf("%w; restore a backup", err)))
	}
	return failure
}
