package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/lockerd/admin"
	"github.com/padlock-kit/padlock/lockerd/store"
	"github.com/padlock-kit/padlock/lockerd/store/sqlite"
)

func importCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import OLD.db",
		Short: "Copy in the Python package's store, or a SQLite store of ours; stop both daemons first",
		Args:  cobra.ExactArgs(1),
	}
	config, asJSON := storeCommand(cmd), cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		source, err := os.Stat(args[0])
		if err != nil {
			return err
		}
		if target, err := os.Stat(config.DBPath); err == nil && config.DatabaseURL == "" && os.SameFile(source, target) {
			return errors.New("the source is the store itself; set LOCKER_DB_PATH to a new file")
		}
		// A daemon of ours that still ran on the source would take writes that never arrive.
		if _, err := os.Stat(args[0] + ".lock"); err == nil {
			_, unlock, err := sqlite.Lock(args[0])
			if err != nil {
				return err
			}
			defer unlock() //nolint:errcheck // the process is about to exit
		}
		return withStore(cmd, config, sqlite.Own, func(target store.Store) error {
			result, err := admin.Import(cmd.Context(), args[0], target)
			if err != nil {
				return err
			}
			if *asJSON {
				return cli.PrintJSON(cmd, result)
			}
			printProblems(cmd.OutOrStdout(), result.Problems)
			fmt.Fprintf(cmd.OutOrStdout(), "imported %d pads, %d blocks, %d tickets and %d payments; %d pads were already present\n",
				result.Pads, result.Blocks, result.Tickets, result.Payments, result.AlreadyPresent)
			if len(result.Problems) > 0 {
				fmt.Fprintln(cmd.ErrOrStderr(), "the pads named are inconsistent and were kept as they are; readers will refuse a broken chain")
			}
			return nil
		})
	}
	return cmd
}
