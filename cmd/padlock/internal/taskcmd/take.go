package taskcmd

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	shared "github.com/padlock-kit/padlock/cmd/internal/flags"
	"github.com/padlock-kit/padlock/cmd/padlock/internal/connect"
	"github.com/padlock-kit/padlock/cmd/padlock/internal/show"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/phrase"
	"github.com/padlock-kit/padlock/internal/setting"
	"github.com/padlock-kit/padlock/task"
)

type takeRun struct {
	as      connect.Member
	out     show.Delivery
	options task.TakeOptions
}

type takeResult struct {
	TaskID string `json:"task_id"`
	From   string `json:"from"`
	Round  int    `json:"round"`
	Claim  int64  `json:"claim"`
	// LeaseSeconds is how long the claim lasts after a reply or a wait.
	LeaseSeconds int64 `json:"lease_seconds"`
	*show.Report
	// Messages are those that follow the task, such as a request for changes.
	Messages []task.Entry `json:"messages"`
}

func takeCommand() *cobra.Command {
	var t takeRun
	cmd := &cobra.Command{
		Use:   "take [TASK] [--wait[=TIME]] [--out DIR]",
		Short: "Claim the oldest task in your inbox, verify it, and show or save it",
		Long: `Claim the oldest task that waits for you, check its chain and its sender's signature, and show it or
save it. Exits 3 if there is none. The claim has a lease, which each reply or wait renews. If the lease
lapses, the task waits for another worker.

For a task about code, --out makes a checkout on a branch for the task, and records its scope. The folder
may be new, an earlier task's checkout, or your own clone. TASK names a task that you hold, to get it again.`,
		Example: "  padlock take --wait --out work\n  padlock take --from planner --lease 10m --json",
		Args:    cli.Arguments(0, 1),
		RunE:    t.run,
	}
	t.as.Bind(cmd)
	t.out.Bind(cmd)
	bindWait(cmd, &t.options.Wait, "wait for a task")
	cmd.Flags().Var(setting.Duration(&t.options.Lease), "lease",
		"how long the claim lasts with no sign of life (default 1h)")
	shared.BindAcceptFrom(cmd.Flags(), "from", &t.options.From)
	return cmd
}

// waitFlag is a length of time that is endless if the flag has no value.
type waitFlag struct{ target *time.Duration }

const endless = "forever"

// bindWait also catches "--wait 5m", in which the time would pass for the name of a task.
func bindWait(cmd *cobra.Command, target *time.Duration, usage string) {
	checkArguments := cmd.Args
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if at := slices.Index(os.Args, "--wait") + 1; *target == task.Forever && 0 < at && at < len(os.Args) {
			if _, err := time.ParseDuration(os.Args[at]); err == nil {
				return fmt.Errorf("--wait takes its time after =; write --wait=%s", os.Args[at])
			}
		}
		return checkArguments(cmd, args)
	}
	cmd.Flags().VarPF(waitFlag{target}, "wait", "",
		usage+", for ever or for this `time`, as in --wait=10m").NoOptDefVal = endless
}

func (waitFlag) Type() string   { return "duration" }
func (waitFlag) String() string { return "" }

func (w waitFlag) Set(text string) (err error) {
	if text == endless {
		*w.target = task.Forever
		return nil
	}
	*w.target, err = setting.ParseDuration(text)
	return err
}

func (t *takeRun) run(cmd *cobra.Command, args []string) error {
	mailbox, err := t.as.Open(cmd)
	if err != nil {
		return err
	}
	meter := connect.NewMeter(cmd, "receiving")
	t.options.Progress = meter.Update
	var taken *task.Taken
	if len(args) > 0 {
		taken, err = mailbox.TakeAgain(cmd.Context(), args[0], t.options)
	} else {
		taken, err = mailbox.Take(cmd.Context(), t.options)
	}
	meter.End()
	if err != nil {
		return err
	}
	defer taken.Task.Close()
	stop := mailbox.Keep(cmd.Context(), taken.Claim)
	workspace, err := t.deliver(cmd, mailbox, taken)
	stop()
	if err != nil && len(args) == 0 {
		// Nobody has the task's content, so nobody should hold the task.
		return mailbox.TurnDown(cmd.Context(), taken.Claim, err)
	} else if err != nil {
		return err
	}
	cli.Note(cmd, "you hold this task for %s, and each reply renews that; %s",
		phrase.Span(time.Duration(taken.Claim.LeaseSeconds)*time.Second), nextForWorker(cmd, taken, workspace))
	return nil
}

func nextForWorker(cmd *cobra.Command, taken *task.Taken, workspace *task.Workspace) string {
	id, assigned := naming(cmd, taken.ID()), task.AssignmentOf(taken.Task)
	switch {
	case task.IsReviewRequest(taken.Task) && workspace != nil:
		return fmt.Sprintf("in the checkout run 'padlock review %s --diff', "+
			"and then 'padlock reply %[1]s --done -m VERDICT'", id)
	case assigned.Code && workspace == nil:
		return fmt.Sprintf("get its checkout with 'padlock take %s --out DIR'", id)
	case workspace == nil && assigned.Check != "" && taken.MissingBase(cmd.Context(), task.Place{}) != "":
		return "commit your work in a clone of the project, and then run there: padlock attest -- " + assigned.Check
	case workspace != nil || assigned.Check != "":
		return "commit your work, and then run: padlock attest -- " + cmp.Or(assigned.Check, "COMMAND")
	}
	return fmt.Sprintf("end it with 'padlock reply %s --done -m TEXT'", id)
}

func (t *takeRun) deliver(cmd *cobra.Command, mailbox *task.Mailbox, taken *task.Taken) (*task.Workspace, error) {
	if t.out.Folder == "-" {
		return nil, t.out.Deliver(cmd, taken.Task, nil)
	}
	later, err := mailbox.Transcript(cmd.Context(), taken.Thread, 1, shownTextBytes)
	if err != nil {
		return nil, err
	}
	report, err := t.place(cmd, mailbox, taken)
	if err != nil {
		return nil, err
	}
	if cli.WantsJSON(cmd) {
		return report.Checkout, cli.PrintJSON(cmd, takeResult{
			TaskID: taken.ID(), From: taken.Status.From, Round: taken.Round(), Claim: taken.Claim.Number,
			LeaseSeconds: taken.Claim.LeaseSeconds, Report: report, Messages: later,
		})
	}
	return report.Checkout, cmp.Or(report.Print(cmd.OutOrStdout()), printEntries(cmd.OutOrStdout(), later))
}

// place makes the task's checkout, or saves its files, or does neither if no folder was named.
func (t *takeRun) place(cmd *cobra.Command, mailbox *task.Mailbox, taken *task.Taken) (*show.Report, error) {
	place := task.Place{Folder: t.out.Folder}
	if place.Folder != "" {
		if workspace, err := mailbox.CheckOut(cmd.Context(), taken, place); err != nil {
			return nil, err
		} else if workspace != nil {
			return show.CheckedOut(cmd, taken.Task, workspace)
		}
	}
	if missing := taken.MissingBase(cmd.Context(), place); missing != "" {
		cli.Note(cmd, "%s", missing)
	}
	return t.out.Save(cmd, taken.Task, handoff.TrustedFiles(t.as.Writer, t.as.Reader))
}
