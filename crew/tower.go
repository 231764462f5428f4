package crew

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/padlock-kit/padlock/client"

	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/desk"
	"github.com/padlock-kit/padlock/internal/durable"
	"github.com/padlock-kit/padlock/internal/scope"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task"
)

const (
	// parentKey, in a delegated task, is the id of the tower's task.
	parentKey    = "crew_tower"
	maxDelegated = 64
)

// AskTower gives a request to the crew's lead agent, as a task from the crew's own name to itself, with the
// code of the crew's checkout. Of spec, the id, the scope, the constraints, the budget and the check count.
func AskTower(
	ctx context.Context, mailbox *task.Mailbox, s Settings, spec task.Spec, items []handoff.Item,
) (task.Delivered, []string, error) {
	if s.Repo == "" {
		return task.Delivered{}, nil, errors.New("the tower works on a checkout, and the crew was set up with none")
	}
	spec.To, spec.Dir, spec.Code = mailbox.Name(), s.Repo, true
	spec.Extra = map[string]json.RawMessage{roleKey: quoted(string(desk.Tower))}
	return deliver(ctx, mailbox, spec, items)
}

func quoted(text string) json.RawMessage {
	encoded, _ := json.Marshal(text) // A string always encodes.
	return encoded
}

func deliver(
	ctx context.Context, mailbox *task.Mailbox, spec task.Spec, items []handoff.Item,
) (_ task.Delivered, notes []string, err error) {
	if spec.Brief, err = mailbox.Address(spec.Brief); err != nil {
		return task.Delivered{}, nil, err
	}
	brief, err := spec.Resolve(ctx)
	if err != nil {
		return task.Delivered{}, nil, err
	}
	parcel, err := spec.Pack(ctx, brief, items)
	if err != nil {
		return task.Delivered{}, nil, err
	}
	defer parcel.Close()
	delivered, err := mailbox.Send(ctx, parcel, handoff.SendOptions{})
	return delivered, parcel.Notes, err
}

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
		return nil, unfit{errors.New("the tower works on a checkout, and the crew was set up with none")}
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
			pause(t.ctx, 2*time.Second)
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

type sendCall struct {
	Task         string   `json:"task"`
	Text         string   `json:"text"`
	AllowedPaths []string `json:"allowed_paths"`
	Check        string   `json:"check"`
	BudgetUSD    *float64 `json:"budget_usd"`
	// Review names a task whose result another agent is to judge.
	Review string `json:"review"`
}

type sendAnswer struct {
	Task  string   `json:"task"`
	Notes []string `json:"notes,omitempty"`
}

func (t *tower) send(ctx context.Context, call sendCall) (answer sendAnswer, err error) {
	t.sending.Lock()
	defer t.sending.Unlock()
	ctx = context.WithoutCancel(ctx) // A task that has been sent must get on record.
	sent := delegated{Name: cmp.Or(call.Task, "task-"+strconv.Itoa(len(t.known())+1))}
	spec, err := t.specFor(sent.Name, call)
	if err != nil {
		return answer, err
	}
	giveBack, err := t.setAsideBudget(&spec, call.BudgetUSD)
	if err != nil {
		return answer, err
	}
	var items []handoff.Item
	if call.Text != "" {
		items = []handoff.Item{{Data: []byte(call.Text)}}
	}
	var delivered task.Delivered
	if call.Review != "" {
		delivered, sent.Judges, err = t.forward(ctx, call.Review, spec, items)
	} else {
		t.repo.Lock()
		delivered, answer.Notes, err = deliver(ctx, t.sender, spec, items)
		t.repo.Unlock()
	}
	if err != nil {
		if !errors.Is(err, client.ErrOutcomeUnknown) {
			giveBack()
		}
		return answer, err
	}
	sent.PadID, sent.Check, answer.Task = delivered.Message.PadID, spec.Check, sent.Name
	t.mu.Lock()
	t.tasks, t.states[sent.Name] = append(t.tasks, sent), pad.TaskWaiting
	t.mu.Unlock()
	return answer, t.log.AppendSynced(sent)
}

// specFor holds a delegated task to the request's own scope, check and constraints.
func (t *tower) specFor(name string, call sendCall) (task.Spec, error) {
	request := t.taken.Task.Envelope
	spec := task.Spec{Dir: t.settings.Repo, Code: true, Check: cmp.Or(t.assigned.Check, call.Check), Untrusted: true}
	spec.Brief = handoff.Brief{
		TaskID: fmt.Sprintf("%.120s.%s", t.taken.ID(), name), To: t.sender.Name(), Constraints: request.Constraints,
		AllowedPaths: call.AllowedPaths, Extra: map[string]json.RawMessage{parentKey: quoted(t.taken.ID())},
	}
	if call.AllowedPaths == nil {
		spec.AllowedPaths = request.AllowedPaths
	}
	allowed, err := scope.New(request.AllowedPaths)
	if err != nil {
		return spec, err
	}
	for _, pattern := range call.AllowedPaths {
		if !allowed.Covers(pattern) {
			return spec, fmt.Errorf("%.200q is wider than the request allows, which is %q",
				pattern, request.AllowedPaths)
		}
	}
	_, nameErr := pad.ParseName(name)
	switch _, unknown := t.find(name); {
	case nameErr != nil:
		return spec, nameErr
	case unknown == nil:
		return spec, fmt.Errorf("you have sent a task called %s already; reopen it, or choose another name", name)
	case len(t.known()) >= maxDelegated:
		return spec, fmt.Errorf("one request becomes at most %d tasks", maxDelegated)
	case call.Text == "" && call.Review == "":
		return spec, errors.New("a task needs its text")
	case call.Check != "" && t.assigned.Check != "" && call.Check != t.assigned.Check:
		return spec, fmt.Errorf("every task has the request's own check, %s; leave check out", t.assigned.Check)
	}
	return spec, nil
}

// setAsideBudget pays a task's budget out of the request's.
func (t *tower) setAsideBudget(spec *task.Spec, dollars *float64) (giveBack func(), err error) {
	left, limited := t.budget.Left()
	switch {
	case dollars == nil && limited:
		return nil, fmt.Errorf("give budget_usd, which comes out of the %.2f dollars that the request has left", left)
	case dollars == nil:
		return func() {}, nil
	case *dollars < 0:
		return nil, errors.New("budget_usd cannot be negative")
	}
	spec.Budget = strconv.FormatFloat(*dollars, 'f', -1, 64)
	if !limited {
		return func() {}, nil
	}
	return t.budget.Carve(*dollars)
}

func (t *tower) forward(
	ctx context.Context, name string, spec task.Spec, items []handoff.Item,
) (task.Delivered, pad.Hash, error) {
	_, thread, err := t.threadOf(ctx, name)
	if err != nil {
		return task.Delivered{}, pad.Hash{}, err
	}
	parcel, err := t.sender.Forward(ctx, thread, spec, items)
	if err != nil {
		return task.Delivered{}, pad.Hash{}, err
	}
	defer parcel.Close()
	delivered, err := t.sender.Send(ctx, parcel, handoff.SendOptions{})
	return delivered, thread.Messages[thread.LastResult()].SignedHead, err
}
