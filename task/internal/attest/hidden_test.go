package attest_test

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/internal/test/gittest"
	"github.com/padlock-kit/padlock/task/internal/attest"
)

// TestOnlyRealEditsMakeACheckoutDirty prepares each checkout with a script, and attests in the
// folder in which the script ends.
func TestOnlyRealEditsMakeACheckoutDirty(t *testing.T) {
	const (
		submodule = "git init -q ../lib; (cd ../lib; echo 1 >f; git add f; git commit -qm f); " +
			"git -c protocol.file.allow=always submodule -q add ../lib lib; git commit -qm lib; "
		sparse     = "git sparse-checkout set --sparse-index src; "
		backdate   = "touch -t 200101010000 a; "
		checkedOut = "rm a; git -c core.autocrlf=true checkout -q a; " + backdate +
			"git -c core.autocrlf=true update-index --refresh; "
	)
	for name, test := range map[string]struct{ script, dirty string }{
		"assume-unchanged":  {"git update-index --assume-unchanged a; echo 2 >a", "a"},
		"skip-worktree":     {"git update-index --skip-worktree a; echo 2 >a", "a"},
		"a hidden deletion": {"git update-index --skip-worktree a; rm a", "a"},
		"hidden CRLF":       {`git update-index --assume-unchanged a; printf '1\r\n' >a`, "a"},
		"visible CRLF":      {`printf '1\r\n' >a`, "a"},
		"flags alone":       {"git update-index --skip-worktree a; git update-index --assume-unchanged src/b", ""},
		"ignoreStat":        {"git config core.ignoreStat true; echo 2 >a; git commit -qam 2; echo 3 >a", "a"},
		"fileMode":          {"git config core.fileMode false; chmod +x a", "a"},
		"no modes on disk":  {"git config core.fileMode false; chmod -R +x .", ""},
		"a linked folder":   {"mv src ../copy; ln -s ../copy src", "src src/b"},
		"a linked file":     {"cp a ../copy; rm a; ln -s ../copy a", "a"},
		"a pipe":            {"rm a; mkfifo a", "a"},
		"a lost mode":       {"chmod +x a; git commit -qam x; chmod -x a", "a"},
		"a staged edit":     {"echo 2 >a; git add a; echo 1 >a", "a"},
		"an odd name": {
			`n=$(printf '"x\n\\'); echo 1 >"$n"; git add .; git commit -qm n; echo 2 >"$n"`, "\"x\n\\",
		},
		"sparse":             {sparse, ""},
		"outside the cone":   {sparse + "mkdir doc; echo 2 >doc/c", "doc/c"},
		"autocrlf":           {"git config core.autocrlf true; " + checkedOut, ""},
		"autocrlf, with LF":  {"git config core.autocrlf true; " + checkedOut + "echo 1 >a", ""},
		"a former autocrlf":  {checkedOut, ""},
		"a linked worktree":  {"git worktree add -q ../w; cd ../w; git update-index --skip-worktree a; echo 2 >a", "a"},
		"a nested worktree":  {"git worktree add -q .claude/worktrees/w", ""},
		"a nested repo":      {"git init -q other", "other/"},
		"a submodule":        {submodule, ""},
		"hidden in one":      {submodule + "git -C lib update-index --assume-unchanged f; echo 2 >lib/f", "lib/f"},
		"new in one":         {submodule + "echo 2 >lib/g", "lib/g"},
		"one not set up":     {submodule + "git submodule -q deinit lib", ""},
		"one filled by hand": {submodule + "git submodule -q deinit lib; echo 2 >lib/f", "lib"},
		"one moved": {
			submodule + "git config submodule.lib.ignore all; git -C lib commit -qm x --allow-empty", "lib",
		},
		"a stale stat cache": {
			"git config core.trustctime false; " + backdate + "git update-index --refresh; echo 2 >a; " + backdate, "a",
		},
		"CRLF older than its rule, with no modes on disk": {
			`printf '1\r\n' >a; git commit -qam a; echo 'a text' >.gitattributes; git add .gitattributes; ` +
				"git commit -qm rule; git config core.fileMode false; chmod -R +x .", "",
		},
		"CRLF older than its rule": {
			`printf '1\r\n' >a; git commit -qam a; echo 'a text' >.gitattributes; git add .gitattributes; ` +
				"git commit -qm rule", "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			repo := gittest.New(t)
			repo.Commit(map[string]string{"a": "1\n", "src/b": "1\n", "doc/c": "1\n"})
			prepare := exec.Command("sh", "-ec", "exec 3>&1 >&2\n"+test.script+"\npwd >&3")
			prepare.Dir, prepare.Env = repo.Dir, gittest.Environ()
			dir, err := prepare.Output()
			if err != nil {
				t.Fatal(err)
			}
			a := record(t, attest.Options{Dir: strings.TrimSpace(string(dir)), Command: shell("true")})
			if got := strings.Join(a.DirtyPaths, " "); got != test.dirty ||
				(a.Status == attest.Completed) != (got == "") {
				t.Errorf("got %s with %q, want %q", a.Status, got, test.dirty)
			}
		})
	}
}
