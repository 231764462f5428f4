package manual_test

import (
	"bytes"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/internal/test/testbin"
)

func TestEveryLinkAndAnchorExists(t *testing.T) {
	root := os.DirFS(testbin.Root())
	for _, name := range slices.Concat(glob(t, "*.md"), glob(t, "docs/*.md")) {
		for _, link := range readPage(t, name).links {
			if strings.HasPrefix(link, "https://") {
				continue
			}
			file, anchor, hasAnchor := strings.Cut(link, "#")
			target := name
			if file != "" {
				target = path.Join(path.Dir(name), file)
			}
			if _, err := fs.Stat(root, target); err != nil {
				t.Errorf("%s links to %s: %v", name, link, err)
			} else if hasAnchor && !slices.Contains(readPage(t, target).anchors, anchor) {
				t.Errorf("%s links to %s, and there is no such heading", name, link)
			}
		}
	}
}

func TestTheContentsListEveryPage(t *testing.T) {
	listed := map[string]bool{"README.md": true}
	for _, link := range readPage(t, "docs/README.md").links {
		file, _, _ := strings.Cut(link, "#")
		listed[file] = true
	}
	for _, name := range glob(t, "docs/*.md") {
		if !listed[path.Base(name)] {
			t.Errorf("docs/README.md does not list %s", name)
		}
	}
}

func glob(t *testing.T, pattern string) []string {
	t.Helper()
	names, err := fs.Glob(os.DirFS(testbin.Root()), pattern)
	if err != nil || len(names) == 0 {
		t.Fatalf("no file matches %s (%v)", pattern, err)
	}
	return names
}

// The tables of the settings page come from the flags. This finds a variable that has no flag.
func TestTheManualNamesEveryVariable(t *testing.T) {
	root := os.DirFS(testbin.Root())
	var manual []byte
	for _, name := range glob(t, "docs/*.md") {
		text, _ := fs.ReadFile(root, name)
		manual = append(manual, text...)
	}
	variable := regexp.MustCompile(`"((PADLOCK|LOCKER)_[A-Z_]+)"`)
	err := fs.WalkDir(root, ".", func(name string, _ fs.DirEntry, err error) error {
		if slices.Contains([]string{".git", "bin", "bench", "e2e"}, name) {
			return fs.SkipDir
		} else if err != nil || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") {
			return err
		}
		source, err := fs.ReadFile(root, name)
		for _, found := range variable.FindAllSubmatch(source, -1) {
			if !bytes.Contains(manual, found[1]) {
				t.Errorf("%s reads %s, which the manual does not name", name, found[1])
			}
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
