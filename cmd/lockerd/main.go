// Command lockerd is Padlock's daemon, and the operator's tools for its store.
package main

import (
	"os"

	"github.com/padlock-kit/padlock/internal/cli"
)

func main() {
	root := serveCommand()
	root.AddCommand(healthCommand(), checkCommand(), backupCommand(), restoreCommand(), importCommand(), purgeCommand())
	os.Exit(cli.Run(root))
}
