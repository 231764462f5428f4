package viewer_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/internal/test/gittest"
	"github.com/padlock-kit/padlock/internal/test/testbin"
)

// user runs padlock with a home folder of its own.
type user struct {
	t              testing.TB
	url, home, dir string
}

func (h host) user() user { return user{h.t, h.URL(), h.t.TempDir(), h.t.TempDir()} }

func (h host) member(name string) user {
	u := h.user()
	u.run("join", name)
	return u
}

func (u user) in(dir string) user {
	u.dir = dir
	return u
}

func (u user) command(args ...string) *exec.Cmd {
	cmd := exec.Command(testbin.Path(u.t, "padlock"), args...)
	cmd.Dir, cmd.Stderr = u.dir, u.t.Output()
	cmd.Env = append(gittest.Environ(), "LOCKER_URL="+u.url, "HOME="+u.home, "XDG_STATE_HOME="+u.home)
	return cmd
}

func (u user) run(args ...string) string {
	u.t.Helper()
	return strings.TrimSpace(string(must(u.command(args...).Output())(u.t)))
}

// send sends a text, and returns its link.
func (u user) send(text string, flags ...string) string {
	u.t.Helper()
	cmd := u.command(append([]string{"send"}, flags...)...)
	cmd.Stdin = strings.NewReader(text)
	return strings.TrimSpace(string(must(cmd.Output())(u.t)))
}

// open starts 'padlock open', which must end cleanly when it is interrupted, and returns its address.
func (u user) open(args ...string) string {
	u.t.Helper()
	cmd := u.command(append([]string{"open"}, args...)...)
	out := must(cmd.StdoutPipe())(u.t)
	check(u.t, cmd.Start())
	u.t.Cleanup(func() {
		_ = cmd.Process.Signal(os.Interrupt)
		if err := cmd.Wait(); err != nil {
			u.t.Errorf("padlock open ended with %v", err)
		}
	})
	return strings.TrimSpace(must(bufio.NewReader(out).ReadString('\n'))(u.t))
}

const sessionSource = `package auth

import "time"

// Session is one user's sign-in.
type Session struct {
	User      string
	ExpiresAt time.Time
}

// Valid reports whether the session can still be used.
func (s *Session) Valid(now time.Time) bool {
	return now.After(s.ExpiresAt)
}
`

// testScript stands for a project's tests. It prints a long log, and passes once Valid is mended.
const testScript = `#!/bin/sh
for i in $(seq 1 60); do printf '=== RUN   TestLogin/case_%s\n--- \033[32mPASS\033[0m: TestLogin/case_%s\n' $i $i; done
if grep -q now.Before auth/session.go; then echo 'ok      example.com/shop/auth  0.412s'; exit 0; fi
printf -- '--- FAIL: TestExpiry\n    session_test.go:31: an expired session is still valid\nFAIL\n'
exit 1
`

// team is a planner with a project, and a worker that has taken the task fix-login with its code.
type team struct {
	planner, worker user
	work            gittest.Repo
}

func newTeam(h host, flags ...string) team {
	project := gittest.New(h.t)
	project.Commit(map[string]string{
		"auth/session.go": sessionSource, "auth/NOTES": "Sessions last an hour.\n", "test.sh": testScript,
	})
	planner, worker := h.member("planner").in(project.Dir), h.member("worker")
	planner.send("Expired sessions can **still sign in**. Mend `Session.Valid`, and add a test.\n",
		append([]string{
			"--to", "worker", "--task", "fix-login", "--code", "--allow-path", "auth", "--check", "./test.sh",
			"--constraint", "No new dependencies",
		}, flags...)...)
	worker.run("take", "--out", "work")
	work := project.At(filepath.Join(worker.dir, "work"))
	return team{planner, worker.in(work.Dir), work}
}

func (m team) mend() {
	m.work.Git("mv", "auth/NOTES", "auth/README")
	m.work.Commit(map[string]string{
		"auth/session.go": strings.Replace(sessionSource, "now.After", "now.Before", 1),
		"auth/session_test.go": "package auth\n\nfunc TestExpiry(t testing.TB) {\n" +
			"\tsession := Session{ExpiresAt: time.Now().Add(-time.Minute)}\n" +
			"\tif session.Valid(time.Now()) {\n\t\tt.Error(\"an expired session is still valid\")\n\t}\n}\n",
	})
}

// attest sends the result, whether or not the test passes, and returns its link.
func (m team) attest(note string) string {
	cmd := m.worker.command("attest", "--note", note, "--", "./test.sh")
	cmd.Stderr = nil
	out, _ := cmd.Output()
	fields := strings.Fields(string(out))
	if len(fields) == 0 {
		m.worker.t.Fatal("attest printed no link")
	}
	return fields[len(fields)-1]
}

// numbered returns count lines, each made from its number.
func numbered(format string, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format+"\n", i+1)
	}
	return text.String()
}
