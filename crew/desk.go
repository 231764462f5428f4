package crew

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/crew/internal/relay"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/desk"
	"github.com/padlock-kit/padlock/internal/pause"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task"
)

const (
	maxCallBytes    = 1 << 20
	maxMessageBytes = 32 << 10
	// maxPermissionBytes is the most that a person is asked to read before a yes.
	maxPermissionBytes = 16 << 10
)

// conversation is what has passed between an agent and its task's sender.
type conversation struct {
	mu       sync.Mutex
	task     string
	unread   []message
	finished finishCall
	// arrived has a value while there may be something unread.
	arrived chan struct{}
}

// message is one entry of a thread, as an agent sees it.
type message struct {
	Task string          `json:"task,omitempty"`
	Kind pad.MessageKind `json:"kind"`
	Text string          `json:"text"`
}

func (c *conversation) setTask(text string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.task = text
}

func (c *conversation) verdict() finishCall {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.finished
}

func (c *conversation) add(messages ...message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.unread = append(c.unread, messages...)
	select {
	case c.arrived <- struct{}{}:
	default:
	}
}

// next returns the unread messages, once there are some or wait has passed.
func (c *conversation) next(ctx context.Context, wait time.Duration) []message {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	for {
		c.mu.Lock()
		unread := c.unread
		c.unread = nil
		c.mu.Unlock()
		if len(unread) > 0 || ctx.Err() != nil {
			return append([]message{}, unread...)
		}
		select {
		case <-c.arrived:
		case <-ctx.Done():
		}
	}
}

// watchThread passes the sender's messages to the agent, and stops the agent if the task is no longer this crew's.
func (a *agent) watchThread() {
	for known := a.taken.Thread; a.ctx.Err() == nil; {
		thread, err := a.mailbox.Await(a.ctx, known.Status, lease/4)
		var entries []task.Entry
		if thread != nil {
			entries, err = a.mailbox.Transcript(a.ctx, thread,
				min(len(known.Messages), len(thread.Messages)), maxMessageBytes)
		}
		switch fault := task.Classify(err); {
		case err != nil && (fault.MayPass() || a.ctx.Err() != nil):
			pause.For(a.ctx, 2*time.Second)
			continue
		case client.ReasonOf(err) == pad.UnknownTask:
			a.stop(fmt.Errorf("%w: it was deleted", errTaskGone))
			return
		case err != nil:
			a.stop(fmt.Errorf("%w: %w", errTaskGone, err))
			return
		case thread.Status.State.Ended() || thread.Status.Claim != a.taken.Claim.Number:
			a.stop(fmt.Errorf("%w: it is %s", errTaskGone, thread.Status.State))
			return
		}
		for _, entry := range entries {
			if thread.Messages[entry.Seq].Role == pad.AsSender {
				a.talk.add(message{Kind: entry.Kind, Text: entry.Text()})
				a.board.set(a, Working, "the sender wrote: "+entry.Text())
			}
		}
		known = thread
		if a.mailbox.MarkSeen(a.ctx, thread) != nil {
			pause.For(a.ctx, 2*time.Second)
		}
	}
}

// deskTool takes and gives JSON objects.
type deskTool func(ctx context.Context, arguments []byte) ([]byte, error)

func typed[Call, Answer any](run func(context.Context, Call) (Answer, error)) deskTool {
	return func(ctx context.Context, arguments []byte) ([]byte, error) {
		var call Call
		if err := jsonv2.Unmarshal(arguments, &call, jsonv2.RejectUnknownMembers(true)); err != nil {
			return nil, fmt.Errorf("the arguments do not fit: %w", err)
		}
		answer, err := run(ctx, call)
		if err != nil {
			return nil, err
		}
		return jsonv2.Marshal(answer, jsontext.AllowInvalidUTF8(true))
	}
}

func (a *agent) serveDesk(w http.ResponseWriter, r *http.Request) {
	tools := map[desk.Tool]deskTool{
		desk.Read: typed(a.read), desk.Reply: typed(a.reply), desk.Status: typed(a.status),
		desk.Finish:     typed(a.finish),
		desk.Permission: typed(a.askPermission),
	}
	if t := a.tower; t != nil {
		tools[desk.Send] = typed(t.send)
		tools[desk.Review], tools[desk.Act] = t.slowly(desk.Review, typed(t.review)), t.slowly(desk.Act, typed(t.act))
	}
	answer, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxCallBytes))
	if tool := tools[desk.Tool(r.PathValue("tool"))]; tool == nil {
		err = fmt.Errorf("a %s has no tool called %.40q", a.role, r.PathValue("tool"))
	} else if err == nil {
		answer, err = tool(r.Context(), answer)
	}
	if err != nil {
		http.Error(w, pad.RedactLinks(err.Error()), http.StatusBadRequest)
		return
	}
	_, _ = w.Write(answer) // An agent that has gone needs no answer.
}

type readAnswer struct {
	TaskID       string   `json:"task_id"`
	From         string   `json:"from"`
	Text         string   `json:"text"`
	Files        string   `json:"files_in"`
	AllowedPaths []string `json:"allowed_paths,omitzero"`
	Check        string   `json:"check,omitempty"`
	BudgetLeft   *float64 `json:"budget_left_usd,omitzero"`
}

func (a *agent) read(context.Context, struct{}) (readAnswer, error) {
	a.talk.mu.Lock()
	defer a.talk.mu.Unlock()
	answer := readAnswer{
		TaskID: a.taken.ID(), From: a.taken.Status.From, Text: fmt.Sprintf("%.*s", maxMessageBytes, a.talk.task),
		Files: relay.TaskDir, AllowedPaths: a.taken.Task.Envelope.AllowedPaths, Check: a.assigned.Check,
	}
	if left, limited := a.budget.Left(); limited {
		answer.BudgetLeft = &left
	}
	return answer, nil
}

type statusCall struct {
	WaitSeconds float64 `json:"wait_seconds"`
}

func (c statusCall) wait() time.Duration {
	return time.Duration(min(max(c.WaitSeconds, 0), desk.MaxWaitSeconds) * float64(time.Second))
}

type statusAnswer struct {
	// Messages are those that the agent has not been given yet.
	Messages []message `json:"messages"`
	// Tasks are those that a tower has delegated.
	Tasks []delegatedState `json:"tasks,omitzero"`
}

func (a *agent) status(ctx context.Context, call statusCall) (statusAnswer, error) {
	if a.tower != nil {
		return a.tower.status(ctx, call.wait()), nil
	}
	return statusAnswer{Messages: a.talk.next(ctx, call.wait())}, nil
}

type replyCall struct {
	statusCall
	Text string `json:"text"`
	// Task and Reopen are for a tower that writes about a task which it has delegated.
	Task   string `json:"task"`
	Reopen bool   `json:"reopen"`
}

func (a *agent) reply(ctx context.Context, call replyCall) (statusAnswer, error) {
	items := []handoff.Item{{Data: []byte(call.Text)}}
	var err error
	switch own := call.Task == "" || call.Task == a.taken.ID(); {
	case strings.TrimSpace(call.Text) == "" || len(call.Text) > maxMessageBytes:
		err = fmt.Errorf("text must have from 1 to %d bytes", maxMessageBytes)
	case !own && a.tower != nil:
		err = a.tower.reply(ctx, call.Task, call.Reopen, items)
	case !own || call.Reopen:
		err = errors.New("you can write only to the sender of your own task")
	default:
		_, err = a.mailbox.Reply(ctx, a.taken.Thread, task.Reply{
			Kind: pad.KindNote, Items: items, Claim: a.taken.Claim.Number,
		})
		if err == nil && call.WaitSeconds > 0 && !a.isDelegated() {
			a.board.set(a, NeedsYou, "it asks its sender: "+call.Text)
		} else if err == nil {
			a.board.set(a, Working, "it wrote: "+call.Text)
		}
	}
	if err != nil {
		return statusAnswer{}, err
	}
	return a.status(ctx, call.statusCall)
}

type finishCall struct {
	Note   string `json:"note"`
	Failed bool   `json:"failed"`
}

type finishAnswer struct {
	Next string `json:"next"`
}

// finish only records the agent's word. Whether the check passes is for the runner to find out.
func (a *agent) finish(_ context.Context, call finishCall) (finishAnswer, error) {
	if len(call.Note) > maxMessageBytes {
		return finishAnswer{}, fmt.Errorf("a note has at most %d bytes", maxMessageBytes)
	}
	a.talk.mu.Lock()
	defer a.talk.mu.Unlock()
	a.talk.finished = call
	return finishAnswer{Next: "Noted. The result is sent when you end, so end now."}, nil
}

// permissionCall and permissionAnswer have the shapes of Claude Code's permission prompt tool.
type permissionCall struct {
	ToolName  string          `json:"tool_name"`
	Input     json.RawMessage `json:"input"`
	ToolUseID string          `json:"tool_use_id"`
}

type permissionAnswer struct {
	Behavior     string          `json:"behavior"`
	UpdatedInput json.RawMessage `json:"updatedInput,omitzero"`
	Message      string          `json:"message,omitempty"`
}

func (a *agent) askPermission(ctx context.Context, call permissionCall) (permissionAnswer, error) {
	var input bytes.Buffer
	_ = json.Indent(&input, call.Input, "", "  ") // It is valid JSON, or absent.
	if input.Len() > maxPermissionBytes {
		return permissionAnswer{
			Behavior: "deny", Message: "That is too long for a person to judge. Do it in smaller steps.",
		}, nil
	}
	question := fmt.Sprintf("Let the agent use the tool %.80q, inside its container?\n%s", call.ToolName, &input)
	yes, err := a.board.ask(ctx, a, AskPermission, strings.TrimSpace(question))
	if !yes {
		return permissionAnswer{Behavior: "deny", Message: cmp.Or(err, errors.New("a person said no")).Error()}, nil
	}
	return permissionAnswer{Behavior: "allow", UpdatedInput: call.Input}, nil
}
