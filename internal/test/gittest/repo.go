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

// Clone clones the repository as from a server, so that options such as --depth and --filter work.
func (r Repo) Clone(options ...string) Repo {
	r.t.Helper()
	clone := r.At(filepath.Join(r.t.TempDir(), "clone"))
	r.Git("config", "uploadpack.allowFilter", "true")
	r.Git(append(append([]string{"clone", "--template="}, options...), "file://"+r.Dir, clone.Dir)...)
	return clone
}

// At returns the repository in another folder, such as a submodule or a linked worktree.
// A relative name counts from r.Dir.
func (r Repo) At(dir string) Repo {
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(r.Dir, dir)
	}
	return Repo{Dir: dir, t: r.t}
}

// AddSubmodule commits another repository as a submodule at path, and returns its checkout there.
func (r Repo) AddSubmodule(path string, other Repo) Repo {
	r.t.Helper()
	r.Git("-c", "protocol.file.allow=always", "submodule", "add", other.Dir, path)
	r.Commit(nil)
	return r.At(path)
}

// Environ returns an environment in which git has an author, and none of the user's settings.
func Environ() []string {
	return append(git.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_COUNT=2",
		"GIT_CONFIG_KEY_0=user.name", "GIT_CONFIG_VALUE_0=test",
		"GIT_CONFIG_KEY_1=user.email", "GIT_CONFIG_VALUE_1=test@example.com")
}

// Git runs git, without the user's settings, and returns its trimmed output.
func (r Repo) Git(args ...string) string {
	r.t.Helper()
	cmd := exec.Command("git", append([]string{"-c", "maintenance.auto=false"}, args...)...)
	cmd.Dir, cmd.Env = r.Dir, Environ()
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
