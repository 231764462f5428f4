package show

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/setting"
	"github.com/padlock-kit/padlock/internal/terminal"
	"github.com/padlock-kit/padlock/task"
)

// Delivery holds the flags that say where the content of a verified handoff goes.
type Delivery struct {
	Folder    string
	overwrite bool
	hostFiles bool
	// AfterSave, if set, runs once the items are saved and before anything is printed.
	AfterSave func() error
}

// Bind defines the flags.
func (f *Delivery) Bind(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.VarP(setting.Path(&f.Folder), "out", "o",
		"save the items in this `folder`; \"-\" writes the only item to standard output")
	flags.BoolVarP(&f.overwrite, "force", "f", false, "overwrite files that differ")
	flags.BoolVar(&f.hostFiles, "host-files", false,
		"also save files that agent hosts obey or run, such as CLAUDE.md and hooks")
	flags.Bool("json", false, "print the result as JSON")
	_ = cmd.MarkFlagDirname("out") // it was just defined
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		switch {
		case f.Folder == "" && flags.Changed("out"):
			return errors.New(`--out is empty; name a folder, or "." for this one`)
		case f.Folder == "-" && cli.WantsJSON(cmd):
			return errors.New(`"--out -" and --json both need standard output; choose one`)
		}
		return nil
	}
}

// Deliver shows a handoff, or saves its items, or makes its checkout. trusted names files that are never replaced.
func (f *Delivery) Deliver(cmd *cobra.Command, received *handoff.Received, trusted []string) error {
	var report *Report
	var err error
	if f.Folder != "-" {
		report, err = f.place(cmd, received, trusted)
	} else if len(received.Items) != 1 {
		err = fmt.Errorf(`"--out -" needs a handoff of one item, and this has %d; name a folder`, len(received.Items))
	}
	if err == nil && f.AfterSave != nil {
		err = f.AfterSave()
	}
	switch {
	case err != nil:
		return err
	case f.Folder == "-":
		return writeOnlyItem(cmd, received)
	}
	return report.Write(cmd)
}

// place makes a checkout if a folder was named for a task that brings its code, and is otherwise [Delivery.Save].
func (f *Delivery) place(cmd *cobra.Command, received *handoff.Received, trusted []string) (*Report, error) {
	if f.Folder != "" {
		if workspace, err := task.CheckOut(cmd.Context(), received, f.Folder); err != nil {
			return nil, err
		} else if workspace != nil {
			return CheckedOut(cmd, received, workspace)
		}
	}
	return f.Save(cmd, received, trusted)
}

// Save saves a handoff's items if a folder was named, and returns the report to print.
func (f *Delivery) Save(cmd *cobra.Command, received *handoff.Received, trusted []string) (*Report, error) {
	var saving task.Saving
	var err error
	if f.Folder != "" {
		saving, err = task.Save(cmd.Context(), received.Items, task.Destination{
			Folder: f.Folder, Overwrite: f.overwrite, Trusted: trusted, HostFiles: f.hostFiles,
		})
	}
	if errors.Is(err, handoff.ErrExists) {
		return nil, fmt.Errorf("%w; choose another --out, or overwrite it with --force", err)
	} else if err != nil {
		return nil, err
	}
	if saving.OutOfScope {
		cli.Note(cmd, "new files were saved outside the scope in force; unless git ignores them, "+
			"move them before you commit")
	}
	report := NewReport(received.Pad, received)
	return report, report.addItems(received.Items, f.Folder, saving.Files)
}

func writeOnlyItem(cmd *cobra.Command, received *handoff.Received) error {
	cli.Note(cmd, "%s; %s", verdictText(received.Pad.Verdict(), received.Signature), received.Signature)
	for _, caveat := range NewReport(received.Pad, received).caveats() {
		cli.Note(cmd, "%s", caveat)
	}
	item, out := received.Items[0], cmd.OutOrStdout()
	if !terminal.Is(out) {
		_, err := terminal.Interruptibly(cmd.Context(), func() (int64, error) { return io.Copy(out, item.Open()) })
		return err
	}
	data, err := item.Bytes(maxShownBytes)
	if err != nil {
		return fmt.Errorf("the item is not for a terminal: %w; redirect the output, or name a folder", err)
	}
	_, err = io.WriteString(out, terminal.EscapeText(string(data)))
	return err
}
