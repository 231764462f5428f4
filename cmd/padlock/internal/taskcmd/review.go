package taskcmd

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	shared "github.com/padlock-kit/padlock/cmd/internal/flags"
	"github.com/padlock-kit/padlock/cmd/padlock/internal/connect"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/setting"
	"github.com/padlock-kit/padlock/internal/terminal"
	"github.com/padlock-kit/padlock/task"
)

type reviewRun struct {
	in            connect.Receiver
	base, junit   string
	stateDir      string
	rerun, asJSON bool
}

func reviewCommand() *cobra.Command {
	var r reviewRun
	cmd := &cobra.Command{
		Use:   "review TASK_LINK RESULT_LINK [flags] [--rerun -- COMMAND...]",
		Short: "Check an attested result against its task and this checkout",
		Long: `Check that a result answers the task, that its commit is in this checkout, that the dependency hash
matches, and that every changed file lies within the task's allowed_paths. Exits 1 if a check fails,
and 2 if one cannot be made, as when the commit has not been fetched.

A command found in a pad is never run. --rerun runs yours on the worker's code, in a scratch worktree
that is no sandbox. --allowed-signers applies to both pads; --as and --max-age apply to the result.`,
		Example: `  padlock review "$TASK" "$RESULT"
  padlock review "$TASK" "$RESULT" --allowed-signers team_keys --rerun -- go test ./...`,
		Args: r.checkArguments,
		RunE: r.run,
	}
	r.in.Bind(cmd)
	flags := cmd.Flags()
	shared.BindStateDir(flags, &r.stateDir)
	flags.StringVar(&r.base, "base", "",
		"measure changes against this `revision` (default: from the task or the main branch)")
	flags.BoolVar(&r.rerun, "rerun", false, "run the command after -- at the attested commit, and compare")
	flags.Var(setting.Path(&r.junit), "junit",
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
	assigned, err := readTask(cmd, args[0], taskFlags, handoff.OpenState(r.stateDir), task.Reader.Sent)
	if err != nil {
		return fmt.Errorf("the task: %w", err)
	}
	defer assigned.Close()
	result, err := r.in.Receive(cmd, args[1])
	if err != nil {
		return fmt.Errorf("the result: %w", err)
	}
	defer result.Close()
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
	if err != nil || report.Passed {
		return err
	}
	return explainVerdict(report)
}

// nextSteps says what a reviewer can do about each reason.
var nextSteps = map[task.CheckReason]string{
	task.CommitMissing: "fetch the worker's branch ('git fetch REMOTE BRANCH'), and review again",
	task.BaseMissing:   "fetch it ('git fetch REMOTE COMMIT'), or give another commit as --base",
	task.HistoryMissing: "run 'git fetch --unshallow REMOTE BRANCH' for the worker's branch, fetch the main branch, " +
		"and review again",
	task.FilesMissing: "run 'git fetch --refetch --no-filter REMOTE BRANCH' for the worker's branch, " +
		"and review again",
	task.SubmoduleMissing: "fetch it ('git submodule update --init --recursive' at the commit), and review again",
	task.BaseNeeded:       "give the id of the commit that the work started from as --base",
	task.Rebased:          "if those are not the worker's own, review again with that branch as --base",
	task.BaseGuessed:      "if others made those changes, fetch the main branch or give --base, and review again",
}

// explainVerdict returns the error for a report that did not pass.
func explainVerdict(report task.ReviewReport) error {
	if failed, found := report.First(task.CheckFailed); found {
		return cli.Finding(withNextStep(fmt.Errorf("the result failed the %s check", failed.Name), failed.Reason))
	}
	unknown, _ := report.First(task.CheckUnknown)
	return withNextStep(fmt.Errorf("the %s check could not be made: %s", unknown.Name, unknown.Detail), unknown.Reason)
}

func withNextStep(err error, reason task.CheckReason) error {
	if next := nextSteps[reason]; next != "" {
		return fmt.Errorf("%w; %s", err, next)
	}
	return err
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
