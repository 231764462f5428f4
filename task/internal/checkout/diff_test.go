package checkout

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/internal/git"
	"github.com/padlock-kit/padlock/internal/test/gittest"
)

func TestChangesSurviveOddNames(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var want []Change
	name := func() string {
		starts := []string{":", "-", "\t", "\n", "1\t2\t", `"`, " ", "é", "\\"}
		return fmt.Sprint(starts[random.IntN(len(starts))], random.Uint64())
	}
	before, after := map[string]string{}, map[string]string{}
	for range 10 {
		old, moved, script, edited := name(), name(), name(), name()
		before[old] = fmt.Sprintln(random.Uint64())
		before[edited], after[edited] = "a\n", "\x00"
		after[moved], after[script] = before[old], "#!\n"
		want = append(want, Change{Kind: Renamed, OldPath: old, Path: moved},
			Change{Kind: Added, Path: script, Mode: git.ExecutableFile, LinesAdded: 1},
			Change{Kind: Modified, Path: edited, Binary: true})
	}
	repo := gittest.New(t)
	from := repo.Commit(before)
	for name := range before {
		if err := os.Remove(filepath.Join(repo.Dir, name)); err != nil {
			t.Fatal(err)
		}
	}
	got, err := Checkout{Root: repo.Dir}.Changes(t.Context(), from, repo.Commit(after))
	slices.SortFunc(want, func(a, b Change) int { return strings.Compare(a.Path, b.Path) })
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v\nwant %q", got, err, want)
	}
}

func FuzzParseChanges(f *testing.F) {
	f.Add(":a", "1\t2\t")
	f.Fuzz(func(t *testing.T, a, b string) {
		if a == "" || b == "" {
			t.Skip("no file has an empty name")
		}
		got := parseChanges([]string{
			":100644 100644 1 2 R090", a, b, ":100644 000000 1 0 D", b, "1\t2\t", a, b, "-\t-\t" + b,
		})
		want := []Change{
			{Kind: Renamed, OldPath: a, Path: b, LinesAdded: 1, LinesRemoved: 2},
			{Kind: Deleted, Path: b, Binary: true},
		}
		if !slices.Equal(got, want) {
			t.Errorf("got %q", got)
		}
	})
}

func TestTouchedRefusesAHistoryBomb(t *testing.T) {
	repo := gittest.New(t)
	base := repo.Commit(nil)
	repo.Write("a", "a")
	blob, long := repo.Git("hash-object", "-w", "a"), strings.Repeat("n", 1<<20)
	checkout := Checkout{Root: repo.Dir}
	var listing, tree strings.Builder
	for i := range 20 {
		fmt.Fprintf(&listing, "100644 blob %s\t%s%d\n", blob, long, i)
	}
	if _, err := checkout.Git().Stream(t.Context(), strings.NewReader(listing.String()), &tree, "mktree"); err != nil {
		t.Fatal(err)
	}
	tip := base
	for _, tree := range slices.Repeat([]string{strings.TrimSpace(tree.String()), base + "^{tree}"}, 2) {
		tip = repo.Git("commit-tree", tree, "-p", tip, "-m", "flip")
	}
	if _, err := checkout.Touched(t.Context(), tip, []string{base}); !strings.Contains(fmt.Sprint(err), "too many") {
		t.Errorf("got %v", err)
	}
}
