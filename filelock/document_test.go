package filelock_test

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/filelock"
)

func TestDamageIsReportedAndKept(t *testing.T) {
	t.Parallel()
	r := newRepo(t, "a.py", "x\n", "b.py", "y\n")
	r.lock(filelock.Locked, "a.py")
	good := r.read(filelock.StateFile)
	swap := func(old, replacement string) string { return strings.Replace(good, old, replacement, 1) }
	for _, bad := range []string{
		"", "{}", "null", "[]", good[:len(good)/2], good + good,
		swap(`"locked"`, `"unlocked"`), swap(`"the purpose"`, `"anything"`), swap(`"a.py"`, `"c.py"`),
		swap(`"lock", "actor": "agent"`, `"lock", "actor": "person"`), swap(`"version": 1,`, ""),
		swap("\n", "\n<<<<<<< HEAD\n"),
	} {
		r.write(filelock.StateFile, bad)
		_, err := r.Lock(t.Context(), person, filelock.Change{Context: "c"}, "b.py")
		r.want(err, filelock.ErrDamaged)
		r.want(r.guard("b.py"), filelock.ErrDamaged)
		equal(t, r.read(filelock.StateFile), bad)
	}
	r.write(filelock.StateFile, swap(`"version": 1`, `"version": 2`))
	r.contains(r.guard("b.py").Error(), "upgrade")
}

func TestReformattedStateOpens(t *testing.T) {
	t.Parallel()
	r := newRepo(t, "a.py", "x\n")
	r.lock(filelock.Locked, "a.py")
	var pretty bytes.Buffer
	r.want(json.Indent(&pretty, []byte(r.read(filelock.StateFile)), "", "\t"), nil)
	r.write(filelock.StateFile, "\uFEFF"+strings.ReplaceAll(pretty.String(), "\n", "\r\n"))
	equal(t, r.record("a.py").State, filelock.Locked)
}

func TestVersion1StillOpens(t *testing.T) {
	t.Parallel()
	state, err := os.ReadFile("testdata/version1.json")
	r := newRepo(t)
	r.want(err, nil)
	again, _, err := r.Reencode(state)
	r.want(err, nil)
	equal(t, string(again), string(state))
}

func TestAChangeIsASmallDiff(t *testing.T) {
	t.Parallel()
	r := newRepo(t, "a.py", "", "b.py", "", "c.py", "")
	r.lock(filelock.LockedContext, "c.py", "a.py", "b.py")
	r.commit()
	r.request("b.py", 10)
	equal(t, r.sh("git diff --numstat; git ls-files .reporepo"),
		"2\t1\t"+filelock.StateFile+"\n"+filelock.StateFile+"\n")
}

const lockerMCPState = `{"note": "kept", "entries": [
 {"filePath": "./run.sh", "id": "id-1", "state": "locked-context", "context": "runs", "owner": "kept too",
  "history": [{"state": "locked-context", "timestamp": "2025-07-01T10:00:00.000Z"}]},
 {"filePath": "C:\\work\\app\\src\\a.go", "id": "id-2", "state": "locked", "context": "done", "history": []},
 {"filePath": "src/a.go", "id": "id-3", "state": "unlocked", "context": "", "history": []}]}`

func lockerMCPRepo(t *testing.T) repo {
	return newRepo(t, filelock.StateFile, lockerMCPState,
		"run.sh", "// LOCKED: id-1 STATE=locked-context\n#!/bin/sh\necho 1\n",
		"src/a.go", "// LOCKED: id-2 STATE=locked\n\npackage a\n")
}

func TestLockerMCPStateOpensAsItIs(t *testing.T) {
	t.Parallel()
	r := lockerMCPRepo(t)
	r.commit()
	equal(t, r.record("run.sh").History[0].Timestamp, "2025-07-01T10:00:00.000Z")
	r.want(r.guard("src/a.go"), filelock.ErrRefused)
	r.want(r.update(agent, unlock, "src/a.go"), filelock.ErrNeedsPerson)
	r.check(working, "")
	equal(t, r.read(filelock.StateFile), lockerMCPState)

	r.want(r.update(agent, finalize, "run.sh"), nil)
	equal(t, r.read("run.sh"), "#!/bin/sh\n# LOCKED: id-1 STATE=locked\necho 1\n")
	r.contains(r.read(filelock.StateFile), `"note": "kept"`, `"owner": "kept too"`, `"version": 1`)
	r.check(working, "")
	r.want(r.update(person, unlock, "src/a.go"), nil)
	equal(t, r.read("src/a.go"), "\npackage a\n")
}

func TestImportDoesNotExcuseAnEarlierEdit(t *testing.T) {
	t.Parallel()
	r := lockerMCPRepo(t)
	r.commit()
	r.edit("src/a.go", "package a", "package b")
	r.check(working, "changed:a.go")
	r.want(r.update(agent, finalize, "run.sh"), nil)
	r.check(working, "changed:a.go")
}

func TestLockerMCPEntryFollowsALink(t *testing.T) {
	t.Parallel()
	r := lockerMCPRepo(t)
	r.sh("mv run.sh src; ln -s src/run.sh .")
	equal(t, r.record("src/run.sh").ID, "id-1")
}

func FuzzState(f *testing.F) {
	current, _ := os.ReadFile("testdata/version1.json")
	f.Add(current)
	f.Add([]byte(lockerMCPState))
	project := newRepo(f).Project
	f.Fuzz(func(t *testing.T, state []byte) {
		written, legacy, err := project.Reencode(state)
		if err != nil || legacy {
			return
		}
		if again, _, err := project.Reencode(written); err != nil || !bytes.Equal(again, written) {
			t.Fatalf("%v: wrote %s, then %s", err, written, again)
		}
	})
}
