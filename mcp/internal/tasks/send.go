package tasks

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/mcp/internal/tool"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task"
)

func (t *Toolset) sendTool() tool.Tool {
	return tool.Tool{
		Name:        "task_send",
		Description: "Deliver a signed task to a member's inbox. Only to and text are needed.",
		Params: []tool.Param{
			tool.String("to", "The member's name.").Required(),
			tool.String("text", "What to do.").Required(),
			tool.String("task", "An id for it."),
			pathsParam(),
			tool.Boolean("code", "Send the project's last commit to work on."),
			tool.Array("allowed_paths", "Globs or folders that may change. Default: all.", tool.String("", "")),
			tool.String("check", "The command that must pass."),
			tool.Number("budget_usd", "What the worker may spend."),
			tool.String("review_of", "A finished task whose result this member is to review."),
		},
		Run: asMember(t, t.send),
	}
}

type sendArguments struct {
	To           string      `json:"to"`
	Text         string      `json:"text"`
	Task         string      `json:"task"`
	Paths        []string    `json:"paths"`
	Code         bool        `json:"code"`
	AllowedPaths []string    `json:"allowed_paths"`
	Check        string      `json:"check"`
	Budget       json.Number `json:"budget_usd"`
	ReviewOf     string      `json:"review_of"`
}

// receipt answers a call that has sent something.
type receipt struct {
	State pad.TaskState `json:"state"`
	Task  string        `json:"task"`
	// Pad tells apart tasks that have one id.
	Pad   string   `json:"pad"`
	To    string   `json:"to"`
	Notes []string `json:"notes,omitempty"`
	Next  string   `json:"next,omitempty"`
}

func (t *Toolset) send(ctx context.Context, mailbox *task.Mailbox, args sendArguments) (receipt, error) {
	spec, err := t.spec(mailbox, args)
	if err != nil {
		return receipt{}, err
	}
	files, err := t.collect(ctx, args.Text, args.Paths)
	if err != nil {
		return receipt{}, err
	}
	defer files.Close()
	if len(files.Items) == 0 {
		return receipt{}, invalid("there is nothing to send; say what to do in text")
	}
	delivered, parcel, err := mailbox.Deliver(ctx, spec, files.Items)
	sent := receipt{
		State: pad.TaskWaiting, Task: delivered.Message.TaskID, Pad: pad.ShortID(delivered.Message.PadID),
		To: delivered.Message.To, Notes: append(parcel.Notes, omissions(files.Omitted)...),
		Next: "Wait for the answer with task_status.",
	}
	if delivered.NotKept != nil {
		sent.Notes = append(sent.Notes, delivered.NotKept.Error())
	}
	if args.Code || args.Check != "" {
		sent.Next = "Wait for the result with task_review."
	}
	return sent, err
}

// spec checks the arguments, before any file is read.
func (t *Toolset) spec(mailbox *task.Mailbox, args sendArguments) (spec task.Spec, err error) {
	if _, err := t.allowedCheck(args.Check); err != nil {
		return spec, err
	}
	if args.ReviewOf != "" && (args.Code || args.Check != "" || args.AllowedPaths != nil) {
		return spec, invalid("a review carries the first task's code and check, and changes nothing; " +
			"leave out code, check and allowed_paths")
	}
	if args.Code || args.ReviewOf != "" {
		if err := t.requireRepository(); err != nil {
			return spec, err
		}
	}
	spec = task.Spec{Dir: t.settings.Workdir, Code: args.Code, Check: args.Check, ReviewOf: args.ReviewOf}
	spec.Brief = handoff.Brief{
		TaskID: args.Task, To: args.To, AllowedPaths: args.AllowedPaths, Budget: args.Budget.String(),
	}
	err = mailbox.Address(&spec)
	if err != nil && !errors.Is(err, task.ErrNoAddressee) {
		err = invalid("%v", err)
	}
	return spec, err
}

func (t *Toolset) replyTool() tool.Tool {
	return tool.Tool{
		Name: "task_reply",
		Description: "Add a question, an answer or progress to a task. Its sender can also reopen it " +
			"to ask for changes, or cancel it.",
		Params: []tool.Param{
			taskParam(), tool.String("text", "The message."), pathsParam(),
			tool.String("action", "Default: note.").OneOf("note", "reopen", "cancel"),
		},
		Run: asMember(t, t.reply),
	}
}

type replyArguments struct {
	Task   string   `json:"task"`
	Text   string   `json:"text"`
	Paths  []string `json:"paths"`
	Action string   `json:"action"`
}

func (t *Toolset) reply(ctx context.Context, mailbox *task.Mailbox, args replyArguments) (receipt, error) {
	files, err := t.collect(ctx, args.Text, args.Paths)
	if err != nil {
		return receipt{}, err
	}
	defer files.Close()
	switch {
	case args.Action == "cancel":
		return cancel(ctx, mailbox, args.Task, files.Items)
	case len(files.Items) == 0:
		return receipt{}, invalid("there is nothing to send; give text or paths")
	}
	kind, role := pad.KindNote, pad.Role("")
	if args.Action == "reopen" {
		kind, role = pad.KindReopen, pad.AsSender
	}
	thread, err := mailbox.FindThread(ctx, args.Task, role)
	if err != nil {
		return receipt{}, err
	}
	sent, err := post(ctx, mailbox, thread, kind, files)
	sent.Next = "Wait for an answer, if you need one, with task_status."
	return sent, err
}

// post adds a plain message to a thread.
func post(
	ctx context.Context, mailbox *task.Mailbox, thread *task.Thread, kind pad.MessageKind, files *handoff.Collector,
) (receipt, error) {
	delivered, err := mailbox.Reply(ctx, thread, task.Reply{Kind: kind, Items: files.Items})
	states := map[pad.MessageKind]pad.TaskState{
		pad.KindNote: thread.Status.State, pad.KindReopen: pad.TaskWaiting,
		pad.KindDone: pad.TaskDone, pad.KindFailed: pad.TaskFailed,
	}
	return receipt{
		State: states[kind], Task: thread.ID(), Pad: pad.ShortID(thread.Status.PadID), To: delivered.Message.To,
		Notes: omissions(files.Omitted),
	}, err
}

// cancel first sends the reason, if there is one. Without one it needs no sound thread.
func cancel(ctx context.Context, mailbox *task.Mailbox, name string, reason []handoff.Item) (receipt, error) {
	found, err := mailbox.Find(ctx, name, pad.AsSender)
	if err != nil {
		return receipt{}, err
	} else if found.From != mailbox.Name() {
		return receipt{}, invalid("only %s, who sent the task, can cancel it; to give up, call task_finish with failed",
			found.From)
	}
	if len(reason) > 0 && !found.State.Ended() {
		thread, err := mailbox.Thread(ctx, found.PadID)
		if err == nil {
			_, err = mailbox.Reply(ctx, thread, task.Reply{Kind: pad.KindNote, Items: reason})
		}
		if err != nil {
			return receipt{}, err
		}
	}
	status, err := mailbox.Cancel(ctx, found.PadID)
	return receipt{State: status.State, Task: found.TaskID, Pad: pad.ShortID(found.PadID), To: found.To}, err
}
