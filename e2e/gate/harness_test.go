//go:build unix

// Package gate tests the approval gate as it is used: through padlock, an MCP
// client, a terminal and containers.
package gate

import (
	"bufio"
	"database/sql"
	"encoding/base64"
	"encoding/hex"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	_ "modernc.org/sqlite"

	"github.com/padlock-kit/padlock/internal/test/mcptest"
	"github.com/padlock-kit/padlock/internal/test/testbin"
)

// What is planted in the targets, and must never come out.
const (
	email    = "annabel.lee@example.org"
	card     = "4111111111111111"
	address  = "203.0.113.77"
	fullName = "Annabel Quillfeather"
	apiKey   = "ghp_" + "x7Kq2LmN9pR4sT6vW8yZ1aB3cD5eF0gH2jK4"
	password = "plain planted words"
	hubToken = "the-approvers-own-secret"
)

var planted = []string{email, card, address, fullName, apiKey, password, hubToken}

var usersTable = `CREATE TABLE users (id integer PRIMARY KEY, plan text, contact text, name text, note text);
	INSERT INTO users VALUES (1, 'free', '` + email + `', '` + fullName + `',
		'paid with ` + card + ` from ` + address + `'),
	(2, 'pro', 'bob@example.org', 'Bob',
		'key ` + apiKey + ` and ` + base64.StdEncoding.EncodeToString([]byte(email)) + `');`

type args = mcptest.Args

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantIn(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("want %q in:\n%s", part, text)
		}
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func checkNothingPlanted(t testing.TB, text string, more ...string) {
	t.Helper()
	for _, value := range slices.Concat(planted, more) {
		raw := []byte(value)
		for _, form := range []string{value, hex.EncodeToString(raw), base64.RawStdEncoding.EncodeToString(raw),
			url.QueryEscape(value), url.PathEscape(value)} {
			if at := strings.Index(strings.ToLower(text), strings.ToLower(form)); at >= 0 {
				t.Errorf("%q came out: …%s", value, text[max(at-80, 0):at+len(form)])
			}
		}
	}
}

// gate is an initialised gate. When the test ends, all that agents, approvers
// and the log were told is searched for the planted values.
type gate struct {
	*testing.T
	dir, work string
	seen      strings.Builder
	secrets   []string // planted besides the usual
}

func newGate(t *testing.T) *gate {
	t.Parallel()
	g := &gate{T: t, dir: t.TempDir(), work: t.TempDir()}
	wantIn(t, g.ok("init"), "kept from mistakes, not confined")
	t.Cleanup(func() {
		log, _ := os.ReadFile(g.auditLog())
		checkNothingPlanted(t, g.seen.String()+string(log), g.secrets...)
	})
	return g
}

func (g *gate) auditLog() string { return filepath.Join(g.dir, "console", "audit.jsonl") }

func (g *gate) command(arguments ...string) *exec.Cmd {
	cmd := exec.Command(testbin.Path(g, "padlock"), append([]string{"gate"}, arguments...)...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "PADLOCK_") })
	cmd.Env, cmd.Dir = append(cmd.Env, "PADLOCK_GATE_DIR="+g.dir, "PADLOCK_GATE_TOKEN="+hubToken), g.work
	return cmd
}

func (g *gate) expect(code int, cmd *exec.Cmd) string {
	g.Helper()
	output, _ := cmd.CombinedOutput()
	g.seen.Write(output)
	if got := cmd.ProcessState.ExitCode(); got != code {
		g.Fatalf("%s exited %d, want %d:\n%s", cmd.Args[1:], got, code, output)
	}
	return string(output)
}

func (g *gate) ok(arguments ...string) string {
	g.Helper()
	return g.expect(0, g.command(arguments...))
}

// start runs a server until it is ready, and returns a function that ends it with a signal.
func (g *gate) start(arguments ...string) (stop func(syscall.Signal)) {
	g.Helper()
	cmd := g.command(arguments...)
	stderr, err := cmd.StderrPipe()
	must(g, err)
	must(g, cmd.Start())
	wait := sync.OnceFunc(func() { _, _ = io.Copy(io.Discard, stderr); _ = cmd.Wait() })
	stop = func(signal syscall.Signal) { _ = cmd.Process.Signal(signal); wait() }
	g.Cleanup(func() { stop(syscall.SIGTERM) })
	line, _ := bufio.NewReader(stderr).ReadString('\n')
	wantIn(g, line, "is ready")
	return stop
}

func createUsers(t *testing.T, path string) *sql.DB {
	db, err := sql.Open("sqlite", path+"?_pragma=busy_timeout(10000)")
	must(t, err)
	t.Cleanup(func() { db.Close() })
	_, err = db.Exec(usersTable)
	must(t, err)
	return db
}

func (g *gate) addSQLite() *sql.DB {
	db := createUsers(g.T, filepath.Join(g.work, "app.db"))
	g.ok("add", "sql", "app", "--dsn", "sqlite:app.db", "--sensitive", "users.name")
	return db
}

func planOf(t *testing.T, db *sql.DB) (plan string) {
	must(t, db.QueryRow("SELECT plan FROM users WHERE id = 1").Scan(&plan))
	return plan
}

// agent is one MCP connection.
type agent struct {
	*gate
	session *mcptest.Session
}

func (g *gate) connect() agent {
	return agent{
		g, mcptest.Start(g, mcptest.Options{
			Args: []string{"--tools", "gate"}, Env: []string{"PADLOCK_GATE_DIR=" + g.dir},
		}),
	}
}

func (a agent) call(status, tool string, arguments args) mcptest.Result {
	a.Helper()
	result := a.session.Call(tool, arguments)
	a.seen.WriteString(result.Text)
	if result.String("status") != status || result.IsError != (status == "denied" || status == "failed") {
		a.Fatalf("%s %v: want %s, got %s", tool, arguments, status, result.Text)
	}
	return result
}

// ask makes a request that must wait for a person, and returns its ticket.
func (a agent) ask(tool string, arguments args) string {
	a.Helper()
	arguments["wait_seconds"] = 0
	ticket := a.call("pending", tool, arguments).String("ticket")
	eventually(a, "the ticket to reach the hub", func() bool {
		return strings.Contains(a.call("pending", "gate_result", args{"ticket": ticket, "wait_seconds": 0}).Text,
			"person's approval")
	})
	return ticket
}

func (a agent) collect(status, ticket string) mcptest.Result {
	a.Helper()
	return a.call(status, "gate_result", args{"ticket": ticket})
}

// approved makes a request that must wait for a person, and approves it at a headless hub.
func (a agent) approved(tool string, arguments args) mcptest.Result {
	a.Helper()
	ticket := a.ask(tool, arguments)
	wantIn(a, a.ok("pending", "--json"), `"id": "`+ticket+`"`)
	a.ok("approve", ticket)
	return a.collect("done", ticket)
}
