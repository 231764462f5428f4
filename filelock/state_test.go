package filelock_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/filelock"
)

func TestDamageBlocksOnlyItsOwnFile(t *testing.T) {
	t.Parallel()
	r := newRepo(t, "a.py", "x\n", "b.py", "y\n", "c.py", "z\n")
	r.lock(filelock.Locked, "a.py", "c.py")
	r.commit()
	file := filelock.LockFile("a.py")
	good := r.read(file)
	swap := func(old, replacement string) string { return strings.Replace(good, old, replacement, 1) }
	for _, bad := range []string{
		"", "{}", "null", "[]", good[:len(good)/2], good + good, r.read(filelock.LockFile("c.py")),
		swap(`"locked"`, `"unlocked"`), swap(`"the purpose"`, `"anything"`), swap(`"a.py"`, `"c.py"`),
		swap(`"agent"`, `"person"`), swap("\n", "\n<<<<<<< HEAD\n"),
	} {
		r.write(file, bad)
		r.want(r.update(person, unlock, "a.py"), filelock.ErrDamaged)
		r.want(r.guard("a.py"), filelock.ErrDamaged)
		r.want(r.guard("b.py"), nil)
		equal(t, r.read(file), bad)
	}
	records, err := r.List()
	r.want(err, filelock.ErrDamaged)
	equal(t, len(records), 1)
	r.lock(filelock.Locked, "b.py")
	r.check(working, "damaged:"+filepath.Base(file))
	r.repair()
	equal(t, r.read(file), good)
	r.check(working, "")
}

func TestADamagedStateFileIsReportedAndKept(t *testing.T) {
	t.Parallel()
	r := releasedRepo(t, "start", "scope")
	good := r.read(filelock.StateFile)
	swap := func(old, replacement string) string { return strings.Replace(good, old, replacement, 1) }
	for _, bad := range []string{
		"", "{}", "null", "[]", good[:len(good)/2], good + good, swap(`"src"`, `"**"`), swap(`"version": 1,`, ""),
		swap(`"locked"`, `"unlocked"`), swap(`"done"`, `"anything"`), swap("\n", "\n<<<<<<< HEAD\n"),
		swap(`"lock", "actor": "agent"`, `"lock", "actor": "person"`),
	} {
		r.write(filelock.StateFile, bad)
		r.want(r.update(person, unlock, "final.py"), filelock.ErrDamaged)
		r.want(r.guard("final.py"), filelock.ErrDamaged)
		equal(t, r.read(filelock.StateFile), bad)
	}
	r.write(filelock.StateFile, swap(`"version": 1`, `"version": 3`))
	r.contains(r.guard("b.py").Error(), "upgrade")
}

func TestReformattedStateOpens(t *testing.T) {
	t.Parallel()
	r := releasedRepo(t, "start")
	r.lock(filelock.Locked, "later.py")
	for _, file := range []string{filelock.StateFile, filelock.LockFile("later.py")} {
		var pretty bytes.Buffer
		r.want(json.Indent(&pretty, []byte(r.read(file)), "", "\t"), nil)
		r.write(file, "\uFEFF"+strings.ReplaceAll(pretty.String(), "\n", "\r\n"))
	}
	equal(t, r.record("later.py").State, filelock.Locked)
	equal(t, r.record("final.py").State, filelock.Locked)
}

func TestVersion1StillOpensWhole(t *testing.T) {
	t.Parallel()
	data, err := os.ReadFile("testdata/version1.json")
	r := newRepo(t, filelock.StateFile, string(data), "tax.py", "x\n")
	r.want(err, nil)
	var stored struct{ Entries []filelock.Record }
	r.want(json.Unmarshal(data, &stored), nil)
	want := stored.Entries[0].History
	want[0].ID = stored.Entries[0].ID
	equal(t, slices.Equal(r.record("tax.py").History, want), true)
	r.lock(filelock.Locked, "tax.py")
	equal(t, slices.Equal(r.record("tax.py").History[:len(want)], want), true)
	equal(t, r.read(filelock.StateFile), strings.Replace(string(data), `"version": 1`, `"version": 2`, 1))
}

// releasedRepo holds what version 1 of the format wrote, from folders of testdata/released.
func releasedRepo(t *testing.T, folders ...string) repo {
	r := newRepo(t)
	for _, folder := range folders {
		r.copyReleased(folder)
	}
	r.commit()
	return r
}

func (r repo) copyReleased(folder string) {
	dir, err := filepath.Abs("testdata/released/" + folder)
	r.want(err, nil)
	r.sh("cp '" + dir + "'/* .; mkdir -p .reporepo/locker; mv locker.json .reporepo/locker")
}

func TestABranchThatHasNotMigratedMerges(t *testing.T) {
	t.Parallel()
	r := releasedRepo(t, "start")
	r.sh("git checkout -qb old")
	r.copyReleased("branch") // This locks later.py and finalizes open.py.
	r.sh("git commit -qam old; git checkout -qb new main")
	r.write("new.py", "n\n")
	r.lock(filelock.Locked, "new.py")
	equal(t, r.request("open.py", 10), false)
	r.sh("git add -A; git commit -qm new; git merge -q --no-edit old")
	for _, name := range []string{"final.py", "open.py", "later.py", "new.py"} {
		equal(t, r.record(name).State, filelock.Locked)
	}
	r.check(sinceMain, "")
	r.want(r.update(person, unlock, "open.py"), nil)
	r.check(filelock.CheckOptions{Base: "old"}, "+lifted:open.py")
}

func TestRepairJoinsTwoStateFiles(t *testing.T) {
	t.Parallel()
	r := newRepo(t, "new.py", "n\n")
	r.sh("git add -A; git commit -qm start; git checkout -qb old")
	r.copyReleased("start")
	r.sh("git add -A; git commit -qm old; git checkout -qb new main")
	r.lock(filelock.Locked, "new.py")
	r.exits(1, "git add -A; git commit -qm new; git merge -q old")
	r.repair()
	r.sh("git commit -qm merged")
	r.contains(r.read(filelock.StateFile), `"version": 2`)
	equal(t, r.record("final.py").State+r.record("new.py").State, filelock.Locked+filelock.Locked)
	r.check(filelock.CheckOptions{Base: "old"}, "")
}

func TestAReleasedScopeHoldsUntilItIsCleared(t *testing.T) {
	t.Parallel()
	r := releasedRepo(t, "start", "scope")
	r.sh("git checkout -qb work; echo >> later.py")
	r.want(r.guard("later.py"), filelock.ErrOutOfScope)
	r.want(r.setScope("docs"), filelock.ErrRefused)
	r.check(working, "out-of-scope:later.py")
	r.want(r.ClearScope(t.Context(), person, "done"), nil)
	r.want(r.guard("later.py"), nil)
	r.checkEveryWay("+scope-cleared:locker.json")
}

func TestUpdateRemovesAHeaderThatBrokeItsFile(t *testing.T) {
	t.Parallel()
	r := releasedRepo(t, "start")
	r.check(working, "")
	r.want(r.update(agent, filelock.Change{}, "vault.yml"), nil)
	equal(t, r.read("vault.yml"), "$ANSIBLE_VAULT;1.1;AES256\n3132\n")
	r.check(working, "")
}

func TestAChangeIsASmallDiff(t *testing.T) {
	t.Parallel()
	r := newRepo(t, "a.py", "", "b.py", "", "c.py", "")
	r.lock(filelock.LockedContext, "c.py", "a.py", "b.py")
	r.commit()
	r.request("b.py", 10)
	equal(t, r.sh("git diff --numstat; git ls-files -o --exclude-standard"), "2\t1\t"+filelock.LockFile("b.py")+"\n")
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
	r.contains(r.read(filelock.StateFile), `"note": "kept"`, `"owner": "kept too"`, `"version": 2`)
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
