package crew

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/padlock-kit/padlock/internal/desk"
)

// Board is what a runner is doing. Its texts may be another party's.
type Board struct {
	// Name is the member that the crew works as.
	Name string `json:"name"`
	// Agents holds those at work and the last hundred that have ended, oldest first.
	Agents []Agent `json:"agents"`
	// Requests wait for a person, oldest first.
	Requests []Request `json:"requests"`
	// Stopping says that the runner is saving its agents' work, and will then end.
	Stopping bool `json:"stopping"`
}

// State is how an agent is doing.
type State string

// The states of an agent.
const (
	Working  State = "working"
	NeedsYou State = "needs you"
	Done     State = "done"
	Failed   State = "failed"
	// GivenBack means that the task waits again, and that the commits are kept.
	GivenBack State = "given back"
	// Dropped means that the task was cancelled, deleted or taken by another, and that the commits are kept.
	Dropped State = "dropped"
)

// Agent is one round of one task.
type Agent struct {
	ID    string    `json:"id"`
	Task  string    `json:"task_id"`
	PadID string    `json:"pad_id"`
	From  string    `json:"from"`
	Role  desk.Role `json:"role"`
	State State     `json:"state"`
	// Detail says what the agent is doing, or how it ended.
	Detail    string    `json:"detail"`
	StartedAt time.Time `json:"started_at"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
	SpentUSD  float64   `json:"spent_usd"`
	BudgetUSD *float64  `json:"budget_usd"`
}

// RequestKind says what a person is asked about.
type RequestKind string

// The kinds of request.
const (
	AskPermission RequestKind = "permission" // An agent's own host wants a yes before it uses a tool.
	AskEgress     RequestKind = "egress"     // An agent was refused a host. A yes lists that host for all agents.
	AskAction     RequestKind = "action"     // The tower wants something done on the host that no allowance covers.
)

// Request is a question that takes a yes or a no.
type Request struct {
	ID      string      `json:"id"`
	AgentID string      `json:"agent_id"`
	Task    string      `json:"task_id"`
	Kind    RequestKind `json:"kind"`
	// Text is the whole question, in one or more lines.
	Text    string    `json:"text"`
	AskedAt time.Time `json:"asked_at"`
}

// Find returns the newest agent with this id or task, or whose task's pad starts so.
func (b Board) Find(name string) (Agent, error) {
	for _, agent := range slices.Backward(b.Agents) {
		if agent.ID == name || agent.Task == name || len(name) >= 4 && strings.HasPrefix(agent.PadID, name) {
			return agent, nil
		}
	}
	return Agent{}, fmt.Errorf("the crew has no agent for a task called %.80q", name)
}

const (
	maxEndedAgents = 100
	// maxOpenRequests bounds the questions of one agent, so that it cannot bury those of others.
	maxOpenRequests = 8
)

// board is the runner's own record behind a [Board].
type board struct {
	logf func(format string, args ...any)

	mu       sync.Mutex
	name     string
	agents   []*agent
	requests []*openRequest
	stopping bool
	// lastRequest starts from the clock, so that an id from an earlier run never answers a later question.
	lastRequest int64
	changed     chan struct{}
}

type openRequest struct {
	Request
	answer chan bool
}

func newBoard(name string, logf func(string, ...any)) *board {
	return &board{name: name, logf: logf, changed: make(chan struct{}), lastRequest: time.Now().Unix() % 1e5 * 10}
}

// update makes a change, and wakes those who watch.
func (b *board) update(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
	close(b.changed)
	b.changed = make(chan struct{})
}

func (b *board) markStopping() { b.update(func() { b.stopping = true }) }

func (b *board) add(a *agent) {
	b.update(func() {
		ended := func(a *agent) bool { return !a.view.EndedAt.IsZero() }
		if oldest := slices.IndexFunc(b.agents, ended); oldest >= 0 && len(b.agents) > maxEndedAgents {
			b.agents = slices.Delete(b.agents, oldest, oldest+1)
		}
		b.agents = append(b.agents, a)
	})
}

// set records an agent's state. Any state but Working and NeedsYou ends it.
func (b *board) set(a *agent, state State, detail string) {
	detail = fmt.Sprintf("%.300s", strings.Join(strings.Fields(detail), " "))
	b.update(func() {
		if !a.view.EndedAt.IsZero() {
			return // A call that was under way when its agent ended.
		}
		a.view.State, a.view.Detail = state, detail
		if state != Working && state != NeedsYou {
			a.view.EndedAt = time.Now()
		}
	})
	b.logf("%s: %s: %s", a.taken.ID(), state, detail)
}

// snapshot also returns a channel that is closed on the next change.
func (b *board) snapshot() (Board, <-chan struct{}) {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := Board{Name: b.name, Stopping: b.stopping, Agents: []Agent{}, Requests: []Request{}}
	asking := map[string]bool{}
	for _, open := range b.requests {
		now.Requests, asking[open.AgentID] = append(now.Requests, open.Request), true
	}
	for _, a := range b.agents {
		view := a.view
		if a.budget != nil {
			view.SpentUSD = a.budget.Spent()
		}
		if asking[view.ID] && view.State == Working {
			view.State = NeedsYou
		}
		now.Agents = append(now.Agents, view)
	}
	return now, b.changed
}

func (b *board) agent(id string) (*agent, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	at := slices.IndexFunc(b.agents, func(a *agent) bool { return a.view.ID == id })
	if at < 0 {
		return nil, fmt.Errorf("the crew has no agent %.80q", id)
	}
	return b.agents[at], nil
}

// ask waits until a person answers, or until ctx ends, which withdraws the question.
func (b *board) ask(ctx context.Context, a *agent, kind RequestKind, text string) (yes bool, err error) {
	open := &openRequest{answer: make(chan bool, 1)}
	b.update(func() {
		others := 0
		for _, other := range b.requests {
			if other.AgentID == a.view.ID && other.Kind == kind {
				others++
			}
		}
		if others >= maxOpenRequests {
			err = fmt.Errorf("%d of your questions wait for a person already", others)
			return
		}
		b.lastRequest++
		open.Request = Request{
			ID: strconv.FormatInt(b.lastRequest, 10), AgentID: a.view.ID, Task: a.view.Task, Kind: kind, Text: text,
			AskedAt: time.Now(),
		}
		b.requests = append(b.requests, open)
	})
	if err != nil {
		return false, err
	}
	b.logf("%s needs you (request %s): %.300s", open.Task, open.ID, strings.Join(strings.Fields(text), " "))
	select {
	case yes = <-open.answer:
		return yes, nil
	case <-ctx.Done():
		_ = b.answer(open.ID, false) // A person may have answered at this very moment.
		return false, context.Cause(ctx)
	}
}

func (b *board) answer(id string, yes bool) (err error) {
	b.update(func() {
		at := slices.IndexFunc(b.requests, func(open *openRequest) bool { return open.ID == id })
		if at < 0 {
			err = fmt.Errorf("no request %.40q waits; it may have been answered, or its agent may have ended", id)
			return
		}
		b.requests[at].answer <- yes
		b.requests = slices.Delete(b.requests, at, at+1)
	})
	return err
}
