package action

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/padlock-kit/padlock/internal/test/gittest"
)

// world is a checkout whose main is one commit ahead of its bare remote.
type world struct {
	*Host
	t            *testing.T
	repo, remote gittest.Repo
	base, head   string
	questions    []string
}

func newWorld(t *testing.T) *world {
	w := &world{Host: Open(t.TempDir()), t: t, repo: gittest.New(t), remote: gittest.New(t, "--bare")}
	w.repo.Git("remote", "add", "origin", w.remote.Dir)
	w.base = w.repo.Commit(nil)
	w.repo.Git("push", "origin", "main")
	w.head = w.repo.Commit(nil)
	return w
}

// request is answered by a person who first does the given things.
func (w *world) request(yes bool, meanwhile ...func()) Request {
	return Request{Repo: w.repo.Dir, Task: "task-1", Ask: func(_ context.Context, question string) (bool, error) {
		w.questions = append(w.questions, question)
		for _, change := range meanwhile {
			change()
		}
		return yes, nil
	}}
}

func (w *world) allow(kind Kind, branch string) Allowance {
	w.t.Helper()
	allowance, err := w.Allow(w.t.Context(), Grant{Kind: kind, Repo: w.repo.Dir, Branch: branch})
	must(w.t, err)
	return allowance
}

func (w *world) wantRemote(refs ...string) {
	w.t.Helper()
	if got := w.remote.Git("for-each-ref", "--format=%(refname:short) %(objectname)"); got != strings.Join(refs, "\n") {
		w.t.Errorf("the remote has\n%s\nwant %q", got, refs)
	}
}

func (w *world) wantEvents(want ...Event) {
	w.t.Helper()
	history, err := w.History()
	must(w.t, err)
	var got []Event
	for _, record := range history.Records {
		got = append(got, record.Event)
	}
	if !slices.Equal(got, want) {
		w.t.Errorf("the log has %v, want %v", got, want)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want an error with %q", err, words)
	}
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func TestAllowanceIsCheckedOnEveryAction(t *testing.T) {
	for name, change := range map[string]func(*world, Allowance){
		"expired": func(w *world, a Allowance) { w.now = func() time.Time { return a.Expires } },
		"revoked by another process": func(w *world, a Allowance) {
			_, err := Open(w.dir).Revoke(strings.ToUpper(a.ID))
			must(w.t, err)
		},
		"other branch": func(w *world, _ Allowance) { w.repo.Git("switch", "-c", "main2") },
		"other remote": func(w *world, _ Allowance) {
			w.repo.Git("remote", "set-url", "--push", "origin", gittest.New(w.t, "--bare").Dir)
		},
		"rewritten remote": func(w *world, _ Allowance) {
			w.repo.Git("config", "url."+gittest.New(w.t, "--bare").Dir+".pushInsteadOf", w.remote.Dir)
		},
		"other checkout": func(w *world, _ Allowance) {
			w.repo = w.repo.Clone()
			w.repo.Git("remote", "set-url", "origin", w.remote.Dir)
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			w.allow(Merge, "*")
			allowance := w.allow(Push, "")
			_, err := w.Push(t.Context(), w.request(false))
			must(t, err)
			w.repo.Commit(nil)
			change(w, allowance)
			if _, err := w.Push(t.Context(), w.request(false)); !errors.Is(err, ErrDenied) || len(w.questions) != 1 {
				t.Errorf("got %v after %d questions, want one denial", err, len(w.questions))
			}
			w.wantRemote("main " + w.head)
		})
	}
}

func TestBranchPatterns(t *testing.T) {
	for _, c := range []struct {
		pattern, branch string
		want            bool
	}{
		{"*", "a/b", true}, {"feature/*", "feature/a/b", true}, {"feature/*", "feature", false},
		{"main", "x/main", false}, {"main", "Main", false}, {"v[0-9]", "v2", true},
	} {
		if got := (Allowance{Target: Target{Branch: c.pattern}}).covers(Target{Branch: c.branch}); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestBadGrantsAreRefused(t *testing.T) {
	w := newWorld(t)
	alone := gittest.New(t)
	alone.Commit(nil)
	for words, grant := range map[string]Grant{
		"cannot be allowed": {Kind: "force", Repo: w.repo.Dir},
		"not a pattern":     {Kind: Push, Repo: w.repo.Dir, Branch: "v[1"},
		"no branch":         {Kind: Issues, Repo: w.repo.Dir, Branch: "main"},
		"at least a second": {Kind: Push, Repo: w.repo.Dir, Lifetime: -time.Hour},
		"git checkout":      {Kind: Push, Repo: t.TempDir()},
		"no repository":     {Kind: Push},
		"no remote":         {Kind: Push, Repo: alone.Dir},
	} {
		_, err := w.Allow(t.Context(), grant)
		wantError(t, err, words)
	}
	w.wantEvents()
}

func TestMergeIsRecordedBeforeItRuns(t *testing.T) {
	w := newWorld(t)
	w.repo.Git("remote", "remove", "origin")
	w.repo.Git("reset", "--hard", w.base)
	never := func() error { t.Error("the merge ran"); return nil }
	if err := w.Merge(t.Context(), w.request(false), w.head, never); !errors.Is(err, ErrDenied) {
		t.Errorf("got %v, want a denial", err)
	}
	wantText(t, w.questions[0], "Merge 1 commit into main?", w.head, w.repo.Dir)
	err := w.Merge(t.Context(), w.request(true, func() { w.repo.Git("switch", "-c", "other") }), w.head, never)
	if !errors.Is(err, ErrChanged) {
		t.Errorf("got %v, want ErrChanged", err)
	}
	w.allow(Merge, "")
	wantError(t, w.Merge(t.Context(), w.request(true), "--all", never), "not a full commit id")
	wantError(t, w.Merge(t.Context(), Request{Repo: w.repo.Dir}, w.head, func() error {
		w.wantEvents(Denied, Failed, Granted, Failed, Started)
		return errors.New("conflict")
	}), "conflict")
	w.wantEvents(Denied, Failed, Granted, Failed, Started, Failed)
}

func TestAlteredLogStopsEverything(t *testing.T) {
	w := newWorld(t)
	_, err := w.Revoke(w.allow(Push, "").ID)
	must(t, err)
	w.allow(Issues, "")
	intact, err := os.ReadFile(w.log().Path)
	must(t, err)
	lines := strings.Split(strings.TrimSpace(string(intact)), "\n\n")
	for name, altered := range map[string]string{
		"edited":    strings.Replace(string(intact), `"issues"`, `"push"`, 1),
		"removed":   lines[0] + "\n" + lines[2],
		"garbled":   lines[0] + "\n" + lines[1][1:] + "\n" + lines[2],
		"reordered": lines[1] + "\n" + lines[0],
		"replayed":  string(intact) + lines[0],
	} {
		must(t, os.WriteFile(w.log().Path, []byte(altered), 0o600))
		if _, err := w.Push(t.Context(), w.request(true)); !errors.Is(err, ErrBrokenLog) {
			t.Errorf("%s: got %v", name, err)
		}
	}
	w.wantRemote("main " + w.base)

	// Neither other line endings nor a line that a crash cut short is an alteration.
	torn := append(bytes.ReplaceAll(intact, []byte("\n"), []byte("\r\n")), lines[0][:90]...)
	must(t, os.WriteFile(w.log().Path, torn, 0o600))
	w.allow(Merge, "")
	w.wantEvents(Granted, Revoked, Granted, Granted)
}

func TestConcurrentWritersKeepOneChain(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "crew")
	var writers sync.WaitGroup
	for range 16 {
		writers.Go(func() {
			if err := Open(dir).record(Record{Event: Denied, Detail: "<&>\u2028\xff"}); err != nil {
				t.Error(err)
			}
		})
	}
	writers.Wait()
	if history, err := Open(dir).History(); err != nil || len(history.Records) != 16 {
		t.Errorf("got %d records and %v", len(history.Records), err)
	}
}

func BenchmarkHistoryOf1000Records(b *testing.B) {
	host := Open(b.TempDir())
	for range 1000 {
		must(b, host.record(Record{Event: Started, Detail: strings.Repeat("x", 400)}))
	}
	for b.Loop() {
		_, err := host.History()
		must(b, err)
	}
}
