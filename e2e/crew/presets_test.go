package crew

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// This shows what each preset's program is given. It cannot show that the vendor's own program accepts that.
func TestEachPresetGetsItsPromptItsToolsAndOnlyItsOwnModel(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	team.env = []string{"ANTHROPIC_API_KEY=real-key-1", "OPENAI_API_KEY=real-key-2", "GEMINI_API_KEY=real-key-3"}
	for agent, want := range map[string][]string{
		"claude": {"\n--mcp-config\n/padlock/home/mcp.json\n", "ANTHROPIC_BASE_URL=http://127.0.0.1:7070/"},
		"codex": {
			"\nmodel_providers.crew.base_url=\"http://127.0.0.1:7070/",
			"\nmcp_servers.padlock.args=[\"crew\",\"mcp\"]\n",
		},
		"gemini": {"\nyolo\n", "GOOGLE_GEMINI_BASE_URL=http://127.0.0.1:7070/"},
	} {
		team.setUp(agent)
		running, saved := team.start(), t.TempDir()
		team.must("planner", "send", "--to", "crew", "--task", agent, "-m", "Tidy up.")
		thread := team.must("planner", "status", agent, "--wait=60s", "--out", saved)
		started, _ := os.ReadFile(filepath.Join(saved, "started.txt"))
		contains(t, string(started), append(want, "You are the dev", "Tidy up.", `"args": ["crew", "mcp"]`)...)
		if strings.Count(string(started), "_BASE_URL=") != 1 || strings.Contains(string(started), "real-key") {
			t.Errorf("%s was given:\n%s", agent, started)
		}
		if agent == "claude" {
			contains(t, thread, "DONE", "| Looking.\n", `| > Bash {"command": "ls"}`)
			team.must("planner", "send", "--to", "crew", "--task", "hard", "-m", "Give up.")
			contains(t, team.next("hard"), "FAILED", "ended with no result")
		}
		running.signal(syscall.SIGINT)
	}
}
