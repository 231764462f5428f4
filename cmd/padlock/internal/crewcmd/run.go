package crewcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/cmd/padlock/internal/connect"
	"github.com/padlock-kit/padlock/cmd/padlock/internal/deck"
	"github.com/padlock-kit/padlock/cmd/padlock/internal/show"
	"github.com/padlock-kit/padlock/crew"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/setting"
	"github.com/padlock-kit/padlock/internal/shell"
	"github.com/padlock-kit/padlock/internal/terminal"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task"
)

func runCommand() *cobra.Command {
	var as connect.Member
	var headless bool
	options := crew.Options{Workers: 2}
	cmd := &cobra.Command{
		Use:   "run [--workers N] [--headless]",
		Short: "Take tasks, and run each in a container of its own",
		Long: `Take the tasks that wait for the crew's name, and run an agent on each. When an agent ends, its work is
committed, the task's check runs on that commit in a fresh container, and the signed result is sent.
At a terminal this shows the deck. Ctrl-C saves every agent's commits, and gives its task back.`,
		Example: "  ANTHROPIC_API_KEY=... padlock crew run --workers 3",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if options.Member, err = as.Settings(cmd); err != nil {
				return err
			}
			if !headless && atTerminal(cmd) {
				return runWithDeck(cmd, options)
			}
			options.Log = func(line string) { cli.Note(cmd, "%s %s", time.Now().Format(time.TimeOnly), line) }
			return crew.Run(cmd.Context(), options)
		},
	}
	as.Bind(cmd)
	cmd.Flags().Var(setting.Int(&options.Workers), "workers", "the `number` of agents that may work at once")
	cmd.Flags().BoolVar(&headless, "headless", false, "print a line for each event, even at a terminal")
	return cmd
}

func atTerminal(cmd *cobra.Command) bool {
	return terminal.Is(cmd.InOrStdin()) && terminal.Is(cmd.OutOrStdout())
}

// runWithDeck shows the deck from when the runner is ready, and then prints the end of the runner's log.
func runWithDeck(cmd *cobra.Command, options crew.Options) error {
	dir, err := crew.Folder(options.Member.Writer.StateDir)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(cmd.Context())
	defer stop()
	var log deck.Log
	ready, ended := make(chan struct{}), make(chan error, 1)
	options.Log, options.Ready = log.Add, func() { close(ready) }
	go func() { ended <- crew.Run(ctx, options) }()
	select {
	case err := <-ended:
		return err
	case <-ready:
	}
	control, err := crew.Dial(dir)
	if err == nil {
		err = deck.Show(ctx, control, stop, &log)
	} else if errors.Is(err, crew.ErrNotRunning) {
		err = nil // The runner's own error says why.
	}
	stop()
	err = cmp.Or(<-ended, err)
	for _, line := range log.Lines() {
		cli.Note(cmd, "%s", line)
	}
	return err
}

type towerRun struct {
	as     connect.Member
	spec   task.Spec
	detach bool
}

type towerResult struct {
	TaskID string        `json:"task_id"`
	State  pad.TaskState `json:"state"`
	Report string        `json:"report,omitempty"`
}

func towerCommand() *cobra.Command {
	var t towerRun
	cmd := &cobra.Command{
		Use:   "tower REQUEST",
		Short: "Have a lead agent split a request into tasks, and wait for its report",
		Long: `Give a request to a lead agent. It may only read, delegate and report: it sends tasks to other agents
of the crew, has their results reviewed, and asks you to let it merge or push. It cannot widen the
request's scope or budget. "-" reads the request from standard input.`,
		Example: `  padlock crew tower --allow-path doc --check 'go test ./doc' --budget 5 "Document the flags"`,
		Args:    cobra.MinimumNArgs(1),
		RunE:    t.run,
	}
	t.as.Bind(cmd)
	t.as.BindEncryption(cmd)
	flags := cmd.Flags()
	flags.Var(setting.Text(&t.spec.TaskID), "task", "the request's `id` (default: a new one)")
	flags.StringArrayVar(&t.spec.AllowedPaths, "allow-path", nil,
		"a `glob` or folder that may change (repeatable; default: all)")
	flags.StringArrayVar(&t.spec.Constraints, "constraint", nil, "a `rule` for every agent (repeatable)")
	flags.Var(setting.Text(&t.spec.Check), "check", "the `command` that every task must pass")
	flags.Var(setting.Text(&t.spec.Budget), "budget", "the most that all its agents may spend, in US `dollars`")
	flags.BoolVar(&t.detach, "detach", false, "print the request's id, and do not wait")
	flags.Bool("json", false, "print the result as JSON")
	return cmd
}

// maxRequestBytes bounds a request, and what is shown of each message about it.
const maxRequestBytes = 1 << 20

func (t *towerRun) run(cmd *cobra.Command, args []string) error {
	ctx := cmd.Context()
	dir, err := crew.Folder(t.as.Writer.StateDir)
	if err != nil {
		return err
	}
	settings, err := crew.LoadSettings(dir)
	if err != nil {
		return err
	}
	member, err := t.as.Settings(cmd)
	if err != nil {
		return err
	}
	member.Reader.As = settings.Name
	mailbox, err := task.OpenMailbox(member)
	if err != nil {
		return err
	}
	request := []byte(strings.Join(args, " "))
	if string(request) == "-" {
		if request, err = connect.ReadArgument(cmd, "-", maxRequestBytes); err != nil {
			return fmt.Errorf("the request: %w", err)
		}
	}
	if strings.TrimSpace(string(request)) == "" {
		return errors.New("the request is empty")
	}
	delivered, notes, err := crew.AskTower(ctx, mailbox, settings, t.spec, []handoff.Item{{Data: request}})
	if err != nil {
		return err
	}
	for _, note := range notes {
		cli.Note(cmd, "%s", note)
	}
	result := towerResult{TaskID: delivered.Message.TaskID, State: pad.TaskWaiting}
	if _, _, err := currentBoard(ctx, dir); errors.Is(err, crew.ErrNotRunning) {
		cli.Note(cmd, "the crew is not running, so the request waits; start 'padlock crew run' in another terminal")
	}
	if !t.detach {
		cli.Note(cmd, "sent as %s; it goes on if you stop waiting, and 'padlock cancel %[1]s' withdraws it",
			shell.Quote(result.TaskID))
		if result, err = awaitReport(ctx, cmd, mailbox, delivered.Message.PadID); err != nil {
			return err
		}
	}
	return printReport(cmd, result)
}

// awaitReport shows what the tower writes on the way, and returns its last message.
func awaitReport(ctx context.Context, cmd *cobra.Command, mailbox *task.Mailbox, padID string) (towerResult, error) {
	thread, err := mailbox.Thread(ctx, padID)
	for shown := 1; err == nil; thread, err = mailbox.Await(ctx, thread.Status, task.Forever) {
		entries, err := mailbox.Transcript(ctx, thread, min(shown, len(thread.Messages)), maxRequestBytes)
		if err := cmp.Or(err, mailbox.MarkSeen(ctx, thread)); err != nil {
			return towerResult{}, err
		}
		result := towerResult{TaskID: thread.ID(), State: thread.Status.State}
		for _, entry := range entries {
			if entry.Kind.IsResult() {
				result.Report = entry.Text()
			} else if thread.Messages[entry.Seq].Role == pad.AsWorker {
				cli.Note(cmd, "the tower wrote (answer with 'padlock reply %s -m TEXT'):", shell.Quote(thread.ID()))
				show.PrintText(cmd.ErrOrStderr(), entry.Text())
			}
		}
		if result.State.Ended() {
			return result, nil
		}
		shown = len(thread.Messages)
	}
	return towerResult{}, err
}

func printReport(cmd *cobra.Command, result towerResult) (err error) {
	if cli.WantsJSON(cmd) {
		err = cli.PrintJSON(cmd, result)
	} else if result.State.Ended() {
		_, err = fmt.Fprintln(cmd.OutOrStdout(), terminal.EscapeText(result.Report))
	} else {
		_, err = fmt.Fprintln(cmd.OutOrStdout(), terminal.EscapeLine(result.TaskID))
	}
	if err == nil && result.State.Ended() && result.State != pad.TaskDone {
		return cli.Finding(fmt.Errorf("the request is %s", result.State))
	}
	return err
}
