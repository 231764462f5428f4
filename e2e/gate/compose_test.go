//go:build unix && compose

package gate

import (
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/padlock-kit/padlock/internal/test/testbin"
)

// TestStackGate follows the steps of docs/gate.md.
func TestStackGate(t *testing.T) {
	g := newGate(t)
	project := "padlock-test-" + strings.ToLower(rand.Text()[:8])
	sources := t.TempDir()
	db := createUsers(t, filepath.Join(sources, "app.db"))
	must(t, os.Chmod(sources, 0o777))
	must(t, os.Chmod(g.work, 0o777))
	must(t, os.Chmod(filepath.Join(sources, "app.db"), 0o666))
	command := func(program string, arguments ...string) *exec.Cmd {
		cmd := exec.Command(program, arguments...)
		cmd.Dir = testbin.Root()
		cmd.Env = append(os.Environ(), "PADLOCK_TAG=e2e", "PADLOCK_GATE_SOURCES="+sources,
			"PADLOCK_GATE_PROJECT="+g.work)
		return cmd
	}
	compose := func(arguments ...string) *exec.Cmd {
		return command("docker",
			append([]string{"compose", "--project-name", project, "--file", "deploy/gate.yml"}, arguments...)...)
	}
	g.expect(0, command("sh", "deploy/build-images.sh", "tools"))
	t.Cleanup(func() { g.expect(0, compose("--profile", "*", "down", "--volumes", "--remove-orphans", "--timeout=0")) })
	g.expect(0, compose("run", "--rm", "admin", "init"))
	g.expect(0, compose("run", "--rm", "console", "gate", "add", "sql", "app", "--dsn", "sqlite:/sources/app.db",
		"--sensitive", "name"))
	g.expect(0, compose("up", "--detach", "--no-build"))
	term := newTerminal(t, compose("attach", "hub"))
	term.Shows("mode: auto")

	container := project + "-mcp"
	client := sdk.NewClient(&sdk.Implementation{Name: "test"}, nil)
	session, err := client.Connect(t.Context(), &sdk.CommandTransport{
		Command: compose("run", "--rm", "-T", "--name", container, "agent"),
	}, nil)
	must(t, err)
	defer session.Close()
	call := func(tool string, arguments args) (ticket, text string) {
		result, err := session.CallTool(t.Context(), &sdk.CallToolParams{Name: tool, Arguments: arguments})
		must(t, err)
		text = result.Content[0].(*sdk.TextContent).Text
		g.seen.WriteString(text)
		_, ticket, _ = strings.Cut(text, `"ticket":"`)
		ticket, _, _ = strings.Cut(ticket, `"`)
		return ticket, text
	}
	ticket, _ := call("sql_execute", args{"profile": "app", "sql": "UPDATE users SET plan = 'team'", "wait_seconds": 0})
	term.Shows(ticket)

	inAgent := func(arguments ...string) *exec.Cmd {
		return command("docker",
			append([]string{"exec", "--env", "PADLOCK_GATE_TOKEN=x", container, "padlock", "gate"}, arguments...)...)
	}
	for _, dir := range []string{"/data/gate", "/run/gate", "/run", "/project"} {
		wantIn(t, g.expect(2, inAgent("list", "--dir", dir)), "no gate is set up")
		wantIn(t, g.expect(2, inAgent("approve", ticket, "--dir", dir)), "hub is not running")
	}
	checkHolds(g, container, "none", "/project=true", "/run/gate=false")
	checkHolds(g, project+"-hub-1", "none", "/data/gate/hub=true", "/data/gate/link=true")
	shared := filepath.Join(t.TempDir(), "shared")
	g.expect(0, command("docker", "cp", container+":/run/gate", shared))
	if files, err := os.ReadDir(shared); err != nil || len(files) > 0 {
		t.Errorf("besides the socket, the agent's volume holds %v (%v)", files, err)
	}
	if planOf(t, db) != "free" {
		t.Fatal("the write did not wait")
	}

	term.Shows("Approve?")
	term.Press("y")
	_, text := call("gate_result", args{"ticket": ticket})
	wantIn(t, text, `"status":"done"`)
	_, text = call("sql_query", args{"profile": "app", "sql": "SELECT * FROM users"})
	wantIn(t, text, `"team"`, "⟦email:")
	wantIn(t, g.expect(0, compose("run", "--rm", "admin", "audit")), "approved by screen", "vouches for 6")
}

// checkHolds checks a container's network, and all of its mounts as "target=writable".
func checkHolds(g *gate, container, network string, mounts ...string) {
	const format = "{{.HostConfig.NetworkMode}} {{range .Mounts}}{{.Destination}}={{.RW}} {{end}}"
	found := g.expect(0, exec.Command("docker", "inspect", "--format", format, container))
	wantIn(g, found, append(mounts, network+" ")...)
	if len(strings.Fields(found)) != len(mounts)+1 {
		g.Errorf("%s has more than it should: %s", container, found)
	}
}
