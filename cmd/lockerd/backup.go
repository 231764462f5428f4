package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/lockerd/admin"
	"github.com/padlock-kit/padlock/lockerd/store"
	"github.com/padlock-kit/padlock/lockerd/store/sqlite"
)

var errUsePostgresTools = errors.New("LOCKER_DATABASE_URL is set: use PostgreSQL's own tools (pg_dump, pg_basebackup), as docs/cluster.md describes")

func backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Write a checked copy of the store to FILE, or to standard output for -",
		Args:  cobra.ExactArgs(1),
	}
	config, force := storeCommand(cmd), cmd.Flags().Bool("force", false, "replace FILE if it is an earlier backup")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if config.DatabaseURL != "" {
			return errUsePostgresTools
		}
		if err := checkBackupTarget(args[0], *force); err != nil {
			return err
		}
		return withStore(cmd, config, sqlite.Inspect, func(backend store.Store) (err error) {
			var report admin.Report
			if source := backend.(*sqlite.Store); args[0] == "-" {
				report, err = admin.BackupTo(cmd.Context(), source, cmd.OutOrStdout())
			} else {
				report, err = admin.Backup(cmd.Context(), source, args[0])
			}
			printProblems(cmd.ErrOrStderr(), report.Problems)
			switch {
			case errors.Is(err, admin.ErrDamaged) || sqlite.IsCorrupt(err):
				return cli.Finding(fmt.Errorf("no backup was written: %w; run 'lockerd check'", err))
			case err != nil:
				return err
			}
			fmt.Fprintf(cmd.ErrOrStderr(), "backed up and checked %s\n", sizeOf(report))
			if !report.OK {
				return cli.Finding(errors.New("the backup is complete, but the pads named are inconsistent in the store itself"))
			}
			return nil
		})
	}
	return cmd
}

func checkBackupTarget(path string, force bool) error {
	if path == "-" {
		if term.IsTerminal(int(os.Stdout.Fd())) {
			return errors.New("a terminal would garble the backup; redirect the output, and give docker compose -T")
		}
		return nil
	}
	info, err := os.Lstat(path)
	if err != nil {
		return nil //nolint:nilerr // nothing is in the way, or writing will say what is
	}
	if _, err := os.Stat(path + ".lock"); err == nil || !info.Mode().IsRegular() {
		return fmt.Errorf("%s is a daemon's store or not a plain file; name a new file", path)
	}
	if !force {
		return fmt.Errorf("%s already exists; name a new file, or add --force", path)
	}
	if _, err := sqlite.Version(path); err != nil && !sqlite.IsCorrupt(err) {
		return fmt.Errorf("%s is not an earlier backup; name a new file", path)
	}
	return nil
}

func restoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Make a backup the store, from FILE or from standard input for -; stop the daemon first",
		Args:  cobra.ExactArgs(1),
	}
	config := storeCommand(cmd)
	var options admin.RestoreOptions
	cmd.Flags().BoolVar(&options.Replace, "force", false, "set aside a store that is in the way")
	cmd.Flags().BoolVar(&options.AllowDamaged, "allow-inconsistent", false, "accept a backup that holds inconsistent pads")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if config.DatabaseURL != "" {
			return errUsePostgresTools
		}
		backup, err := openBackup(cmd, args[0])
		if err != nil {
			return err
		}
		defer backup.Close()
		report, setAside, err := admin.Restore(cmd.Context(), backup, config.DBPath, options)
		printProblems(cmd.ErrOrStderr(), report.Problems)
		if setAside != "" {
			fmt.Fprintf(cmd.ErrOrStderr(), "the earlier store is now %s; delete it when you no longer need it\n", setAside)
		}
		if errors.Is(err, admin.ErrDamaged) || sqlite.IsCorrupt(err) {
			return cli.Finding(fmt.Errorf("nothing was restored: %w; use another backup or, if only pads are named, add --allow-inconsistent", err))
		} else if err != nil {
			return err
		}
		fmt.Fprintf(cmd.OutOrStdout(), "restored %s; payments mined until now can no longer be redeemed\n", sizeOf(report))
		return nil
	}
	return cmd
}

func openBackup(cmd *cobra.Command, path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(cmd.InOrStdin()), nil
	}
	if log, err := os.Stat(path + "-wal"); err == nil && log.Size() > 0 {
		return nil, fmt.Errorf("%s is a store whose newest data is in its -wal file; run 'lockerd backup --db-path %[1]s FILE' and restore that", path)
	}
	return os.Open(path)
}
