// Package cli holds what Padlock's programs share: exit codes, signals, and the
// way in which results, notes and failures are printed.
package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/internal/release"
	"github.com/padlock-kit/padlock/internal/setting"
	"github.com/padlock-kit/padlock/internal/terminal"
)

// Exit codes other than success.
const (
	ExitFinding    = 1 // checked and found wrong
	ExitFailure    = 2 // anything else
	ExitNothingYet = 3 // an empty inbox, or a wait that ran out
)

type exitError struct {
	error
	code int
}

func (e exitError) Unwrap() error { return e.error }

// Finding marks err as "checked and found wrong", so that the program exits 1.
func Finding(err error) error { return exitError{err, ExitFinding} }

// NothingYet marks err as "nothing has come yet", so that the program exits 3.
func NothingYet(err error) error { return exitError{err, ExitNothingYet} }

// Failure is how a program reports an error. It is also the --json result of a
// command that failed before it printed a result of its own.
type Failure struct {
	// Verdict is "failed" for a finding, and is otherwise absent.
	Verdict string `json:"verdict,omitempty"`
	// Cause names the failure for programs.
	Cause string `json:"cause"`
	// Detail is the message for people.
	Detail   string `json:"detail"`
	ExitCode int    `json:"exit_code"`
}

// Describe is the [Failure] of a program that knows no more about its errors.
func Describe(err error) Failure {
	failure := Failure{Cause: "error", Detail: err.Error(), ExitCode: ExitFailure}
	if marked, ok := errors.AsType[exitError](err); ok {
		failure.ExitCode = marked.code
	}
	return failure
}

// Run executes root, reports any error as describe words it, and returns the exit
// code. The command's context ends on the first SIGINT, SIGTERM or SIGHUP, and a
// second signal kills the process.
func Run(root *cobra.Command, describe func(error) Failure) int {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // Under nohup it stays ignored.
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	defer stop()
	context.AfterFunc(ctx, stop)

	root.Version = release.Version
	root.SilenceErrors, root.SilenceUsage = true, true
	unparsed := true // An unknown command or a bad flag stops the parser before it meets a later --json.
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		unparsed = false
		return setting.ApplyEnvironment(cmd.Flags())
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see '%s --help'", err, cmd.CommandPath())
	})
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	failure := describe(err)
	if failure.ExitCode == ExitFinding {
		failure.Verdict = "failed"
	}
	if (WantsJSON(cmd) || unparsed && asksForJSON(os.Args[1:])) && cmd.Annotations[printedJSON] == "" {
		_ = PrintJSON(cmd, failure) // The message below reaches the user even if this does not.
	}
	fmt.Fprintf(root.ErrOrStderr(), "%s: %s\n", root.Name(), terminal.EscapeText(failure.Detail))
	return failure.ExitCode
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

// Arguments is [cobra.RangeArgs] with the usage in its message.
func Arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return fmt.Errorf("wrong number of arguments (%d); usage: %s", len(args), cmd.UseLine())
		}
		return nil
	}
}

// WantsJSON reports whether the command was given --json.
func WantsJSON(cmd *cobra.Command) bool {
	wanted, _ := cmd.Flags().GetBool("json") // A command with no such flag gives false.
	return wanted
}

// asksForJSON looks for --json among arguments that could not be parsed.
func asksForJSON(args []string) bool {
	if end := slices.Index(args, "--"); end >= 0 {
		args = args[:end]
	}
	return slices.Contains(args, "--json") || slices.Contains(args, "--json=true")
}

// printedJSON annotates a command that has printed its result, so that a later
// error adds no second JSON value.
const printedJSON = "printed JSON"

// PrintJSON writes a command's --json result to its standard output.
func PrintJSON[T any](cmd *cobra.Command, result T) error {
	if cmd.Annotations == nil {
		cmd.Annotations = map[string]string{}
	}
	cmd.Annotations[printedJSON] = "yes"
	encoder := json.NewEncoder(cmd.OutOrStdout())
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(result)
}

// Note writes one line to standard error. Its values may come from anyone.
func Note(cmd *cobra.Command, format string, values ...any) {
	fmt.Fprintln(cmd.ErrOrStderr(), terminal.EscapeLine(fmt.Sprintf(format, values...)))
}

// PrintRows writes a table to standard output. Its cells may come from anyone.
func PrintRows(cmd *cobra.Command, rows [][]string) error {
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = terminal.EscapeLine(cell)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}
