package task_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/internal/test/gittest"
	"github.com/padlock-kit/padlock/internal/test/testbin"
	"github.com/padlock-kit/padlock/internal/test/testdaemon"
)

// team is a daemon, a shared repository, and the keys of those who may sign.
type team struct {
	t       *testing.T
	daemon  *testdaemon.Daemon
	origin  gittest.Repo
	signers string
}

// agent runs the real padlock in a clone of its own, with a key of its own.
type agent struct {
	gittest.Repo
	t   *testing.T
	env []string
}

func newTeam(t *testing.T, daemonSettings ...string) team {
	if _, err := exec.LookPath("ssh-keygen"); err != nil {
		testbin.Missing(t, "ssh-keygen")
	}
	return team{
		t, testdaemon.Start(t, daemonSettings...), gittest.New(t, "--bare"),
		filepath.Join(t.TempDir(), "allowed_signers"),
	}
}

// hire makes an agent whose key the allowed signers list under this name.
func (m team) hire(name string) agent {
	home := m.t.TempDir()
	key := filepath.Join(home, "key")
	if out, err := exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key).CombinedOutput(); err != nil {
		m.t.Fatalf("ssh-keygen: %v\n%s", err, out)
	}
	listed, _ := os.ReadFile(m.signers) // absent until the first agent
	if err := os.WriteFile(m.signers, []byte(string(listed)+name+" "+read(m.t, key+".pub")), 0o600); err != nil {
		m.t.Fatal(err)
	}
	a := agent{Repo: gittest.New(m.t), t: m.t, env: []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + home, "LOCKER_URL=" + m.daemon.URL,
		"PADLOCK_SIGN_KEY=" + key, "PADLOCK_ALLOWED_SIGNERS=" + m.signers,
	}}
	a.Git("remote", "add", "origin", "https://bot:remote-password@example.com/app.git")
	a.Git("config", "url."+m.origin.Dir+".insteadOf", "https://bot:remote-password@example.com/app.git")
	return a
}

func (a agent) command(args ...string) *exec.Cmd {
	cmd := exec.Command(testbin.Path(a.t, "padlock"), args...)
	cmd.Dir, cmd.Env = a.Dir, a.env
	return cmd
}

// with returns the agent with more variables set.
func (a agent) with(variables ...string) agent {
	a.env = slices.Concat(a.env, variables)
	return a
}

// assignSelf commits a project, and sends the agent a task to change its folder src.
func (a agent) assignSelf(flags ...string) (link string) {
	a.Commit(files{"src/add.sh": subtracting, "README": taskText, ".gitignore": "*.log\n.env\n"})
	link, _ = a.padlock(0, append([]string{"send", "--task", "mend-addition", "--from", "solo", "--to", "solo",
		"--allow-path", "src", "README"}, flags...)...)
	return link
}

// padlock runs the program, wants this exit code, and returns what it printed.
func (a agent) padlock(exitCode int, args ...string) (stdout, stderr string) {
	a.t.Helper()
	cmd := a.command(args...)
	var out, notes bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &notes
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != exitCode {
		a.t.Fatalf("padlock %s: %v, want exit %d\n%s%s", args[0], err, exitCode, &out, &notes)
	}
	return strings.TrimSpace(out.String()), notes.String()
}

type files = map[string]string

// push commits files on a new branch from main, and shares it.
func (a agent) push(branch string, changes files) string {
	a.Git("fetch", "origin")
	a.Git("switch", "--create", branch, "origin/main")
	commit := a.Commit(changes)
	a.Git("push", "origin", branch)
	return commit
}

func read(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func expectText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

const lockFile = "pinned 1\n"
