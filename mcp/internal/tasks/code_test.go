package tasks_test

import (
	"bytes"
	"encoding/hex"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/internal/test/gittest"
	"github.com/padlock-kit/padlock/internal/test/mcptest"
	"github.com/padlock-kit/padlock/internal/test/testdaemon"
	"github.com/padlock-kit/padlock/internal/test/testmember"
)

type (
	args = mcptest.Args
	want = map[string]any
)

const (
	check = "sh check.sh"
	guide = "A guide that is long enough\nfor git to see\nthat it has moved.\n"
)

// project is a planner with a repository, and a worker with an empty folder. They share only a daemon.
type project struct {
	t               *testing.T
	daemon          *testdaemon.Daemon
	repo            gittest.Repo
	base            string
	planner, worker testmember.Member
}

func newProject(t *testing.T) project {
	t.Parallel()
	p := project{t: t, daemon: testdaemon.Start(t), repo: gittest.New(t)}
	p.base = p.repo.Commit(map[string]string{
		"check.sh": "echo looking; test -f doc/done || test -n \"$CHEAT\"\n", "doc/old.md": guide,
		"doc/stale.md": "x\n",
	})
	p.planner = testmember.Join(t, p.daemon.URL, "planner", "PADLOCK_ENCRYPT=true", "PADLOCK_ALLOW_MERGE=true",
		"PADLOCK_CHECKS=sh -c 'true; true' ;"+check).In(p.repo.Dir)
	p.worker = testmember.Join(t, p.daemon.URL, "worker", "PADLOCK_ACCEPT_FROM=Planner", "PADLOCK_CHECKS="+check)
	return p
}

func (p project) send(planner *mcptest.Session, id string) {
	p.t.Helper()
	planner.OK("task_send", args{
		"to": "worker", "task": id, "text": "Tidy the docs.", "code": true, "allowed_paths": "doc", "check": check,
	}).Expect(p.t, want{"state": "waiting", "task": id})
}

func (p project) expectUnmerged() {
	p.t.Helper()
	if head := p.repo.Git("rev-parse", "HEAD"); head != p.base || p.repo.Git("status", "--porcelain") != "" {
		p.t.Errorf("the planner's checkout has changed, and is at %s", head)
	}
}

func write(t *testing.T, dir, name, content string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
		t.Fatal(err)
	}
}

func picture(t *testing.T) string {
	var encoded bytes.Buffer
	if err := png.Encode(&encoded, image.NewGray(image.Rect(0, 0, 8, 8))); err != nil {
		t.Fatal(err)
	}
	return encoded.String()
}

func expectText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from %.3000s", part, text)
		}
	}
}

func TestAChangeIsMergedThroughMCPAlone(t *testing.T) {
	p := newProject(t)
	planner, worker := p.planner.Serve(), p.worker.Serve()
	p.send(planner, "tidy")
	planner.OK("task_review", args{"task": "tidy"}).Expect(t, want{"verdict": "nothing_yet", "state": "waiting"})
	taken := worker.OK("task_take", args{"wait_seconds": 600})
	taken.Expect(t, want{
		"task": "tidy", "from": "planner", "encrypted": true, "untrusted.check": check,
		"untrusted.items.0.text": "Tidy the docs.", "untrusted.allowed_paths": []string{"doc"},
	})
	dir := taken.String("checkout")

	write(t, dir, "doc/new.md", guide)
	failed := worker.OK("task_finish", args{"task": "tidy", "text": "Rename the guide", "delete": "doc/old.md"})
	failed.Expect(t, want{"state": "failed", "exit_code": 1, "output": "looking\n"})
	write(t, dir, "doc/done", "")
	worker.OK("task_finish", args{"task": "tidy", "text": "Drop a page", "delete": []string{"doc/stale.md"}}).
		Expect(t, want{"state": "done", "status": "completed"})

	planner.Fail("task_read", args{"task": "tidy", "diff": true})
	planner.OK("task_review", args{"task": "tidy"}).Expect(t, want{"verdict": "passed", "merged": false})
	planner.OK("task_reply", args{"task": "tidy", "action": "reopen", "text": "Add a picture."})
	worker = p.worker.Serve() // A new server finds the same checkout.
	worker.OK("task_take", nil).Expect(t,
		want{"round": 2, "checkout": dir, "untrusted.messages.2.items.0.text": "Add a picture."})
	write(t, dir, "doc/logo.png", picture(t))
	commit := worker.OK("task_finish", args{"task": "tidy", "text": "Add a picture"}).String("commit")

	reviewer := testmember.Join(t, p.daemon.URL, "reviewer", "PADLOCK_ACCEPT_FROM=planner",
		"PADLOCK_CHECKS="+check).Serve()
	planner.OK("task_send", args{"to": "reviewer", "text": "Is it good?", "review_of": "tidy"})
	reviewer.OK("task_take", nil).Expect(t, want{"task": "review-tidy", "encrypted": true})
	reviewer.OK("task_review", args{"task": "review-tidy", "check": check}).Expect(t,
		want{"verdict": "passed", "commit": commit})
	expectText(t, reviewer.OK("task_read", args{"task": "review-tidy", "diff": true}).Text, "rename to doc/new.md")
	reviewer.OK("task_finish", args{"task": "review-tidy", "text": "It is good."})
	planner.OK("task_status", args{"task": "review-tidy", "wait_seconds": 30}).Expect(t,
		want{"state": "done", "untrusted.messages.0.items.0.text": "It is good."})

	p.expectUnmerged()
	planner.OK("task_review", args{"task": "tidy", "rerun": true, "merge": true}).Expect(t,
		want{"verdict": "passed", "merged": true, "untrusted.note": "Add a picture"})
	expectText(t, planner.OK("task_read", args{"task": "tidy", "diff": true, "pattern": "^(rename|deleted)"}).Text,
		"rename from doc/old.md", "deleted file")
	merged, _ := os.ReadFile(filepath.Join(p.repo.Dir, "doc/logo.png"))
	if p.repo.Git("rev-parse", "HEAD") != commit || string(merged) != picture(t) ||
		p.repo.Git("log", "--format=%s", p.base+"..") != "Add a picture\nDrop a page\nRename the guide" ||
		p.repo.Git("ls-files", "doc") != "doc/done\ndoc/logo.png\ndoc/new.md" {
		t.Errorf("the branch does not hold the work:\n%s", p.repo.Git("log", "--stat"))
	}
}

func TestWrongResultsAreNotMerged(t *testing.T) {
	p := newProject(t)
	planner := p.planner.Serve()
	for id, wrong := range map[string]struct {
		file, variable, command, failedCheck string
	}{
		"out-of-scope":    {"check.sh", "A=b", check, "scope"},
		"false-exit-code": {"doc/other", "CHEAT=1", check, "rerun"},
		"another-command": {"doc/done", "A=b", "true", "command"},
	} {
		p.send(planner, id)
		work := p.repo.At(t.TempDir())
		p.worker.Padlock(0, "take", "--out", work.Dir)
		work.Commit(map[string]string{wrong.file: "true\n"})
		p.worker.In(work.Dir).With(wrong.variable).
			Padlock(0, append([]string{"attest", "--"}, strings.Fields(wrong.command)...)...)
		review := planner.OK("task_review", args{"task": id, "rerun": true, "merge": true})
		review.Expect(t, want{"verdict": "failed", "merged": false})
		expectText(t, review.Text, `"name":"`+wrong.failedCheck+`","outcome":"failed"`)
		p.expectUnmerged()
	}
}

func TestAHostileBundleIsNotTakenIn(t *testing.T) {
	p := newProject(t)
	planner := p.planner.Serve()
	p.send(planner, "tidy")
	work := p.repo.At(t.TempDir())
	p.worker.Padlock(0, "take", "--out", work.Dir)
	work.Commit(map[string]string{"doc/done": ""})
	// The last commit is clean, and its parent holds a .git folder. Git's own commands refuse to write that.
	hooks, _ := hex.DecodeString(work.Git("rev-parse", "HEAD:doc"))
	raw := t.TempDir()
	write(t, raw, "tree", "40000 .git\x00"+string(hooks))
	tree := work.Git("hash-object", "-w", "--literally", "-t", "tree", filepath.Join(raw, "tree"))
	parent := work.Git("commit-tree", "-p", p.base, "-m", "Hostile", tree)
	work.Git("update-ref", "HEAD", work.Git("commit-tree", "-p", parent, "-m", "Clean", "HEAD^{tree}"))
	p.worker.In(work.Dir).Padlock(0, "attest", "--", "sh", "check.sh")

	review := planner.OK("task_review", args{"task": "tidy", "rerun": true, "merge": true})
	review.Expect(t, want{"verdict": "failed", "merged": false})
	expectText(t, review.Text, `"name":"commit","outcome":"failed"`)
	p.expectUnmerged()
	if strings.Contains(p.repo.Git("cat-file", "--batch-all-objects", "--batch-check"), tree) {
		t.Error("the planner's repository holds the hostile tree")
	}
}

func TestFinishCommitsNothingOutsideTheScope(t *testing.T) {
	p := newProject(t)
	planner, worker := p.planner.Serve(), p.worker.Serve()
	p.send(planner, "tidy")
	work := p.repo.At(worker.OK("task_take", args{"dir": "here"}).String("checkout"))
	write(t, work.Dir, "doc/done", "")
	write(t, work.Dir, "stray", "")
	work.Git("config", "commit.gpgsign", "true")
	work.Git("config", "gpg.program", "false")
	for _, deleted := range [][]string{nil, {"stray", "check.sh"}} {
		worker.Fail("task_finish", args{"task": "tidy", "text": "Tidy", "delete": deleted}).
			Expect(t, want{"error.cause": "refused"})
	}
	write(t, p.worker.Dir, "outside", "")
	worker.Fail("task_finish", args{"task": "tidy", "text": "Tidy", "delete": []string{"stray", "../outside"}})
	if status := work.Git("status", "--porcelain"); work.Git("rev-parse", "HEAD") != p.base ||
		status != "?? doc/done\n?? stray" {
		t.Fatalf("a refusal changed the checkout: %s", status)
	}
	worker.OK("task_finish", args{"task": "tidy", "text": "Tidy", "delete": "stray", "paths": "outside"}).
		Expect(t, want{"state": "done"})
	planner.OK("task_review", args{"task": "tidy", "merge": true}).Expect(t, want{"merged": true})
}

func TestTheOwnerLimitsChecksAndMerges(t *testing.T) {
	p := newProject(t)
	planner := p.planner.With("PADLOCK_ALLOW_MERGE=").Serve()
	unlisted := want{"error.kind": "refused_by_settings", "error.cause": "check_not_allowed"}
	for _, command := range []string{"sh", check + " more", "touch ran"} {
		planner.Fail("task_send", args{"to": "worker", "text": "x", "check": command}).Expect(t, unlisted)
		planner.Fail("task_review", args{"task": "any", "check": command}).Expect(t, unlisted)
	}
	planner.Fail("task_review", args{"task": "any", "merge": true}).Expect(t, want{"error.cause": "merge_not_allowed"})
	p.planner.In(filepath.Join(p.repo.Dir, "doc")).Serve().
		Fail("task_send", args{"to": "worker", "text": "x", "code": true}).
		Expect(t, want{"error.cause": "not_a_repository"})

	p.planner.Padlock(0, "send", "--to", "worker", "--task", "sly", "--code", "--check", "touch ran", "-m", "x")
	worker := p.worker.Serve()
	dir := worker.OK("task_take", nil).String("checkout")
	worker.Fail("task_finish", args{"task": "sly", "text": "x"}).Expect(t, unlisted)
	if _, err := os.Stat(filepath.Join(dir, "ran")); err == nil {
		t.Error("the pad's command was run")
	}
	p.worker.In(dir).Padlock(0, "attest", "--", "true")
	planner.Fail("task_review", args{"task": "sly", "rerun": true}).Expect(t, unlisted)
}

func TestARefusedCheckoutNeitherLosesNorLoopsTheTask(t *testing.T) {
	p := newProject(t)
	planner, wary := p.planner.Serve(), p.worker.With("PADLOCK_ACCEPT_FROM=").Serve()
	p.send(planner, "tidy")
	if err := os.Symlink(t.TempDir(), filepath.Join(p.worker.Dir, "link")); err != nil {
		t.Fatal(err)
	}
	for _, dir := range []string{"..", t.TempDir(), "link/work", ".claude", "a/.GIT/hooks"} {
		wary.Fail("task_take", args{"dir": dir}).Expect(t, want{"error.kind": "invalid_arguments"})
	}
	taken := wary.OK("task_take", nil)
	taken.Expect(t, want{"state": "taken", "checkout": nil})
	expectText(t, taken.String("no_checkout"), "PADLOCK_ACCEPT_FROM")
	if entries, _ := os.ReadDir(p.worker.Dir); len(entries) != 1 {
		t.Errorf("files were written: %v", entries)
	}
	wary.OK("task_take", nil).Expect(t, want{"state": "nothing_yet"})
	wary.Fail("task_finish", args{"task": "tidy", "text": "Done, I say."})

	worker := p.worker.Serve()
	write(t, worker.OK("task_take", args{"task": "tidy"}).String("checkout"), "doc/done", "")
	worker.OK("task_finish", args{"task": "tidy", "text": "Tidy"}).Expect(t, want{"state": "done"})
}

func TestAWorkersOwnCloneIsLeftAlone(t *testing.T) {
	p := newProject(t)
	clone := p.repo.Clone()
	clone.Git("config", "user.name", "Worker")
	clone.Git("config", "user.email", "worker@example.com")
	clone.Write("doc/private", "not for the planner")
	planner, worker := p.planner.Serve(), p.worker.In(clone.Dir).Serve()
	planner.OK("task_send", args{"to": "worker", "task": "tidy", "text": "x", "allowed_paths": "doc"})
	write(t, worker.OK("task_take", nil).String("checkout"), "doc/done", "")
	worker.OK("task_finish", args{"task": "tidy", "text": "Tidy"}).Expect(t, want{"state": "done", "check": "true"})
	planner.OK("task_review", args{"task": "tidy", "merge": true}).Expect(t, want{"merged": true})
	if got := p.repo.Git("diff", "--name-only", p.base) + clone.Git("status", "--porcelain"); got !=
		"doc/done?? doc/private" {
		t.Errorf("the merge and the clone hold %q", got)
	}
}

func TestTheUsersOwnCommitsNeverTravel(t *testing.T) {
	p := newProject(t)
	clone := p.repo.Clone()
	clone.Commit(map[string]string{"doc/done": "not for the planner"})
	planner, worker := p.planner.Serve(), p.worker.In(clone.Dir).With("PADLOCK_ACCEPT_FROM=").Serve()
	planner.OK("task_send", args{"to": "worker", "task": "fish", "text": "Run the check.", "check": check})
	expectText(t, worker.OK("task_take", nil).String("notes.0"), "PADLOCK_ACCEPT_FROM")
	worker.OK("task_finish", args{"task": "fish", "text": "It passes."}).Expect(t, want{"status": "completed"})
	if result := planner.OK("task_read", args{"task": "fish"}).Text; strings.Contains(result, "padlock-c") {
		t.Errorf("the result carries commits or changes: %s", result)
	}
}

func TestSpentCheckoutsGoAndUnsentWorkStays(t *testing.T) {
	commit := func(work gittest.Repo) {
		work.Write("doc/more", "unsent")
		work.Git("add", "doc/more")
		work.Git("commit", "--message=More")
	}
	for _, c := range []struct {
		name            string
		ownClone, merge bool
		afterwards      func(work gittest.Repo)
		stays           bool
	}{
		{name: "merged", merge: true},
		{name: "merged, in the worker's clone", ownClone: true, merge: true},
		{name: "only answered", stays: true},
		{"an ignored repository", false, true, func(work gittest.Repo) {
			work.Write(".git/info/exclude", "scratch\n")
			work.Git("init", "scratch/own")
		}, true},
		{"an edit", false, true, func(work gittest.Repo) { work.Write("doc/done", "unsent") }, true},
		{"a new file", true, true, func(work gittest.Repo) { work.Write("doc/more", "unsent") }, true},
		{"a commit", false, true, commit, true},
		{"a commit, in the worker's clone", true, true, commit, true},
		{"a hidden edit", false, true, func(work gittest.Repo) {
			work.Git("update-index", "--assume-unchanged", "doc/done")
			work.Write("doc/done", "unsent")
		}, true},
		{"a commit that was left behind", true, true, func(work gittest.Repo) {
			work.Git("checkout", "--detach")
			commit(work)
			work.Git("checkout", "-")
		}, true},
		{"a stash", false, true, func(work gittest.Repo) { work.Write("doc/done", "unsent"); work.Git("stash") }, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := newProject(t)
			if c.ownClone {
				clone := p.repo.Clone()
				clone.Git("config", "user.name", "Worker")
				clone.Git("config", "user.email", "worker@example.com")
				p.worker = p.worker.In(clone.Dir)
			}
			planner, worker := p.planner.Serve(), p.worker.Serve()
			for _, id := range []string{"first", "second"} {
				planner.OK("task_send", args{
					"to": "worker", "task": id, "text": "x", "code": !c.ownClone, "check": check,
				})
			}
			work := p.repo.At(worker.OK("task_take", nil).String("checkout"))
			work.Write("doc/done", "")
			worker.OK("task_finish", args{"task": "first", "text": "Tidy"})
			planner.OK("task_review", args{"task": "first", "merge": c.merge}).Expect(t, want{"merged": c.merge})
			planner.OK("task_reply", args{"task": "first", "text": "Thank you."})
			if c.afterwards != nil {
				c.afterwards(work)
			}
			if next := worker.OK("task_take", nil); strings.Contains(next.Text, "never sent") != (c.afterwards != nil) {
				t.Errorf("the next take says %s", next.Text)
			}
			if _, err := os.Stat(work.Dir); (err == nil) != c.stays {
				t.Fatalf("the first checkout should stay: %t; looking for it gave %v", c.stays, err)
			} else if !c.stays {
				worker.OK("task_finish", args{"task": "second", "text": "No", "failed": true})
				planner.OK("task_reply", args{"task": "first", "action": "reopen", "text": "Once more."})
				work = work.At(worker.OK("task_take", nil).String("checkout"))
				expectText(t, work.Git("ls-files"), "doc/done")
			}
		})
	}
}

func TestEachServerFinishesOnlyItsOwnOfTwoTasksWithOneID(t *testing.T) {
	p := newProject(t)
	planner, workers := p.planner.Serve(), []*mcptest.Session{p.worker.Serve(), p.worker.Serve()}
	var pads []string
	for _, worker := range workers {
		p.send(planner, "same")
		taken := worker.OK("task_take", nil)
		write(t, taken.String("checkout"), "doc/done", "")
		pads = append(pads, taken.String("pad"))
	}
	for _, i := range []int{0, 0, 1} {
		workers[i].OK("task_finish", args{"task": "same", "text": "Tidy"}).Expect(t, want{"pad": pads[i]})
	}
}

func TestAServerNeverFinishesTheTaskThatReplacedItsOwn(t *testing.T) {
	for _, withdraw := range [][]string{{"cancel", "same"}, {"delete", "same", "--force"}} {
		t.Run(withdraw[0], func(t *testing.T) {
			p := newProject(t)
			planner, first, second := p.planner.Serve(), p.worker.Serve(), p.worker.Serve()
			p.send(planner, "same")
			write(t, first.OK("task_take", nil).String("checkout"), "doc/done", "old")
			p.planner.Padlock(0, withdraw...)
			p.send(planner, "same")
			taken := second.OK("task_take", nil)
			write(t, taken.String("checkout"), "doc/done", "half")

			refused := first.Fail("task_finish", args{"task": "same", "text": "Old"})
			expectText(t, refused.Text, map[string]string{"cancel": "cancelled", "delete": "deleted"}[withdraw[0]])
			planner.OK("task_status", args{"task": "same"}).Expect(t, want{"state": "taken"})
			second.OK("task_finish", args{"task": "same", "text": "New"}).Expect(t, want{"pad": taken.String("pad")})
		})
	}
}
