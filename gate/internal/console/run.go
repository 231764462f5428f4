package console

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/padlock-kit/padlock/gate/agent"
	"github.com/padlock-kit/padlock/gate/internal/profile"
	"github.com/padlock-kit/padlock/gate/internal/source"
	"github.com/padlock-kit/padlock/pad"
)

// connectionKey names one agent's use of one profile. The policy's hash stands
// for the profile, so an edit to it ends the approval.
type connectionKey struct {
	session pad.Digest
	policy  pad.Hash
}

// connection's context is cancelled once a person has approved it.
type connection struct {
	approved context.Context
	approve  context.CancelFunc
}

// carryOut gets a decision on j and, if it is yes, runs the plan.
func (c *Console) carryOut(ctx context.Context, j *job) (agent.Result, error) {
	if err := c.authorise(ctx, j); err != nil {
		return agent.Result{}, err
	}
	j.tell("it is approved and running")
	// A plan that has started is not cut off by the console's stopping.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), j.env.Limits.Time)
	defer cancel()
	out := source.NewOutput(j.env)
	if err := j.plan.Run(ctx, out); err != nil {
		return agent.Result{}, j.explain(ctx, err)
	}
	if j.request.Op == agent.Reveal {
		return agent.Result{Text: j.revealed}, nil
	}
	return out.Result(), nil
}

// authorise returns nil only after a yes. The approval of a connection rides on
// the ticket of its first request. Before that approval, the target is contacted
// only to estimate a write's rows, and the agent gets neither the estimate nor an error.
func (c *Console) authorise(ctx context.Context, j *job) error {
	reasons := j.reasons()
	found, inspected := "", false
	if j.plan.Estimate != nil && j.plan.Risk != source.Read && !c.connected(j) {
		// If this fails, the inspection below meets the error again, once the agent may know of it.
		ask, err := j.inspect(ctx)
		found, inspected = ask, err == nil
	}
	approvedHere, err := c.connect(ctx, j, withReason(reasons, found))
	if err == nil && !inspected {
		found, err = j.inspect(ctx)
	}
	if err != nil {
		return err
	}
	// A read that proves to be more than the person was shown is asked again.
	if approvedHere && (found == "" || j.plan.Risk != source.Read) {
		return nil
	}
	return c.decide(ctx, j, c.newTicket(j, withReason(reasons, found)))
}

func withReason(reasons []string, reason string) []string {
	if reason == "" {
		return reasons
	}
	return append(slices.Clip(reasons), reason)
}

func (c *Console) connected(j *job) bool {
	conn, known := c.connections.Get(j.connection)
	return known && conn.approved.Err() != nil
}

// connect sees to it that the connection is approved, and reports whether that
// took a decision on j itself.
func (c *Console) connect(ctx context.Context, j *job, reasons []string) (approvedHere bool, err error) {
	conn := new(connection)
	conn.approved, conn.approve = context.WithCancel(context.Background())
	if known, ok, _ := c.connections.PeekOrAdd(j.connection, conn); ok {
		conn = known
	}
	if conn.approved.Err() != nil {
		return false, nil
	}
	// Of several first reads, a person need answer only one.
	asking, withdraw := context.WithCancel(ctx)
	defer withdraw()
	if len(reasons) == 0 {
		defer context.AfterFunc(conn.approved, withdraw)()
	}
	first := "it opens this agent's connection to " + j.profile.Name +
		", after which auto mode approves its plain reads by rule"
	question := c.newTicket(j, withReason(reasons, first))
	question.Repeatable = false
	err = c.decide(asking, j, question)
	if errors.Is(err, errStopped) && ctx.Err() == nil {
		return false, nil
	} else if err != nil {
		return false, err
	}
	conn.approve()
	return true, nil
}

// reasons says why a person must decide, as far as is known without the target.
func (j *job) reasons() (reasons []string) {
	switch j.plan.Risk {
	case source.Read:
	case source.DDL:
		reasons = append(reasons, "it changes the schema")
	default:
		reasons = append(reasons, "it may change data")
	}
	if j.plan.Ask != "" {
		reasons = append(reasons, j.plan.Ask)
	}
	if j.profile.Rules.Mode == profile.Manual {
		reasons = append(reasons, "the profile is in manual mode")
	}
	return reasons
}

func (j *job) inspect(ctx context.Context) (ask string, err error) {
	if j.plan.Inspect == nil {
		return "", nil
	}
	ctx, cancel := context.WithTimeout(ctx, j.env.Limits.Time)
	defer cancel()
	ask, err = j.plan.Inspect(ctx)
	return ask, j.explain(ctx, err)
}

// explain words an error of the target for the agent.
func (j *job) explain(ctx context.Context, err error) error {
	if err != nil && len(j.resolved) > 0 {
		err = errWithheld
	}
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("it was stopped at the profile's time limit of %s: %w", j.env.Limits.Time, err)
	}
	return err
}
