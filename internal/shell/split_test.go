package shell_test

import (
	"math/rand/v2"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/internal/shell"
)

func TestSplitRefusesWhatNeedsAShell(t *testing.T) {
	for _, line := range []string{
		"a | b", "a && b", "a > b", "a $X", `a "$X"`, "a `b`", "a *.go", "a doc/[ab].md", "! a", "X=1 a", "a ~/b",
		"a 'b", "a\nb", "a # b",
	} {
		if words, err := shell.Split(line); err == nil {
			t.Errorf("Split(%q) = %q", line, words)
		}
	}
}

func TestSplitTakesLinesAsTheyAreSaved(t *testing.T) {
	for line, want := range map[string][]string{
		" go test\r\n": {"go", "test"}, "[ -f a ]": {"[", "-f", "a", "]"}, `a b\ `: {"a", "b "},
		"go test -run ^A$": {"go", "test", "-run", "^A$"},
	} {
		if got, err := shell.Split(line); err != nil || !slices.Equal(got, want) {
			t.Errorf("Split(%q) = %q, %v", line, got, err)
		}
	}
}

func TestSplitAgreesWithSh(t *testing.T) {
	const alphabet = `ab  ''""\\$#~=[]/` + "\t"
	random := rand.New(rand.NewPCG(1, 2))
	var script strings.Builder
	var lines, want []string
	for len(lines) < 2000 {
		line := []byte("x ")
		for range random.IntN(10) {
			line = append(line, alphabet[random.IntN(len(alphabet))])
		}
		if words, err := shell.Split(string(line)); err == nil {
			script.WriteString("eval " + shell.Quote(`printf '<%s>' `+string(line)) + "; echo\n")
			lines, want = append(lines, string(line)), append(want, "<"+strings.Join(words, "><")+">")
		}
	}
	sh := exec.Command("sh")
	sh.Dir, sh.Stdin = t.TempDir(), strings.NewReader(script.String())
	out, err := sh.Output()
	if err != nil {
		t.Fatal(err)
	}
	for i, got := range strings.SplitN(strings.TrimSuffix(string(out), "\n"), "\n", len(want)) {
		if got != want[i] {
			t.Errorf("sh splits %q into %q, and Split into %q", lines[i], got, want[i])
		}
	}
}

func FuzzSplitUndoesQuote(f *testing.F) {
	f.Add("a=b", `it's "$x" \`)
	f.Add("!", "[a]\r\n")
	f.Fuzz(func(t *testing.T, first, second string) {
		_, _ = shell.Split(first) // Any text may be refused, but none may cause a panic.
		got, err := shell.Split(shell.Quote(first, second))
		if err != nil || !slices.Equal(got, []string{first, second}) {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}
