package console_test

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/padlock-kit/padlock/gate/agent"
	"github.com/padlock-kit/padlock/gate/internal/folder"
	"github.com/padlock-kit/padlock/gate/internal/hub"
	"github.com/padlock-kit/padlock/gate/internal/ticket"
)

func (f *fixture) allow(id string, length time.Duration) error {
	f.Helper()
	return f.hub.Answer(f.pending(id, "").Binding, ticket.ByScreen, hub.Answer{Approve: true, For: length})
}

// waitsItsTurn returns once a write is approved and held back.
func (f *fixture) waitsItsTurn(id string) {
	f.Helper()
	for {
		reply, err := f.client.Collect(f.Context(), id, 10*time.Millisecond)
		must(f, err)
		if reply.Status != agent.Pending {
			f.Fatalf("it did not wait: %+v", reply)
		} else if strings.Contains(reply.Message, "earlier writes") {
			return
		}
	}
}

func TestWritesRunInTheOrderOfApproval(t *testing.T) {
	f := newFixture(t)
	f.startHub()
	f.connect()
	ids := map[string]string{}
	for _, name := range strings.Fields("a b c d e f") {
		ids[name] = f.submit(agent.SQLExecute, "slow "+name)
		f.pending(ids[name], "")
	}
	order := strings.Fields("d a f b e c")
	for _, name := range order {
		f.answer(ids[name], true, "")
	}
	f.waitsItsTurn(ids["c"])
	f.ends(f.submit(agent.SQLQuery, "a read"), agent.Done, "a read")
	for _, name := range order {
		if ran := <-f.slow; ran != "slow "+name {
			t.Errorf("%q ran in the turn of %s", ran, name)
		}
	}
}

func TestAWriteWaitsAcrossARestartOfTheHub(t *testing.T) {
	f := newFixture(t)
	stop := f.startHub()
	first := f.submit(agent.SQLExecute, "slow")
	f.answer(first, true, "")
	for f.runs.Load() == 0 {
		_, err := f.client.Collect(f.Context(), first, 10*time.Millisecond)
		must(t, err)
	}
	stop()
	f.startHub()
	second := f.submit(agent.SQLExecute, "next")
	f.answer(second, true, "")
	f.waitsItsTurn(second)
	f.ran(1)
	<-f.slow
	f.ends(second, agent.Done, "next")
}

func TestAnAllowanceCoversOneKindOfReadByOneAgent(t *testing.T) {
	f := newFixture(t)
	f.startHub()
	f.connect()
	first, alike := f.submit(agent.SQLQuery, "dodge 1"), f.submit(agent.SQLQuery, "dodge 2")
	f.pending(alike, "dodges")
	must(t, f.allow(first, time.Hour))
	f.ends(alike, agent.Done, "dodge 2")
	f.ends(f.submit(agent.SQLQuery, "dodge 3"), agent.Done, "dodge 3")
	f.answer(f.submit(agent.SQLQuery, "sort"), false, "it sorts")

	pseudonym := f.column()
	for _, id := range []string{f.submit(agent.SQLExecute, "dodge"), f.submit(agent.Reveal, pseudonym)} {
		if err := f.allow(id, time.Hour); !errors.Is(err, hub.ErrNotRepeatable) {
			t.Errorf("got %v", err)
		}
	}
	f.reconnect()
	f.connect()
	f.answer(f.submit(agent.SQLQuery, "dodge 4"), false, "dodges")
}

func TestAnAllowanceEnds(t *testing.T) {
	f := newFixture(t)
	f.startHub()
	f.connect()
	must(t, f.allow(f.submit(agent.SQLQuery, "dodge 1"), time.Nanosecond))
	must(t, f.allow(f.submit(agent.SQLQuery, "dodge 2"), time.Hour))
	f.hub.ToggleMode()
	must(t, f.allow(f.submit(agent.SQLQuery, "dodge 3"), time.Hour))
	f.manage("mode = 'manual'")
	f.connect()
	if err := f.allow(f.submit(agent.SQLQuery, "dodge 4"), time.Hour); !errors.Is(err, hub.ErrNotRepeatable) {
		t.Errorf("under a managed manual mode, got %v", err)
	}
}

func TestTheConsoleChecksWhatAnAnswerNeeds(t *testing.T) {
	f := newFixture(t)
	f.manage("production = true")
	keys, err := f.store.Dir.Keys(folder.Hub)
	must(t, err)
	f.startStandIn(func(asked ticket.Ticket) (signedDecision, error) {
		decision := yes(asked)
		decision.By = ticket.Approver(asked.Action)
		return ticket.Sign(keys.Own, decision)
	})
	f.ends(f.submit(agent.SQLExecute, string(ticket.ByScreen)), agent.Denied, ticket.ErrUnconfirmed.Error())
	f.ends(f.submit(agent.SQLExecute, string(ticket.ByAllowance)), agent.Denied, ticket.ErrNotByRule.Error())
	f.ran(0)
}

func TestOnlyTheApproverSeesAnEstimate(t *testing.T) {
	f := newFixture(t)
	f.startHub()
	for _, why := range []string{"connection", "may change data"} {
		id := f.submit(agent.SQLExecute, "estimated")
		f.pending(id, why)
		if reply, _ := f.client.Collect(t.Context(), id, 0); strings.Contains(reply.Message, "4096") {
			t.Errorf("the agent was told %q", reply.Message)
		}
		if changes := f.answer(id, true, why).Changes(); changes != "about 4096 rows" {
			t.Errorf("got %q", changes)
		}
		f.ends(id, agent.Done, "")
	}
	f.reconnect()
	id := f.submit(agent.SQLExecute, "estimated badly")
	f.answer(id, true, "connection")
	f.ends(id, agent.Failed, "no such table")
}

// column reads the one sensitive cell, and returns its pseudonym.
func (f *fixture) column() string {
	reply := f.ends(f.submit(agent.SQLQuery, "column"), agent.Done, "")
	return strings.Trim(string(reply.Rows[0][0]), `"`)
}

func TestAPseudonymServesOnlyTheAgentThatWasGivenIt(t *testing.T) {
	f := newFixture(t)
	f.startHub()
	f.connect()
	pseudonym := f.column()
	f.answer(f.submit(agent.Reveal, pseudonym), false, "read from staff.surname")
	f.ends(f.submit(agent.SQLQuery, "find "+pseudonym), agent.Failed, "error is withheld")
	if found := f.found.Load(); found == nil || *found != surname {
		t.Error("the target was not given the value")
	}
	f.ends(f.submit(agent.SQLQuery, "store "+pseudonym), agent.Denied, "holds a pseudonym")

	// A pseudonym that only a ticket showed stands for a value that the agent made up.
	guess := f.answer(f.submit(agent.SQLExecute, "eve@example.org"), false, "").Action
	f.ends(f.submit(agent.SQLQuery, "find "+guess), agent.Denied, "not from a recent result")
	f.reconnect()
	f.ends(f.submit(agent.SQLQuery, "find "+pseudonym), agent.Denied, "not from a recent result")
	if log, err := os.ReadFile(f.store.Dir.AuditLog()); err != nil || strings.Contains(string(log), surname) {
		t.Errorf("the log (%v):\n%s", err, log)
	}
}
