package review_test

import (
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/internal/test/gittest"
	"github.com/padlock-kit/padlock/task/internal/attest"
	"github.com/padlock-kit/padlock/task/internal/review"
)

// reviewIn makes later reviews run in a new clone of the main branch.
func (j *job) reviewIn(options ...string) gittest.Repo {
	j.Git("switch", "main")
	clone := j.Clone(options...)
	j.Git("switch", "work")
	j.options.Dir = clone.Dir
	return clone
}

func (j *job) expectReason(commit string, reason review.Reason) {
	j.t.Helper()
	report := j.review(commit)
	if unknown, _ := report.First(review.Unknown); unknown.Reason != reason || report.With(review.Failed) != nil {
		j.t.Fatalf("got %+v, want no failure and a check that is unknown for %s", report.Checks, reason)
	}
}

func TestACommitThatWasNotFetchedIsNoFailure(t *testing.T) {
	j := newJob(t)
	commit := j.Commit(files{"src/app.txt": "fixed\n"})
	for _, filter := range []string{"--no-filter", "--filter=blob:none"} {
		j.reviewIn("--single-branch", filter)
		j.expectReason(commit, review.CommitMissing)
	}
}

func TestShallowClones(t *testing.T) {
	for _, key := range []string{attest.BaseKey, attest.SentAtKey, "neither"} {
		t.Run(key, func(t *testing.T) {
			j := newJob(t)
			j.nameHead(key)
			j.Commit(files{"src/app.txt": "better\n"})
			honest := j.Commit(files{"src/app.txt": "fixed\n"})
			clone := j.reviewIn("--depth=1", "--no-single-branch")
			j.expectReason(honest, review.HistoryMissing)
			clone.Git("fetch", "--unshallow", "origin", "work")
			j.expect(honest)

			j.Git("switch", "main")
			j.Git("merge", "work")
			j.nameHead(key)
			j.Git("switch", "work")
			clone = j.reviewIn("--depth=1")
			reckless := j.Commit(files{"ci/deploy.txt": "reckless\n"})
			clone.Git("fetch", "origin", "work")
			j.expectOutOfScope(reckless, "ci/deploy.txt")
		})
	}
}

func TestPartialClones(t *testing.T) {
	for _, filter := range []string{"blob:none", "tree:0"} {
		t.Run(filter, func(t *testing.T) {
			j := newJob(t)
			commit := j.Commit(files{"src/app.txt": "fixed\n"})
			clone := j.reviewIn("--filter=" + filter)
			j.options.Rerun = rerun("grep -q fixed src/app.txt")
			j.expectReason(commit, review.FilesMissing)
			clone.Git("fetch", "--refetch", "--no-filter", "origin", "work")
			j.expect(commit)
		})
	}
}

func TestARerunInASparseCloneHasEveryFile(t *testing.T) {
	j := newJob(t)
	commit := j.Commit(files{"src/app.txt": "fixed\n"})
	j.reviewIn("--sparse")
	j.options.Rerun = rerun("grep -q fixed src/app.txt && test -f ci/deploy.txt")
	j.expect(commit)
}

func TestARerunHasTheReviewersSubmodules(t *testing.T) {
	j := newJob(t)
	j.task.AllowedPaths = nil
	library := gittest.New(t)
	library.Commit(files{"f": ""})
	submodule := j.AddSubmodule("src/lib", library)
	commit := j.Git("rev-parse", "HEAD")
	j.options.Rerun = rerun("test -f src/lib/f")
	j.expect(commit)
	if worktrees := submodule.Git("worktree", "list"); strings.Contains(worktrees, "\n") ||
		j.Git("status", "--short") != "" {
		t.Errorf("review left a trace:\n%s", worktrees)
	}
	j.Git("submodule", "deinit", "--all")
	j.expectReason(commit, review.SubmoduleMissing)
}

func TestRebasedWorkIsNotBlamedForMain(t *testing.T) {
	j := newJob(t)
	j.nameHead(attest.BaseKey)
	j.Git("switch", "main")
	j.Commit(files{"ci/deploy.txt": "a colleague's\n"})
	j.Git("switch", "--force-create", "work")
	commit := j.Commit(files{"src/app.txt": "fixed\n"})
	j.expectReason(commit, review.Rebased)
	j.expectOutOfScope(j.Commit(files{"ci/own.txt": ""}), "ci/deploy.txt", "ci/own.txt")
	j.options.Base = "main"
	j.expect(commit)
}
