package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/padlock-kit/padlock/internal/test/mcptest"
	"github.com/padlock-kit/padlock/internal/test/testmember"
)

func TestTenTasksReachThreeWorkers(t *testing.T) {
	t.Parallel()
	startStack(t, processes{}, stackOptions{topology: "self-hosted"}).checkTeam(t)
}

// A worker is one process of a pool. take returns an empty id if no task comes.
type worker struct {
	name   string
	take   func(waitSeconds int) (id, text string)
	finish func(id, answer string)
}

func commandWorker(t *testing.T, member testmember.Member) worker {
	take := func(waitSeconds int) (id, text string) {
		out, err := member.Command("take", "--json", fmt.Sprintf("--wait=%ds", waitSeconds)).Output()
		if exit, ended := errors.AsType[*exec.ExitError](err); ended && exit.ExitCode() == 3 {
			return "", ""
		}
		must(t, err)
		var taken struct {
			TaskID string `json:"task_id"`
			Items  []struct{ Text string }
		}
		must(t, json.Unmarshal(out, &taken))
		return taken.TaskID, taken.Items[0].Text
	}
	return worker{"command", take, func(id, answer string) { member.Padlock(0, "reply", id, "--done", "-m", answer) }}
}

func modelWorker(name string, session *mcptest.Session) worker {
	take := func(waitSeconds int) (id, text string) {
		taken := session.OK("task_take", mcptest.Args{"wait_seconds": waitSeconds})
		return taken.String("task"), taken.String("untrusted.items.0.text")
	}
	return worker{name, take, func(id, answer string) {
		session.OK("task_finish", mcptest.Args{"task": id, "text": answer})
	}}
}

// checkTeam gives ten tasks to a pool of three workers, each in a home folder of its own. One is
// killed while it holds a task, and one asks a question. Nobody handles a link.
func (e endpoint) checkTeam(t *testing.T) {
	const tasks = 10
	planner, first := testmember.Join(t, e.url, "planner"), testmember.Join(t, e.url, "worker")
	secret, _ := first.Padlock(0, "members", "export")
	another := func() testmember.Member { return testmember.New(t, e.url, "PADLOCK_MEMBER="+secret) }
	asker := another().Serve()
	doomedServer := mcptest.Command(t, another().With("PADLOCK_LEASE=2s").Server())
	doomed, err := sdk.NewClient(&sdk.Implementation{Name: "doomed"}, nil).
		Connect(t.Context(), &sdk.CommandTransport{Command: doomedServer}, nil)
	must(t, err)
	defer doomed.Close()

	for n := range tasks {
		planner.Padlock(0, "send", "--to", "worker", "--task", fmt.Sprint("job-", n), "-m", fmt.Sprint("word ", n))
	}
	pool := []worker{commandWorker(t, first), modelWorker("model", asker)}
	asked, text := pool[1].take(0)
	asker.OK("task_reply", mcptest.Args{"task": asked, "text": "In capitals?"})
	if thread, _ := planner.Padlock(0, "status", asked, "--wait=1m"); !strings.Contains(thread, "In capitals?") {
		t.Fatalf("the planner sees no question:\n%s", thread)
	}
	planner.Padlock(0, "reply", asked, "-m", "Yes.")
	asker.OK("task_status", mcptest.Args{"task": asked, "wait_seconds": 45}).
		Expect(t, mcptest.Args{"untrusted.messages.1.items.0.text": "Yes."})
	pool[1].finish(asked, strings.ToUpper(text))

	held, err := doomed.CallTool(t.Context(), &sdk.CallToolParams{Name: "task_take"})
	must(t, err)
	orphan, _ := held.StructuredContent.(mcptest.Args)["task"].(string)
	must(t, doomedServer.Process.Kill())

	finishedBy := map[string]string{asked: pool[1].name}
	for turn := 0; len(finishedBy) < tasks; turn++ {
		w := pool[turn%len(pool)]
		id, text := w.take(45)
		if id == "" || finishedBy[id] != "" {
			t.Fatalf("the %s worker got %q after %v", w.name, id, finishedBy)
		}
		w.finish(id, strings.ToUpper(text))
		finishedBy[id] = w.name
	}
	if id, _ := pool[0].take(0); id != "" || finishedBy[orphan] == "" {
		t.Errorf("%q still waits, or the killed worker's %q is not among %v", id, orphan, finishedBy)
	}
	collectResults(t, planner, tasks, orphan)
}

// collectResults learns of the results from the inbox alone, which it leaves empty.
func collectResults(t *testing.T, planner testmember.Member, tasks int, orphan string) {
	type listed struct {
		TaskID   string `json:"task_id"`
		State    string
		Lapses   int
		Messages []struct{ Items []struct{ Text string } }
	}
	out, _ := planner.Padlock(0, "inbox", "--json")
	inbox := decode[struct{ Tasks []listed }](t, out).Tasks
	if len(inbox) != tasks {
		t.Fatalf("the inbox holds %s", out)
	}
	for _, news := range inbox {
		out, _ := planner.Padlock(0, "status", news.TaskID, "--json")
		got := decode[listed](t, out)
		answer := got.Messages[len(got.Messages)-1].Items[0].Text
		if got.State != "done" || answer != "WORD "+strings.TrimPrefix(got.TaskID, "job-") ||
			(got.Lapses == 1) != (got.TaskID == orphan) {
			t.Errorf("the result is %s", out)
		}
	}
	planner.Padlock(3, "inbox")
}
