//go:build unix

package gate

import (
	"bytes"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/padlock-kit/padlock/internal/test/testtmux"
)

// terminal is the gate's screen.
type terminal struct{ testtmux.Terminal }

func newTerminal(t *testing.T, program *exec.Cmd) terminal {
	return terminal{testtmux.Start(t, program, 100, 30)}
}

// answer presses keys once the screen shows a ticket and takes an answer to it.
func (term terminal) answer(ticket string, keys ...string) {
	term.Shows(ticket + ", from agent")
	term.Shows("Approve?")
	term.Press(keys...)
}

func TestScreen(t *testing.T) {
	g := newGate(t)
	db := g.addSQLite()
	wantIn(t, g.expect(2, g.command("run")), "needs a terminal")
	term := newTerminal(t, g.command("run"))
	term.Shows("mode: auto")
	a := g.connect()

	write := a.ask("sql_execute", args{
		"profile": "app", "sql": "UPDATE users SET plan = 'team' WHERE contact = '" + email + "'",
	})
	g.seen.WriteString(term.Shows("WHERE contact = '⟦email:"))
	wantIn(t, g.expect(2, g.command("approve", write)), "takes answers only there")
	if planOf(t, db) != "free" {
		t.Fatal("the write did not wait")
	}
	term.answer(write, "y")
	a.collect("done", write)
	if planOf(t, db) != "team" {
		t.Fatal("the approved write did not run")
	}

	read := args{"profile": "app", "sql": "SELECT count(*) FROM users"}
	a.call("done", "sql_query", read)
	term.Press("BTab")
	term.Shows("mode: manual")
	ticket := a.ask("sql_query", read)
	term.answer(ticket, "n")
	a.collect("denied", ticket)
	term.Press("BTab")
	term.Shows("mode: auto")

	term.Press("q")
	eventually(t, "the gate to stop", term.HasEnded)
	wantIn(t, a.call("failed", "sql_query", read).Text, "not running")
	wantIn(t, g.ok("audit"), "approved by screen", "denied by screen")
}

func TestHeadlessNeedsItsSecret(t *testing.T) {
	g := newGate(t)
	db := g.addSQLite()
	with := func(token string, arguments ...string) *exec.Cmd {
		cmd := g.command(arguments...)
		cmd.Env = append(cmd.Env, "PADLOCK_GATE_TOKEN="+token)
		return cmd
	}
	wantIn(t, g.expect(2, with("", "run", "--headless")), "PADLOCK_GATE_TOKEN")
	stop := g.start("run", "--headless")
	wantIn(t, g.expect(2, g.command("run", "--headless")), "already running")
	wantIn(t, g.ok("pending", "--json"), "[]")
	a := g.connect()
	ticket := a.ask("sql_execute", args{"profile": "app", "sql": "UPDATE users SET plan = plan || '+'"})
	for _, command := range [][]string{{"pending"}, {"approve", ticket}, {"deny", ticket}} {
		g.expect(2, with("", command...))
		g.expect(1, with("a guess", command...))
	}
	g.ok("approve", ticket)
	g.expect(2, g.command("approve", ticket))
	a.collect("done", ticket)
	a.collect("done", ticket)
	if plan := planOf(t, db); plan != "free+" {
		t.Errorf("the plan is %q", plan)
	}
	must(t, filepath.WalkDir(g.dir, func(path string, entry fs.DirEntry, err error) error {
		if content, _ := os.ReadFile(path); bytes.Contains(content, []byte(hubToken)) {
			t.Errorf("%s holds the hub's secret", path)
		}
		return err
	}))

	// The console of a killed hub goes too, and the next hub starts its own.
	stop(syscall.SIGKILL)
	g.start("run", "--headless")
	a.approved("sql_query", args{"profile": "app", "sql": "SELECT 1"})

	log, err := os.ReadFile(g.auditLog())
	must(t, err)
	lastLine := bytes.LastIndexByte(log[:len(log)-1], '\n') + 1
	for _, altered := range [][]byte{bytes.Replace(log, []byte("UPDATE"), []byte("SELECT"), 1), log[:lastLine]} {
		must(t, os.WriteFile(g.auditLog(), altered, 0o600))
		wantIn(t, g.expect(1, g.command("audit")), "has been altered")
	}
}

func TestACrashNeverRunsAPlanTwice(t *testing.T) {
	g := newGate(t)
	var posts atomic.Int32
	api := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			posts.Add(1)
			<-r.Context().Done()
		}
	}))
	defer api.Close()
	g.ok("add", "http", "api", "--url", api.URL, "--method", "GET,POST")
	stopConsole := g.start("console")
	g.start("run", "--headless")
	a := g.connect()
	running := a.ask("http_request", args{"profile": "api", "method": "POST", "path": "/pay"})
	waiting := a.ask("http_request", args{"profile": "api", "method": "POST", "path": "/refund"})
	g.ok("approve", running)
	eventually(t, "the request to arrive", func() bool { return posts.Load() == 1 })

	stopConsole(syscall.SIGKILL)
	g.start("console")
	wantIn(t, a.collect("failed", running).Text, "will not run again")
	a.collect("denied", waiting)
	eventually(t, "the tickets to be withdrawn", func() bool {
		return strings.TrimSpace(g.ok("pending", "--json")) == "[]"
	})
	a.approved("http_request", args{"profile": "api", "path": "/"})
	if posts.Load() != 1 {
		t.Errorf("the target got %d writes", posts.Load())
	}
	g.ok("audit")
}
