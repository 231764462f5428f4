package filelock

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
)

func storedState(t testing.TB) string {
	state, err := os.ReadFile("testdata/version1.json")
	if err != nil {
		t.Fatal(err)
	}
	return string(state)
}

// agreeWithLibrary reports whether the scanner took text.
func agreeWithLibrary(t *testing.T, text string) bool {
	p := &Project{}
	got, ok := p.scanIndex(strings.NewReader(text))
	if !ok {
		return false
	}
	doc, err := p.parseRead([]byte(text), nil)
	if err != nil {
		t.Fatalf("the scanner missed this: %v\n%s", err, text)
	}
	lines := func(idx index) []string { return slices.Sorted(strings.SplitSeq(string(idx), "\n")) }
	if want := buildIndex(doc, nil); !slices.Equal(lines(got), lines(want)) {
		t.Fatalf("scanned %s\nthe library gives %s\nfrom %s", got, want, text)
	}
	return true
}

// largeState spans several of the scanner's buffers, and has text that needs escapes.
func largeState(t *testing.T) string {
	doc := newDocument()
	for i := range 300 {
		r := Record{FilePath: fmt.Sprint("é/", i), ID: "id"}
		r.add(Event{State: LockedContext, Context: "é\n    }\"\\"})
		r.add(Event{State: LockedContext, Action: ActionGrant, Expires: "2030-01-01T00:00:00Z"})
		doc.records[r.FilePath] = r
	}
	state, err := doc.encode()
	if err != nil {
		t.Fatal(err)
	}
	return string(state)
}

func TestScannerAgreesWithTheLibrary(t *testing.T) {
	t.Parallel()
	state := storedState(t)
	for _, text := range []string{state, strings.ReplaceAll(state, "\n", "\r\n"), largeState(t)} {
		if !agreeWithLibrary(t, text) {
			t.Fatalf("the scanner declined %s", text)
		}
	}
	agreeWithLibrary(t, strings.Replace(largeState(t), entryEnd+",", entryEnd+"]}", 1))
	agreeWithLibrary(t, state+entryEnd)
	damage := []string{"", `"`, `\`, ",", "\n", "\xff", "}", "a"}
	for i := range len(state) {
		agreeWithLibrary(t, state[:i])
		agreeWithLibrary(t, state[:i]+damage[i%len(damage)]+state[i:])
		agreeWithLibrary(t, state[:i]+damage[i%len(damage)]+state[i+1:])
	}
}

func FuzzScanner(f *testing.F) {
	f.Add(storedState(f))
	f.Fuzz(func(t *testing.T, text string) { agreeWithLibrary(t, text) })
}
