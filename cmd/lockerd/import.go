package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/internal/cli"
)

func importCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "import OLD.db",
		Short:   "Copy in the Python package's store, or a SQLite store of ours; stop both daemons first",
		Example: "  lockerd import old/locker.db",
		Args:    onePath,
	}
	config, asJSON := storeCommand(cmd), cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		result, err := config.Import(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		if *asJSON {
			err = cli.PrintJSON(cmd, result)
		} else {
			printProblems(cmd.OutOrStdout(), result.Problems)
			fmt.Fprintf(cmd.OutOrStdout(),
				"imported %d pads, %d blocks, %d tickets and %d payments; %d pads were already present\n",
				result.Pads, result.Blocks, result.Tickets, result.Payments, result.AlreadyPresent)
			if result.Members+result.Tasks > 0 {
				fmt.Fprintf(cmd.OutOrStdout(), "imported %d members and %d tasks\n", result.Members, result.Tasks)
			}
		}
		if len(result.Problems) > 0 {
			return cli.Finding(errors.New("the import is complete, but the pads named are inconsistent " +
				"and were kept as they are; readers will refuse a broken chain"))
		}
		return err
	}
	return cmd
}
