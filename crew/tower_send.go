package crew

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/desk"
	"github.com/padlock-kit/padlock/internal/scope"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task"
)

// AskTower gives a request to the crew's lead agent, as a task from the crew's own name to itself, with the
// code of the crew's checkout. Of spec, the id, the scope, the constraints, the budget and the check count.
func AskTower(
	ctx context.Context, mailbox *task.Mailbox, s Settings, spec task.Spec, items []handoff.Item,
) (task.Delivered, []string, error) {
	if s.Repo == "" {
		return task.Delivered{}, nil, errNoCheckout
	}
	spec.To, spec.Dir, spec.Code = mailbox.Name(), s.Repo, true
	spec.Extra = map[string]json.RawMessage{roleKey: quoted(string(desk.Tower))}
	delivered, parcel, err := mailbox.Deliver(ctx, spec, items)
	return delivered, parcel.Notes, err
}

func quoted(text string) json.RawMessage {
	encoded, _ := json.Marshal(text) // A string always encodes.
	return encoded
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
	t.repo.Lock()
	delivered, parcel, err := t.sender.Deliver(ctx, spec, items)
	t.repo.Unlock()
	if err != nil {
		if !errors.Is(err, client.ErrOutcomeUnknown) {
			giveBack()
		}
		return answer, err
	}
	sent.PadID, sent.Check, answer.Task = delivered.Message.PadID, spec.Check, sent.Name
	sent.Judges, answer.Notes = parcel.Judges, parcel.Notes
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
	if call.Review != "" {
		judged, err := t.find(call.Review)
		if err != nil {
			return spec, err
		}
		spec.ReviewOf = judged.PadID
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
