package taskcmd

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	shared "github.com/padlock-kit/padlock/cmd/internal/flags"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/setting"
	"github.com/padlock-kit/padlock/internal/terminal"
)

const maxOmissionsShown = 20

// contentFlags say what a command takes from its paths and its standard input.
type contentFlags struct {
	files     handoff.Collector
	stdinName string
	message   string
	// textBesidePaths takes what is piped in even if there are paths.
	textBesidePaths bool
}

func (c *contentFlags) bind(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.VarP(setting.Text(&c.message), "message", "m", "send this `text`, before any files")
	flags.StringVar(&c.stdinName, "name", "", "send standard input as a file with this `path`, not as a text")
	flags.StringArrayVar(&c.files.Exclude, "exclude", nil,
		"leave out of folders whatever matches this `glob` (repeatable)")
	flags.BoolVar(&c.files.Ignored, "ignored", false, "also send what git ignores")
}

// collect gathers the paths. With no path it takes what is piped in, if standard input is free.
func (c *contentFlags) collect(
	cmd *cobra.Command, paths []string, writer handoff.WriterSettings, stdinFree bool,
) (*handoff.Collector, error) {
	identity, _ := setting.ExpandPath(os.Getenv(shared.IdentityVariable)) // An unset variable names no file.
	c.files.Private = handoff.PrivateFiles(writer, handoff.ReaderSettings{Identities: []string{identity}})
	if c.message != "" {
		if err := c.files.AddReader(handoff.Item{}, strings.NewReader(c.message)); err != nil {
			return nil, err
		}
	} else if (len(paths) == 0 || c.textBesidePaths && !slices.Contains(paths, "-")) && stdinFree &&
		!terminal.Is(cmd.InOrStdin()) {
		if err := c.add(cmd, "-"); err != nil {
			return nil, err
		}
		if c.files.Items[0].Size() == 0 {
			c.files.Items = nil
		}
	}
	for _, path := range paths {
		if err := c.add(cmd, path); err != nil {
			return nil, err
		}
	}
	noteOmissions(cmd, c.files.Omitted)
	if c.stdinName != "" {
		return nil, errors.New(`--name names standard input, which is not being sent; add "-" to the paths`)
	}
	return &c.files, nil
}

func (c *contentFlags) add(cmd *cobra.Command, path string) error {
	if path != "-" && path != "/dev/stdin" {
		return c.files.AddPath(cmd.Context(), path)
	}
	item := handoff.Item{Path: strings.TrimPrefix(filepath.ToSlash(c.stdinName), "./")}
	c.stdinName = ""
	_, err := terminal.Interruptibly(cmd.Context(), func() (struct{}, error) {
		return struct{}{}, c.files.AddReader(item, cmd.InOrStdin())
	})
	return err
}

func noteOmissions(cmd *cobra.Command, omitted []handoff.Omission) {
	for _, omission := range omitted[:min(len(omitted), maxOmissionsShown)] {
		cli.Note(cmd, "left out %s: %s", omission.Path, omission.Reason)
	}
	if more := len(omitted) - maxOmissionsShown; more > 0 {
		cli.Note(cmd, "left out %d more; --json lists them all", more)
	}
}
