package filelock_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/filelock"
	"github.com/padlock-kit/padlock/internal/test/testbin"
)

var (
	agent  = filelock.Actor{Name: "agent"}
	person = filelock.Actor{Name: "person", Confirmed: true}

	finalize = filelock.Change{State: filelock.Locked}
	unlock   = filelock.Change{State: filelock.Unlocked}
)

func TestMain(m *testing.M) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "GIT_") || name == "CLAUDE_PROJECT_DIR" {
			os.Unsetenv(name)
		}
	}
	os.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	os.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	// Scratch repositories need no syncing, and no upkeep after each commit.
	for i, setting := range [][2]string{{"core.fsync", "none"}, {"maintenance.auto", "false"}} {
		os.Setenv(fmt.Sprint("GIT_CONFIG_KEY_", i), setting[0])
		os.Setenv(fmt.Sprint("GIT_CONFIG_VALUE_", i), setting[1])
		os.Setenv("GIT_CONFIG_COUNT", fmt.Sprint(i+1))
	}
	for _, role := range []string{"AUTHOR", "COMMITTER"} {
		os.Setenv("GIT_"+role+"_NAME", "test")
		os.Setenv("GIT_"+role+"_EMAIL", "test@example.invalid")
	}
	m.Run()
}

// repo is a scratch git repository.
type repo struct {
	*filelock.Project
	t testing.TB
}

// newRepo takes pairs of a name and a content.
func newRepo(t testing.TB, files ...string) repo {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		testbin.Missing(t, "git")
	}
	dir := t.TempDir()
	if out, err := exec.Command("git", "init", "-q", "--template=", "-b", "main", dir).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	r := open(t, dir)
	for i := 0; i < len(files); i += 2 {
		r.write(files[i], files[i+1])
	}
	return r
}

func open(t testing.TB, dir string) repo {
	t.Helper()
	project, err := filelock.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { project.Close() })
	return repo{project, t}
}

func (r repo) path(name string) string { return r.Dir() + "/" + name }

func (r repo) want(err, target error) {
	r.t.Helper()
	if !errors.Is(err, target) {
		r.t.Fatalf("got error %v, want %v", err, target)
	}
}

func (r repo) write(name, content string) {
	r.t.Helper()
	r.want(os.MkdirAll(filepath.Dir(r.path(name)), 0o755), nil)
	r.want(os.WriteFile(r.path(name), []byte(content), 0o644), nil)
}

func (r repo) read(name string) string {
	r.t.Helper()
	content, err := os.ReadFile(r.path(name))
	r.want(err, nil)
	return string(content)
}

func (r repo) edit(name, old, replacement string) {
	r.t.Helper()
	content := r.read(name)
	if !strings.Contains(content, old) {
		r.t.Fatalf("%s lacks %q", name, old)
	}
	r.write(name, strings.ReplaceAll(content, old, replacement))
}

func (r repo) shell(script string) *exec.Cmd {
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = r.Dir()
	return cmd
}

func (r repo) sh(script string) string {
	r.t.Helper()
	return r.exits(0, script)
}

func (r repo) exits(code int, script string) string {
	r.t.Helper()
	cmd := r.shell(script)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code {
		r.t.Fatalf("%s: %v, want exit %d\n%s", script, err, code, out)
	}
	return string(out)
}

func (r repo) commit() {
	r.t.Helper()
	r.sh("git add -A; git commit -qm work")
}

func (r repo) lock(state filelock.State, paths ...string) {
	r.t.Helper()
	_, err := r.Lock(r.t.Context(), agent, filelock.Change{State: state, Context: "the purpose"}, paths...)
	r.want(err, nil)
}

func (r repo) update(actor filelock.Actor, change filelock.Change, paths ...string) error {
	_, err := r.Update(r.t.Context(), actor, change, paths...)
	return err
}

func (r repo) request(path string, confidence float64) bool {
	r.t.Helper()
	decision, err := r.RequestEdit(r.t.Context(), agent, path, "the intent", confidence)
	r.want(err, nil)
	return decision.Granted
}

func (r repo) record(path string) filelock.Record {
	r.t.Helper()
	records, err := r.Get(path)
	r.want(err, nil)
	return records[0]
}

// state returns all of the committed state, as text.
func (r repo) state() string {
	return r.sh("cat .reporepo/locker/*.json .reporepo/locker/locks/*.json")
}

// grantedEdit replaces text in a locked-context file, by the rules.
func (r repo) grantedEdit(name, old, replacement string) {
	r.t.Helper()
	equal(r.t, r.request(name, 90), true)
	r.edit(name, old, replacement)
	r.want(r.update(agent, filelock.Change{}, name), nil)
}

func (r repo) repair() {
	r.t.Helper()
	_, err := r.Repair(r.t.Context(), agent, "")
	r.want(err, nil)
}

func (r repo) guard(name string) error { return filelock.Guard(r.Dir(), r.path(name)) }

func (r repo) setScope(patterns ...string) error {
	return r.SetScope(r.t.Context(), agent, "pad 1", patterns)
}

// check compares a report with "kind:path ..." for findings, then "+kind:path ..." for notices.
func (r repo) check(options filelock.CheckOptions, want string) {
	r.t.Helper()
	report, err := r.Check(r.t.Context(), options)
	r.want(err, nil)
	var got []string
	for i, item := range append(report.Findings, report.Notices...) {
		word := string(item.Kind) + ":" + filepath.Base(item.FilePath)
		if i >= len(report.Findings) {
			word = "+" + word
		}
		got = append(got, word)
	}
	if strings.Join(got, " ") != want {
		r.t.Fatalf("check %+v: got %q, want %q\n%+v", options, got, want, report)
	}
}

func (r repo) contains(text string, parts ...string) {
	r.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			r.t.Fatalf("%q is not in:\n%s", part, text)
		}
	}
}

func equal[T comparable](t testing.TB, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("got %#v, want %#v", got, want)
	}
}
