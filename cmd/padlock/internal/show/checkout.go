package show

import (
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/terminal"
	"github.com/padlock-kit/padlock/task"
)

// maxShownFile is the largest of a task's own files that is shown beside its checkout.
const maxShownFile = 16 << 10

// CheckedOut returns the report for a task whose checkout has been made. It shows the task's texts and
// its first small file, since those now lie where a worker would not think to look.
func CheckedOut(cmd *cobra.Command, received *handoff.Received, workspace *task.Workspace) (*Report, error) {
	report, items := NewReport(received.Pad, received), task.Attachments(received)
	report.Checkout = workspace
	written := slices.Repeat([]handoff.Saved{{Status: handoff.Created}}, len(items))
	if err := report.addItems(items, workspace.TaskDir, written); err != nil {
		return nil, err
	}
	room := int64(maxShownBytes)
	for i, item := range items {
		if (!item.IsFile() || i == 0 && item.Size() <= maxShownFile) && item.IsReadable() {
			cost, err := report.Items[i].show(item, room)
			if err != nil {
				return nil, err
			}
			room -= cost
		}
	}
	for _, note := range workspace.Notes {
		cli.Note(cmd, "%s", note)
	}
	return report, nil
}

func printCheckout(out io.Writer, workspace *task.Workspace) {
	if workspace == nil {
		return
	}
	fmt.Fprintf(out, "\nThe checkout is in %s, on the branch %s.\n",
		terminal.EscapeLine(workspace.Dir), terminal.EscapeLine(workspace.Branch))
	if workspace.Head != workspace.Base {
		fmt.Fprintf(out, "It has the commits of the last result, up to %.12s.\n", workspace.Head)
	}
}
