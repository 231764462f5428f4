package console

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/padlock-kit/padlock/gate/agent"
	"github.com/padlock-kit/padlock/gate/internal/audit"
	"github.com/padlock-kit/padlock/gate/internal/ticket"
)

// job is one request, from its arrival to its outcome.
type job struct {
	checked
	id       string
	ticketed bool
	by       ticket.Approver // of the latest decision
	endTurn  func()          // unless nil, lets the profile's next write run

	progress atomic.Pointer[string] // what a pending reply says
	settled  chan struct{}          // closed once it first waits for a person or a hub, or ends
	settle   func()
	done     chan struct{} // closed once reply is set
	reply    agent.Reply
}

func (j *job) tell(progress string) { j.progress.Store(&progress) }

// denial is an error that means "no", and that nothing ran.
type denial string

func (d denial) Error() string { return string(d) }

const errStopped denial = "the console stopped before a decision, so it did not run; make the request again"

// submit starts a request, which lasts as long as ctx, and returns its ticket.
func (c *Console) submit(ctx context.Context, s agent.Submission) (string, error) {
	if len(s.Session) < 16 {
		return "", errors.New("the request has no session")
	}
	request, refusal := c.check(s)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, other := range c.open {
		if refusal == nil && other.connection == request.connection && other.planHash == request.planHash {
			return other.id, nil
		}
	}
	if ctx.Err() != nil {
		return "", errStopped
	}
	if len(c.open) >= maxOpen {
		return "", fmt.Errorf("%d requests are pending already; wait for their decisions", maxOpen)
	}
	j := &job{
		checked: request, id: strings.ToLower(rand.Text()[:16]), settled: make(chan struct{}),
		done: make(chan struct{}),
	}
	j.settle = sync.OnceFunc(func() { close(j.settled) })
	j.tell("it is being checked")
	c.open[j.id] = j
	c.jobs.Go(func() {
		result, err := agent.Result{}, refusal
		if err == nil {
			result, err = c.carryOut(ctx, j)
		}
		c.finish(j, result, err)
	})
	return j.id, nil
}

// finish records the outcome, and only then lets the agent have it.
func (c *Console) finish(j *job, result agent.Result, err error) {
	j.reply = agent.Reply{Status: agent.Done, Ticket: j.id, Result: result}
	if err != nil {
		// An error can quote the agent's own words, whose usual pseudonyms would confirm a guess.
		message := j.brief(j.env.Mask.Unlinked().Text(err.Error()), 2000)
		j.reply = agent.Reply{Status: agent.Failed, Ticket: j.id, Message: message}
		if errors.As(err, new(denial)) {
			j.reply.Status = agent.Denied
		}
	}
	c.values.noteGiven(j.connection.session, j.profile.Name, j.reply.Result)
	outcome := audit.Outcome{
		Status: j.reply.Status, Profile: j.brief(j.request.Profile, 64),
		Tool:    agent.Op(j.brief(string(j.request.Op), 64)),
		Message: j.reply.Message, Rows: len(j.reply.Rows),
	}
	if !j.ticketed {
		outcome.Request = j.loggedRequest()
	}
	action := j.action()
	if outcome.Status == agent.Failed && action != j.plan.Action {
		outcome.Message = "the error went to the agent alone, since it could quote a masked value"
	}
	if anchor, err := c.log.Append(audit.Entry{Event: audit.Ended, ID: j.id, Outcome: &outcome}); err != nil {
		// The status stays: a write that took effect must not look as if it had not.
		j.reply.Message = j.brief(err.Error(), 2000)
	} else {
		c.report(ticket.Report{
			ID: j.id, Profile: outcome.Profile,
			Action: string(outcome.Tool) + " " + j.brief(cmp.Or(action, outcome.Request), 200),
			By:     j.by, Status: outcome.Status, Anchor: anchor,
		})
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.open, j.id)
	c.results.Add(j.id, j.reply)
	if j.endTurn != nil {
		j.endTurn()
	}
	close(j.done)
	j.settle()
}

// report is not retried, since the next anchor covers this one's entries too.
func (c *Console) report(report ticket.Report) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	if signed, err := ticket.Sign(c.keys.Own, report); err == nil {
		_, _ = ticket.ReportRoute.Call(ctx, c.store.Dir.HubSocket(), signed)
	}
}

// settleTime is how long even the shortest wait gives a ticket to reach the
// hub, so that what the agent hears is pending is also listed there.
const settleTime = 2 * time.Second

func (c *Console) collect(ctx context.Context, collection agent.Collection) (agent.Reply, error) {
	id := strings.ToLower(strings.TrimSpace(collection.Ticket))
	c.mu.Lock()
	j := c.open[id]
	reply, ended := c.results.Get(id)
	c.mu.Unlock()
	if ended {
		return reply, nil
	} else if j == nil {
		return reply, fmt.Errorf("there is no such ticket: it is mistyped, or older than the last %d", resultsKept)
	}
	deadline := time.Now().Add(min(collection.Wait, agent.MaxWait))
	await(ctx, j.settled, settleTime)
	await(ctx, j.done, time.Until(deadline))
	select {
	case <-j.done:
		return j.reply, nil
	default:
		return agent.Reply{Status: agent.Pending, Ticket: id, Message: *j.progress.Load()}, nil
	}
}

func await(ctx context.Context, event <-chan struct{}, limit time.Duration) {
	select {
	case <-event:
	case <-ctx.Done():
	case <-time.After(limit):
	}
}
