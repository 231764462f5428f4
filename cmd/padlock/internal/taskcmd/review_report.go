package taskcmd

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/cmd/padlock/internal/show"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/terminal"
	"github.com/padlock-kit/padlock/task"
)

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
	printWork(out, report)
	return out.Flush()
}

// The most lines that a report shows of the changed files, and of the worker's output.
const (
	shownChanges     = 200
	shownOutputLines = 15
)

func printWork(out io.Writer, report task.ReviewReport) {
	if report.Note != "" {
		fmt.Fprintln(out, "\nThe worker's note:")
		show.PrintText(out, report.Note)
	}
	if len(report.Changes) > 0 {
		fmt.Fprintln(out, "\nThe changes:")
	}
	for _, change := range report.Changes[:min(len(report.Changes), shownChanges)] {
		fmt.Fprintf(out, "  %s\n", terminal.EscapeLine(change.String()))
	}
	if more := len(report.Changes) - shownChanges; more > 0 {
		fmt.Fprintf(out, "  and %d more, which --json lists\n", more)
	}
	if lines := slices.Collect(strings.Lines(report.Output)); len(lines) > 0 {
		fmt.Fprintln(out, "\nThe end of the worker's output:")
		for _, line := range lines[max(0, len(lines)-shownOutputLines):] {
			show.PrintText(out, fmt.Sprintf("%.500s", line))
		}
	}
	switch merge := report.Merge; {
	case merge == nil:
	case !report.HasCommits():
		fmt.Fprintln(out, "\nThe result has no commits, so there was nothing to merge.")
	case merge.From == merge.To:
		fmt.Fprintf(out, "\nThe branch %s has this work already.\n", terminal.EscapeLine(merge.Branch))
	default:
		fmt.Fprintf(out, "\nMerged into %s, which is now at %.12s.\n", terminal.EscapeLine(merge.Branch), merge.To)
	}
}

// printDiff escapes what would steer a terminal. A file or a pipe gets the patch as it is.
func printDiff(cmd *cobra.Command, report task.ReviewReport) error {
	out := cmd.OutOrStdout()
	fmt.Fprintln(out)
	if !terminal.Is(out) {
		return report.WriteDiff(cmd.Context(), out)
	}
	patch := report.OpenDiff(cmd.Context())
	defer patch.Close()
	inks := map[byte]terminal.Colour{'+': terminal.Green, '-': terminal.Red, '@': terminal.Yellow}
	for lines := bufio.NewReader(patch); ; {
		line, err := lines.ReadString('\n')
		if line == "" && errors.Is(err, io.EOF) {
			return nil
		} else if line == "" {
			return err
		}
		text := terminal.EscapeText(strings.TrimSuffix(line, "\n"))
		if ink, coloured := inks[line[0]]; coloured {
			text = ink.On(out, text)
		}
		fmt.Fprintln(out, text)
	}
}
