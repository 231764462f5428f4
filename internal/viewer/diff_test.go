package viewer_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/chromedp/chromedp"
	"github.com/google/go-cmp/cmp"

	"github.com/padlock-kit/padlock/internal/test/gittest"
)

type diffLine struct {
	Kind, Text string
	Old, New   int
}

type changedFile struct {
	Name  string
	Lines []diffLine
}

// diffParser returns the page's own parser, which runs in the browser.
func diffParser(f *testing.F) func(t *testing.T, diff string) []changedFile {
	b := useTab(f)
	b.do(chromedp.Navigate(newHost(f).URL() + "/health"))
	return func(t *testing.T, diff string) []changedFile {
		quoted := must(json.Marshal(diff))(t)
		return evaluate[[]changedFile](tab{t, must(sharedBrowser())(t)},
			fmt.Sprintf(`import("/viewer/diff.js").then((module) => module.parseDiff(%s))`, quoted))
	}
}

// Whatever a file's lines look like, git's diff of it must come back as one file with just those lines.
func FuzzDiffFromGit(f *testing.F) {
	parse := diffParser(f)
	f.Add("a\nb\n", "a\nc", "plain")
	f.Add("-- a/x\n\n", "++ b/y\ndiff --git a/z b/z\n@@ -1 +1 @@\n", "a b/c")
	f.Add("one\r\ntwo\r\n", "one\ntwo\r\n\\ No newline at end of file", "t\u00e4b\t\"x")
	f.Fuzz(func(t *testing.T, before, after, name string) {
		if all := before + after + name; before == after || strings.Contains(all, "\x00") || len(all) > 4000 ||
			!utf8.ValidString(before) || !utf8.ValidString(after) || !utf8.ValidString(name) || len(name) > 100 {
			t.Skip()
		}
		name = "f" + strings.ReplaceAll(name, "/", "/f")
		repo := gittest.New(t)
		repo.Commit(map[string]string{name: before})
		repo.Write(name, after)
		repo.Git("diff", "--text", "--unified=4000", "--output=.git/diff")
		files := parse(t, string(must(os.ReadFile(filepath.Join(repo.Dir, ".git", "diff")))(t)))
		if len(files) != 1 || files[0].Name != name {
			t.Fatalf("got %+v, want only %q", files, name)
		}
		sides := [2][]string{{}, {}}
		for _, line := range files[0].Lines {
			for i, number := range []int{line.Old, line.New} {
				if number == len(sides[i])+1 {
					sides[i] = append(sides[i], line.Text)
				}
			}
		}
		if diff := cmp.Diff([2][]string{linesOf(before), linesOf(after)}, sides); diff != "" {
			t.Error(diff)
		}
	})
}

func linesOf(text string) []string {
	lines := []string{}
	for line := range strings.Lines(text) {
		lines = append(lines, strings.TrimSuffix(line, "\n"))
	}
	return lines
}

// A diff need not come from git. However it is damaged, each line that adds or removes something must be shown.
func FuzzDiffHidesNoChange(f *testing.F) {
	parse := diffParser(f)
	f.Add("diff --git a/x b/x\n+early\n--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+b\n+beyond the count\n")
	f.Add("@@ -1,9 +1,9 @@\n+a\ndiff --git \"a/\\303\" \"b/\\303\"\nrename to \"\\\n-b\n")
	f.Fuzz(func(t *testing.T, diff string) {
		if !utf8.ValidString(diff) || strings.Contains(diff, "\r") {
			t.Skip()
		}
		shown := map[string]int{}
		for _, file := range parse(t, diff) {
			for _, line := range file.Lines {
				shown[map[string]string{"added": "+", "removed": "-"}[line.Kind]+line.Text]++
			}
		}
		for _, line := range linesOf(diff) {
			isChange := strings.HasPrefix(line, "+") || strings.HasPrefix(line, "-")
			if shown[line]--; shown[line] < 0 && isChange && !strings.HasPrefix(line, "+++ ") &&
				!strings.HasPrefix(line, "--- ") {
				t.Errorf("%q is not shown", line)
			}
		}
	})
}
