package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/terminal"
	"github.com/padlock-kit/padlock/lockerd/admin"
	"github.com/padlock-kit/padlock/lockerd/daemon"
	"github.com/padlock-kit/padlock/lockerd/store"
	"github.com/padlock-kit/padlock/lockerd/store/sqlite"
)

// storeCommand gives cmd the settings that name a store.
func storeCommand(cmd *cobra.Command) *daemon.StoreConfig {
	config := daemon.DefaultConfig().StoreConfig
	storeSettings(cmd.Flags(), &config)
	return &config
}

func withStore(cmd *cobra.Command, config *daemon.StoreConfig, access sqlite.Access, use func(store.Store) error) error {
	backend, err := config.OpenStore(cmd.Context(), access)
	if sqlite.IsCorrupt(err) {
		return cli.Finding(fmt.Errorf("%w; restore a backup", err))
	} else if err != nil {
		return err
	}
	return errors.Join(use(backend), backend.Close())
}

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Recompute every chain, count and head; exit 1 if any is wrong",
		Args:  cobra.NoArgs,
	}
	config, asJSON := storeCommand(cmd), cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return withStore(cmd, config, sqlite.Inspect, func(backend store.Store) error {
			report, err := admin.Check(cmd.Context(), backend)
			if err != nil {
				return err
			}
			if *asJSON {
				err = cli.PrintJSON(cmd, report)
			} else {
				printProblems(cmd.OutOrStdout(), report.Problems)
				fmt.Fprintf(cmd.OutOrStdout(), "checked %s: %d problems\n", sizeOf(report), len(report.Problems))
			}
			if !report.OK {
				return cli.Finding(errors.New("the store is damaged; restore a backup, or purge the pads named"))
			}
			return err
		})
	}
	return cmd
}

func sizeOf(report admin.Report) string {
	return fmt.Sprintf("%d pads, %d blocks, %d bytes", report.Pads, report.Blocks, report.Bytes)
}

func printProblems(out io.Writer, problems []admin.Problem) {
	for _, problem := range problems {
		where := "store"
		if problem.PadID != "" {
			where = "pad " + problem.PadID
		}
		fmt.Fprintln(out, terminal.EscapeLine(where+": "+problem.Detail))
	}
}
