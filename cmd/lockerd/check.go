package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/setting"
	"github.com/padlock-kit/padlock/internal/terminal"
	"github.com/padlock-kit/padlock/lockerd"
)

// storeCommand gives cmd the settings that name a store.
func storeCommand(cmd *cobra.Command) *lockerd.StoreConfig {
	config := lockerd.DefaultConfig().StoreConfig
	storeSettings(cmd.Flags(), &config)
	return &config
}

// onePath accepts one argument, and expands it in place as a shell would have.
func onePath(cmd *cobra.Command, args []string) (err error) {
	if err := cobra.ExactArgs(1)(cmd, args); err != nil {
		return err
	}
	args[0], err = setting.ExpandPath(args[0])
	return err
}

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "check",
		Short:   "Recompute every chain, count and head; exit 1 if any is wrong",
		Example: "  lockerd check --db-path /var/lib/lockerd/locker.db",
		Args:    cobra.NoArgs,
	}
	config, asJSON := storeCommand(cmd), cmd.Flags().Bool("json", false, "print JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		report, err := config.Check(cmd.Context())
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
	}
	return cmd
}

func sizeOf(report lockerd.CheckReport) string {
	size := fmt.Sprintf("%d pads, %d blocks, %d bytes", report.Pads, report.Blocks, report.Bytes)
	if report.Members+report.Tasks > 0 {
		size += fmt.Sprintf(", %d members, %d tasks", report.Members, report.Tasks)
	}
	return size
}

func printProblems(out io.Writer, problems []lockerd.StoreProblem) {
	for _, problem := range problems {
		where := "store"
		if problem.PadID != "" {
			where = "pad " + problem.PadID
		} else if problem.Member != "" {
			where = "member " + problem.Member
		}
		fmt.Fprintln(out, terminal.EscapeLine(where+": "+problem.Detail))
	}
}
