package main_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/padlock-kit/padlock/internal/test/gittest"
	"github.com/padlock-kit/padlock/internal/test/testbin"
	"github.com/padlock-kit/padlock/internal/test/testdaemon"
)

func TestHandoffScripts(t *testing.T) {
	daemon, guarded := testdaemon.Start(t), testdaemon.Start(t, "LOCKER_CREATE_TOKEN=the-operators-own-long-token")
	runScripts(t, "testdata/handoff", func(env *testscript.Env) {
		env.Setenv("LOCKER_URL", daemon.URL)
		env.Setenv("GUARDED_URL", guarded.URL)
		env.Setenv("STORE", daemon.DBPath)
	})
}

// TestTaskScripts gives each script a daemon of its own, since a name can join only once. A script
// starts beside the repository $WORK/repo, which has one commit.
func TestTaskScripts(t *testing.T) {
	runScripts(t, "testdata/tasks", func(env *testscript.Env) {
		env.Setenv("LOCKER_URL", testdaemon.Start(t).URL)
		for _, entry := range gittest.Environ() {
			if name, value, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "GIT_CONFIG_") {
				env.Setenv(name, value)
			}
		}
		repo := gittest.New(t)
		repo.Commit(map[string]string{
			"doc/a.md": "one\ntwo\nthree\n", "doc/b.md": "b\n", "src/main.c": "c\n", ".gitignore": ".env\n",
		})
		if err := os.Rename(repo.Dir, filepath.Join(env.WorkDir, "repo")); err != nil {
			env.T().Fatal(err)
		}
	})
}

// runScripts runs the real padlock against a real daemon. Besides testscript's own commands, a script has:
//
//	keep NAME           sets $NAME to the last command's output
//	exits CODE ARGS...  runs padlock, which must exit with CODE
//	as USER FOLDER      goes on with this user's home folder, in a folder under $WORK
//	commit LINE         runs a line of shell, and commits what it changed
func runScripts(t *testing.T, folder string, setup func(*testscript.Env)) {
	for _, tool := range []string{"ssh-keygen", "git", "sh"} {
		if _, err := exec.LookPath(tool); err != nil {
			testbin.Missing(t, tool)
		}
	}
	testbin.Path(t, "lockermcp")
	programs := filepath.Dir(testbin.Path(t, "padlock"))
	testscript.Run(t, testscript.Params{
		Dir: folder,
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", programs+string(os.PathListSeparator)+env.Getenv("PATH"))
			env.Setenv("HOME", filepath.Join(env.WorkDir, "home"))
			env.Setenv("USER", "planner")
			setup(env)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"as": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Setenv("HOME", filepath.Join(ts.Getenv("WORK"), "home", args[0]))
				ts.Check(ts.Chdir(filepath.Join(ts.Getenv("WORK"), args[1])))
			},
			"commit": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(ts.Exec("sh", "-ec", args[0]+"; git add --all; git commit --quiet --message=work"))
			},
			"keep": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile("stdout")))
			},
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				code, err := 0, ts.Exec("padlock", args[1:]...)
				if exit, failed := errors.AsType[*exec.ExitError](err); failed {
					code, err = exit.ExitCode(), nil
				}
				ts.Check(err)
				if strconv.Itoa(code) != args[0] {
					ts.Fatalf("exit code %d, want %s", code, args[0])
				}
			},
		},
	})
}
