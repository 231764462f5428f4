package filescmd

import (
	"cmp"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/filelock"
)

func statusCommand() *cobra.Command {
	return &cobra.Command{
		Use: "status [FILE...]", Short: "Show whether files are locked, and to what purpose",
		Example: "  padlock files status auth/login.go",
		RunE:    withProject(filesRun.printStatus),
	}
}

func listCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List every file that is or was locked", Args: cobra.NoArgs,
		Example: "  padlock files list",
		RunE:    withProject(filesRun.printStatus),
	}
}

func historyCommand() *cobra.Command {
	return &cobra.Command{
		Use: "history FILE", Short: "Show who did what to a file's lock, when and why", Args: cobra.ExactArgs(1),
		Example: "  padlock files history auth/login.go",
		RunE: withProject(func(f filesRun) error {
			records, err := f.records()
			if err != nil {
				return err
			}
			history := records[0].History
			return printResult(f, history, func() {
				if len(history) == 0 {
					f.note(records[0].FilePath + " was never locked.")
				}
				for _, e := range history {
					f.line("%s  %-8s  %-14s  %s%s",
						e.Timestamp, cmp.Or(e.Action, "-"), e.State, e.Actor, eventDetails(e))
				}
			})
		}),
	}
}

func eventDetails(e filelock.Event) string {
	text := ""
	for _, detail := range [][2]string{{"confirmed", e.Confirmed}, {"confidence", e.Confidence}, {"purpose", e.Context},
		{"path", e.Path}, {"folder", e.Folder}, {"reason", e.Reason}} {
		if detail[1] != "" {
			text += "; " + detail[0] + ": " + detail[1]
		}
	}
	return text
}

// records returns the records of the files named, or all of them.
func (f filesRun) records() ([]filelock.Record, error) {
	if len(f.args) == 0 {
		return f.List()
	}
	paths, err := f.paths()
	if err != nil {
		return nil, err
	}
	return f.Get(paths...)
}

func (f filesRun) printStatus() error {
	records, err := f.records()
	if records == nil {
		return err
	}
	return errors.Join(f.printRecords(records), err) // Damage to some locks hides no others.
}

func (f filesRun) printRecords(records []filelock.Record) error {
	return printResult(f, records, func() {
		if len(records) == 0 {
			f.note("No file is locked. Lock one with 'padlock files lock FILE --context PURPOSE'.")
		}
		width := 0
		for _, r := range records {
			width = max(width, min(len(r.FilePath), 48))
		}
		for _, r := range records {
			if until := r.GrantedUntil(); time.Now().Before(until) {
				r.Context += " (edit granted until " + until.Format(time.RFC3339) + ")"
			}
			f.line("%-14s  %-*s  %s", r.State, width, r.FilePath, r.Context)
		}
	})
}
