package tasks

import (
	"context"
	"errors"
	"slices"

	"github.com/padlock-kit/padlock/mcp/internal/tool"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task"
)

func (t *Toolset) statusTool() tool.Tool {
	return tool.Tool{
		Name: "task_status",
		Description: "List your tasks and the members, or show one task's state and latest messages. " +
			"A wait ends at the next message or result.",
		Params:   []tool.Param{tool.String("task", "The task's id. Default: list all."), waitParam()},
		ReadOnly: true, Run: asMember(t, t.status),
	}
}

type statusArguments struct {
	waiting
	Task string `json:"task"`
}

// statusResult holds one of its two parts.
type statusResult struct {
	*threadView
	*listView
}

type summary struct {
	State  pad.TaskState `json:"state"`
	Ending pad.Ending    `json:"ending,omitempty"`
	Task   string        `json:"task"`
	Pad    string        `json:"pad"`
	From   string        `json:"from"`
	To     string        `json:"to"`
	News   bool          `json:"news,omitempty"`
	// Problem is the cause for which the task failed verification.
	Problem string `json:"problem,omitempty"`
}

func summaryOf(s task.Summary) summary {
	return summary{
		State: s.State, Ending: s.Ending, Task: s.TaskID, Pad: pad.ShortID(s.PadID), From: s.From, To: s.To,
		News: s.Unread, Problem: s.Problem,
	}
}

type threadView struct {
	summary
	Round     int    `json:"round"`
	Notice    string `json:"notice"`
	Untrusted struct {
		Messages []message `json:"messages"`
	} `json:"untrusted"`
}

type listView struct {
	You     string    `json:"you"`
	Members []string  `json:"members"`
	Tasks   []summary `json:"tasks"`
	More    bool      `json:"more,omitempty"`
}

func (t *Toolset) status(ctx context.Context, mailbox *task.Mailbox, args statusArguments) (statusResult, error) {
	if args.Task == "" {
		list, err := viewList(ctx, mailbox, args.waiting)
		return statusResult{listView: list}, err
	}
	thread, err := mailbox.FindThread(ctx, args.Task, "")
	if err == nil && args.wait() > 0 {
		thread, err = mailbox.Await(ctx, thread.Status, args.wait())
	}
	if thread == nil {
		return statusResult{}, err
	}
	view, err := viewThread(ctx, mailbox, thread)
	return statusResult{threadView: view}, err
}

// viewThread also takes the thread's news out of the inbox.
func viewThread(ctx context.Context, mailbox *task.Mailbox, thread *task.Thread) (_ *threadView, err error) {
	view := &threadView{
		summary: summaryOf(mailbox.Summarize(thread)), Round: thread.Round(), Notice: tool.UntrustedNote,
	}
	if view.Untrusted.Messages, err = latest(ctx, mailbox, thread); err != nil {
		return nil, err
	}
	return view, mailbox.MarkSeen(ctx, thread)
}

// viewList puts the tasks with news first, and then those that are open, the newest first in each group. News
// beyond half of the list comes after the open tasks, so that it cannot crowd them out.
func viewList(ctx context.Context, mailbox *task.Mailbox, w waiting) (*listView, error) {
	list, err := mailbox.AwaitNews(ctx, w.wait())
	if err != nil && !errors.Is(err, task.ErrNothingYet) {
		return nil, err
	}
	slices.Reverse(list.Tasks)
	urgency, news := map[string]int{}, 0
	for _, s := range list.Tasks {
		if s.Unread {
			news++
		}
		leads := s.Unread && news <= shownLines/2
		urgency[s.PadID] = slices.Index([]bool{leads, !s.State.Ended(), s.Unread, true}, true)
	}
	slices.SortStableFunc(list.Tasks, func(a, b task.Summary) int { return urgency[a.PadID] - urgency[b.PadID] })
	view := &listView{You: mailbox.Name(), Tasks: []summary{}, More: list.More || len(list.Tasks) > shownLines}
	for _, listed := range list.Tasks[:min(len(list.Tasks), shownLines)] {
		view.Tasks = append(view.Tasks, summaryOf(listed))
	}
	members, err := mailbox.Members(ctx)
	view.Members = lines(members, func(c task.Colleague) string { return c.Name })
	return view, err
}
