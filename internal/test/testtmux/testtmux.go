// Package testtmux runs a program in a real terminal, for tests that press keys and read the screen.
package testtmux

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/padlock-kit/padlock/internal/test/testbin"
)

// patience is how long a test waits for a screen, on a machine that may be busy.
const patience = 2 * time.Minute

// Terminal is a program in a tmux server of its own.
type Terminal struct {
	t      testing.TB
	socket string
}

// Start runs a program in a window of this size, until the test ends.
func Start(t testing.TB, program *exec.Cmd, columns, rows int) Terminal {
	t.Helper()
	if _, err := exec.LookPath("tmux"); err != nil {
		testbin.Missing(t, "tmux")
	}
	term := Terminal{t, filepath.Join(t.TempDir(), "tmux")}
	cmd := term.command(append([]string{
		"-f", os.DevNull, "new-session", "-d", "-x", strconv.Itoa(columns), "-y", strconv.Itoa(rows),
	}, program.Args...)...)
	cmd.Env, cmd.Dir = program.Env, program.Dir
	if err := cmd.Run(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = term.command("kill-server").Run() }) // The server ends with its program.
	return term
}

func (term Terminal) command(arguments ...string) *exec.Cmd {
	return exec.Command("tmux", append([]string{"-u", "-S", term.socket}, arguments...)...)
}

// Tmux runs one of tmux's commands, and returns what it prints.
func (term Terminal) Tmux(arguments ...string) string {
	term.t.Helper()
	out, err := term.command(arguments...).CombinedOutput()
	if err != nil {
		term.t.Fatalf("tmux %q: %v: %s", arguments, err, out)
	}
	return string(out)
}

// Press types texts, and keys that have tmux's names, such as Enter and C-c.
func (term Terminal) Press(keys ...string) {
	term.t.Helper()
	term.Tmux(append([]string{"send-keys"}, keys...)...)
}

// Shows waits until the screen holds text, and returns that screen.
func (term Terminal) Shows(text string) string {
	term.t.Helper()
	for start := time.Now(); ; time.Sleep(50 * time.Millisecond) {
		screen := term.Tmux("capture-pane", "-p")
		if strings.Contains(screen, text) {
			return screen
		} else if time.Since(start) > patience {
			term.t.Fatalf("the screen never showed %q:\n%s", text, screen)
		}
	}
}

// HasEnded reports whether the program has exited.
func (term Terminal) HasEnded() bool { return term.command("has-session").Run() != nil }
