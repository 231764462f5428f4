//go:build unix

package filelock_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/padlock-kit/padlock/filelock"
	"github.com/padlock-kit/padlock/internal/test/testbin"
)

func filesCommand(t testing.TB) string { return "'" + testbin.Path(t, "padlock") + "' files " }

func TestLockedFilesStillWork(t *testing.T) {
	t.Parallel()
	files := filesCommand(t)
	for _, c := range []struct{ tool, name, content, run, want string }{
		{"sh", "run", "#!/bin/sh\necho ok\n", "./run", "ok\n"},
		{
			"python3", "a.py", "#!/usr/bin/env python3\n# coding: latin-1\n'\xe9'\nprint(ord(__doc__))\n",
			"./a.py", "233\n",
		},
		{"go", "a.go", "\uFEFF// Package a adds.\npackage a\n", "go list -f '{{.Doc}}' a.go", "Package a adds.\n"},
		{"node", "a.ts", "#!/usr/bin/env node\r\nconsole.log('ok')\r\n", "node a.ts", "ok\n"},
		{"xmllint", "a.xml", `<?xml version="1.0"?><a>ok</a>`, "xmllint --xpath 'string(/a)' a.xml", "ok"},
		{"python3", "a.json", `{"a": 1}`, "python3 -m json.tool a.json", `"a": 1`},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			if _, err := exec.LookPath(c.tool); err != nil {
				testbin.Missing(t, c.tool)
			}
			r := newRepo(t, c.name, c.content)
			r.sh("chmod +x " + c.name + "; " + files + "lock --context works " + c.name)
			equal(t, strings.Contains(r.read(c.name), "STATE=locked-context"), c.name != "a.json")
			r.contains(r.sh(c.run), c.want)
			r.sh(files + "unlock " + c.name)
			equal(t, r.read(c.name), c.content)
		})
	}
}

func TestTwentyProcessesLoseNothing(t *testing.T) {
	t.Parallel()
	r, files := newRepo(t, "shared.py", "x\n"), filesCommand(t)
	var script strings.Builder
	for i := range 20 {
		r.write(fmt.Sprint(i, ".py"), "x\n")
		fmt.Fprintf(&script, "(%[1]s lock %[2]d.py --context c && %[1]s lock shared.py --context c) &\n", files, i)
	}
	equal(t, strings.Count(r.sh(script.String()+"wait"), "is already locked-context"), 19)
	records, err := r.List()
	r.want(err, nil)
	equal(t, len(records), 21)
	equal(t, strings.Count(r.read("shared.py"), "LOCKED"), 1)
	r.check(working, "")
}

func TestSedIsStoppedAtCommit(t *testing.T) {
	t.Parallel()
	files := filesCommand(t)
	onPath := "export PATH='" + filepath.Dir(testbin.Path(t, "padlock")) + "':$PATH; "
	for _, project := range []string{".", "app"} {
		r := newRepo(t, project+"/src/a.py", "x = 1\n", project+"/"+filelock.StateFile, `{"entries": []}`)
		r.sh(onPath + "cd " + project + "/src; padlock files install; " +
			"padlock files lock a.py --context done --final; git add -A :/; git commit -qm lock")
		r.sh("git worktree add -q linked")
		for _, tree := range []string{".", "linked"} {
			out := r.exits(1, onPath+"cd "+tree+"/"+project+
				"; sed -i.bak 's/x = 1/x = 2/' src/a.py; git commit -qam edit")
			r.contains(out, "FAIL    changed  src/a.py")
		}
		r.exits(1, files+"check --json --project "+project)
	}
}

func TestAFormatterCannotChangeAFinalFile(t *testing.T) {
	r, files := lockedRepo(t), filesCommand(t)
	r.write(".git/hooks/pre-commit", "#!/bin/sh\necho formatted >> src/final.py\nexec git add -u\n")
	r.sh("chmod +x .git/hooks/pre-commit; " + files + "install")
	r.contains(r.exits(1, "echo >> free.py; git commit -qam edit"), "FAIL    changed  src/final.py")
}

func TestAMergeThatChangesAFinalFileIsStopped(t *testing.T) {
	r, files := lockedRepo(t), filesCommand(t)
	r.write("free.py", spacedLines(3))
	r.sh("git commit -qam longer; git branch -f main; echo more >> free.py; git commit -qam edit; git checkout -q main")
	r.lock(filelock.Locked, "free.py")
	r.commit()
	r.contains(r.exits(1, files+"install; git merge --no-edit work"), "FAIL    changed  free.py")
}

func TestInstallAndMergesPassUnderAScope(t *testing.T) {
	r, files := lockedRepo(t), filesCommand(t)
	r.sh("git checkout -q main; echo >> free.py; git commit -qam other; git checkout -q work")
	r.want(r.setScope("src"), nil)
	// The program is not on this PATH, so the hooks name it in full.
	r.sh("mkdir .git/bin; ln -s \"$(command -v git)\" .git/bin; PATH=$PWD/.git/bin " + files + "install")
	r.commit()
	r.sh("git merge --no-edit main")
}

func TestLiftingNeedsYesAtATerminal(t *testing.T) {
	t.Parallel()
	r, files := newRepo(t, "a.py", "x\n"), filesCommand(t)
	r.lock(filelock.Locked, "a.py")
	r.want(r.setScope("src"), nil)
	for _, command := range []string{"unlock a.py", "scope clear"} {
		r.contains(r.exits(1, "echo yes | "+files+command), "Only a person")
		for code, answer := range []string{"no\n", "yes\n"} {
			cmd := r.shell(files + command)
			terminal, err := pty.Start(cmd)
			r.want(err, nil)
			_, err = terminal.WriteString(answer)
			r.want(err, nil)
			_, _ = new(bytes.Buffer).ReadFrom(terminal) // ends in an error when the command exits
			_ = cmd.Wait()
			terminal.Close()
			equal(t, cmd.ProcessState.ExitCode(), 1-code)
		}
	}
	r.contains(r.sh(files+"history a.py"), "unlock", "confirmed: terminal")
	r.want(r.guard("a.py"), nil)
}

func editEvent(tool, key, path string) string {
	event, _ := json.Marshal(map[string]string{key: path})
	return fmt.Sprintf(`{"hook_event_name": "PreToolUse", "tool_name": %q, "tool_input": %s}`, tool, event)
}

func TestHookExitsZeroOrTwo(t *testing.T) {
	t.Parallel()
	r, files := newRepo(t, "a.py", "x\n", "n.ipynb", "{}"), filesCommand(t)
	r.lock(filelock.LockedContext, "a.py", "n.ipynb")
	hook := func(code int, event string) string {
		t.Helper()
		r.write("event", event)
		return r.exits(code, "cd /; "+files+"hook < '"+r.path("event")+"'")
	}
	free := editEvent("Write", "file_path", r.path("new/b.py"))
	equal(t, hook(0, free)+hook(0, editEvent("Read", "file_path", r.path("a.py"))), "")
	r.contains(hook(2, editEvent("Edit", "file_path", r.path("a.py"))), "the purpose", "requestEdit")
	hook(2, editEvent("NotebookEdit", "notebook_path", r.path("n.ipynb")))
	hook(2, editEvent("Write", "file_path", r.path("sub/"+filelock.StateFile)))
	for _, bad := range []string{"", "{", "{}", `{"tool_name": "Edit"}`,
		`{"tool_name": "Edit", "tool_input": {"file_path": 1}}`} {
		r.contains(hook(2, bad), "could not be checked")
	}
	r.write(filelock.StateFile, "{")
	r.contains(hook(2, free), "damaged")
}

// BenchmarkHook times the whole process against 5,000 locks. The hook keeps no cache, so a pull changes nothing.
func BenchmarkHook(b *testing.B) {
	r, padlock := newRepo(b), testbin.Path(b, "padlock")
	var names []string
	for i := range 5000 {
		names = append(names, fmt.Sprintf("src/package%d/file%d.json", i/50, i))
		r.write(names[i], "{}")
	}
	r.lock(filelock.LockedContext, names...)
	r.want(r.update(agent, finalize, names...), nil)
	for b.Loop() {
		cmd := exec.Command(padlock, "files", "hook")
		cmd.Stdin = strings.NewReader(editEvent("Edit", "file_path", r.path(names[4999])))
		if out, _ := cmd.CombinedOutput(); !strings.Contains(string(out), "is final") {
			b.Fatalf("the hook said %q", out)
		}
	}
}
