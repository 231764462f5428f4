package opencmd

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task"
)

func TestADiffKeepsWholeFilesThatFit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20 {
		var patch, want strings.Builder
		wantWhole := true
		for i := range random.IntN(6) {
			// A reader's buffer can end anywhere in a long line, so a header is tried at each place near one end.
			file := fmt.Sprintf("diff --git a/%d b/%[1]d\n+%sdiff --git a/x b/x\n", i, strings.Repeat("x", 4094+i))
			if random.IntN(4) == 0 {
				file, wantWhole = file+strings.Repeat("+\n", maxFileCost/lineCost), false
			} else {
				want.WriteString(file)
			}
			patch.WriteString(file)
		}
		kept, whole, err := fittingFiles(strings.NewReader(patch.String()))
		if err != nil || string(kept) != want.String() || whole != wantWhole {
			t.Fatalf("kept %d bytes (whole: %v, %v), want %d", len(kept), whole, err, want.Len())
		}
	}
	file := "diff --git a/x b/x\n+" + strings.Repeat("x", maxFileCost*9/10) + "\n"
	if kept, whole, _ := fittingFiles(strings.NewReader(strings.Repeat(file, 6))); whole || len(kept) != 4*len(file) {
		t.Errorf("of six large files, %d bytes were kept, want four files", len(kept))
	}
}

func TestMarkdownThatWouldSwellIsRefused(t *testing.T) {
	for name, source := range map[string]string{
		"links": "[a]: http://x/" + strings.Repeat("y", 2000) + "\n\n" + strings.Repeat("[a] ", 2000),
		"table": strings.Repeat("|a", 9000) + "\n" + strings.Repeat("|-", 9000) + "\n" + strings.Repeat("b\n", 9000),
		"depth": strings.Repeat(">", 2000) + " x",
	} {
		if _, err := parseMarkdown([]byte(source), false); err == nil {
			t.Errorf("the %s was rendered", name)
		}
	}
}

func TestAThreadCannotBeSwappedBetweenRequests(t *testing.T) {
	threadOf := func(texts ...string) *task.Thread {
		thread := &task.Thread{Status: pad.Task{PadID: "task"}}
		for _, text := range texts {
			thread.Messages = append(thread.Messages, task.Message{SignedHead: pad.Hash{}.Next([]byte(text))})
		}
		return thread
	}
	tasks := newTasks(nil)
	for _, thread := range []*task.Thread{threadOf("task"), threadOf("task", "result"), threadOf("task")} {
		if err := tasks.keep(thread); err != nil {
			t.Fatal(err)
		}
	}
	if err := tasks.keep(threadOf("task", "another result")); task.Classify(err).Kind != task.Unverified {
		t.Error("a thread with another result was accepted")
	}
}
