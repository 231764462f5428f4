package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/handoff/settings"
	"github.com/padlock-kit/padlock/handoff/state"
	"github.com/padlock-kit/padlock/internal/daemonflags"
	"github.com/padlock-kit/padlock/pad"
)

// linkSource fetches pads for the commands with which a writer checks their own.
type linkSource struct{ stateDir string }

func (s *linkSource) bind(cmd *cobra.Command) {
	daemonflags.Bind(cmd.Flags())
	settings.BindStateDir(cmd.Flags(), &s.stateDir)
}

func (s *linkSource) fetch(cmd *cobra.Command, linkText string) (*client.Verified, pad.Link, error) {
	daemon, link, err := connectWithLink(cmd, linkText)
	if err != nil {
		return nil, link, err
	}
	meter := newTransferMeter(cmd, "receiving")
	defer meter.end()
	verified, err := handoff.Peek(cmd.Context(), daemon, state.Open(s.stateDir), link, meter.update)
	return verified, link, err
}

func exportCommand() *cobra.Command {
	var source linkSource
	var path string
	var overwrite bool
	cmd := &cobra.Command{
		Use:   "export LINK [--out FILE]",
		Short: "Save a verified pad as one archive",
		Long: `Verify the pad that a link names, and write it as an archive that 'padlock verify' checks offline.
An encrypted pad stays encrypted. Exporting a pad that you sent does not start its reader's lease.`,
		Example: `  padlock export "$LINK" --out task.pad && padlock verify task.pad "$LINK"`,
		Args:    takesArguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			toStdout := path == "" || path == "-"
			if toStdout && streamIsTerminal(cmd.OutOrStdout()) {
				return errors.New("an archive is not for a terminal; add --out FILE, or redirect the output")
			}
			if _, err := os.Lstat(path); err == nil && !toStdout && !overwrite {
				return fmt.Errorf("%s already exists; choose another --out, or overwrite it with --force", path)
			}
			verified, _, err := source.fetch(cmd, args[0])
			switch {
			case err != nil:
				return markFinding(err)
			case toStdout:
				err = verified.WriteArchive(cmd.OutOrStdout())
			default:
				err = writeArchiveFile(path, verified)
			}
			if err == nil {
				printNote(cmd, "exported %s; check it with: padlock verify FILE --head %s", countText(len(verified.Blocks()), "block"), verified.Head())
			}
			return err
		},
	}
	source.bind(cmd)
	cmd.Flags().StringVarP(&path, "out", "o", "", "the `file` to write (default: standard output)")
	cmd.Flags().BoolVarP(&overwrite, "force", "f", false, "overwrite the file")
	return cmd
}

// writeArchiveFile makes a private file that appears only once it is whole.
func writeArchiveFile(path string, verified *client.Verified) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file; name a file, or redirect the output", path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".padlock-partial-")
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	defer os.Remove(file.Name())
	if err := errors.Join(verified.WriteArchive(file), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
