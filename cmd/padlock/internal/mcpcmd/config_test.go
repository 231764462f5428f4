package mcpcmd_test

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/pelletier/go-toml/v2"

	"github.com/padlock-kit/padlock/internal/test/mcptest"
	"github.com/padlock-kit/padlock/internal/test/testbin"
	"github.com/padlock-kit/padlock/internal/test/testdaemon"
	"github.com/padlock-kit/padlock/internal/test/testmember"
)

type server struct {
	Args    []string
	Env     map[string]string
	EnvVars []string `toml:"env_vars"`
}

func configFor(t *testing.T, home string, args ...string) server {
	t.Helper()
	cmd := exec.Command(testbin.Path(t, "padlock"), append([]string{"mcp", "config"}, args...)...)
	cmd.Dir, cmd.Env = home, []string{
		"HOME=" + home, "LOCKER_URL=https://pads.example", "LOCKER_CREATE_TOKEN=hush", "PADLOCK_SIGN_KEY=agent",
		"PADLOCK_ENCRYPT=true", "PADLOCK_ALLOWED_SIGNERS=team", "PADLOCK_STATE_DIR=~/state", "PADLOCK_GATE_DIR=~/gate",
	}
	text, err := cmd.CombinedOutput()
	if err != nil || strings.Contains(string(text), "hush") {
		t.Fatalf("%v: %s", err, text)
	}
	decode, start := json.Unmarshal, "\n{"
	if args[0] == "codex" {
		decode, start = toml.Unmarshal, "\n["
	}
	var config map[string]map[string]server
	if err := decode(text[strings.Index(string(text), start):], &config); err != nil {
		t.Fatalf("%v: %s", err, text)
	}
	for _, servers := range config {
		return servers["padlock"]
	}
	return server{}
}

func TestEveryHostGetsTheSettingsInForce(t *testing.T) {
	home, _ := filepath.EvalSymlinks(t.TempDir())
	for host, token := range map[string]string{
		"claude-code": "${LOCKER_CREATE_TOKEN:-}", "codex": "", "cursor": "${env:LOCKER_CREATE_TOKEN}",
	} {
		got := configFor(t, home, host, "--max-age", "1d", "--identity", "/a", "--identity", "/b")
		for name, want := range map[string]string{
			"PADLOCK_SIGN_KEY": "agent", "PADLOCK_ENCRYPT": "true", "PADLOCK_ALLOWED_SIGNERS": home + "/team",
			"PADLOCK_STATE_DIR": home + "/state", "PADLOCK_GATE_DIR": home + "/gate", "PADLOCK_MAX_AGE": "24h0m0s",
			"LOCKER_CREATE_TOKEN": token,
		} {
			if got.Env[name] != want {
				t.Errorf("%s: %s is %q, want %q", host, name, got.Env[name], want)
			}
		}
		if !slices.Equal(got.Args, []string{"--identity", "/a", "--identity", "/b"}) {
			t.Errorf("%s: the arguments are %q", host, got.Args)
		}
	}
}

func TestCodexPassesOnEveryVariableThatTheServerReads(t *testing.T) {
	help, err := exec.Command(testbin.Path(t, "lockermcp"), "--help").Output()
	if err != nil {
		t.Fatal(err)
	}
	got := configFor(t, t.TempDir(), "codex")
	for _, match := range regexp.MustCompile(`\[\$(\w+)\]`).FindAllStringSubmatch(string(help)+"[$SSH_AUTH_SOCK]", -1) {
		if name := match[1]; slices.Contains(got.EnvVars, name) == (got.Env[name] != "") {
			t.Errorf("%s should be in either env or env_vars: %+v", name, got)
		}
	}
	other := configFor(t, t.TempDir(), "codex", "--url", "https://other.example")
	if slices.Contains(other.EnvVars, "LOCKER_CREATE_TOKEN") {
		t.Error("one daemon's token would go to another")
	}
}

func TestAJoinedUserGetsTheTasksToolset(t *testing.T) {
	url := testdaemon.Start(t).URL
	user := testmember.Join(t, url, "worker").With("LOCKER_URL=")
	configOf := func(m testmember.Member, args ...string) (server, string) {
		text, _ := m.Padlock(0, append([]string{"mcp", "config", "claude-code"}, args...)...)
		var config map[string]map[string]server
		if err := json.Unmarshal([]byte(text), &config); err != nil {
			t.Fatal(err)
		}
		return config["mcpServers"]["padlock"], text
	}
	const checks = "go test ./...; sh -c 'a; b'"
	got, _ := configOf(user, "--checks", "go test ./...\r\n", "--checks", `sh -c "a; b";`, "--accept-from", "planner")
	options := mcptest.Options{Args: got.Args, Env: []string{"HOME=" + user.Home}}
	for name, value := range got.Env {
		options.Env = append(options.Env, name+"="+value)
	}
	session := mcptest.Start(t, options)
	session.OK("task_status", nil).Expect(t, mcptest.Args{"you": "worker"})
	if !strings.HasSuffix(session.InitializeResult().Instructions, checks) {
		t.Errorf("the server does not allow %s: %+v", checks, got)
	}
	if got, _ := configOf(user, "--tools", "files"); !slices.Equal(got.Args, []string{"--tools", "files"}) {
		t.Errorf("the chosen toolsets became %q", got.Args)
	}
	user.Padlock(2, "mcp", "config", "--checks", "go test | tee log")

	secret, _ := user.Padlock(0, "members", "export")
	got, text := configOf(testmember.New(t, "", "PADLOCK_MEMBER="+secret))
	if got.Env["PADLOCK_MEMBER"] != "${PADLOCK_MEMBER:-}" || got.Env["LOCKER_URL"] != url ||
		strings.Contains(text, secret) {
		t.Errorf("an exported membership gives %s", text)
	}
}
