package inboxtest_test

import (
	"time"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/pad"
)

// member makes each of its calls through the next daemon.
type member struct {
	w           *world
	name, token string
	clients     []*client.Client
}

// stranger has a token, and has not joined.
func (w *world) stranger(name string) member {
	m := member{w: w, name: name, token: pad.NewMemberToken()}
	for _, url := range w.urls {
		m.clients = append(m.clients, must(client.New(client.Config{URL: url, MemberToken: m.token})))
	}
	return m
}

func (w *world) join(name string) member {
	w.Helper()
	m := w.stranger(name)
	w.ok(m.join(""))
	return m
}

func (w *world) pair() (planner, worker member) { return w.join("planner"), w.join("worker") }

func (m member) via() *client.Client { return m.clients[int(m.w.turn.Add(1))%len(m.clients)] }

func (m member) join(invitation string) error {
	card := pad.Card{Name: m.name, SignKey: "sign " + m.token[4:12], AgeKey: "age", Signature: "signature"}
	return failure(m.via().Join(m.w.Context(), pad.JoinRequest{Card: card, Invitation: invitation}))
}

func blocksOf(size int) []pad.Block {
	demo, _ := pad.Demo()
	return []pad.Block{demo[0], {Payload: make([]byte, size)}}
}

func (m member) deposit(size int, options client.DepositOptions) (client.Receipt, error) {
	return m.via().Deposit(m.w.Context(), blocksOf(size), options)
}

func (m member) deliver(d pad.Delivery) (client.Receipt, error) {
	return m.deposit(10, client.DepositOptions{Delivery: &d})
}

func taskFor(name string) pad.Delivery { return pad.Delivery{Kind: pad.KindTask, To: name} }

// send returns the id of a new task.
func (m member) send(to member) string { return must(m.deliver(taskFor(to.name))).Link.PadID }

// write adds a message to the end of a thread.
func (m member) write(id string, role pad.Role, kind pad.MessageKind, claim int64) error {
	return failure(m.deliver(pad.Delivery{
		Kind: kind, Task: id, Role: role, After: m.task(id).MessageCount, Claim: claim,
	}))
}

func (m member) finish(id string, claim int64) error {
	return m.write(id, pad.AsWorker, pad.KindDone, claim)
}

func (m member) reopen(id string) error { return m.write(id, pad.AsSender, pad.KindReopen, 0) }

func (m member) await(wait time.Duration, from ...string) (*pad.Task, error) {
	return m.via().Take(m.w.Context(), pad.TakeRequest{WaitMillis: wait.Milliseconds(), From: from}, pad.NewSecret())
}

func (m member) take(from ...string) *pad.Task { return must(m.await(0, from...)) }

func (m member) task(id string) pad.Task { return must(m.via().Task(m.w.Context(), id, "", 0)) }

func (m member) list(view pad.TaskView) pad.TaskList {
	return must(m.via().Tasks(m.w.Context(), view, "", 0))
}

func (m member) act(id string, action pad.Action, claim int64) error {
	return failure(m.via().Act(m.w.Context(), id, action, pad.ActionRequest{Claim: claim}))
}

func (m member) read(padID string) error {
	verified, err := m.via().Read(m.w.Context(), padID, client.ReadOptions{AsMember: true})
	if err == nil {
		verified.Close()
	}
	return err
}

func (m member) expect(id string, state pad.TaskState, ending pad.Ending) pad.Task {
	m.w.Helper()
	task := m.task(id)
	if task.State != state || task.Ending != ending {
		m.w.Fatalf("the task is %s (%s), want %s (%s)", task.State, task.Ending, state, ending)
	}
	return task
}
