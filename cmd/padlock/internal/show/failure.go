package show

import (
	"errors"

	"github.com/padlock-kit/padlock/crew"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/hint"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task"
)

// Failure words any error of padlock's commands. It adds the next step, chooses the
// exit code, and keeps the secrets of a link out of the message.
func Failure(err error) cli.Failure {
	failure, fault := cli.Describe(err), task.Classify(err)
	for cause, known := range map[string]error{"no_crew": crew.ErrNoSettings, "crew_not_running": crew.ErrNotRunning} {
		if errors.Is(err, known) {
			fault.Cause = cause
		}
	}
	failure.Cause, failure.Detail = fault.Cause, pad.RedactLinks(hint.Add(failure.Detail, fault.Cause))
	if fault.IsFinding() {
		failure.ExitCode = cli.ExitFinding
	} else if fault.Kind == task.NothingYet {
		failure.ExitCode = cli.ExitNothingYet
	}
	return failure
}
