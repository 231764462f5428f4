package filelock_test

import (
	"math"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/filelock"
)

func TestChangedContentNeedsAGrant(t *testing.T) {
	t.Parallel()
	r := newRepo(t, "a.py", "x = 1\n")
	r.lock(filelock.LockedContext, "a.py")
	r.edit("a.py", "x = 1", "x = 2")
	equal(t, r.request("a.py", 79.9), false)
	for _, change := range []filelock.Change{{}, {Context: "another"}, finalize, unlock} {
		r.want(r.update(agent, change, "a.py"), filelock.ErrRefused)
	}
	r.want(r.update(person, filelock.Change{}, "a.py"), filelock.ErrRefused)
	_, err := r.Lock(t.Context(), agent, filelock.Change{Context: "again"}, "a.py")
	r.want(err, filelock.ErrRefused)

	equal(t, r.request("a.py", 80), true)
	r.want(r.guard("a.py"), nil)
	r.write("a.py", "x = 3\n")
	r.want(r.update(agent, filelock.Change{}, "a.py"), nil)
	r.contains(r.read("a.py"), "STATE=locked-context\nx = 3\n")
	r.want(r.guard("a.py"), filelock.ErrRefused)

	var actions []string
	for _, e := range r.record("a.py").History {
		actions = append(actions, string(e.Action)+e.Confidence)
	}
	equal(t, strings.Join(actions, " "), "lock deny79.9 grant80 accept")
}

func TestGrantExpires(t *testing.T) {
	t.Parallel()
	r := newRepo(t, "a.py", "x = 1\n")
	r.lock(filelock.LockedContext, "a.py")
	r.want(r.Forge(t.Context(), "a.py", filelock.Event{
		State: filelock.LockedContext, Action: filelock.ActionGrant, Expires: "2020-01-01T00:00:00Z",
	}), nil)
	r.want(r.guard("a.py"), filelock.ErrRefused)
	r.edit("a.py", "x = 1", "x = 2")
	r.want(r.update(agent, filelock.Change{}, "a.py"), filelock.ErrRefused)
}

func TestOnlyAPersonLiftsAFinalLock(t *testing.T) {
	t.Parallel()
	const script = "#!/bin/sh\r\necho"
	r := newRepo(t, "a.sh", script)
	r.want(os.Chmod(r.path("a.sh"), 0o551), nil)
	r.lock(filelock.LockedContext, "a.sh")
	r.request("a.sh", 100)
	r.want(r.update(agent, finalize, "a.sh"), nil)
	r.want(r.guard("a.sh"), filelock.ErrRefused)
	equal(t, r.request("a.sh", 100), false)
	for _, change := range []filelock.Change{unlock, {State: filelock.LockedContext}, {Context: "another"}} {
		r.want(r.update(agent, change, "a.sh"), filelock.ErrNeedsPerson)
	}
	r.want(r.update(person, unlock, "a.sh"), nil)
	equal(t, r.read("a.sh"), script)
	info, err := os.Stat(r.path("a.sh"))
	r.want(err, nil)
	equal(t, info.Mode(), 0o551)
}

func TestAnyUpdatePutsAHeaderBack(t *testing.T) {
	t.Parallel()
	r := newRepo(t, "a.py", "x = 1\n")
	r.lock(filelock.Locked, "a.py")
	locked := r.read("a.py")
	r.write("a.py", "x = 1\n")
	r.check(working, "changed:a.py")
	r.want(r.update(agent, filelock.Change{}, "a.py"), nil)
	equal(t, r.read("a.py"), locked)
	equal(t, len(r.record("a.py").History), 1)
}

func TestSpellingsOfAPathAreOneFile(t *testing.T) {
	t.Parallel()
	r := newRepo(t, "src/deep/keep", "", "src/a.py", "x\n")
	r.sh(`ln -s src/a.py link.py; ln -s "$PWD/src/deep" abs; ln -s .reporepo/locker/new dangling`)
	spellings := []string{"link.py", "src/a.py", "./src//a.py", "src/deep/../a.py", "abs/../a.py", r.path("src/a.py")}
	r.lock(filelock.Locked, spellings...)
	for _, spelling := range spellings {
		equal(t, r.record(spelling).FilePath, "src/a.py")
		equal(t, len(r.record(spelling).History), 1)
		r.want(r.guard(strings.TrimPrefix(spelling, r.Dir())), filelock.ErrRefused)
	}
	r.want(r.guard("dangling"), filelock.ErrRefused)
	r.sh("test -L link.py")
}

func TestBadInputChangesNothing(t *testing.T) {
	t.Parallel()
	outside := newRepo(t, "secret.py", "x\n")
	r := newRepo(t, "a.py", "x\n", "dir/b", "", "held.py", "")
	r.lock(filelock.Locked, "held.py")
	state := r.state()
	r.want(os.Symlink(outside.Dir(), r.path("out")), nil)
	r.sh("mkfifo pipe; ln -s loop loop; echo > .git/description")
	for _, path := range []string{"", "absent", "dir/*.none", ".git", "pipe", "loop", "out/secret.py", "../x",
		outside.path("secret.py"), "a\x00", "\xff", ".git/description", filelock.StateFile, "held.py"} {
		if _, err := r.Lock(t.Context(), agent, filelock.Change{Context: "c"}, "a.py", path); err == nil {
			t.Errorf("locked %q", path)
		}
	}
	for _, change := range []filelock.Change{{Context: " "}, {Context: strings.Repeat("x", 5000)},
		{Context: "c", State: "shut"}} {
		if _, err := r.Lock(t.Context(), agent, change, "a.py"); err == nil {
			t.Errorf("accepted %.40v", change)
		}
	}
	for _, confidence := range []float64{-1, 101, math.NaN()} {
		if _, err := r.RequestEdit(t.Context(), agent, "held.py", "i", confidence); err == nil {
			t.Errorf("accepted confidence %v", confidence)
		}
	}
	equal(t, r.read("a.py")+outside.read("secret.py")+r.state(), "x\nx\n"+state)
}

func TestStateFolderCannotLeadOutside(t *testing.T) {
	t.Parallel()
	r, outside := newRepo(t, "a.py", "x\n"), t.TempDir()
	r.want(os.Symlink(outside, r.path(".reporepo")), nil)
	_, err := r.Lock(t.Context(), agent, filelock.Change{Context: "c"}, "a.py")
	if written, _ := os.ReadDir(outside); err == nil || len(written) > 0 {
		t.Fatalf("error %v, wrote %v", err, written)
	}
}

// Whatever an agent calls, content is accepted only under a grant and a final
// lock never moves.
func TestRandomCallsKeepTheRules(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(3, 4))
	r := newRepo(t, "a.go", "package a\n")
	changes := []filelock.Change{{}, unlock, finalize, {State: filelock.LockedContext, Context: "p"}, {Context: "q"}}
	edited, granted := false, false
	for range 300 {
		before := r.record("a.go")
		switch step := random.IntN(9); {
		case step == 0:
			r.write("a.go", r.read("a.go")+"// more\n")
			edited = before.State != filelock.Unlocked
		case step == 1:
			granted = r.request("a.go", 90) && before.State == filelock.LockedContext
		case step == 2:
			r.want(r.update(person, unlock, "a.go"), nil)
			edited, granted = false, false
			equal(t, strings.ReplaceAll(r.read("a.go"), "// more\n", ""), "package a\n")
		case r.update(agent, changes[random.IntN(len(changes))], "a.go") == nil:
			after := r.record("a.go")
			if edited && !granted || before.State == filelock.Locked && len(after.History) != len(before.History) {
				t.Fatalf("wrongly allowed: %+v", after.History[len(after.History)-1])
			}
			edited, granted = false, granted && !edited && after.State == filelock.LockedContext
		}
	}
}
