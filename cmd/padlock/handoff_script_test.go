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

	"github.com/padlock-kit/padlock/internal/test/testbin"
	"github.com/padlock-kit/padlock/internal/test/testdaemon"
)

// TestHandoffScripts runs the real padlock against a real daemon. Besides
// testscript's own commands, a script has:
//
//	keep NAME           sets $NAME to the last command's output
//	exits CODE ARGS...  runs padlock, which must exit with CODE
func TestHandoffScripts(t *testing.T) {
	for _, tool := range []string{"ssh-keygen", "git", "sh"} {
		if _, err := exec.LookPath(tool); err != nil {
			testbin.Missing(t, tool)
		}
	}
	programs := filepath.Dir(testbin.Path(t, "padlock"))
	daemon, guarded := testdaemon.Start(t), testdaemon.Start(t, "LOCKER_CREATE_TOKEN=the-operators-own-long-token")
	testscript.Run(t, testscript.Params{
		Dir: "testdata/handoff",
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", programs+string(os.PathListSeparator)+env.Getenv("PATH"))
			env.Setenv("HOME", filepath.Join(env.WorkDir, "home"))
			env.Setenv("USER", "planner")
			env.Setenv("LOCKER_URL", daemon.URL)
			env.Setenv("GUARDED_URL", guarded.URL)
			env.Setenv("STORE", daemon.DBPath)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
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
