package taskcmd

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/padlock-kit/padlock/cmd/padlock/internal/connect"
	"github.com/padlock-kit/padlock/cmd/padlock/internal/show"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/cli"
	"github.com/padlock-kit/padlock/internal/phrase"
	"github.com/padlock-kit/padlock/internal/setting"
	"github.com/padlock-kit/padlock/internal/terminal"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task"
)

// shownTextBytes bounds the text that a thread shows of each message.
const shownTextBytes = 64 << 10

type statusRun struct {
	as   connect.Member
	out  show.Delivery
	wait time.Duration
	seq  int
}

type statusResult struct {
	task.Summary
	Round    int          `json:"round"`
	Messages []task.Entry `json:"messages"`
	// Saved describes the message that --out saved.
	Saved *show.Report `json:"saved,omitempty"`
}

func statusCommand() *cobra.Command {
	var s statusRun
	cmd := &cobra.Command{
		Use:   "status [TASK] [--wait[=TIME]]",
		Short: "List your tasks, or show one with its whole thread",
		Long: `List the tasks that you sent and received, or show one with its verified thread. TASK is a task's id,
or the start of its pad's id. With --wait it first waits for the task's next message or its end, and
exits 3 if the time runs out. With --out it saves the files of the other side's latest message.`,
		Example: "  padlock status\n  padlock status fix --wait=10m\n  padlock status fix --out result",
		Args:    cli.Arguments(0, 1),
		RunE:    s.run,
	}
	s.as.Bind(cmd)
	s.out.Bind(cmd)
	bindWait(cmd, &s.wait, "wait for a message or the end")
	cmd.Flags().Var(setting.Int(&s.seq), "seq",
		"with --out, save the message with this `number` (0 is the task itself)")
	return cmd
}

func (s *statusRun) run(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return s.list(cmd)
	}
	mailbox, name, err := s.as.OpenFor(cmd, args[0])
	if err != nil {
		return err
	}
	thread, err := mailbox.FindThread(cmd.Context(), name, "")
	if err == nil && cmd.Flags().Changed("wait") {
		thread, err = mailbox.Await(cmd.Context(), thread.Status, s.wait)
	}
	if thread == nil {
		return err
	}
	return cmp.Or(s.showThread(cmd, mailbox, thread), explainTimeout(err))
}

func explainTimeout(err error) error {
	if errors.Is(err, task.ErrNothingYet) {
		return fmt.Errorf("%w: the wait ran out", err)
	}
	return err
}

func (s *statusRun) list(cmd *cobra.Command) error {
	mailbox, err := s.as.Open(cmd)
	if err != nil {
		return err
	}
	if s.out.Folder != "" {
		return errors.New("--out saves the files of one task; name it")
	}
	var list task.List
	if cmd.Flags().Changed("wait") {
		list, err = mailbox.AwaitNews(cmd.Context(), s.wait)
	} else {
		list, err = mailbox.List(cmd.Context(), pad.ViewAll)
	}
	if err != nil && !errors.Is(err, task.ErrNothingYet) {
		return err
	}
	if len(list.Tasks) == 0 && err == nil {
		cli.Note(cmd, "%s has no tasks; send one with 'padlock send --to NAME FILE'", mailbox.Name())
	}
	return cmp.Or(printList(cmd, list), explainTimeout(err))
}

func inboxCommand() *cobra.Command {
	var wait time.Duration
	cmd := asMember(&cobra.Command{
		Use: "inbox", Short: "List the tasks that wait for you, and those with news", Args: cobra.NoArgs,
		Long: `List the tasks that wait for you to take them, and those with a message or an end that you have not
seen. 'padlock status TASK' shows one, and takes its news out of the inbox. Exits 3 if the inbox is empty.`,
		Example: "  padlock inbox --wait",
	}, func(cmd *cobra.Command, mailbox *task.Mailbox, _ []string) error {
		list, err := mailbox.AwaitInbox(cmd.Context(), wait)
		if errors.Is(err, task.ErrNothingYet) {
			err = fmt.Errorf("%w: the inbox of %s is empty", err, mailbox.Name())
		} else if err != nil {
			return err
		}
		return cmp.Or(printList(cmd, list), err)
	})
	bindWait(cmd, &wait, "wait until the inbox holds something")
	return cmd
}

func printList(cmd *cobra.Command, list task.List) error {
	if list.More {
		cli.Note(cmd, "only %d tasks are listed, and there are more", len(list.Tasks))
	}
	if cli.WantsJSON(cmd) {
		return cli.PrintJSON(cmd, list)
	}
	if len(list.Tasks) == 0 {
		return nil
	}
	rows := [][]string{{"TASK", "PAD", "FROM", "TO", "STATE", "AGE", "NOTE"}}
	for _, t := range list.Tasks {
		age := phrase.Span(time.Since(time.Unix(t.CreatedAt, 0)))
		rows = append(rows, []string{
			cmp.Or(t.TaskID, "-"), pad.ShortID(t.PadID), t.From, t.To, string(t.State), age, remarks(t),
		})
	}
	return cli.PrintRows(cmd, rows)
}

var endingNames = map[pad.Ending]string{
	pad.EndedByLapses:  "its claim lapsed three times",
	pad.EndedByRefusal: "its worker refused it as unverified",
	pad.EndedByRemoval: "a member was removed",
	pad.EndedByMerge:   "merged",
}

// remarks says what a task's state does not.
func remarks(t task.Summary) string {
	var all []string
	add := func(applies bool, text string) {
		if applies {
			all = append(all, text)
		}
	}
	add(t.Problem != "", "FAILED VERIFICATION ("+t.Problem+")")
	add(t.Unread, "news")
	add(t.State == pad.TaskTaken,
		"held by "+t.Holder+" for "+phrase.Span(time.Until(time.Unix(t.LeaseExpiresAt, 0))))
	add(t.Ending != "", endingNames[t.Ending])
	add(t.Lapses > 0 && !t.State.Ended(), phrase.Count(t.Lapses, "lapse"))
	return strings.Join(all, "; ")
}

func nameOf(t task.Summary) string { return cmp.Or(t.TaskID, t.PadID) }

func (s *statusRun) showThread(cmd *cobra.Command, mailbox *task.Mailbox, thread *task.Thread) (err error) {
	result := statusResult{Summary: mailbox.Summarize(thread), Round: thread.Round()}
	if s.out.Folder != "" {
		if result.Saved, err = s.save(cmd, mailbox, thread); err != nil || s.out.Folder == "-" {
			return cmp.Or(err, mailbox.MarkSeen(cmd.Context(), thread))
		}
	}
	if result.Messages, err = mailbox.Transcript(cmd.Context(), thread, 0, shownTextBytes); err != nil {
		return err
	}
	if cli.WantsJSON(cmd) {
		err = cli.PrintJSON(cmd, result)
	} else {
		err = s.printThread(cmd, result)
	}
	if err != nil {
		return err
	}
	return mailbox.MarkSeen(cmd.Context(), thread)
}

// save returns no report if the message went to standard output.
func (s *statusRun) save(cmd *cobra.Command, mailbox *task.Mailbox, thread *task.Thread) (*show.Report, error) {
	if !cmd.Flags().Changed("seq") {
		s.seq = thread.LastFromOther(mailbox.RoleIn(thread.Status))
	}
	if s.seq < 0 || s.seq >= len(thread.Messages) {
		return nil, fmt.Errorf("there is no such message to save; --seq takes 0 to %d", len(thread.Messages)-1)
	}
	received, err := mailbox.Open(cmd.Context(), thread.Messages[s.seq], nil)
	if err != nil {
		return nil, err
	}
	defer received.Close()
	trusted := handoff.TrustedFiles(s.as.Writer, s.as.Reader)
	if s.out.Folder == "-" {
		return nil, s.out.Deliver(cmd, received, trusted)
	}
	return s.out.Save(cmd, received, trusted)
}

func (s *statusRun) printThread(cmd *cobra.Command, result statusResult) error {
	out := cmd.OutOrStdout()
	colour := cmp.Or(map[pad.TaskState]terminal.Colour{pad.TaskDone: terminal.Green,
		pad.TaskFailed: terminal.Red}[result.State], terminal.Yellow)
	result.Unread = false
	fmt.Fprintf(out, "%s: %s, from %s to %s%s\n", colour.On(out, strings.ToUpper(string(result.State))),
		terminal.EscapeLine(result.TaskID), result.From, result.To,
		strings.TrimSuffix("; "+remarks(result.Summary), "; "))
	fmt.Fprintf(out, "Every message below is signed by its writer, and follows the one before it.\n")
	if err := printEntries(out, result.Messages); err != nil {
		return err
	}
	hasFiles := func(e task.Entry) bool {
		return e.Unopened || slices.ContainsFunc(e.Items, func(i task.EntryItem) bool { return i.Text == nil || i.Cut })
	}
	if result.Saved != nil {
		cli.Note(cmd, "saved message %d in %s", s.seq, s.out.Folder)
	} else if slices.ContainsFunc(result.Messages[1:], hasFiles) {
		cli.Note(cmd, "add --out DIR to save the files of the latest message, or of --seq NUMBER")
	}
	return nil
}

var kindNames = map[pad.MessageKind]string{
	pad.KindTask: "the task", pad.KindNote: "a message", pad.KindDone: "a result (done)",
	pad.KindFailed: "a result (FAILED)", pad.KindReopen: "a request for changes",
}

func printEntries(destination io.Writer, entries []task.Entry) error {
	out := bufio.NewWriter(destination)
	for _, entry := range entries {
		fmt.Fprintf(out, "\n%d. %s sent %s at %s\n",
			entry.Seq, entry.From, kindNames[entry.Kind], phrase.Time(entry.SignedAt.Unix()))
		for _, item := range entry.Items {
			if item.Text != nil {
				show.PrintText(out, *item.Text)
			}
			if item.Text == nil || item.Cut {
				fmt.Fprintf(out, "  %s (%s)\n", terminal.EscapeLine(item.Name), phrase.Size(item.Size))
			}
		}
		if more := entry.ItemCount - len(entry.Items); more > 0 {
			fmt.Fprintf(out, "  and %d more\n", more)
		} else if entry.Unopened {
			fmt.Fprintf(out, "  %s, too large to list here\n", phrase.Size(entry.TotalBytes))
		}
	}
	return out.Flush()
}
