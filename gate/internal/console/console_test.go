package console_test

import (
	"crypto/ed25519"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/padlock-kit/padlock/gate/agent"
	"github.com/padlock-kit/padlock/gate/internal/folder"
	"github.com/padlock-kit/padlock/gate/internal/ticket"
)

func yes(asked ticket.Ticket) ticket.Decision {
	return ticket.Decision{
		Binding: asked.Binding, Approved: true, By: ticket.ByScreen, Expires: time.Now().Add(time.Minute),
	}
}

func TestOnlyTheRightDecisionRunsAPlan(t *testing.T) {
	f := newFixture(t)
	keys, err := f.store.Dir.Keys(folder.Hub)
	must(t, err)
	answers := make(chan func(ticket.Decision) (signedDecision, error), 1)
	f.startStandIn(func(asked ticket.Ticket) (signedDecision, error) { return (<-answers)(yes(asked)) })
	try := func(answer func(ticket.Decision) (signedDecision, error), status agent.Status, message string) {
		t.Helper()
		answers <- answer
		f.ends(f.submit(agent.SQLExecute, "write"), status, message)
	}
	edited := func(edit func(*ticket.Decision)) func(ticket.Decision) (signedDecision, error) {
		return func(d ticket.Decision) (signedDecision, error) { edit(&d); return ticket.Sign(keys.Own, d) }
	}
	forged, mismatch := ticket.ErrForged.Error(), ticket.ErrMismatch.Error()

	_, stranger, _ := ed25519.GenerateKey(nil)
	try(func(d ticket.Decision) (signedDecision, error) { return ticket.Sign(stranger, d) }, agent.Denied, forged)
	try(func(d ticket.Decision) (signedDecision, error) { return signedDecision{Body: d}, nil }, agent.Denied, forged)
	try(func(d ticket.Decision) (signedDecision, error) {
		no, err := edited(func(d *ticket.Decision) { d.Approved = false })(d)
		no.Body.Approved = true
		return no, err
	}, agent.Denied, forged)
	try(edited(func(d *ticket.Decision) { d.Plan[0]++ }), agent.Denied, mismatch)
	try(edited(func(d *ticket.Decision) { d.Policy[0]++ }), agent.Denied, mismatch)
	try(edited(func(d *ticket.Decision) { d.Console = "another" }), agent.Denied, mismatch)
	try(edited(func(d *ticket.Decision) { d.Nonce = "earlier" }), agent.Denied, mismatch)
	try(edited(func(d *ticket.Decision) {
		d.Expires = time.Now().Add(-time.Second)
	}), agent.Denied, ticket.ErrExpired.Error())
	try(edited(func(d *ticket.Decision) { d.By = ticket.ByRule }), agent.Denied, ticket.ErrNotByRule.Error())
	if f.runs.Load()+f.inspections.Load() != 0 {
		t.Fatal("the target was contacted with no valid decision")
	}

	used := make(chan ticket.Decision, 1)
	try(edited(func(d *ticket.Decision) { used <- *d }), agent.Done, "write")
	first := <-used
	replay := edited(func(d *ticket.Decision) { *d = first })
	try(replay, agent.Denied, mismatch)
	f.stopConsole()
	f.startConsole()
	try(replay, agent.Denied, mismatch)
	f.ends(first.ID, agent.Done, "result was lost")
	f.ran(1)
}

func TestWhatIsAsked(t *testing.T) {
	f := newFixture(t)
	f.startHub()
	f.connect()
	f.ends(f.submit(agent.SQLQuery, "plain"), agent.Done, "plain")
	for _, approved := range []bool{true, false} {
		id := f.submit(agent.SQLExecute, "write")
		if again := f.submit(agent.SQLExecute, "write"); again != id {
			t.Error("a repeated request got a second ticket")
		}
		f.answer(id, approved, "may change data")
		f.ends(id, map[bool]agent.Status{true: agent.Done, false: agent.Denied}[approved], "")
	}
	f.answer(f.submit(agent.SQLQuery, "dodge"), false, "dodges")
	f.answer(f.submit(agent.SQLExecute, `sh -c 'token="$(reboot)"'`), false, "BEWARE")
	f.hub.ToggleMode()
	f.answer(f.submit(agent.SQLQuery, "plain"), false, "manual")
	f.hub.ToggleMode()

	// A yes to a new connection is no yes to what the person was not shown.
	f.reconnect()
	id := f.submit(agent.SQLQuery, "dodge")
	f.answer(id, true, "connection")
	f.answer(id, false, "dodges")
	f.ends(id, agent.Denied, "person")
	f.ran(3)
}

func TestOneAnswerServesConcurrentFirstReads(t *testing.T) {
	f := newFixture(t)
	f.startHub()
	first, second, write := f.submit(agent.SQLQuery, "a"), f.submit(agent.SQLQuery, "b"),
		f.submit(agent.SQLExecute, "c")
	f.answer(first, true, "connection")
	f.ends(first, agent.Done, "a")
	f.ends(second, agent.Done, "b")
	f.answer(write, false, "may change data")
	f.ran(2)
}

func TestNoDecisionMeansNo(t *testing.T) {
	f := newFixture(t)
	f.manage("ticket_seconds = 1")
	f.ends(f.submit(agent.SQLQuery, "a"), agent.Denied, "expired")
	f.manage("version = 1")
	id := f.submit(agent.SQLQuery, "a")
	f.stopConsole()
	f.startConsole()
	f.ends(id, agent.Denied, "console stopped")
	f.ran(0)
}

func TestATicketOutlastsItsHub(t *testing.T) {
	f := newFixture(t)
	stop := f.startHub()
	id := f.submit(agent.SQLExecute, "write")
	stop()
	f.startHub()
	f.answer(id, true, "")
	f.ends(id, agent.Done, "write")
	f.ran(1)
}

func TestManagedPolicy(t *testing.T) {
	f := newFixture(t)
	f.startHub()
	id := f.submit(agent.SQLExecute, "write")
	f.manage("read_only = true\nmode = 'manual'\nnever_reveal = true")
	f.answer(id, true, "")
	f.ends(id, agent.Denied, "changed while it waited")
	f.ends(f.submit(agent.SQLExecute, "write"), agent.Denied, "read-only")
	f.ends(f.submit(agent.Reveal, "x"), agent.Denied, "never reveals")
	f.connect()
	f.answer(f.submit(agent.SQLQuery, "plain"), false, "manual")
	f.manage("deny_kinds = ['echo']")
	f.ends(f.submit(agent.SQLQuery, "a"), agent.Denied, "forbids")
	f.manage("\n")
	f.ends(f.submit(agent.SQLQuery, "a"), agent.Failed, "it is empty")
	f.manage("readonly = true")
	f.ends(f.submit(agent.SQLQuery, "a"), agent.Failed, `no setting "readonly"`)
	f.ran(1)
}

func TestMaskingAndReveal(t *testing.T) {
	f := newFixture(t)
	f.startHub()
	f.connect()
	pseudonym := strings.TrimSpace(f.ends(f.submit(agent.SQLQuery, "ann@example.org"), agent.Done, "⟦email:").Text)
	if failed := f.ends(f.submit(agent.SQLQuery, "fail"), agent.Failed, "⟦email:"); strings.Contains(failed.Message,
		pseudonym) {
		t.Errorf("the error %q would confirm a guess", failed.Message)
	}
	secret := strings.TrimSpace(f.ends(f.submit(agent.SQLQuery, password), agent.Done, "⟦secret:").Text)
	f.ends(f.submit(agent.Reveal, secret), agent.Denied, "never revealed")

	f.ends(f.submit(agent.SQLExecute, "store "+pseudonym), agent.Denied, "holds a pseudonym")

	id := f.submit(agent.Reveal, pseudonym)
	f.answer(id, true, "in clear")
	f.ends(id, agent.Done, "ann@example.org")
	f.ends(f.submit(agent.SQLQuery, "ann@example.org"), agent.Done, pseudonym)

	log, err := os.ReadFile(f.store.Dir.AuditLog())
	must(t, err)
	if !strings.Contains(string(log), `"request":"store `+pseudonym) {
		t.Error("the log does not say what was refused")
	}
	if strings.Contains(string(log), "ann@") || strings.Contains(string(log), password) {
		t.Errorf("the log holds a clear value:\n%s", log)
	}
}

func TestLimitsOnAnAgent(t *testing.T) {
	f := newFixture(t)
	refused := func(text, want string) {
		t.Helper()
		_, err := f.client.Submit(t.Context(), agent.Request{Op: agent.SQLQuery, Profile: "app", SQL: text}, 0)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	refused(strings.Repeat("x", 200<<10), "128 KiB")
	f.ends(f.submit(agent.SSHRun, ""), agent.Denied, "sql_query")
	for i := range 64 {
		f.submit(agent.SQLQuery, strconv.Itoa(i))
	}
	refused("one more", "pending already")
}
