package attest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"syscall"
	"time"

	"github.com/padlock-kit/padlock/internal/shell"
)

// stopGrace is how long a command has to end once it is told to, and how long
// the processes that it leaves behind may hold its output open.
const stopGrace = 5 * time.Second

// ErrUncounted means that a command succeeded, and that its JUnit report is missing or unreadable.
// The outcome that comes with this error is sound, and has no counts.
var ErrUncounted = errors.New("no tests were counted")

// Command is a program to run and measure. It must come from the user, never from a pad.
type Command struct {
	Args   []string  // run directly, with no shell and no input
	JUnit  string    // a path or glob of the reports that it writes; optional
	Output io.Writer // takes its standard output and error; optional
	// Apart, if set, runs the command in place of this machine. No file of the checkout is then read or written.
	Apart Runner
}

// Runner runs a command on exactly one commit of the repository in dir, and returns its exit code.
type Runner func(ctx context.Context, dir, commit string, args []string, output io.Writer) (exitCode int, err error)

// RunApart has [Command.Apart] run the command.
func (c Command) RunApart(ctx context.Context, dir, commit string) (Verification, error) {
	exitCode, err := c.Apart(ctx, dir, commit, c.Args, cmp.Or(c.Output, io.Discard))
	return Verification{TestCommand: shell.Quote(withoutSecrets(c.Args)...), ExitCode: exitCode}, err
}

// Run runs the command in dir, with env or, if that is nil, the process's
// environment. A command that fails is an outcome, not an error, and it may
// lack its report, as after a compile error. If ctx ends, the command is
// stopped, and so are the processes that it started.
func (c Command) Run(ctx context.Context, dir string, env []string) (Verification, error) {
	if len(c.Args) == 0 {
		return Verification{}, errors.New("there is no command to run")
	}
	earlier, err := findReports(dir, c.JUnit)
	if err != nil {
		return Verification{}, err
	}
	cmd := exec.CommandContext(ctx, c.Args[0], c.Args[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = dir, env, c.Output, c.Output, stopGrace
	stopWithChildren(cmd)
	err = cmd.Run()
	if ctx.Err() != nil {
		return Verification{}, fmt.Errorf("the command was interrupted: %w", context.Cause(ctx))
	}
	if cmd.ProcessState == nil {
		return Verification{}, fmt.Errorf("cannot start the command (for shell syntax, use sh -c '...'): %w", err)
	}
	outcome := Verification{TestCommand: shell.Quote(withoutSecrets(c.Args)...), ExitCode: cmd.ProcessState.ExitCode()}
	if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		outcome.ExitCode = 128 + int(status.Signal()) // as shells report it
	}
	if c.JUnit == "" {
		return outcome, nil
	}
	total, err := countFresh(dir, c.JUnit, earlier)
	switch {
	case err == nil:
		outcome.TestsPassed, outcome.TestsFailed = &total.passed, new(total.failures(outcome.ExitCode))
	case outcome.ExitCode == 0:
		return outcome, fmt.Errorf("%w: %w", ErrUncounted, err)
	case c.Output != nil:
		fmt.Fprintf(c.Output, "padlock: no tests were counted: %q\n", err)
	}
	return outcome, nil
}
