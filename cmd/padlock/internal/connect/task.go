package connect

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task"
)

// AreLinks reports whether a command's arguments are one link or two, and not the name of a task.
// An empty argument counts as a link, since it comes from a command that failed to print one.
func AreLinks(args []string) bool {
	return len(args) == 2 || len(args) == 1 && (args[0] == "-" || args[0] == "" || strings.Contains(args[0], "://"))
}

// ReadTask follows a task's link with one of task.Reader's methods.
func ReadTask[Task any](
	cmd *cobra.Command, linkText string, demands handoff.ReaderSettings, state *handoff.State,
	read func(task.Reader, context.Context, pad.Link) (Task, error),
) (none Task, _ error) {
	daemon, link, err := WithLink(cmd, linkText)
	if err != nil {
		return none, err
	}
	policy, err := Policy(cmd, demands)
	if err != nil {
		return none, err
	}
	meter := NewMeter(cmd, "receiving")
	defer meter.End()
	return read(task.Reader{Client: daemon, State: state, Policy: policy, Progress: meter.Update}, cmd.Context(), link)
}
