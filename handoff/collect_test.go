package handoff

import (
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"
	"github.com/google/go-cmp/cmp"
	"golang.org/x/crypto/ssh"

	"github.com/padlock-kit/padlock/internal/state"
	"github.com/padlock-kit/padlock/internal/test/gittest"
	"github.com/padlock-kit/padlock/internal/test/testbin"
)

func collected(c Collector) (paths []string) {
	for _, item := range c.Items {
		paths = append(paths, item.Path)
	}
	for _, omission := range c.Omitted {
		paths = append(paths, "-"+omission.Path)
	}
	return paths
}

func TestCollectorTakesWhatAUserExpects(t *testing.T) {
	if _, err := exec.LookPath("git"); err != nil {
		testbin.Missing(t, "git")
	}
	root := tree{
		"repo/.gitignore": ".env\ndist/\n*.o\n", "repo/.env": "secret", "repo/dist/deep/app.o": "built",
		"repo/src/a.go": "a", "repo/src/a.o": "a",
		"repo/link": "->.env", "repo/keys/id": "key", "stale/.git/config": "", "stale/b": "b",
	}.root(t)
	if output, err := exec.Command("git", "init", "-q",
		filepath.Join(root.Name(), "repo")).CombinedOutput(); err != nil {
		t.Fatal(err, string(output))
	}
	for _, test := range []struct {
		collector Collector
		add, want string
	}{
		{
			Collector{}, ".", "repo/.gitignore repo/src/a.go stale/b -repo/.env -repo/.git -repo/dist -repo/keys " +
				"-repo/link -repo/src/a.o -stale/.git",
		},
		{Collector{}, "repo/src ./repo/src/a.go repo/src/../src/", "repo/src/a.go -repo/src/a.o -repo/src/a.o"},
		{Collector{}, "repo/dist/deep repo/.env repo/link", "repo/dist/deep/app.o repo/.env repo/link"},
		{Collector{}, "repo/dist " + filepath.Join(root.Name(), "stale/b"), "repo/dist/deep/app.o stale/b"},
		{
			Collector{Ignored: true, Exclude: []string{"*.o", "repo/dist/", ".git*"}}, "repo",
			"repo/.env repo/src/a.go -repo/keys -repo/link",
		},
	} {
		test.collector.Private = []string{filepath.Join(root.Name(), "repo/keys")}
		for name := range strings.FieldsSeq(test.add) {
			if err := test.collector.Add(t.Context(), root, name); err != nil {
				t.Fatal(err)
			}
		}
		if diff := cmp.Diff(strings.Fields(test.want), collected(test.collector)); diff != "" {
			t.Errorf("%s:\n%s", test.add, diff)
		}
	}
}

func TestCollectorStaysInsideItsRoot(t *testing.T) {
	outside := tree{"secret": "x"}.root(t)
	root := tree{
		"out": "->" + outside.Name(), ".git/config": "token", "alias": "->.git/config", "state/pads": "key",
		"key": "->state/pads",
	}.root(t)
	for _, name := range []string{"", "..", "../x", outside.Name(), "out", "out/secret", ".git/config",
		"alias", "state/pads", "key", "absent"} {
		c := Collector{Private: []string{filepath.Join(root.Name(), "state")}}
		if err := c.Add(t.Context(), root, name); err == nil || len(c.Items) > 0 {
			t.Errorf("%q gave %q", name, collected(c))
		}
	}
}

func TestCollectorStopsAtItsLimit(t *testing.T) {
	root := tree{"a": "12345", "b": "6"}.root(t)
	c := Collector{Limit: 5}
	if err := c.Add(t.Context(), root, "."); !errors.As(err, new(*TooLargeError)) {
		t.Errorf("Add() = %v", err)
	}
	c = Collector{Limit: 5}
	if err := c.AddReader(Item{}, strings.NewReader("123456")); !errors.As(err, new(*TooLargeError)) {
		t.Errorf("AddReader() = %v", err)
	}
}

func TestCollectorRefusesTwoFilesOfOneName(t *testing.T) {
	root := tree{"a/x": "1", "b/x": "2"}.root(t)
	var c Collector
	err := errors.Join(c.AddAs(t.Context(), filepath.Join(root.Name(), "a/x"), "x"),
		c.AddAs(t.Context(), filepath.Join(root.Name(), "b/x"), "x"))
	if err == nil || !strings.Contains(err.Error(), "two different files") {
		t.Errorf("AddAs() = %v", err)
	}
}

func TestWhatGitIgnoresStaysBehindWhicheverFolderIsNamed(t *testing.T) {
	for _, test := range []struct{ rules, inner, add, want string }{
		{"src/*\n!src/a\n", "", "src", "src/a -src/.env -src/deep"},
		{"src/**\n!src/a\n", "", "src", "src/a -src/.env -src/deep"},
		{"src/*\n", "", "src", "-src/.env -src/a -src/deep"},
		{"*\n!*/\n!a\n", "", "src", "src/a src/deep/a -src/.env -src/deep/.env"},
		{"", "*\n!a\n", "src", "src/a -src/.env -src/.gitignore -src/deep"},
		{"\ufeff.env\r\n", "", "src/deep", "src/deep/a -src/deep/.env"},
		{"src/\n", "", "src", "src/a src/deep/a -src/.env -src/deep/.env"},
	} {
		repo := gittest.New(t)
		for _, name := range []string{"src/a", "src/.env", "src/deep/a", "src/deep/.env"} {
			repo.Write(name, "x")
		}
		repo.Write(".gitignore", test.rules)
		if test.inner != "" {
			repo.Write("src/.gitignore", test.inner)
		}
		var c Collector
		if err := c.AddAs(t.Context(), filepath.Join(repo.Dir, test.add), test.add); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(strings.Fields(test.want), collected(c)); diff != "" {
			t.Errorf("%q, %q:\n%s", test.rules, test.inner, diff)
		}
	}
}

func TestKeysStateAndUnsendableNamesAreLeftOutAndListed(t *testing.T) {
	_, secret, _ := ed25519.GenerateKey(nil)
	sshKey := string(pem.EncodeToMemory(must(ssh.MarshalPrivateKey(secret, ""))))
	repo := gittest.New(t)
	repo.Commit(map[string]string{"fixture.pem": sshKey})
	for name, content := range map[string]string{
		"Icon\r": "", "bad\n/a": "", "agent/a": "a", "id": sshKey, "notes": "It starts so: " + sshKey,
		"age.txt": "# created today\r\n" + must(age.GenerateX25519Identity()).String(), "other/pads.jsonl": "{}\n",
	} {
		repo.Write(name, content)
	}
	if err := OpenState(filepath.Join(repo.Dir, "~")).Remember(state.Pad{WriteKey: "key"}); err != nil {
		t.Fatal(err)
	}
	c := Collector{Private: PrivateFiles(WriterSettings{SignKey: "agent"}, ReaderSettings{})}
	t.Chdir(repo.Dir)
	if err := c.AddPath(t.Context(), "."); err != nil {
		t.Fatal(err)
	}
	want := []string{
		"agent/a", "fixture.pem", "notes", "other/pads.jsonl", "-.git", "-Icon\r", "-age.txt", "-bad\n", "-id", "-~",
	}
	if diff := cmp.Diff(want, collected(c)); diff != "" {
		t.Error(diff)
	}
	if c.AddPath(t.Context(), "~") == nil || c.AddPath(t.Context(), "~/pads.jsonl") == nil {
		t.Error("a state folder was taken by name")
	}
}

func TestAFolderIsNotSentIfGitCannotSayWhatItIgnores(t *testing.T) {
	repo := gittest.New(t)
	repo.Write("orphan/.git", "gitdir: /absent/worktrees/orphan\n")
	if err := new(Collector).AddAs(t.Context(), filepath.Join(repo.Dir, "orphan"), "."); err == nil {
		t.Error("a worktree was taken without its rules")
	}
	t.Setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
	t.Setenv("GIT_CONFIG_GLOBAL", os.DevNull)
	t.Setenv("GIT_CONFIG_NOSYSTEM", "1")
	if err := new(Collector).AddAs(t.Context(), repo.Dir, "."); err == nil ||
		!strings.Contains(err.Error(), "safe.directory") {
		t.Errorf("got %v, want git's own reason", err)
	}
}

func TestAFileThatGitSpellsOtherwiseIsNotTakenForIgnored(t *testing.T) {
	dir := tree{"README": "x", ".env": "x", ".ENV": "another"}.root(t).Name()
	// Where letter case counts, a hard link stands in for a second spelling of one file.
	if err := os.Link(filepath.Join(dir, "README"), filepath.Join(dir, "Readme")); err != nil {
		t.Skip("this file system gives no second name:", err)
	}
	view := gitView{wanted: map[string]bool{}, spellings: map[string]string{}}
	view.want(filepath.Join(dir, "README"), true)
	view.want(filepath.Join(dir, ".ENV"), true)
	if view.ignores(filepath.Join(dir, "Readme")) || !view.ignores(filepath.Join(dir, ".env")) {
		t.Error("a file was known by its name alone, or not by its identity")
	}
}
