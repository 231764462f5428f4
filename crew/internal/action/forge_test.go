package action

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/internal/test/gittest"
)

// forge is the folder of a stand-in gh. The script logs each call, and answers "gh A B" by running the file A-B.
type forge struct{ gittest.Repo }

func newForge(w *world) forge {
	f := forge{w.repo.At(w.t.TempDir())}
	f.Write("gh", `#!/bin/sh
cd "${0%/*}"
{ printf '[%s]' "$@"; cat; echo; } >>calls
. "./$1-$2"`)
	f.Write("pr-list", "echo []")
	f.Write("pr-create", "echo https://example.com/a/b/pull/7")
	f.Write("issue-view", `echo '{"title":"A fault","state":"OPEN","url":"https://example.com/a/b/issues/3"}'`)
	f.Write("issue-close", "")
	w.t.Setenv("PATH", f.Dir+string(os.PathListSeparator)+os.Getenv("PATH"))
	return f
}

func (f forge) calls() string {
	calls, _ := os.ReadFile(filepath.Join(f.Dir, "calls"))
	return string(calls)
}

func TestPullRequestCanBeRepeated(t *testing.T) {
	w := newWorld(t)
	gh := newForge(w)
	open := func() (string, error) {
		return w.OpenPullRequest(t.Context(), w.request(true), w.head, "padlock/a", "--web\n$(x)", "--draft\nCommit: 0")
	}
	gh.Write("pr-create", "echo overloaded >&2; exit 1")
	_, err := open()
	wantError(t, err, "overloaded")
	wantText(t, w.questions[0], "Push 1 commit and open a pull request for main", "padlock/a", "\n  > Commit: 0")

	const listed = `echo '[{"url":"%s","headRefOid":"%s","isCrossRepository":%t}]'`
	const want = "https://example.com/a/b/pull/7"
	gh.Write("pr-create", "echo "+want)
	for _, list := range []string{fmt.Sprintf(listed, "fork", w.head, true), fmt.Sprintf(listed, want, w.head, false)} {
		gh.Write("pr-list", list)
		if url, err := open(); url != want || err != nil {
			t.Errorf("got %q and %v", url, err)
		}
	}
	wantText(t, gh.calls(), "[pr][create][--base=main][--head=padlock/a][--title=--web $(x)][--body-file=-][--repo="+
		w.remote.Dir+"]--draft\nCommit: 0")
	w.wantRemote("main "+w.base, "padlock/a "+w.head)
	w.wantEvents(Started, Failed, Started, Done)
}

func TestPullRequestLeavesOtherBranchesAlone(t *testing.T) {
	w := newWorld(t)
	gh := newForge(w)
	takeBranch := func() { w.repo.Git("push", "origin", w.base+":refs/heads/theirs") }
	_, err := w.OpenPullRequest(t.Context(), w.request(true, takeBranch), w.head, "theirs", "Title", "")
	wantError(t, err, "already has a branch theirs")
	w.allow(PullRequest, "*")
	for _, c := range []struct{ branch, title, body, words string }{
		{"theirs", "Title", "", "already has"}, {"main", "Title", "", "cannot name"}, {"", "Title", "", "cannot name"},
		{"--force", "Title", "", "cannot name"}, {"a:main", "Title", "", "cannot name"},
		{"a/*", "Title", "", "cannot name"}, {"refs/heads/main", "Title", "", "cannot name"},
		{"a", " \n", "", "needs a title"}, {"a", "x\x00", "", "NUL"},
		{"a", "Title", strings.Repeat("x", maxBodyBytes+1), "shorten"},
	} {
		_, err := w.OpenPullRequest(t.Context(), w.request(true), w.head, c.branch, c.title, c.body)
		wantError(t, err, c.words)
	}
	w.repo.Git("switch", "-c", "unpublished")
	_, err = w.OpenPullRequest(t.Context(), w.request(true), w.head, "a", "Title", "")
	wantError(t, err, "push that branch first")
	w.wantRemote("main "+w.base, "theirs "+w.base)
	if strings.Contains(gh.calls(), "[create]") {
		t.Error(gh.calls())
	}
}

func TestNothingIsPushedWithoutAWorkingGh(t *testing.T) {
	w := newWorld(t)
	newForge(w).Write("pr-list", "exit 4")
	_, err := w.OpenPullRequest(t.Context(), w.request(true), w.head, "a", "Title", "")
	wantError(t, err, "not logged in")

	git, err := exec.LookPath("git")
	must(t, err)
	onlyGit := t.TempDir()
	must(t, os.Symlink(git, filepath.Join(onlyGit, "git")))
	t.Setenv("PATH", onlyGit)
	_, err = w.OpenPullRequest(t.Context(), w.request(true), w.head, "a", "Title", "")
	wantError(t, err, "install it")
	w.wantRemote("main " + w.base)
}

func TestCloseIssue(t *testing.T) {
	w := newWorld(t)
	gh := newForge(w)
	if err := w.CloseIssue(t.Context(), w.request(false), 3, "Fixed"); !errors.Is(err, ErrDenied) {
		t.Errorf("got %v, want a denial", err)
	}
	wantText(t, w.questions[0], "Close issue 3 at "+w.remote.Dir, "A fault", "> Fixed")
	w.allow(Issues, "")
	w.repo.Git("switch", "--detach")
	must(t, w.CloseIssue(t.Context(), w.request(false), 3, "--repo=other/repo"))
	wantText(t, gh.calls(), "[issue][close][3][--comment=--repo=other/repo][--repo="+w.remote.Dir+"]")

	gh.Write("issue-view", `echo '{"state":"CLOSED","url":"https://example.com/a/b/issues/3"}'`)
	must(t, w.CloseIssue(t.Context(), w.request(false), 3, "Again"))
	gh.Write("issue-view", `echo '{"state":"OPEN","url":"https://example.com/a/b/pull/4"}'`)
	wantError(t, w.CloseIssue(t.Context(), w.request(true), 4, ""), "is a pull request")
	wantError(t, w.CloseIssue(t.Context(), w.request(true), -1, ""), "give the number")
	if closed := strings.Count(gh.calls(), "[close]"); closed != 1 {
		t.Errorf("gh closed %d issues", closed)
	}
	w.wantEvents(Denied, Granted, Started, Done, Failed, Failed)
}
