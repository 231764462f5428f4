package filelock_test

import (
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/filelock"
)

var (
	working   = filelock.CheckOptions{}
	staged    = filelock.CheckOptions{Staged: true}
	sinceMain = filelock.CheckOptions{Base: "main"}
)

// lockedRepo is on a branch from a commit in which final.py and open.py are locked.
func lockedRepo(t *testing.T) repo {
	t.Parallel()
	r := newRepo(t, "src/final.py", "x = 1\n", "open.py", "y = 1\n", "free.py", "z = 1\n")
	r.lock(filelock.Locked, "src/final.py")
	r.lock(filelock.LockedContext, "open.py")
	r.sh("git add -A; git commit -qm start; git checkout -qb work")
	return r
}

func (r repo) checkEveryWay(want string) {
	r.t.Helper()
	r.sh("git add -A")
	r.check(working, want)
	r.check(staged, want)
	r.commit()
	r.check(sinceMain, want)
	r.sh("git checkout -q main")
	r.check(filelock.CheckOptions{Base: "main", Head: "work"}, strings.TrimPrefix(want, "out-of-scope:stray.txt"))
	r.sh("git checkout -q work")
}

func TestCheckFindsWhatAShellDid(t *testing.T) {
	t.Parallel()
	for _, c := range [][3]string{
		{"nothing locked", "echo more >> free.py; cp open.py copy.py", ""},
		{"edit", "echo more >> src/final.py; echo more >> open.py", "changed:open.py changed:final.py"},
		{"mode", "chmod +x src/final.py", "changed:final.py"},
		{"delete", "rm src/final.py", "missing:final.py"},
		{"move", "mv open.py moved.py", "missing:open.py"},
		{"link", "mv open.py moved.py; ln -s moved.py open.py", "missing:open.py"},
		{"linked folder", "mv src lib; ln -s lib src", "missing:final.py"},
		{"state deleted", "rm -r .reporepo", "unrecorded:open.py unrecorded:final.py"},
	} {
		t.Run(c[0], func(t *testing.T) {
			r := lockedRepo(t)
			r.sh(c[1])
			r.checkEveryWay(c[2])
		})
	}
}

func TestCheckListsRecordedSteps(t *testing.T) {
	r := lockedRepo(t)
	r.request("open.py", 90)
	r.edit("open.py", "y = 1", "y = 2")
	r.check(working, "changed:open.py")
	r.want(r.update(agent, filelock.Change{Context: "wider"}, "open.py"), nil)
	r.want(r.update(person, unlock, "src/final.py"), nil)
	r.edit("src/final.py", "x = 1", "x = 2")
	r.lock(filelock.Locked, "src/final.py")
	r.checkEveryWay("+repurposed:open.py +edited:open.py +lifted:final.py")
}

func TestCheckSeesThroughAWellChainedForgery(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		event filelock.Event
		want  string
	}{
		"new hash":    {filelock.Event{State: filelock.Locked, Action: filelock.ActionAccept}, "changed:final.py"},
		"unconfirmed": {filelock.Event{State: filelock.Unlocked}, "unrecorded:final.py +lifted:final.py"},
		"confirmed":   {filelock.Event{State: filelock.Unlocked, Confirmed: "terminal"}, "+lifted:final.py"},
	} {
		t.Run(name, func(t *testing.T) {
			r := lockedRepo(t)
			r.edit("src/final.py", "x = 1", "x = 2")
			r.want(r.Forge(t.Context(), "src/final.py", c.event), nil)
			r.checkEveryWay(c.want)
		})
	}
}

func TestCheckFindsAHistoryCutShort(t *testing.T) {
	r := lockedRepo(t)
	r.want(r.update(agent, finalize, "open.py"), nil)
	r.commit()
	r.sh("git checkout -q main -- .")
	r.check(staged, "unrecorded:open.py")
}

func TestStagedCheckReadsTheIndex(t *testing.T) {
	r := lockedRepo(t)
	r.sh("cp open.py .git/copy; echo more >> open.py")
	r.check(staged, "")
	r.sh("git add open.py; cp .git/copy open.py")
	r.check(staged, "changed:open.py")
	r.sh("git reset -q; git rm -q --cached open.py")
	r.check(staged, "missing:open.py")
}

func TestUncommittedLocksHold(t *testing.T) {
	r := lockedRepo(t)
	r.lock(filelock.Locked, "free.py")
	r.edit("free.py", "z = 1", "z = 2")
	r.sh("git add free.py")
	r.check(staged, "changed:free.py")
	r.sh("git clean -fq .reporepo")
	r.check(staged, "unrecorded:free.py")
}

func TestCheckoutConversionsAreNoChange(t *testing.T) {
	t.Parallel()
	r := newRepo(t, "a.py", "a\nb\n", "b.json", "{\n}\n", "c.bin", "\x00\r\n", "d.txt", "abc\n", ".env", "KEY=1\n",
		".gitignore", ".env\n", ".gitattributes", "d.txt filter=rot\n")
	r.sh("git config filter.rot.clean 'tr a-c x-z'; git config filter.rot.smudge 'tr x-z a-c'")
	r.lock(filelock.Locked, "a.py", "b.json", "c.bin", "d.txt", ".env")
	r.sh("git add -A")
	r.check(staged, "")
	r.commit()
	r.sh("rm -r .env .reporepo a.py b.json; git -c core.autocrlf=true checkout -q .")
	r.contains(r.read("a.py"), "locked\r\na\r\n")
	r.check(sinceMain, "")
	r.check(working, "missing:.env")
	r.write("c.bin", "\x00\n")
	r.check(sinceMain, "changed:c.bin")
	r.want(r.update(person, unlock, "a.py"), nil)
	equal(t, r.read("a.py"), "a\r\nb\r\n")
}

func TestScope(t *testing.T) {
	r := lockedRepo(t)
	r.write("earlier.txt", "before the handoff")
	r.commit()
	r.want(r.setScope("src", "docs/*.md"), nil)
	r.want(r.setScope("docs/*.md", "src"), nil)
	r.want(r.setScope("**"), filelock.ErrRefused)
	r.want(r.setScope(), filelock.ErrRefused)
	r.want(r.guard("src/new/a.py"), nil)
	r.want(r.guard("src/final.py"), filelock.ErrRefused)
	r.want(r.guard("free.py"), filelock.ErrRefused)
	r.want(r.guard("../elsewhere"), filelock.ErrRefused)
	equal(t, r.request("open.py", 100), false)

	r.lock(filelock.Locked, "free.py") // a header is no edit
	r.install("padlock")
	r.sh("rm .git/hooks/pre-commit; echo > src/new.py; echo > stray.txt")
	r.check(working, "out-of-scope:stray.txt")
	r.checkEveryWay("out-of-scope:stray.txt")

	r.want(r.ClearScope(t.Context(), agent, ""), filelock.ErrNeedsPerson)
	r.want(r.ClearScope(t.Context(), person, "done"), nil)
	r.want(r.guard("stray.txt"), nil)
	r.check(sinceMain, "")
	r.want(r.setScope([]string{}...), nil)
	r.want(r.guard("src/new.py"), filelock.ErrRefused)
	r.sh("git restore -s main .reporepo free.py")
	r.check(working, "unrecorded:free.py out-of-scope:free.py +reverted:open.py")
}

func TestProjectInASubfolder(t *testing.T) {
	t.Parallel()
	top := newRepo(t, "app/a.py", "x\n", "app/"+filelock.StateFile, `{"entries": []}`)
	open(t, top.path("app")).lock(filelock.Locked, "a.py")
	top.check(working, "")
	top.commit()
	top.check(working, "+unverified:locker.json")
	top.sh("rm -r app/.reporepo")
	open(t, top.path("app")).check(sinceMain, "unrecorded:locker.json")
}

func TestCheckRefusesAnUnknownBase(t *testing.T) {
	r := lockedRepo(t)
	for _, base := range []string{"nowhere", "--output=x"} {
		if _, err := r.Check(t.Context(), filelock.CheckOptions{Base: base}); err == nil {
			t.Errorf("accepted %q", base)
		}
	}
}
