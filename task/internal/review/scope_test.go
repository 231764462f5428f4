package review_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/task/internal/attest"
	"github.com/padlock-kit/padlock/task/internal/review"
)

func TestWorkInScopePasses(t *testing.T) {
	for _, format := range []string{"sha1", "sha256"} {
		t.Run(format, func(t *testing.T) {
			j := newJob(t, "--object-format="+format)
			report := j.expect(j.Commit(files{"src/app.txt": "fixed\n", "src/naïve \"name\".txt": ""}))
			if want := []string{"src/app.txt", "src/naïve \"name\".txt"}; !slices.Equal(report.Changed, want) ||
				report.Base.Commit != j.start {
				t.Errorf("changed %q since %+v, want %q since %s", report.Changed, report.Base, want, j.start)
			}
		})
	}
}

func TestEveryKindOfChangeCounts(t *testing.T) {
	for name, test := range map[string]struct {
		git     []string
		outside string
	}{
		"a deletion":          {[]string{"rm", "ci/deploy.txt"}, "ci/deploy.txt"},
		"a rename into scope": {[]string{"mv", "ci/deploy.txt", "src/deploy.txt"}, "ci/deploy.txt"},
		"a rename out of it":  {[]string{"mv", "src/app.txt", "src.txt"}, "src.txt"},
		"a mode":              {[]string{"update-index", "--chmod=+x", "ci/deploy.txt"}, "ci/deploy.txt"},
		"a submodule": {
			[]string{"update-index", "--add", "--cacheinfo", "160000," + strings.Repeat("1", 40) + ",vendor"}, "vendor",
		},
	} {
		t.Run(name, func(t *testing.T) {
			j := newJob(t)
			j.Git(test.git...)
			j.Git("commit", "--message=change")
			j.Git("config", "diff.ignoreSubmodules", "all")
			j.Git("config", "diff.relative", "true")
			j.options.Dir += "/src"
			j.expectOutOfScope(j.Git("rev-parse", "HEAD"), test.outside)
		})
	}
}

func TestEmptyAndAbsentAllowedPaths(t *testing.T) {
	j := newJob(t)
	commit := j.Commit(files{"src/app.txt": "fixed\n"})
	j.task.AllowedPaths = []string{}
	j.expectOutOfScope(commit, "src/app.txt")
	j.task.AllowedPaths = nil
	j.expect(j.Commit(files{"ci/deploy.txt": "reckless\n"}))
	j.task.AllowedPaths = []string{"../src"}
	j.expectUnknown(commit, "allowed_paths entry")
}

func TestAnEarlierCommitCannotHideAChange(t *testing.T) {
	j := newJob(t)
	first := j.Commit(files{"ci/deploy.txt": "reckless\n"})
	second := j.Commit(files{"src/app.txt": "fixed\n"})
	j.expectOutOfScope(second, "ci/deploy.txt")

	j.Git("switch", "--detach", first) // the reviewer is still on the first round
	j.expectOutOfScope(second, "ci/deploy.txt")

	j.Git("tag", "refs/remotes/origin/main", first)
	j.Git("tag", "main", first)
	j.expectOutOfScope(second, "ci/deploy.txt")
	j.options.Base = "main"
	j.expectUnknown(second, "more than one ref")
}

func TestAReplacementRefCannotHideAChange(t *testing.T) {
	j := newJob(t)
	innocent := j.Commit(files{"src/app.txt": "fixed\n"})
	j.Git("reset", "--hard", j.start)
	guilty := j.Commit(files{"ci/deploy.txt": "reckless\n"})
	j.Git("replace", guilty, innocent)
	j.expectOutOfScope(guilty, "ci/deploy.txt")
}

func TestOthersWorkOnMainIsNotTheWorkers(t *testing.T) {
	j := newJob(t)
	commit := j.Commit(files{"src/app.txt": "fixed\n"})
	j.Git("switch", "main")
	j.Commit(files{"ci/deploy.txt": "more careful\n"})
	j.expect(commit)

	j.Git("switch", "work")
	j.Git("merge", "--no-edit", "--no-commit", "main")
	j.expectOutOfScope(j.Commit(files{"ci/slipped-in.txt": ""}), "ci/slipped-in.txt")
}

func TestTheTasksBaseHoldsWhenMainHasTheWork(t *testing.T) {
	j := newJob(t)
	j.nameHead(attest.BaseKey)
	j.Git("switch", "main")
	j.expect(j.start)
	j.Commit(files{"ci/deploy.txt": "reckless\n"})
	j.expectOutOfScope(j.Commit(files{"src/app.txt": "fixed\n"}), "ci/deploy.txt")
}

func TestWorkMustDescendFromTheTasksBase(t *testing.T) {
	j := newJob(t)
	stale := j.Commit(files{"src/app.txt": "fixed\n"})
	j.Git("switch", "main")
	j.Commit(files{"src/guard.txt": "a fix that the stale branch lacks\n"})
	j.nameHead(attest.BaseKey)
	j.expect(stale, review.CheckScope)
	j.expect(j.Git("commit-tree", "-m", "unrelated", stale+"^{tree}"), review.CheckScope)
}

func TestThePlannersCommitServesWhereMainCannot(t *testing.T) {
	j := newJob(t)
	j.Commit(files{"ci/deploy.txt": "the planner's own, not yet on main\n"})
	j.nameHead(attest.SentAtKey)
	j.expect(j.Commit(files{"src/app.txt": "fixed\n"}))

	j.Git("switch", "main")
	j.Git("merge", "work")
	j.Commit(files{"ci/deploy.txt": "a colleague's\n"})
	j.Git("switch", "--create", "later")
	expectText(t, fmt.Sprint(j.expect(j.Commit(files{"src/app.txt": "fixed again\n"})).Checks),
		"after the task was sent: ci/deploy.txt")

	j.Git("switch", "main")
	j.expectOutOfScope(j.Commit(files{"src/app.txt": "straight on main\n"}), "ci/deploy.txt")

	j.nameHead(attest.SentAtKey)
	j.expectUnknown(j.Git("rev-parse", "HEAD~"), "nothing to measure")
}

func TestReviewStopsWithoutASoundBase(t *testing.T) {
	j := newJob(t)
	j.Git("switch", "main")
	commit := j.Commit(files{"ci/deploy.txt": "reckless\n"})
	j.expectUnknown(commit, "nothing to measure")

	for base, cause := range map[string]string{`"main"`: "not a full commit id",
		`"` + strings.Repeat("1", 40) + `"`: "not in this checkout"} {
		j.task.Extra = map[string]json.RawMessage{attest.BaseKey: json.RawMessage(base)}
		j.expectUnknown(commit, cause)
	}
	for base, cause := range map[string]string{"HEAD": "would hide every change", "trunk": "names no commit"} {
		j.options.Base = base
		j.expectUnknown(commit, cause)
	}
	j.options.Base = "HEAD~"
	j.expectOutOfScope(commit, "ci/deploy.txt")
	j.options.Base = j.start
	j.expect(j.start)
}
