package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/terminal"
	"github.com/padlock-kit/padlock/lockerd"
)

func backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "backup FILE",
		Short:   "Write a checked copy of the store to FILE, or to standard output for -",
		Example: "  lockerd backup monday.db",
		Args:    onePath,
	}
	config, force := storeCommand(cmd), cmd.Flags().Bool("force", false, "replace FILE if it is an earlier backup")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		report, err := backUp(cmd, config, args[0], *force)
		printProblems(cmd.ErrOrStderr(), report.Problems)
		switch {
		case lockerd.IsDamage(err):
			return cli.Finding(fmt.Errorf("no backup was written: %w; run 'lockerd check'", err))
		case errors.Is(err, fs.ErrExist):
			return fmt.Errorf("%w; name a new file, or add --force", err)
		case err != nil:
			return err
		}
		cli.Note(cmd, "backed up and checked %s", sizeOf(report))
		if !report.OK {
			return cli.Finding(errors.New("the backup is complete, " +
				"but the pads named are inconsistent in the store itself"))
		}
		return nil
	}
	return cmd
}

func backUp(cmd *cobra.Command, config *lockerd.StoreConfig, path string, force bool) (lockerd.CheckReport, error) {
	if path != "-" {
		return config.Backup(cmd.Context(), path, force)
	}
	if terminal.Is(cmd.OutOrStdout()) {
		return lockerd.CheckReport{},
			errors.New("a terminal would garble the backup; redirect the output, and give docker compose -T")
	}
	return config.BackupTo(cmd.Context(), cmd.OutOrStdout())
}

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "restore FILE",
		Short:   "Make a backup the store, from FILE or from standard input for -; stop the daemon first",
		Example: "  lockerd restore monday.db --force",
		Args:    onePath,
	}
	config := storeCommand(cmd)
	var options lockerd.RestoreOptions
	cmd.Flags().BoolVar(&options.Replace, "force", false, "set aside a store that is in the way")
	cmd.Flags().BoolVar(&options.AllowDamaged, "allow-inconsistent", false,
		"accept a backup that holds inconsistent pads")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		backup, err := openBackup(cmd, args[0])
		if err != nil {
			return err
		}
		defer backup.Close()
		report, setAside, err := config.Restore(cmd.Context(), backup, options)
		printProblems(cmd.ErrOrStderr(), report.Problems)
		if setAside != "" {
			fmt.Fprintf(cmd.ErrOrStderr(), "the earlier store is now %s; delete it when you no longer need it\n",
				setAside)
		}
		if lockerd.IsDamage(err) {
			return cli.Finding(fmt.Errorf("nothing was restored: %w; use another backup or, if only pads are named, "+
				"add --allow-inconsistent", err))
		} else if errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("%w; add --force to set it aside and restore in its place", err)
		} else if err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "restored %s; payments mined until now can no longer be redeemed\n",
			sizeOf(report))
		return nil
	}
	return cmd
}

func openBackup(cmd *cobra.Command, path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(cmd.InOrStdin()), nil
	}
	if log, err := os.Stat(path + "-wal"); err == nil && log.Size() > 0 {
		return nil, fmt.Errorf("%s is a store whose newest data is in its -wal file; "+
			"run 'lockerd backup --db-path %[1]s FILE' and restore that", path)
	}
	return os.Open(path)
}
