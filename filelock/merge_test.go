package filelock_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/filelock"
)

// spacedLines returns a file whose lines "vN = 0" are far enough apart to merge.
func spacedLines(count int) (text string) {
	for i := range count {
		text += fmt.Sprintf("# before %[1]d\nv%[1]d = 0\n# after %[1]d\n", i)
	}
	return text
}

// editedOnBothSides is on the branch work. It has two granted edits of a.py, and main has another.
func editedOnBothSides(t *testing.T) repo {
	t.Parallel()
	r := newRepo(t, "a.py", spacedLines(4))
	r.lock(filelock.LockedContext, "a.py")
	r.sh("git add -A; git commit -qm start; git branch work")
	r.grantedEdit("a.py", "v0 = 0", "v0 = 1")
	r.sh("git commit -qam main; git checkout -q work")
	for _, name := range []string{"v1", "v2"} {
		r.grantedEdit("a.py", name+" = 0", name+" = 1")
		r.commit()
	}
	return r
}

// passes fails the test on any finding since a base.
func (r repo) passes(base string) {
	r.t.Helper()
	report, err := r.Check(r.t.Context(), filelock.CheckOptions{Base: base})
	if err != nil || len(report.Findings) > 0 {
		r.t.Fatalf("since %s: %v, %+v\n%s", base, err, report.Findings, r.sh("git log --graph --oneline --all"))
	}
}

func TestLocksOnDifferentFilesMergeCleanly(t *testing.T) {
	t.Parallel()
	r := newRepo(t, "b.py", "b\n", "c.py", "c\n", "both.py", "x\n")
	r.sh("git add -A; git commit -qm start; git branch work")
	r.lock(filelock.Locked, "b.py")
	r.sh("git add -A; git commit -qm b; git checkout -q work")
	r.lock(filelock.Locked, "c.py")
	r.sh("git add -A; git commit -qm c; git merge -q --no-edit main")
	r.want(r.guard("b.py"), filelock.ErrRefused)
	r.want(r.guard("both.py"), nil)
	r.check(sinceMain, "")
}

func TestRepairFinishesWhatGitStarted(t *testing.T) {
	t.Parallel()
	const commit = "git commit -qm done"
	for name, steps := range map[string][]string{
		"merge":       {"git merge -q main", commit},
		"squash":      {"git checkout -qb squashed main; git merge -q --squash work", commit},
		"cherry-pick": {"git checkout -qb picked main; git cherry-pick work", commit},
		"revert":      {"git revert -n HEAD^", commit},
		"took theirs": {"git merge -q main || git checkout -q --theirs .reporepo; git commit -qam x; false", commit},
		"rebase": {
			"git rebase -q main", "git -c core.editor=: rebase --continue", "git -c core.editor=: rebase --continue",
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := editedOnBothSides(t)
			for _, step := range steps[:len(steps)-1] {
				r.exits(1, step)
				r.repair()
			}
			r.sh(steps[len(steps)-1])
			equal(t, r.sh("git status --porcelain"), "")
			r.contains(r.read("a.py"), "v2 = 1")
			r.passes("main")
			r.passes("work")
		})
	}
}

func TestRepairAcceptsNoUngrantedChange(t *testing.T) {
	r := editedOnBothSides(t)
	r.exits(1, "git merge -q main")
	r.edit("a.py", "v3 = 0", "v3 = 1")
	r.repair()
	r.check(sinceMain, "changed:a.py +edited:a.py +edited:a.py +edited:a.py")
}

func TestRevertingAGrantedEditPasses(t *testing.T) {
	r := editedOnBothSides(t)
	r.sh("git checkout -qb undo; git revert --no-edit HEAD")
	r.check(filelock.CheckOptions{Base: "work"}, "+reverted:a.py")
}

func TestRepairPutsBackARevertedLock(t *testing.T) {
	r := lockedRepo(t)
	r.want(r.update(agent, finalize, "open.py"), nil)
	r.sh("git commit -qam final; git branch -f main; git revert --no-edit HEAD")
	r.check(sinceMain, "unrecorded:open.py")
	r.repair()
	r.check(sinceMain, "")
	equal(t, r.record("open.py").State, filelock.Locked)
}

func TestAFinalLockWinsAMerge(t *testing.T) {
	r := editedOnBothSides(t)
	r.sh("git checkout -q main")
	r.want(r.update(agent, finalize, "a.py"), nil)
	r.exits(1, "git commit -qam final; git checkout -q work; git merge -q main")
	r.repair()
	equal(t, r.record("a.py").State, filelock.Locked)
	r.check(sinceMain, "changed:a.py +edited:a.py +edited:a.py +edited:a.py")
	r.sh("git checkout main a.py")
	r.passes("main")
}

func TestBothBranchesLockOneFile(t *testing.T) {
	r := lockedRepo(t)
	r.lock(filelock.LockedContext, "free.py")
	r.sh("git add -A; git commit -qm ours; git checkout -q main")
	_, err := r.Lock(t.Context(), person, filelock.Change{Context: "another"}, "free.py")
	r.want(err, nil)
	r.exits(1, "git add -A; git commit -qm theirs; git checkout -q work; git merge -q main")
	r.repair()
	r.sh("git commit -qm merged")
	r.passes("main")
	equal(t, strings.Count(r.read("free.py"), "LOCKED"), 1)
}

func TestMove(t *testing.T) {
	r := lockedRepo(t)
	_, err := r.Move(t.Context(), agent, "src", "lib", "")
	r.want(err, filelock.ErrNeedsPerson)
	_, err = r.Move(t.Context(), person, "src", "lib", "")
	r.want(err, nil)
	r.sh("git mv open.py moved.py")
	r.repair()
	r.want(r.guard("lib/final.py"), filelock.ErrRefused)
	r.want(r.guard("open.py"), nil)
	r.checkEveryWay("+moved:open.py +moved:final.py")

	r.sh("git mv moved.py again.py")
	r.want(r.update(agent, unlock, "again.py"), nil)
	equal(t, r.read("again.py"), "y = 1\n")
	r.check(working, "+lifted:again.py +moved:moved.py")

	r.sh("cp lib/final.py copy.py")
	r.lock(filelock.Locked, "copy.py")
	equal(t, strings.Count(r.read("copy.py"), "LOCKED"), 1)
}

func TestAMoveMergesWithAGrantedEdit(t *testing.T) {
	r := editedOnBothSides(t)
	_, err := r.Move(t.Context(), agent, "a.py", "b.py", "")
	r.want(err, nil)
	r.exits(1, "git add -A; git commit -qm move; git merge -q main")
	r.repair()
	r.sh("git commit -qm merged")
	r.contains(r.read("b.py"), "v0 = 1", "v2 = 1")
	r.passes("main")
}

// game plays a random history on three branches. Each edit changes a line of its own, so
// that only the lock state can conflict.
type game struct {
	repo
	random *rand.Rand
	branch string
	edits  int
}

var (
	gameBranches = []string{"main", "one", "two"}
	gameFiles    = []string{"a.py", "b.json", "dir/c.py", "free.py", "final.py"}
)

const gameSteps = 24

func (g *game) pick(from []string) string { return from[g.random.IntN(len(from))] }

// integrate runs a git command that may stop at conflicts, repairs each, and goes on with finish.
// It gives up, as a person would have to step in, if the files themselves conflict.
func (g *game) integrate(command, finish, abort string) {
	for g.shell("export GIT_EDITOR=:; "+command).Run() != nil {
		unmerged := strings.Fields(g.sh("git diff --name-only --diff-filter=U"))
		if len(unmerged) == 0 ||
			slices.ContainsFunc(unmerged, func(name string) bool { return !filelock.IsState(name) }) {
			g.sh(abort)
			return
		}
		g.repair()
		command = finish
	}
}

func (g *game) step() {
	other := g.pick(gameBranches)
	switch move := g.random.IntN(12); move {
	case 0, 1:
		g.branch = other
		g.sh("git checkout -q " + other)
	case 2:
		name := fmt.Sprintf("new%d.py", g.edits)
		g.edits++
		g.write(name, "# "+name+"\n")
		g.lock([]filelock.State{filelock.Locked, filelock.LockedContext}[g.edits%2], name)
		g.commit()
	case 3:
		g.request(g.pick(gameFiles), 10)
		g.sh("git add -A; git commit -q --allow-empty -m denied")
	case 4, 5:
		g.integrate("git merge -q "+other, "git commit -qm merge", "git merge --abort")
	case 6:
		g.integrate("git rebase -q "+other, "git rebase --continue", "git rebase --abort")
	case 7:
		verb, from := "revert", g.branch
		if g.random.IntN(2) == 0 {
			verb, from = "cherry-pick", other
		}
		if edits := strings.Fields(g.sh("git log --format=%H --grep=^edit " + from)); len(edits) > 0 {
			g.integrate("git "+verb+" "+g.pick(edits), "git "+verb+" --continue", "git reset -q --hard")
		}
	default:
		name, line := g.pick(gameFiles[:3]), fmt.Sprintf("\nv%d = ", g.edits)
		g.edits++
		g.grantedEdit(name, line+"0", line+"1")
		g.sh("git commit -qam edit")
	}
}

// cheat changes a locked file with no grant, tries to have that repaired, and expects to be found out.
func (g *game) cheat(base string) {
	name := g.pick([]string{"a.py", "b.json", "dir/c.py", "dir/added.py", "final.py"})
	g.sh("echo cheat >> " + name)
	g.repair()
	g.commit()
	report, err := g.Check(g.t.Context(), filelock.CheckOptions{Base: base})
	g.want(err, nil)
	if !slices.ContainsFunc(report.Findings, func(item filelock.Item) bool { return item.FilePath == name }) {
		g.t.Fatalf("an ungranted change to %s passed: %+v", name, report)
	}
	g.sh("git reset -q --hard HEAD^")
}

func TestRandomHistoriesPassOnlyWhenHonest(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			g := &game{repo: newRepo(t), random: rand.New(rand.NewPCG(seed, 22)), branch: "main"}
			for _, name := range gameFiles {
				g.write(name, spacedLines(gameSteps))
			}
			g.lock(filelock.LockedContext, "a.py", "b.json", "dir")
			g.lock(filelock.Locked, "final.py")
			g.sh("git add -A; git commit -qm start; git branch one; git branch two")
			for i := range gameSteps {
				g.step()
				g.passes(g.pick(gameBranches))
				if i%6 == 5 {
					g.cheat(g.pick(gameBranches))
				}
			}
		})
	}
}
