package console_test

import (
	"context"
	"errors"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/padlock-kit/padlock/gate/agent"
	"github.com/padlock-kit/padlock/gate/internal/console"
	"github.com/padlock-kit/padlock/gate/internal/folder"
	"github.com/padlock-kit/padlock/gate/internal/hub"
	"github.com/padlock-kit/padlock/gate/internal/profile"
	"github.com/padlock-kit/padlock/gate/internal/source"
	"github.com/padlock-kit/padlock/gate/internal/ticket"
	"github.com/padlock-kit/padlock/gate/internal/wire"
)

const password, surname = "planted-pass-phrase", "Quillfeather"

// echo is a target that returns its statement, and counts its contacts. The first
// word of a statement can choose another behaviour.
type echo struct{ f *fixture }

func (*echo) Flags(*pflag.FlagSet) {}

func (*echo) Probe(context.Context) (source.Findings, error) {
	return source.Findings{Secret: password}, nil
}

func (*echo) Check(secret string) (source.Target, error) {
	return source.Target{Label: "echo", Credentials: []string{secret}}, nil
}

func (e *echo) Plan(env source.Env, request agent.Request) (source.Plan, error) {
	plan := source.Plan{Risk: source.Read, Action: request.SQL}
	if request.Op == agent.SQLExecute {
		plan.Risk = source.Write
	}
	word, rest, _ := strings.Cut(request.SQL, " ")
	var given source.Given
	switch word {
	case "sort":
		plan.Ask = "it sorts"
	case "estimated":
		plan.Estimate = func() *source.Estimate { return &source.Estimate{Rows: 4096} }
	case "find":
		var err error
		if given, err = env.Resolve(rest); err != nil {
			return plan, err
		}
	}
	plan.Inspect = func(context.Context) (string, error) {
		e.f.inspections.Add(1)
		if word == "dodge" {
			return "it dodges the mask", nil
		} else if rest == "badly" {
			return "", errors.New("no such table")
		}
		return "", nil
	}
	plan.Run = func(_ context.Context, out *source.Output) error {
		e.f.runs.Add(1)
		switch word {
		case "fail":
			return errors.New("bad login " + env.Secret + " for ann@example.org")
		case "slow":
			select {
			case e.f.slow <- request.SQL:
			case <-e.f.Context().Done():
			}
		case "column":
			out.Row(source.Text(surname).Hidden().From("staff.surname"))
		case "find":
			e.f.found.Store(&given.Value)
			return errors.New("no row has " + given.Value)
		}
		out.Line(request.SQL)
		return nil
	}
	return plan, nil
}

type fixture struct {
	*testing.T
	store             profile.Store
	client            *agent.Client
	hub               *hub.Hub
	stopConsole       func()
	runs, inspections atomic.Int32
	slow              chan string // a slow statement runs until it is taken from here
	found             atomic.Pointer[string]
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newFixture has a console with the profile "app", and no hub yet.
func newFixture(t *testing.T) *fixture {
	t.Parallel()
	f := &fixture{T: t, slow: make(chan string)}
	kind := source.Kind{
		Name: "echo", Ops: []agent.Op{agent.SQLQuery, agent.SQLExecute}, New: func() source.Source { return &echo{f} },
	}
	// The folder is too deep for a socket's address.
	dir := folder.Dir(t.TempDir() + "/" + strings.Repeat("deep", 20))
	f.store = profile.Store{Dir: dir, Kinds: []source.Kind{kind}, SystemPolicy: string(dir) + "/managed.toml"}
	_, err := dir.Init()
	must(t, err)
	_, err = f.store.Add(t.Context(), profile.Draft{Name: "app", Kind: kind, Source: kind.New()})
	must(t, err)
	f.startConsole()
	f.reconnect()
	return f
}

func (f *fixture) socket() string { return string(f.store.Dir) + "/agent/gate.sock" }
func (f *fixture) reconnect()     { f.client = agent.NewClient(f.socket()) }

func (f *fixture) serve(serve func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- serve(ctx) }()
	stop = sync.OnceFunc(func() { cancel(); must(f, <-ended) })
	f.Cleanup(stop)
	return stop
}

func (f *fixture) startConsole() {
	c, err := console.Open(f.store, f.socket())
	must(f, err)
	f.stopConsole = f.serve(c.Serve)
}

func (f *fixture) startHub() (stop func()) {
	var err error
	f.hub, err = hub.Open(hub.Config{Dir: f.store.Dir, Mode: profile.Auto})
	must(f, err)
	return f.serve(f.hub.Serve)
}

type signedDecision = ticket.Signed[ticket.Decision]

// startStandIn puts answer in the hub's place.
func (f *fixture) startStandIn(answer func(ticket.Ticket) (signedDecision, error)) {
	listener, err := wire.Listen(f.store.Dir.HubSocket(), 0o600)
	must(f, err)
	mux := http.NewServeMux()
	ticket.DecideRoute.Handle(mux, func(_ context.Context, asked ticket.Signed[ticket.Ticket]) (signedDecision, error) {
		return answer(asked.Body)
	})
	f.serve(func(ctx context.Context) error { return wire.Serve(ctx, listener, mux) })
}

func (f *fixture) manage(policy string) {
	must(f, os.WriteFile(f.store.SystemPolicy, []byte(policy), 0o600))
}

func (f *fixture) submit(op agent.Op, text string) string {
	f.Helper()
	reply, err := f.client.Submit(f.Context(), agent.Request{Op: op, Profile: "app", SQL: text, Pseudonym: text}, 0)
	must(f, err)
	return reply.Ticket
}

// ends waits for a ticket's end, and checks its status and a part of its message or text.
func (f *fixture) ends(id string, status agent.Status, part string) agent.Reply {
	f.Helper()
	reply, err := f.client.Collect(f.Context(), id, 30*time.Second)
	must(f, err)
	if reply.Status != status || !strings.Contains(reply.Message+reply.Text, part) {
		f.Fatalf("got %+v, want %s with %q", reply, status, part)
	}
	return reply
}

// answer waits for a ticket to reach the person, checks a part of why, and answers it.
func (f *fixture) answer(id string, approved bool, why string) ticket.Ticket {
	f.Helper()
	asked := f.pending(id, why)
	must(f, f.hub.Answer(asked.Binding, ticket.ByScreen, hub.Answer{Approve: approved}))
	return asked
}

func (f *fixture) pending(id, why string) ticket.Ticket {
	f.Helper()
	for {
		for _, asked := range f.hub.State().Pending {
			if asked.ID != id {
				continue
			}
			if !strings.Contains(strings.Join(asked.Reasons, "; "), why) {
				f.Fatalf("asked because %q, want %q", asked.Reasons, why)
			}
			return asked
		}
		select {
		case <-f.hub.Changed():
		case <-time.After(30 * time.Second):
			f.Fatalf("%s never reached the person", id)
		}
	}
}

func (f *fixture) connect() {
	f.Helper()
	id := f.submit(agent.SQLQuery, "first")
	f.answer(id, true, "connection")
	f.ends(id, agent.Done, "first")
}

func (f *fixture) ran(want int32) {
	f.Helper()
	if got := f.runs.Load(); got != want {
		f.Errorf("the target ran %d plans, want %d", got, want)
	}
}
