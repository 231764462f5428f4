package durability_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/anishathalye/porcupine"

	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/pad"
)

// taskCall is one request about the only task of an inbox.
type taskCall struct {
	verb string
	// claim is the caller's last claim, and after is the length of the thread when it last looked.
	claim int64
	after int
}

// taskFacts is a task's state. As an outcome it holds what the reply showed, or else a refusal.
type taskFacts struct {
	state             pad.TaskState
	claim, roundClaim int64
	messages          int
	refusal           pad.Reason
}

// predictTask is the sequential rule book for one task.
func predictTask(t taskFacts, c taskCall) (next, outcome taskFacts) {
	refuse := func(reason pad.Reason) (taskFacts, taskFacts) { return t, taskFacts{refusal: reason} }
	next = t
	switch c.verb {
	case "take":
		if t.state != pad.TaskWaiting {
			return t, taskFacts{}
		}
		next.state, next.claim = pad.TaskTaken, t.claim+1
		fallthrough
	case "read":
		return next, taskFacts{state: next.state, claim: next.claim, messages: next.messages}
	case "release":
		if t.state == pad.TaskTaken && c.claim == t.claim {
			next.state = pad.TaskWaiting
		}
		return next, taskFacts{}
	case "cancel":
		if t.state == pad.TaskDone {
			return refuse(pad.TaskEnded)
		}
		next.state = pad.TaskCancelled
		return next, taskFacts{}
	case "reopen":
		if !t.state.Ended() {
			return refuse(pad.TaskOpen)
		}
		next.state, next.roundClaim = pad.TaskWaiting, t.claim
	case "finish":
		switch {
		case t.state == pad.TaskCancelled:
			return refuse(pad.TaskEnded)
		case c.claim != 0 && c.claim <= t.roundClaim, c.claim != t.claim && t.state != pad.TaskWaiting:
			return refuse(pad.ClaimLost)
		case c.claim != t.claim:
			next.claim++
		}
		next.state = pad.TaskDone
	}
	if c.after != t.messages {
		return refuse(pad.ThreadMoved)
	}
	next.messages++
	return next, taskFacts{}
}

var taskModel = porcupine.Model{
	Init: func() any { return taskFacts{state: pad.TaskWaiting, messages: 1} },
	Step: func(state, input, output any) (bool, any) {
		next, want := predictTask(state.(taskFacts), input.(taskCall))
		return want == output.(taskFacts), next
	},
}

func performOnTask(planner, worker caller, id string, c taskCall) (outcome taskFacts, err error) {
	shown := new(pad.Task)
	switch c.verb {
	case "take":
		shown, err = worker.take(pad.TakeRequest{})
	case "read":
		*shown, err = planner.task(id)
	case "release":
		err = worker.act(id, pad.ActRelease, c.claim)
	case "cancel":
		err = planner.act(id, pad.ActCancel, 0)
	case "reopen":
		_, err = planner.deliver(pad.Delivery{Kind: pad.KindReopen, Task: id, Role: pad.AsSender, After: c.after})
	case "finish":
		_, err = worker.deliver(pad.Delivery{
			Kind: pad.KindDone, Task: id, Role: pad.AsWorker, After: c.after, Claim: c.claim,
		})
	}
	if reason := reasonOf(err); reason != "" || shown == nil && err == nil {
		return taskFacts{refusal: reason}, nil
	} else if err != nil {
		return outcome, err
	}
	return taskFacts{state: shown.State, claim: shown.Claim, messages: shown.MessageCount}, nil
}

// recordTaskHistory races clients on one task, spread over the daemons.
func recordTaskHistory(t *testing.T, daemons []daemon, seed uint64) []porcupine.Operation {
	verbs := []string{
		"take", "take", "take", "read", "read", "release", "finish", "finish", "reopen", "reopen", "cancel",
	}
	plannerToken, workerToken, name := pad.NewMemberToken(), pad.NewMemberToken(), fmt.Sprint("worker", seed)
	pair := func(client int) (planner, worker caller) {
		a := daemons[client%len(daemons)].api()
		return a.as(t.Context(), plannerToken), a.as(t.Context(), workerToken)
	}
	planner, worker := pair(0)
	err := errors.Join(planner.join(fmt.Sprint("planner", seed)), worker.join(name))
	id, sendErr := planner.deliver(pad.Delivery{Kind: pad.KindTask, To: name})
	if err := errors.Join(err, sendErr); err != nil {
		t.Fatal(err)
	}
	return raceClients(t, seed, func(client int, random *rand.Rand, record recorder) {
		planner, worker := pair(client)
		c := taskCall{verb: "take", after: 1}
		for range 16 {
			var outcome taskFacts
			record(c, func() (_ any, err error) {
				outcome, err = performOnTask(planner, worker, id, c)
				return outcome, err
			})
			if c.verb == "take" && outcome.claim != 0 {
				c.claim = outcome.claim
			}
			c.verb, c.after = verbs[random.IntN(len(verbs))], max(c.after, outcome.messages)
		}
	})
}

func tasksAreLinearizable(t *testing.T, daemons []daemon) bool {
	for seed := range uint64(20) {
		if !porcupine.CheckOperations(taskModel, recordTaskHistory(t, daemons, seed)) {
			return false
		}
	}
	return true
}

// unlocked decides on a snapshot, and writes afterwards. Takers can then overwrite each other's claims.
type unlocked struct{ store.Store }

func (u unlocked) Update(ctx context.Context, decide func(store.Reader) (store.Change, error)) error {
	var change store.Change
	err := u.View(ctx, func(r store.Reader) (err error) {
		change, err = decide(r)
		return err
	})
	if err != nil {
		return err
	}
	return u.Store.Update(ctx, func(store.Reader) (store.Change, error) { return change, nil })
}

func TestTaskHistoriesCatchAStoreThatLetsTwoTakersWin(t *testing.T) {
	if tasksAreLinearizable(t, daemonsOn(t, unlocked{newFile(t)})) {
		t.Fatal("the second winner went unnoticed")
	}
}
