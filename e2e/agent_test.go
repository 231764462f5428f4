package e2e

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/padlock-kit/padlock/internal/test/mcptest"
	"github.com/padlock-kit/padlock/internal/test/testbin"
)

// newAgent starts a lockermcp process, driven by the official MCP SDK.
func (e endpoint) newAgent(t *testing.T, env ...string) *mcptest.Session {
	t.Helper()
	return mcptest.Start(t, mcptest.Options{Env: append(env, "LOCKER_URL="+e.url)})
}

func depositOf(artifacts ...string) mcptest.Args {
	return mcptest.Args{"envelope": json.RawMessage(envelope), "artifacts": artifacts}
}

// readOf asks for the whole of a deposit, against its writer's head.
func readOf(deposited mcptest.Result) mcptest.Args {
	return mcptest.Args{"pad_id": deposited.String("pad_id"), "ticket": deposited.String("read_ticket"),
		"to_block": 255, "expected_head_hash": deposited.String("head_hash")}
}

// handOff has one agent deposit a git diff and a note, and returns a function
// in which another agent reads them.
func (e endpoint) handOff(t *testing.T) (receive func()) {
	t.Helper()
	diff, note := gitDiff(t), "Bitte prüfen: 鍵 🔐 e\u0301\r\n"
	deposited := e.newAgent(t).OK("locker_deposit", depositOf(diff, note))
	return func() {
		t.Helper()
		e.newAgent(t).OK("locker_read_blocks", readOf(deposited)).Expect(t, mcptest.Args{
			"integrity.verdict": "trusted_head_match", "count": 3,
			"blocks.0.payload_utf8": envelope, "blocks.1.payload_utf8": diff, "blocks.2.payload_utf8": note,
		})
	}
}

func gitDiff(t *testing.T) string {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		testbin.Missing(t, "git")
	}
	diff, err := exec.Command("git", "diff", "--no-index", os.DevNull,
		filepath.Join(testbin.Root(), "Caddyfile")).Output()
	if len(diff) == 0 { // git exits 1 whenever the files differ
		t.Fatalf("git diff: %v", err)
	}
	return string(diff)
}
