package taskcmd

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	shared "github.com/padlock-kit/padlock/cmd/internal/flags"
	"github.com/padlock-kit/padlock/cmd/padlock/internal/connect"
	"github.com/padlock-kit/padlock/cmd/padlock/internal/show"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/phrase"
	"github.com/padlock-kit/padlock/internal/setting"
	"github.com/padlock-kit/padlock/internal/shell"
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
		Use:   "take [--wait[=TIME]] [--out DIR]",
		Short: "Claim the oldest task in your inbox, verify it, and show or save it",
		Long: `Claim the oldest task that waits for you, check its chain and its sender's signature, and show it or
save it. Exits 3 if there is none. The claim has a lease, which each reply or wait renews. If the lease
lapses, the task waits for another worker.`,
		Example: "  padlock take --wait --out work\n  padlock take --from planner --lease 10m --json",
		Args:    cli.Arguments(0, 0),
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

func bindWait(cmd *cobra.Command, target *time.Duration, usage string) {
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

func (t *takeRun) run(cmd *cobra.Command, _ []string) error {
	mailbox, err := t.as.Open(cmd)
	if err != nil {
		return err
	}
	meter := connect.NewMeter(cmd, "receiving")
	t.options.Progress = meter.Update
	taken, err := mailbox.Take(cmd.Context(), t.options)
	meter.End()
	if err != nil {
		return err
	}
	defer taken.Task.Close()
	if err := t.deliver(cmd, mailbox, taken); err != nil {
		// Nobody has the task's content, so nobody should hold the task.
		if releaseErr := mailbox.Release(cmd.Context(), taken.Claim); releaseErr != nil {
			return errors.Join(err, fmt.Errorf("the task waits again only when its lease lapses: %w", releaseErr))
		}
		return fmt.Errorf("%w; the task waits again", err)
	}
	cli.Note(cmd, "you hold this task for %s after each reply; end it with 'padlock attest -- COMMAND' or "+
		"'padlock reply %s --done'",
		phrase.Span(time.Duration(taken.Claim.LeaseSeconds)*time.Second), shell.Quote(taken.ID()))
	return nil
}

func (t *takeRun) deliver(cmd *cobra.Command, mailbox *task.Mailbox, taken *task.Taken) error {
	trusted := handoff.TrustedFiles(t.as.Writer, t.as.Reader)
	if t.out.Folder == "-" {
		return t.out.Deliver(cmd, taken.Task, trusted)
	}
	later, err := mailbox.Transcript(cmd.Context(), taken.Thread, 1, shownTextBytes)
	if err != nil {
		return err
	}
	report, err := t.out.Save(cmd, taken.Task, trusted)
	if err != nil {
		return err
	}
	if cli.WantsJSON(cmd) {
		return cli.PrintJSON(cmd, takeResult{
			TaskID: taken.ID(), From: taken.Status.From, Round: taken.Round(), Claim: taken.Claim.Number,
			LeaseSeconds: taken.Claim.LeaseSeconds, Report: report, Messages: later,
		})
	}
	if err := report.Print(cmd.OutOrStdout()); err != nil {
		return err
	}
	return printEntries(cmd.OutOrStdout(), later)
}
