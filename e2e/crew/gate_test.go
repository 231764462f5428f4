package crew

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/padlock-kit/padlock/pad"
)

// askGate calls one of the gate's tools as an MCP host would, and names the socket whether or not the runner does.
const askGate = `call() {
  printf '%s\n' '{"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": "2025-06-18"}}' \
    "{\"jsonrpc\": \"2.0\", \"id\": 2, \"method\": \"tools/call\", \"params\": $1}" |
    PADLOCK_GATE_SOCKET=/padlock/home/gate.sock padlock crew mcp | grep '"id":2'
}
call '{"name": "gate_profiles", "arguments": {}}'
call '{"name": "file_read", "arguments": {"profile": "notes", "path": "a.txt", "wait_seconds": 0}}'
`

func TestTheGateIsReachedOnlyIfAllowedAndStillDecides(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	dir, err := os.MkdirTemp("", "gate") // A socket's path must be short.
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	team.env = []string{"PADLOCK_GATE_DIR=" + dir, "PADLOCK_GATE_TOKEN=" + pad.NewSecret()}
	notes := t.TempDir()
	if err := os.WriteFile(filepath.Join(notes, "a.txt"), []byte("the notes' content\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	team.must("crew", "gate", "init")
	team.must("crew", "gate", "add", "file", "notes", "--root", notes)
	gate := team.command("crew", "gate", "run", "--headless")
	if err := gate.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = gate.Process.Signal(syscall.SIGTERM), gate.Wait() })
	team.until("the gate listens", func() bool {
		_, err := os.Stat(filepath.Join(dir, "agent", "gate.sock"))
		return err == nil
	})

	team.setUp(askGate)
	running := team.start()
	team.must("planner", "send", "--to", "crew", "--task", "shut", "-m", "x")
	if thread := team.next("shut"); strings.Contains(thread, "notes") || !strings.Contains(thread, `"isError":true`) {
		t.Errorf("the agent reached a gate that its owner had not allowed:\n%s", thread)
	}
	running.signal(syscall.SIGINT)

	team.setUp(askGate, "--gate")
	team.start()
	team.must("planner", "send", "--to", "crew", "--task", "open", "-m", "x")
	thread := team.next("open")
	contains(t, thread, `"notes"`, `"status":"pending"`)
	if strings.Contains(thread, "the notes' content") {
		t.Errorf("the agent read a file with no approval:\n%s", thread)
	}
}
