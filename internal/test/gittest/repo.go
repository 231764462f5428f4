// Package gittest makes real git repositories for tests.
package gittest

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/internal/git"
	"github.com/padlock-kit/padlock/internal/test/testbin"
)

// Repo is a repository in a temporary folder.
type Repo struct {
	Dir string
	t   testing.TB
}

// New returns a repository with no commit, on the branch main.
func New(t testing.TB, initOptions ...string) Repo {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		testbin.Missing(t, "git")
	}
	repo := Repo{Dir: filepath.Join(t.TempDir(), "project"), t: t}
	if err := os.Mkdir(repo.Dir, 0o755); err != nil {
		t.Fatal(err)
	}
	repo.Git(append([]string{"init", "--template=", "--initial-branch=main"}, initOptions...)...)
	return repo
}

// Git runs git, without the user's settings, and returns its trimmed output.
func (r Repo) Git(args ...string) string {
	r.t.Helper()
	cmd := exec.Command("git",
		append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "maintenance.auto=false"},
			args...)...)
	cmd.Dir, cmd.Env = r.Dir, append(git.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1")
	out, err := cmd.CombinedOutput()
	if err != nil {
		r.t.Fatalf("git %q: %v\n%s", args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// Write saves a file, which is executable if it starts with "#!".
func (r Repo) Write(name, content string) {
	r.t.Helper()
	name, mode := filepath.Join(r.Dir, name), os.FileMode(0o644)
	if strings.HasPrefix(content, "#!") {
		mode = 0o755
	}
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		r.t.Fatal(err)
	}
	if err := os.WriteFile(name, []byte(content), mode); err != nil {
		r.t.Fatal(err)
	}
}

// Commit writes files, commits them with every other change, and returns the commit's id.
func (r Repo) Commit(files map[string]string) string {
	r.t.Helper()
	for name, content := range files {
		r.Write(name, content)
	}
	r.Git("add", "--all")
	r.Git("commit", "--allow-empty", "--message=change")
	return r.Git("rev-parse", "HEAD")
}
