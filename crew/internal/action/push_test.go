package action

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/internal/test/gittest"
)

func TestPushShowsWhatWouldLeave(t *testing.T) {
	w := newWorld(t)
	w.repo.Git("commit", "--allow-empty", "--message=Clear \x1b[2J the screen")
	head := w.repo.Git("rev-parse", "HEAD")
	w.repo.Git("update-ref", "refs/remotes/origin/main", head) // A stale tracking branch must hide nothing.
	for _, want := range []string{"pushed 2 commits to main", "up to date"} {
		summary, err := w.Push(t.Context(), w.request(true))
		must(t, err)
		wantText(t, summary, want)
	}
	wantText(t, w.questions[0], "Push 2 commits to main at "+w.remote.Dir, w.repo.Dir, head, w.head[:8]+" change")
	if len(w.questions) != 1 || strings.Contains(w.questions[0], "\x1b") {
		t.Errorf("asked %q", w.questions)
	}
	w.wantRemote("main " + head)
	w.wantEvents(Started, Done)
}

func TestYesCoversOnlyWhatWasShown(t *testing.T) {
	for name, change := range map[string]func(*world){
		"commit": func(w *world) { w.repo.Commit(nil) },
		"branch": func(w *world) { w.repo.Git("switch", "-c", "other") },
		"remote": func(w *world) { w.repo.Git("remote", "set-url", "origin", gittest.New(w.t, "--bare").Dir) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			if _, err := w.Push(t.Context(), w.request(true, func() { change(w) })); !errors.Is(err, ErrChanged) {
				t.Errorf("got %v, want ErrChanged", err)
			}
			w.wantRemote("main " + w.base)
			w.wantEvents(Failed)
		})
	}
}

func TestPushIgnoresSettingsAndHooks(t *testing.T) {
	w := newWorld(t)
	w.repo.Git("push", "origin", w.base+":refs/heads/theirs")
	w.repo.Git("switch", "-c", "+main")
	w.repo.Git("tag", "--annotate", "--message=tag", "v1")
	w.repo.Git("branch", w.head, w.base)
	for key, value := range map[string]string{
		"remote.origin.mirror": "true", "remote.origin.push": "+refs/heads/*:refs/heads/x/*",
		"push.default": "matching", "push.followTags": "true", "push.pushOption": "merge_request.create",
	} {
		w.repo.Git("config", key, value)
	}
	ran := filepath.Join(t.TempDir(), "ran")
	for _, hook := range []string{"pre-push", "reference-transaction"} {
		w.repo.Write(".git/hooks/"+hook, "#!/bin/sh\ntouch "+ran)
	}
	_, err := w.Push(t.Context(), w.request(true))
	must(t, err)
	wantText(t, w.questions[0], "Push 1 commit to the new branch +main")
	w.wantRemote("+main "+w.head, "main "+w.base, "theirs "+w.base)
	if _, err := os.Stat(ran); err == nil {
		t.Error("a hook ran")
	}
}

func TestPushFailsClearly(t *testing.T) {
	for words, spoil := range map[string]func(*world){
		"detached":     func(w *world) { w.repo.Git("switch", "--detach") },
		"no commit":    func(w *world) { w.repo.Git("switch", "--orphan", "empty") },
		"no remote":    func(w *world) { w.repo.Git("remote", "remove", "origin") },
		"cannot reach": func(w *world) { w.repo.Git("remote", "set-url", "origin", w.t.TempDir()) },
		"several URLs": func(w *world) { w.repo.Git("remote", "set-url", "--add", "origin", w.t.TempDir()) },
		"protected":    func(w *world) { w.remote.Write("hooks/update", "#!/bin/sh\necho protected; exit 1") },
		"never forces": func(w *world) {
			w.repo.Git("reset", "--hard", w.base)
			w.repo.Git("commit", "--amend", "--allow-empty", "--message=rewritten")
		},
	} {
		t.Run(words, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			spoil(w)
			_, err := w.Push(t.Context(), w.request(true))
			wantError(t, err, words)
			w.wantRemote("main " + w.base)
		})
	}
}

// The remote can move between the plan and the push, so the push itself must not force.
func TestPushNeverRewinds(t *testing.T) {
	w := newWorld(t)
	w.repo.Git("push", "origin", "main")
	w.repo.Git("config", "remote.origin.push", "+refs/heads/main:refs/heads/main")
	at, err := inspect(t.Context(), w.repo.Dir)
	must(t, err)
	wantError(t, at.push(t.Context(), w.base, "main"), "rejected")
	w.wantRemote("main " + w.head)
}

func TestCredentialsStayOutOfErrorsAndTheLog(t *testing.T) {
	w := newWorld(t)
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	w.repo.Git("remote", "set-url", "origin", strings.Replace(server.URL, "//", "//me:SECRET-TOKEN@", 1)+"/a/b")
	w.allow(Push, "")
	_, err := w.Push(t.Context(), w.request(true))
	wantError(t, err, "cannot reach "+server.URL+"/a/b")
	if log, _ := os.ReadFile(w.log().Path); strings.Contains(fmt.Sprint(err, string(log)), "SECRET") {
		t.Errorf("the token is in %v or in %s", err, log)
	}
	for url, want := range map[string]string{
		"https://token@example.com/a/b@c":   "https://example.com/a/b@c",
		"https://u:p@ss%@example.com/a":     "https://example.com/a",
		"https://example.com/a?token=x":     "https://example.com/a",
		"ssh://git:pass@example.com:22/a":   "ssh://git@example.com:22/a",
		"git@example.com:owner/project.git": "git@example.com:owner/project.git",
	} {
		if got, _ := withoutCredentials(url); got != want {
			t.Errorf("%s is shown as %s, want %s", url, got, want)
		}
	}
}
