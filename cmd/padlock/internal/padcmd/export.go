package padcmd

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/client"
	shared "github.com/padlock-kit/padlock/cmd/internal/flags"
	"github.com/padlock-kit/padlock/cmd/padlock/internal/connect"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/durable"
	"github.com/padlock-kit/padlock/internal/phrase"
	"github.com/padlock-kit/padlock/internal/setting"
	"github.com/padlock-kit/padlock/internal/terminal"
	"github.com/padlock-kit/padlock/pad"
)

// linkSource fetches pads for the commands with which a writer checks their own.
type linkSource struct{ stateDir string }

func (s *linkSource) bind(cmd *cobra.Command) {
	shared.BindDaemon(cmd.Flags())
	shared.BindStateDir(cmd.Flags(), &s.stateDir)
}

func (s *linkSource) fetch(cmd *cobra.Command, linkText string) (*client.Verified, pad.Link, error) {
	daemon, link, err := connect.WithLink(cmd, linkText)
	if err != nil {
		return nil, link, err
	}
	meter := connect.NewMeter(cmd, "receiving")
	defer meter.End()
	verified, err := handoff.Peek(cmd.Context(), daemon, handoff.OpenState(s.stateDir), link, meter.Update)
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
		Args:    cli.Arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			toStdout := path == "" || path == "-"
			if toStdout && terminal.Is(cmd.OutOrStdout()) {
				return errors.New("an archive is not for a terminal; add --out FILE, or redirect the output")
			}
			if _, err := os.Lstat(path); err == nil && !toStdout && !overwrite {
				return fmt.Errorf("%s already exists; choose another --out, or overwrite it with --force", path)
			}
			verified, _, err := source.fetch(cmd, args[0])
			if err != nil {
				return err
			}
			defer verified.Close()
			if toStdout {
				err = verified.WriteArchive(cmd.OutOrStdout())
			} else {
				err = writeArchiveFile(path, verified)
			}
			if later := verified.LaterBlocks(); err == nil && later > 0 {
				cli.Note(cmd, "left out %s added since this link was made", phrase.Count(later, "block"))
			}
			if err == nil {
				cli.Note(cmd, "exported %s; check it with: padlock verify FILE --head %s",
					phrase.Count(verified.Manifest().BlockCount, "block"), verified.Head())
			}
			return err
		},
	}
	source.bind(cmd)
	cmd.Flags().VarP(setting.Path(&path), "out", "o", "the `file` to write (default: standard output)")
	cmd.Flags().BoolVarP(&overwrite, "force", "f", false, "overwrite the file")
	return cmd
}

// writeArchiveFile makes a private file that appears only once it is whole.
func writeArchiveFile(path string, verified *client.Verified) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file; name a file, or redirect the output", path)
	}
	return durable.Write(path, verified.WriteArchive)
}
