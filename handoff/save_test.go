package handoff

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// tree maps paths to contents. A value that starts with "->" is a link.
type tree map[string]string

func (files tree) root(t *testing.T) *os.Root {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		if target, isLink := strings.CutPrefix(content, "->"); isLink {
			err = errors.Join(err, os.Symlink(target, path))
		} else {
			err = errors.Join(err, os.WriteFile(path, []byte(content), 0o600))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { root.Close() })
	return root
}

// expectIn also fails on an empty folder.
func (files tree) expectIn(t *testing.T, root *os.Root) {
	t.Helper()
	found := tree{}
	err := fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if target, linkErr := root.Readlink(name); linkErr == nil {
			found[name] = "->" + target
		} else if data, readErr := root.ReadFile(name); readErr == nil {
			found[name] = string(data)
		} else if children, _ := fs.ReadDir(root.FS(), name); len(children) == 0 && name != "." {
			found[name] = "(empty folder)"
		}
		return err
	})
	if diff := cmp.Diff(files, found); diff != "" || err != nil {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}

func file(path, content string) Item { return Item{Path: path, Data: []byte(content)} }

func TestSaveCreatesKeepsAndReplaces(t *testing.T) {
	root := tree{"in/same": "1", "in/private": "old"}.root(t)
	items := []Item{
		file("same", "1"), {Path: "private", Data: []byte("new"), Executable: true}, file("a/b/empty", ""),
		file("text-1.txt", "file"), {Data: []byte("text")},
	}
	if _, err := Save(t.Context(), root, "in", items, SaveOptions{}); !errors.Is(err, ErrExists) {
		t.Fatalf("without Overwrite: %v", err)
	}
	saved, err := Save(t.Context(), root, "in", items, SaveOptions{Overwrite: true})
	want := []Saved{
		{"in/same", Unchanged}, {"in/private", Replaced}, {"in/a/b/empty", Created}, {"in/text-1.txt", Created},
		{"in/text-2.txt", Created},
	}
	if diff := cmp.Diff(want, saved); diff != "" {
		t.Fatal(err, diff)
	}
	tree{"in/same": "1", "in/private": "new", "in/a/b/empty": "", "in/text-1.txt": "file",
		"in/text-2.txt": "text"}.expectIn(t, root)
	if info, _ := root.Stat("in/private"); info.Mode() != 0o700 {
		t.Errorf("a private file became %v", info.Mode())
	}
}

func TestSaveRefusesAndWritesNothing(t *testing.T) {
	outside := tree{"victim": "safe"}.root(t)
	before := tree{
		"out": "->" + outside.Name(), "victim": "->" + filepath.Join(outside.Name(), "victim"),
		"dangling":    "->" + filepath.Join(outside.Name(), "new"),
		".git/config": "safe", "alias": "->.git", "file": "safe", "folder/kept": "safe", "vetoed": "safe",
	}
	root := before.root(t)
	options := SaveOptions{Overwrite: true, MayReplace: func(location string) error {
		if location == filepath.Join(root.Name(), "vetoed") {
			return errors.New("locked")
		}
		return nil
	}}
	for _, path := range []string{
		"../x", "/x", "out/victim", "out/new", "victim", "dangling", "alias/config", "file/under", "folder", "vetoed",
		".git/hooks/pre-commit", "sub/.git", ".GIT/config", ".git./config", ".git /config", "GIT~1/config",
		".g\u200cit/config",
		".git::$INDEX_ALLOCATION/config", `a\.git\config`, ".reporepo/locker/locker.json",
	} {
		if _, err := Save(t.Context(), root, ".", []Item{file("new/innocent", "x"), file(path, "harm")},
			options); err == nil {
			t.Errorf("%q was saved", path)
		}
	}
	for _, folder := range []string{"..", outside.Name(), "out", ".git/hooks", "alias"} {
		if _, err := Save(t.Context(), root, folder, []Item{file("x", "harm")}, options); err == nil {
			t.Errorf("saved into %q", folder)
		}
	}
	before.expectIn(t, root)
	tree{"victim": "safe"}.expectIn(t, outside)
}

// A name that is taken between the plan and the move stands in for two names
// that differ only in case, on a file system that ignores it.
func TestSaveUndoesHalfFinishedWork(t *testing.T) {
	root := tree{"first": "old", "last": "old"}.root(t)
	options := SaveOptions{Overwrite: true, MayReplace: func(location string) error {
		if filepath.Base(location) != "last" {
			return nil
		}
		return root.WriteFile("raced", []byte("theirs"), 0o600)
	}}
	items := []Item{file("first", "new"), file("a/b/c", "new"), file("raced", "ours"), file("last", "new")}
	if _, err := Save(t.Context(), root, ".", items, options); err == nil ||
		!strings.Contains(err.Error(), `nothing was written: "raced"`) {
		t.Errorf("Save() = %v", err)
	}
	tree{"first": "old", "last": "old", "raced": "theirs"}.expectIn(t, root)
}

func TestSaveSharesANewFolderWithAnotherProgram(t *testing.T) {
	items := []Item{file("a/b/c", "new"), file("a/d", "new"), file("last", "new")}
	for theirs, want := range map[string]tree{
		"a/other": {"a/b/c": "new", "a/d": "new", "a/other": "theirs", "last": "new"},
		"a/d":     {"a/d": "theirs"}, // The folder b has moved by then, and is taken out again.
	} {
		root := tree{}.root(t)
		_, err := Save(t.Context(), root, ".", items, SaveOptions{MayCreate: func(location string) error {
			if filepath.Base(location) != "last" {
				return nil
			}
			return errors.Join(root.Mkdir("a", 0o755), root.WriteFile(theirs, []byte("theirs"), 0o600))
		}})
		if (err == nil) != (len(want) > 1) {
			t.Errorf("beside %s: Save() = %v", theirs, err)
		}
		want.expectIn(t, root)
	}
}

func TestInterruptedSaveLeavesNothing(t *testing.T) {
	root := tree{}.root(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Save(ctx, root, "in", []Item{file("a/b", "x")}, SaveOptions{}); !errors.Is(err, context.Canceled) {
		t.Errorf("Save() = %v", err)
	}
	tree{}.expectIn(t, root)
}
