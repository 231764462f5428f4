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

	"github.com/padlock-kit/padlock/internal/test/testbin"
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
