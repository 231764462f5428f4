// Package cli holds what Padlock's commands share: exit codes and settings that
// come from flags or the environment.
package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/internal/terminal"
	"github.com/padlock-kit/padlock/pad"
)

// Version is the release that every program reports.
const Version = "0.2.0"

// Exit codes other than success.
const (
	ExitFinding = 1 // checked and found wrong
	ExitFailure = 2 // anything else
)

type findingError struct{ error }

func (f findingError) Unwrap() error { return f.error }

// Finding marks err as "checked and found wrong", so that the program exits 1.
func Finding(err error) error { return findingError{err} }

// Run executes root, prints any error and returns the exit code. The command's
// context ends on the first SIGINT or SIGTERM; a second one kills the process.
func Run(root *cobra.Command) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)

	root.Version = Version
	root.SilenceErrors, root.SilenceUsage = true, true
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error { return applyEnvironment(cmd.Flags()) }
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see '%s --help'", err, cmd.CommandPath())
	})
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	fmt.Fprintf(root.ErrOrStderr(), "%s: %s\n", root.Name(), terminal.EscapeText(pad.RedactLinks(err.Error())))
	if errors.As(err, new(findingError)) {
		return ExitFinding
	}
	return ExitFailure
}

// Group returns a command that only holds others. Unlike cobra's default, it
// fails on a subcommand that it does not know.
func Group(use, short string, children ...*cobra.Command) *cobra.Command {
	group := &cobra.Command{
		Use: use, Short: short, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	group.AddCommand(children...)
	return group
}

// PrintJSON writes a command's --json result to its standard output.
func PrintJSON[T any](cmd *cobra.Command, result T) error {
	encoder := json.NewEncoder(cmd.OutOrStdout())
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(result)
}
