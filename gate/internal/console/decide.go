package console

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/padlock-kit/padlock/gate/agent"
	"github.com/padlock-kit/padlock/gate/internal/audit"
	"github.com/padlock-kit/padlock/gate/internal/source"
	"github.com/padlock-kit/padlock/gate/internal/ticket"
	"github.com/padlock-kit/padlock/gate/internal/wire"
	"github.com/padlock-kit/padlock/pad"
)

const hubRetry = 200 * time.Millisecond

// decide puts a ticket for j to the hub. It returns nil only for a yes that is
// valid, on disk, and given under the policy that holds now. For a write,
// it returns once the write's turn has come.
func (c *Console) decide(ctx context.Context, j *job, question ticket.Ticket) error {
	asked, err := ticket.Sign(c.keys.Own, question)
	if err != nil {
		return err
	}
	if _, err := c.log.Append(audit.Entry{Event: audit.Asked, ID: j.id, Ticket: &asked}); err != nil {
		return err
	}
	j.ticketed = true
	answer, err := c.ask(ctx, j, asked)
	if err != nil {
		return err
	}
	decision, err := ticket.Accept(answer, c.keys.Peer, asked.Body, time.Now())
	if err != nil {
		return denial("the decision was refused: " + err.Error())
	}
	if _, err := c.log.Append(audit.Entry{Event: audit.Decided, ID: j.id, Decision: &answer}); err != nil {
		return err
	}
	j.by = decision.By
	if !decision.Approved {
		return denial(strings.TrimSuffix("a person denied it: "+decision.Note, ": "))
	}
	if j.plan.Risk != source.Read {
		if err := c.awaitTurn(ctx, j, decision.After); err != nil {
			return err
		}
	}
	if !c.policyHolds(j) {
		return denial("the profile or the managed policy changed while it waited; make the request again")
	}
	return nil
}

func (c *Console) policyHolds(j *job) bool {
	current, err := c.store.Load(j.profile.Name)
	if err != nil {
		return false
	}
	hash, err := c.policyHash(current)
	return err == nil && hash == j.connection.policy
}

func (c *Console) newTicket(j *job, reasons []string) ticket.Ticket {
	masker, action := j.env.Mask, j.action()
	asked := ticket.Ticket{
		Binding: ticket.Binding{
			ID: j.id, Nonce: rand.Text(), Console: c.fingerprint, Plan: j.planHash, Policy: j.connection.policy,
		},
		Connection: pad.TicketID(j.connection.session)[:8],
		Profile:    j.profile.Name, Target: masker.Text(j.profile.Target.Label),
		Tool: j.request.Op, Risk: j.plan.Risk, Action: masker.Text(action),
		Expires:    time.Now().UTC().Add(time.Duration(*j.profile.Rules.TicketSeconds) * time.Second),
		Production: j.profile.Rules.Production && j.plan.Risk != source.Read,
		Repeatable: j.plan.Risk == source.Read && j.request.Op != agent.Reveal && !j.profile.Locked,
	}
	if j.plan.Estimate != nil {
		asked.Estimate = j.plan.Estimate()
	}
	for _, reason := range reasons {
		shown := j.brief(reason, 500)
		asked.Reasons = append(asked.Reasons, shown)
		// Reasons tell one kind of read from another, so a reason that was cut names no kind.
		asked.Repeatable = asked.Repeatable && !strings.HasSuffix(shown, "…")
	}
	// An agent could dress part of a statement as a key to keep it from the approver.
	if hidden := masker.Conceals(action); hidden > 0 && len(reasons) > 0 {
		asked.Repeatable = false
		asked.Reasons = append(asked.Reasons,
			fmt.Sprintf("BEWARE: pseudonyms here cover %d bytes that could hold code", hidden))
	}
	return asked
}

// ask waits for the hub's answer, through any restart of the hub, until the
// ticket expires.
func (c *Console) ask(
	ctx context.Context, j *job, asked ticket.Signed[ticket.Ticket],
) (ticket.Signed[ticket.Decision], error) {
	waiting, cancel := context.WithDeadline(ctx, asked.Body.Expires)
	defer cancel()
	waiting = wire.OnHold(waiting, func() {
		j.tell(strings.TrimSuffix("it waits for a person's approval: "+strings.Join(asked.Body.Reasons, "; "), ": "))
		j.settle()
	})
	for {
		answer, err := ticket.DecideRoute.Call(waiting, c.store.Dir.HubSocket(), asked)
		switch {
		case err == nil:
			return answer, nil
		case ctx.Err() != nil:
			return answer, errStopped
		case waiting.Err() != nil:
			return answer, denial("the ticket expired with no decision, so it did not run")
		case errors.As(err, new(wire.Refusal)):
			return answer, denial(err.Error())
		}
		j.tell("it waits for the hub, which is not running; ask a person to start 'padlock gate run'")
		j.settle()
		await(waiting, nil, hubRetry)
	}
}
