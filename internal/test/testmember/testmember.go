// Package testmember gives a test members of a daemon, each with a home folder of its own.
package testmember

import (
	"bytes"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/internal/test/mcptest"
	"github.com/padlock-kit/padlock/internal/test/testbin"
)

// Member is a user who runs the real programs.
type Member struct {
	Home string
	// Dir is the folder in which the programs run.
	Dir string
	Env []string

	t testing.TB
}

// New returns a user of the daemon at url who has not joined yet. Each variable is "NAME=value".
func New(t testing.TB, url string, variables ...string) Member {
	home := t.TempDir()
	return Member{Home: home, Dir: t.TempDir(), t: t, Env: append([]string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + home, "LOCKER_URL=" + url, "GIT_CONFIG_NOSYSTEM=1",
	}, variables...)}
}

// Join returns a user who has joined under a name, or with an invitation.
func Join(t testing.TB, url, name string, variables ...string) Member {
	t.Helper()
	m := New(t, url, variables...)
	m.Padlock(0, "join", name)
	return m
}

// With returns the same user with more variables set.
func (m Member) With(variables ...string) Member {
	m.Env = slices.Concat(m.Env, variables)
	return m
}

// In returns the same user in another folder.
func (m Member) In(dir string) Member {
	m.Dir = dir
	return m
}

// Command prepares padlock.
func (m Member) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(testbin.Path(m.t, "padlock"), args...)
	cmd.Dir, cmd.Env = m.Dir, m.Env
	return cmd
}

// Padlock runs padlock, wants this exit code, and returns what it printed.
func (m Member) Padlock(exitCode int, args ...string) (stdout, stderr string) {
	m.t.Helper()
	cmd := m.Command(args...)
	var out, notes bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &notes
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != exitCode {
		m.t.Fatalf("padlock %q: %v, want exit %d\n%s%s", args, err, exitCode, &out, &notes)
	}
	return strings.TrimSpace(out.String()), notes.String()
}

// Server says how to start the user's lockermcp, with the tasks toolset.
func (m Member) Server() mcptest.Options {
	return mcptest.Options{Env: append([]string{"LOCKER_TOOLS=tasks"}, m.Env...), Dir: m.Dir}
}

// Serve starts that server.
func (m Member) Serve() *mcptest.Session {
	m.t.Helper()
	return mcptest.Start(m.t, m.Server())
}
