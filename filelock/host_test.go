package filelock_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/filelock"
)

func (r repo) hook(tool string, input any) error {
	event, err := json.Marshal(map[string]any{"cwd": r.Dir(), "tool_name": tool, "tool_input": input})
	r.want(err, nil)
	return filelock.Hook(strings.NewReader(string(event)), "")
}

func (r repo) hookWrite(path, content string) error {
	return r.hook("Write", map[string]string{"file_path": path, "content": content})
}

func TestANestedWorktreeKeepsBothSetsOfRules(t *testing.T) {
	const tree = ".claude/worktrees/one/"
	r := lockedRepo(t)
	r.write("src/late.py", "l\n")
	r.write("src/later.py", "l\n")
	r.sh("git add -A; git commit -qm more; git worktree add -qb one " + tree)
	r.lock(filelock.Locked, "src/late.py")
	r.lock(filelock.LockedContext, "src/later.py")
	r.want(r.setScope("src", "open.py"), nil)
	r.check(working, "")
	for _, session := range []repo{r, open(t, r.path(tree))} {
		for name, want := range map[string]error{
			"src/new.py": nil, "free.py": filelock.ErrOutOfScope, "src/final.py": filelock.ErrRefused,
			"src/late.py": filelock.ErrRefused, "src/later.py": filelock.ErrRefused, "open.py": filelock.ErrRefused,
		} {
			r.want(session.hookWrite(r.path(tree+name), ""), want)
		}
	}
	for _, name := range []string{"open.py", "src/later.py"} {
		equal(t, r.request(r.path(tree+name), 90), true)
		r.want(r.guard(tree+name), nil)
	}
	r.want(r.guard("open.py"), filelock.ErrRefused)
	r.grantedEdit(tree+"open.py", "y = 1", "y = 2")
	r.write(tree+"free.py", "changed\n")
	open(t, r.path(tree)).check(working, "out-of-scope:free.py +edited:open.py")
}

func TestAScopeBelongsToItsCheckout(t *testing.T) {
	r := lockedRepo(t)
	elsewhere := t.TempDir()
	r.sh("git worktree add -q '" + elsewhere + "'")
	r.want(r.setScope("src"), nil)
	equal(t, r.sh("git status --porcelain; git clean -qfdx"), "")
	r.want(r.guard("free.py"), filelock.ErrOutOfScope)
	r.want(open(t, elsewhere).guard("free.py"), nil)
	r.want(r.ReplaceScope(t.Context(), agent, "round 2", []string{"free.py"}), nil)
	r.want(r.guard("free.py"), nil)
}

func TestCheckSeesHiddenEdits(t *testing.T) {
	r := lockedRepo(t)
	r.want(r.setScope("src"), nil)
	r.sh("git update-index --assume-unchanged free.py; git update-index --skip-worktree src/final.py")
	r.sh("echo more >> free.py; rm src/final.py")
	r.check(working, "out-of-scope:free.py missing:final.py")
}

func TestSparseCheckout(t *testing.T) {
	r := lockedRepo(t)
	r.sh("git sparse-checkout set .reporepo; test ! -e src")
	r.check(working, "")
	r.sh("git sparse-checkout set other; test ! -e " + filelock.StateFile)
	r.check(sinceMain, "")
	r.want(r.guard("open.py"), filelock.ErrRefused)
	_, err := r.Lock(t.Context(), agent, filelock.Change{Context: "c"}, "free.py")
	r.contains(err.Error(), "git sparse-checkout add")
}

func TestAScopeLetsClaudeCodeKeepItsNotes(t *testing.T) {
	r, home := newRepo(t), t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("CLAUDE_CONFIG_DIR", "")
	r.want(r.setScope("src"), nil)
	r.want(r.hookWrite(home+"/.claude/plans/plan.md", ""), nil)
	r.want(r.hookWrite(home+"/.claude/projects/app/memory/MEMORY.md", ""), nil)
	r.want(r.hookWrite(home+"/.claude/plans/../settings.json", ""), filelock.ErrRefused)
}

func TestTheHookCannotBeEditedAway(t *testing.T) {
	t.Parallel()
	r := newRepo(t, "a.py", "x\n")
	r.want(r.hookWrite(".claude/settings.local.json", "{}"), nil)
	r.lock(filelock.Locked, "a.py")
	r.want(r.hookWrite(".claude/settings.local.json", "{}"), filelock.ErrRefused)
	r.want(r.hookWrite(".claude/settings.json", `{"disableAllHooks": true}`), filelock.ErrRefused)
	r.install("padlock")
	r.contains(r.read(".claude/settings.local.json"), "padlock files hook")
	equal(t, r.sh("git status --porcelain -uall .claude"), "?? .claude/settings.json\n")
}

func TestCopilotCalls(t *testing.T) {
	t.Parallel()
	r := newRepo(t, "a.py", "x\n")
	r.want(r.hook("Edit", map[string]int{"unheard_of": 1}), nil)
	r.lock(filelock.Locked, "a.py")
	r.contains(r.hook("Edit", map[string]int{"unheard_of": 1}).Error(), "names no file")
	for name, want := range map[string]error{"a.py": filelock.ErrRefused, "b.py": nil} {
		patch := "*** Begin Patch\r\n*** Add File: c.py\r\n+c\r\n*** Update File: " + name + "\r\n*** End Patch"
		r.want(r.hook("Edit", map[string]string{"path": r.path(name), "old_str": "x"}), want)
		r.want(r.hook("create", `{"path": "`+name+`"}`), want)
		r.want(r.hook("Edit", patch), want)
		r.want(r.hook("apply_patch", map[string]string{"input": patch}), want)
	}
}

func BenchmarkCheckWithManyDenials(b *testing.B) {
	for name, count := range map[string]int{"10,000": 10_000, "100,000": 100_000} {
		b.Run(name, func(b *testing.B) {
			r := newRepo(b, "a.py", "x\n")
			r.lock(filelock.LockedContext, "a.py")
			r.commit()
			denials := make([]filelock.Event, count)
			for i := range denials {
				denials[i] = filelock.Event{State: filelock.LockedContext, Action: filelock.ActionDeny}
			}
			r.want(r.Forge(b.Context(), "a.py", denials...), nil)
			for b.Loop() {
				r.check(working, "")
			}
		})
	}
}
