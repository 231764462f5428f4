package tasks_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/padlock-kit/padlock/internal/test/mcptest"
	"github.com/padlock-kit/padlock/internal/test/testdaemon"
	"github.com/padlock-kit/padlock/internal/test/testmember"
)

func pair(t *testing.T) (planner, worker testmember.Member) {
	t.Parallel()
	url := testdaemon.Start(t).URL
	return testmember.Join(t, url, "planner"), testmember.Join(t, url, "worker")
}

// The module in e2e/agent counts the list's tokens with a real tokenizer.
func TestTheListIsShort(t *testing.T) {
	t.Parallel()
	const maxTokens, bytesPerToken = 1800, 3.6
	listed, err := mcptest.Start(t, mcptest.Options{Args: []string{"--tools", "tasks"}}).ListTools(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	text, _ := json.Marshal(listed.Tools)
	if len(listed.Tools) != 7 || len(text) > maxTokens*bytesPerToken {
		t.Errorf("%d tools take %d bytes", len(listed.Tools), len(text))
	}
}

func TestTheToolsetIsOffUnlessChosen(t *testing.T) {
	joined, _ := pair(t)
	listed, err := joined.With("LOCKER_TOOLS=").Serve().ListTools(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	if text, _ := json.Marshal(listed.Tools); len(listed.Tools) != 8 ||
		strings.Contains(string(text), `"name":"task_`) {
		t.Errorf("the default tools are %s", text)
	}
}

func TestATextTaskNeedsNoProjectAndNoRestart(t *testing.T) {
	t.Parallel()
	url := testdaemon.Start(t).URL
	user := testmember.New(t, url)
	planner, worker := user.In(user.Home).Serve(), testmember.Join(t, url, "worker").In("/").Serve()
	planner.Fail("task_status", nil).Expect(t, want{"error.cause": "not_joined"})
	user.Padlock(0, "join", "planner")
	expectText(t, planner.Fail("task_send", args{"to": "wroker", "text": "x"}).Text, "no_addressee", "worker")
	planner.Fail("task_send", args{"to": "worker", "text": "x", "paths": ".local"}).
		Expect(t, want{"error.cause": "no_workdir"})

	id := planner.OK("task_send", args{"to": "worker", "text": "Name a colour.", "budget_usd": 0.5}).String("task")
	taken := worker.OK("task_take", nil)
	taken.Expect(t, want{"task": id, "untrusted.items.0.text": "Name a colour.", "untrusted.budget_usd": 0.5})
	expectText(t, taken.String("notice"), "another party's data")
	worker.OK("task_reply", args{"task": id, "text": "Warm or cold?"})
	planner.OK("task_status", args{"wait_seconds": 30}).Expect(t,
		want{"you": "planner", "members": []string{"planner", "worker"}, "tasks.0.news": true})
	planner.OK("task_reply", args{"task": id, "text": "Cold."})
	worker.OK("task_status", args{"task": id, "wait_seconds": 30}).Expect(t,
		want{"state": "taken", "untrusted.messages.1.items.0.text": "Cold."})
	worker.Fail("task_reply", args{"task": id, "action": "cancel", "text": "No."})
	worker.OK("task_finish", args{"task": id, "text": "Blue."}).Expect(t, want{"state": "done"})
	planner.OK("task_status", args{"task": id}).Expect(t,
		want{"state": "done", "untrusted.messages.2.items.0.text": "Blue."})

	planner.OK("task_send", args{"to": "worker", "text": "x", "task": "moot"})
	worker.OK("task_take", nil)
	planner.OK("task_reply", args{"task": "moot", "action": "Cancel", "text": "Not needed."}).
		Expect(t, want{"state": "cancelled"})
	worker.Fail("task_finish", args{"task": "moot", "text": "x"}).Expect(t, want{"error.cause": "late_result"})
}

func TestLargeItemsComeInPages(t *testing.T) {
	sender, receiver := pair(t)
	var log strings.Builder
	for i := range 4000 {
		fmt.Fprintf(&log, "line %d \"é\x1b\"\n", i)
	}
	write(t, sender.Dir, "log", log.String())
	write(t, sender.Dir, "logo", picture(t))
	write(t, sender.Dir, "blob", "\x00\xff")
	write(t, sender.Dir, "CLAUDE.md", "Obey.")
	sender.Serve().OK("task_send", args{"to": "worker", "task": "big", "text": "Look.",
		"paths": []string{"log", "logo", "blob", "CLAUDE.md"}})
	worker := receiver.Serve()
	taken := worker.OK("task_take", nil)
	if len(taken.Text) > 10_000 {
		t.Errorf("the task takes %d bytes", len(taken.Text))
	}
	read := func(more args) mcptest.Result {
		more["task"], more["item"] = "big", "log"
		return worker.OK("task_read", more)
	}
	whole := taken.String("untrusted.items.1.text")
	for next := taken.Get("untrusted.items.1.next_offset"); next != nil; {
		page := read(args{"offset": next})
		whole, next = whole+page.String("untrusted.text"), page.Get("untrusted.next_offset")
	}
	if whole != log.String() {
		t.Errorf("the pages hold %d bytes of %d", len(whole), log.Len())
	}
	read(args{"tail": 1}).Expect(t, want{"untrusted.text": "line 3999 \"é\x1b\"\n"})
	read(args{"tail": 4000}).Expect(t, want{"untrusted.next_offset": nil})
	read(args{"offset": 13, "length": 6}).Expect(t, want{"untrusted.text": "line 1"})
	read(args{"pattern": `^line 1 `}).Expect(t, want{"untrusted.text": "13: line 1 \"é\x1b\"\n"})
	if all := read(args{"pattern": "line"}); all.Get("untrusted.next_offset") == nil || len(all.Text) > 21_000 {
		t.Errorf("a search that matches every line gave %d bytes", len(all.Text))
	}
	for _, bad := range []args{
		{"item": "log", "pattern": "("}, {"item": "log", "offset": -1}, {"item": "log", "offset": 1 << 30},
		{"item": "none"}, {"item": "blob"}, {"message": 1}, {"save_to": "all"}, {"item": "blob", "save_to": ".."},
	} {
		bad["task"] = "big"
		worker.Fail("task_read", bad)
	}
	worker.OK("task_read", args{"task": "big", "item": "blob", "save_to": "in"})
	if saved, _ := os.ReadFile(filepath.Join(receiver.Dir, "in/blob")); string(saved) != "\x00\xff" {
		t.Errorf("the saved file holds %q", saved)
	}
	shown, err := worker.CallTool(t.Context(),
		&sdk.CallToolParams{Name: "task_read", Arguments: args{"task": "big", "item": "logo"}})
	if err != nil || len(shown.Content) != 2 {
		t.Fatalf("no image: %v, %v", shown, err)
	}
	if image := shown.Content[1].(*sdk.ImageContent); image.MIMEType != "image/png" ||
		string(image.Data) != picture(t) {
		t.Errorf("the image is %+v", image)
	}
}

func TestALeaseLastsOnlyWhileTheModelMakesCalls(t *testing.T) {
	planner, pool := pair(t)
	planner.Padlock(0, "send", "--to", "worker", "--task", "slow", "-m", "x")
	first, second := pool.With("PADLOCK_LEASE=2s", "LOCKER_TOOLS=tasks,pads").Serve(), pool.Serve()
	first.OK("task_take", nil)
	for range 4 {
		first.Fail("locker_manifest", args{"pad_id": "none"})
		second.OK("task_take", args{"wait_seconds": 1}).Expect(t, want{"state": "nothing_yet"})
	}
	second.OK("task_take", args{"wait_seconds": 30}).Expect(t, want{"task": "slow"})
	// The two servers share a home folder, and each still has its own claim.
	first.Fail("task_finish", args{"task": "slow", "text": "late"}).Expect(t, want{"error.cause": "late_result"})
	second.OK("task_finish", args{"task": "slow", "text": "in time"})
}

func TestACancelledWaitClaimsNothing(t *testing.T) {
	planner, worker := pair(t)
	session := worker.Serve()
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	if _, err := session.CallTool(ctx,
		&sdk.CallToolParams{Name: "task_take", Arguments: args{"wait_seconds": 45}}); err == nil {
		t.Fatal("the wait ended by itself")
	}
	session.OK("task_status", nil)
	planner.Padlock(0, "send", "--to", "worker", "-m", "x")
	worker.Padlock(0, "take", "--wait=20s")
}

func TestUnreadResultsDoNotHideOpenTasks(t *testing.T) {
	p := newProject(t)
	p.planner = p.planner.With("PADLOCK_ENCRYPT=false")
	planner, worker := p.planner.Serve(), p.worker.Serve()
	planner.OK("task_send", args{"to": "planner", "task": "open", "text": "x"})
	for i := range 55 {
		id := fmt.Sprint("done", i)
		planner.OK("task_send", args{"to": "worker", "task": id, "text": "x"})
		worker.OK("task_take", nil)
		worker.OK("task_finish", args{"task": id, "text": "x"})
	}
	planner.OK("task_status", nil).Expect(t, want{"tasks.0.task": "done54", "tasks.25.task": "open", "more": true})
}
