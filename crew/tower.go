package crew

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/durable"
	"github.com/padlock-kit/padlock/internal/pause"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task"
)

const (
	// parentKey, in a delegated task, is the id of the tower's task.
	parentKey    = "crew_tower"
	maxDelegated = 64
)

var errNoCheckout = errors.New("the tower needs a checkout; name one with 'padlock crew init --repo DIR', " +
	"and start the crew again")

func (a *agent) isDelegated() bool {
	return a.taken.Status.From == a.mailbox.Name() && a.taken.Task.Envelope.Extra[parentKey] != nil
}

// delegated is one task that a tower has sent. The log of them lets a tower go on after a restart.
type delegated struct {
	Name  string `json:"name"`
	PadID string `json:"pad_id"`
	Check string `json:"check,omitempty"`
	// Judges is the result that a reviewer was asked about.
	Judges pad.Hash `json:"judges,omitzero"`
}

type delegatedState struct {
	Task  string        `json:"task"`
	State pad.TaskState `json:"state"`
}

// tower is the runner's side of a lead agent. It reaches only the tasks that it has sent itself.
type tower struct {
	*agent
	// sender holds no claim, so it is the sender of tasks whose worker is the same member.
	sender  *task.Mailbox
	log     durable.Log[delegated]
	sending sync.Mutex
	// busy counts the goroutines that must end before the tower does.
	busy sync.WaitGroup

	mu      sync.Mutex
	tasks   []delegated
	states  map[string]pad.TaskState
	reviews map[pad.Hash]task.ReviewReport
	calls   map[string]*slowCall
}

func (a *agent) openTower() (t *tower, err error) {
	if a.settings.Repo == "" {
		return nil, unfit{errNoCheckout}
	}
	t = &tower{
		agent: a, log: durable.Log[delegated]{Path: filepath.Join(a.run.dir, delegatedFile)},
		states: map[string]pad.TaskState{}, reviews: map[pad.Hash]task.ReviewReport{}, calls: map[string]*slowCall{},
	}
	member := a.Member
	member.Writer.Encrypt = member.Writer.Encrypt || a.assigned.Encrypted
	if t.sender, err = task.OpenMailbox(member); err != nil {
		return nil, err
	}
	if t.tasks, err = t.log.Records(); err != nil {
		return nil, err
	}
	for _, sent := range t.tasks {
		t.states[sent.Name] = pad.TaskWaiting
	}
	t.busy.Go(t.watchTasks)
	return t, nil
}

// close withdraws the tasks that nobody waits for any more.
func (t *tower) close(ctx context.Context) {
	t.busy.Wait()
	for _, sent := range t.known() {
		_, _ = t.sender.Cancel(ctx, sent.PadID) // It fails for a task that has ended.
	}
}

func (t *tower) known() []delegated {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.tasks)
}

func (t *tower) find(name string) (delegated, error) {
	for _, sent := range t.known() {
		if sent.Name == name {
			return sent, nil
		}
	}
	return delegated{}, fmt.Errorf("you have sent no task called %.80q", name)
}

func (t *tower) threadOf(ctx context.Context, name string) (delegated, *task.Thread, error) {
	sent, err := t.find(name)
	if err != nil {
		return sent, nil, err
	}
	thread, err := t.sender.Thread(ctx, sent.PadID)
	return sent, thread, err
}

// watchTasks passes what the workers write, and how their tasks end, to the lead agent.
func (t *tower) watchTasks() {
	told := map[string]task.Summary{}
	for stamp := ""; t.ctx.Err() == nil; {
		list, err := t.sender.AwaitChange(t.ctx, pad.ViewAll, stamp, task.Forever)
		t.sending.Lock() // A task that is listed may not be on record yet.
		sent := t.known()
		t.sending.Unlock()
		for _, now := range list.Tasks {
			at := slices.IndexFunc(sent, func(d delegated) bool { return d.PadID == now.PadID })
			before := told[now.PadID]
			if err != nil || at < 0 || before.State == now.State && before.MessageCount == now.MessageCount {
				continue
			}
			told[now.PadID], err = t.tell(sent[at], before)
		}
		stamp = list.Stamp
		if err != nil {
			stamp = ""
			pause.For(t.ctx, 2*time.Second)
		}
	}
}

// tell passes on what has happened to a task since it was as before, and returns how it is now.
func (t *tower) tell(sent delegated, before task.Summary) (task.Summary, error) {
	thread, err := t.sender.Thread(t.ctx, sent.PadID)
	if err != nil {
		return before, err
	}
	entries, err := t.sender.Transcript(t.ctx, thread,
		min(max(before.MessageCount, 1), len(thread.Messages)), maxMessageBytes)
	if err != nil {
		return before, err
	}
	var news []message
	for _, entry := range entries {
		if thread.Messages[entry.Seq].Role == pad.AsWorker {
			news = append(news, message{Task: sent.Name, Kind: entry.Kind, Text: entry.Text()})
		}
	}
	if state := thread.Status.State; state.Ended() && !thread.HasResult() {
		news = append(news, message{
			Task: sent.Name, Kind: pad.KindFailed, Text: "The task is " + string(state) + ", with no result.",
		})
	}
	t.setState(sent.Name, thread.Status.State)
	t.talk.add(news...)
	_ = t.sender.MarkSeen(t.ctx, thread) // The task would only stay in the owner's inbox.
	return t.sender.Summarize(thread), nil
}

func (t *tower) setState(name string, state pad.TaskState) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.states[name] = state
}

func (t *tower) status(ctx context.Context, wait time.Duration) statusAnswer {
	answer := statusAnswer{Messages: t.talk.next(ctx, wait), Tasks: []delegatedState{}}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, sent := range t.tasks {
		answer.Tasks = append(answer.Tasks, delegatedState{Task: sent.Name, State: t.states[sent.Name]})
	}
	return answer
}

func (t *tower) reply(ctx context.Context, name string, reopen bool, items []handoff.Item) error {
	_, thread, err := t.threadOf(ctx, name)
	if err != nil {
		return err
	}
	reply := task.Reply{Kind: pad.KindNote, Items: items}
	if reopen {
		reply.Kind = pad.KindReopen
	}
	if _, err = t.sender.Reply(ctx, thread, reply); err == nil && reopen {
		t.setState(name, pad.TaskWaiting)
	}
	return err
}
