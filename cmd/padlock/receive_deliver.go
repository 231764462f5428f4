package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/filelock"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/terminal"
)

// deliveryFlags say where the content of a verified handoff goes.
type deliveryFlags struct {
	folder    string
	overwrite bool
	asJSON    bool
}

func (f *deliveryFlags) bind(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVarP(&f.folder, "out", "o", "", "save the items in this `folder`; \"-\" writes the only item to standard output")
	flags.BoolVarP(&f.overwrite, "force", "f", false, "overwrite files that differ")
	flags.BoolVar(&f.asJSON, "json", false, "print the result as JSON")
	_ = cmd.MarkFlagDirname("out") // it was just defined
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		switch {
		case f.folder == "" && flags.Changed("out"):
			return errors.New(`--out is empty; name a folder, or "." for this one`)
		case f.folder == "-" && f.asJSON:
			return errors.New(`"--out -" and --json both need standard output; choose one`)
		}
		return nil
	}
}

func (f *deliveryFlags) fail(cmd *cobra.Command, err error) error {
	return reportFailure(cmd, f.asJSON, err)
}

func (f *deliveryFlags) deliver(cmd *cobra.Command, received *handoff.Received) (err error) {
	if f.folder == "-" {
		return writeOnlyItem(cmd, received)
	}
	report := newHandoffReport(received.Pad, received)
	var saved []handoff.Saved
	if f.folder != "" {
		if saved, err = f.save(cmd, received.Items); err != nil {
			return err
		}
	}
	report.addItems(received.Items, f.folder, saved)
	if f.asJSON {
		return cli.PrintJSON(cmd, report)
	}
	return report.print(cmd.OutOrStdout())
}

func (f *deliveryFlags) save(cmd *cobra.Command, items []handoff.Item) ([]handoff.Saved, error) {
	root, folder, err := openNearest(f.folder)
	if err != nil {
		return nil, fmt.Errorf("--out: %w", err)
	}
	defer root.Close()
	// The folder that a person names may take new files whatever the scope.
	locks, outOfScope := filelock.NewBatch(root.Name()), false
	mayCreate := func(location string) error {
		if err := locks.MayCreate(location); !errors.Is(err, filelock.ErrOutOfScope) {
			return err
		}
		outOfScope = true
		return nil
	}
	saved, err := handoff.Save(cmd.Context(), root, folder, items, handoff.SaveOptions{Overwrite: f.overwrite, MayCreate: mayCreate, MayReplace: locks.MayWrite})
	if err == nil && outOfScope {
		printNote(cmd, "new files were saved outside the scope in force; unless git ignores them, move them before you commit")
	}
	if errors.Is(err, handoff.ErrExists) {
		return nil, fmt.Errorf("%w; choose another --out, or overwrite it with --force", err)
	}
	if errors.Is(err, filelock.ErrRefused) || errors.Is(err, filelock.ErrDamaged) {
		return nil, cli.Finding(err)
	}
	return saved, err
}

// openNearest opens folder or, if it is yet to be made, the nearest one above
// it, so that a failed save leaves no new folder behind.
func openNearest(folder string) (root *os.Root, rest string, err error) {
	existing, err := filepath.Abs(folder)
	for rest = "."; err == nil; existing, rest = filepath.Dir(existing), filepath.Join(filepath.Base(existing), rest) {
		if root, err := os.OpenRoot(existing); !errors.Is(err, fs.ErrNotExist) || existing == filepath.Dir(existing) {
			return root, rest, err
		}
	}
	return nil, "", err
}

func writeOnlyItem(cmd *cobra.Command, received *handoff.Received) error {
	if len(received.Items) != 1 {
		return fmt.Errorf(`"--out -" needs a handoff of one item, and this has %d; name a folder`, len(received.Items))
	}
	printNote(cmd, "%s; %s", verdictText(received.Pad.Verdict(), received.Signature), received.Signature)
	data := received.Items[0].Data
	if streamIsTerminal(cmd.OutOrStdout()) {
		data = []byte(terminal.EscapeText(string(data)))
	}
	_, err := cmd.OutOrStdout().Write(data)
	return err
}
