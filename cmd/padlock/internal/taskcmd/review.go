package taskcmd

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/cmd/padlock/internal/connect"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/terminal"
	"github.com/padlock-kit/padlock/task"
)

type reviewRun struct {
	in            connect.Receiver
	base, junit   string
	rerun, asJSON bool
}

func reviewCommand() *cobra.Command {
	var r reviewRun
	cmd := &cobra.Command{
		Use:   "review TASK_LINK RESULT_LINK [flags] [--rerun -- COMMAND...]",
		Short: "Check an attested result against its task and this checkout",
		Long: `Check that a result answers the task, that its commit is in this checkout, that the dependency hash
matches, and that every changed file lies within the task's allowed_paths. Exits 1 if a check fails.

A command found in a pad is never run. --rerun runs yours on the worker's code, in a scratch worktree
that is no sandbox. --allowed-signers applies to both pads; --as and --max-age apply to the result.`,
		Example: `  padlock review "$TASK" "$RESULT"
  padlock review "$TASK" "$RESULT" --allowed-signers team_keys --rerun -- go test ./...`,
		Args: r.checkArguments,
		RunE: r.run,
	}
	r.in.Bind(cmd)
	flags := cmd.Flags()
	flags.StringVar(&r.base, "base", "",
		"measure changes against this `revision` (default: from the task or the main branch)")
	flags.BoolVar(&r.rerun, "rerun", false, "run the command after -- at the attested commit, and compare")
	flags.StringVar(&r.junit, "junit", "",
		"with --rerun, also compare the counts in the JUnit reports at this `path` or glob")
	flags.BoolVar(&r.asJSON, "json", false, "print the report as JSON")
	return cmd
}

func (r *reviewRun) checkArguments(cmd *cobra.Command, args []string) error {
	switch hasCommand := cmd.ArgsLenAtDash() == 2 && len(args) > 2; {
	case len(args) != 2 && !hasCommand:
		return fmt.Errorf("give two links, and any command after --; usage: %s", cmd.UseLine())
	case r.rerun && !hasCommand:
		return errors.New("--rerun needs your own command after --; the one in the pad is never run")
	case !r.rerun && (hasCommand || r.junit != ""):
		return errors.New("a command and --junit are used only with --rerun; add it")
	case cmd.Flags().Changed("base") && r.base == "":
		return errors.New("--base is empty; name the commit that the work started from")
	}
	return nil
}

func (r *reviewRun) run(cmd *cobra.Command, args []string) error {
	taskFlags := r.in
	taskFlags.As, taskFlags.MaxAge = "", 0 // a task is addressed to the worker, and is older than its result
	assigned, err := taskFlags.Receive(cmd, args[0])
	if err != nil {
		return fmt.Errorf("the task: %w", err)
	}
	result, err := r.in.Receive(cmd, args[1])
	if err != nil {
		return fmt.Errorf("the result: %w", err)
	}
	options := task.ReviewOptions{Base: r.base}
	if r.rerun {
		options.Rerun = &task.Command{Args: args[2:], JUnit: r.junit, Output: cmd.ErrOrStderr()}
	}
	report, err := task.Review(cmd.Context(), assigned, result, options)
	if err != nil {
		return err
	}
	if r.asJSON {
		err = cli.PrintJSON(cmd, report)
	} else {
		err = printReview(cmd.OutOrStdout(), report)
	}
	switch failed := report.With(task.CheckFailed); {
	case err != nil || report.Passed:
		return err
	case failed != nil:
		return cli.Finding(fmt.Errorf("the result failed the %s check", failed[0]))
	}
	return fmt.Errorf("the %s check could not be made; its line in the report says why",
		report.With(task.CheckUnknown)[0])
}

func printReview(destination io.Writer, report task.ReviewReport) error {
	out := bufio.NewWriter(destination)
	switch {
	case report.With(task.CheckFailed) != nil:
		fmt.Fprintln(out, terminal.Red.On(destination, "FAILED: do not accept this result"))
	case !report.Passed:
		fmt.Fprintln(out, terminal.Yellow.On(destination, "UNDECIDED: a check could not be made"))
	case report.Rerun == nil:
		fmt.Fprintln(out, terminal.Green.On(destination, "PASSED, without a rerun"))
	default:
		fmt.Fprintln(out, terminal.Green.On(destination, "PASSED"))
	}
	fmt.Fprintf(out, "\nTask    %s\nResult  %s\n\n",
		terminal.EscapeLine(report.TaskSigner.String()), terminal.EscapeLine(report.ResultSigner.String()))
	inks := map[task.Outcome]terminal.Colour{
		task.CheckPassed: terminal.Green, task.CheckFailed: terminal.Red, task.CheckUnknown: terminal.Yellow,
		task.CheckSkipped: terminal.Yellow,
	}
	for _, check := range report.Checks {
		outcome := inks[check.Outcome].On(destination, fmt.Sprintf("%-7s", check.Outcome))
		fmt.Fprintf(out, "%s %-13s %s\n", outcome, check.Name, terminal.EscapeLine(check.Detail))
	}
	return out.Flush()
}
