package handoff

import (
	"errors"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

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
