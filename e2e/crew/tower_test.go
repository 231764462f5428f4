package crew

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/crew"
	"github.com/padlock-kit/padlock/internal/desk"
	"github.com/padlock-kit/padlock/internal/shell"
	"github.com/padlock-kit/padlock/internal/test/gittest"
	"github.com/padlock-kit/padlock/internal/test/testbin"
	"github.com/padlock-kit/padlock/internal/test/testmodel"
)

// step is a call of a tool, which an agent repeats until the answer holds until.
type step struct{ tool, input, until string }

var towerPlan = []step{
	{"task_send", `{"task": "apples", "text": "apples", "allowed_paths": ["doc/apples.md"], "budget_usd": 1}`, ""},
	{"task_send", `{"task": "pears", "text": "pears", "budget_usd": 1}`, ""},
	{"task_status", `{"wait_seconds": 5}`, `"state":"done"},{"task":"pears","state":"done"`},
	{"task_review", `{"task": "apples"}`, `"passed"`},
	{"task_send", `{"task": "verdict", "review": "apples", "budget_usd": 1}`, ""},
	{"task_status", `{"wait_seconds": 5}`, `"verdict","state":"done"`},
	{"crew_act", `{"action": "merge", "task": "apples"}`, "merged apples"},
	{"crew_act", `{"action": "merge", "task": "pears"}`, "merged pears"},
	{"crew_act", `{"action": "push"}`, "pushed"},
	{"task_finish", `{"note": "Both pages are merged and pushed."}`, ""},
}

func TestATowerOfShellScripts(t *testing.T) {
	t.Parallel()
	var tower strings.Builder
	for _, s := range towerPlan {
		fmt.Fprintf(&tower, "call %s\n", shell.Quote(s.tool, s.input, s.until))
	}
	team := newTeam(t)
	team.runTower(`set -e
		call() {
			while :; do said=$(padlock crew tool "$1" "$2"); case $said in *"$3"*) break; esac; done
			echo "$said"
		}
		case $` + desk.RoleVariable + ` in
		dev) fruit=$(cat); echo "All about $fruit." > doc/$fruit.md;;
		reviewer) git diff $PADLOCK_BASE | grep 'All about apples'; call task_finish '{"note": "It reads well."}' '';;
		tower) ` + tower.String() + `esac`)
}

func TestATowerOfAVendorsAgentLoops(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	board := team.runTower(`{ echo $`+desk.RoleVariable+`; cat; } | /bin/agent padlock crew mcp`,
		"--image", imageWithAgent(t))
	for _, agent := range board.Agents {
		if agent.SpentUSD <= 0 {
			t.Errorf("the model proxy counted nothing for %s", agent.Task)
		}
	}
}

// nextTurn plays the model. The prompt starts with the agent's role, and the tools' answers say how far it is.
func nextTurn(t testing.TB, call testmodel.Call) testmodel.Reply {
	type block struct {
		Type, Text string
		IsError    bool `json:"is_error"`
		Content    []block
	}
	var request struct{ Messages []block }
	if err := json.Unmarshal(call.Body, &request); err != nil {
		t.Error(err)
		return testmodel.Reply{}
	}
	plan, finish := towerPlan, step{"task_finish", `{"note": "It reads well."}`, ""}
	switch role, text, _ := strings.Cut(request.Messages[0].Content[0].Text, "\n"); desk.Role(role) {
	case desk.Dev:
		page := fmt.Sprintf(`{"file_path": "doc/%s.md", "content": "All about %[1]s.\n"}`, text)
		plan = []step{{"write", page, ""}, finish}
	case desk.Reviewer:
		plan = []step{{"read", `{"file_path": "doc/apples.md"}`, "All about apples"}, finish}
	}
	reply := testmodel.Reply{Text: "Done.", Input: 1000, Output: 100}
	for _, message := range request.Messages {
		for _, result := range message.Content {
			if result.IsError {
				t.Errorf("%s failed: %+v", plan[0].tool, result.Content)
				return reply
			} else if result.Type == "tool_result" && strings.Contains(result.Content[0].Text, plan[0].until) {
				plan = plan[1:]
			}
		}
	}
	if len(plan) > 0 {
		reply.Text, reply.Tool, reply.ToolInput = "", plan[0].tool, json.RawMessage(plan[0].input)
	}
	return reply
}

// imageWithAgent adds the program in e2e/agent to the tests' image.
func imageWithAgent(t *testing.T) string {
	t.Helper()
	const tag = image + "-agent"
	dir := t.TempDir()
	compile := exec.Command("go", "build", "-C", filepath.Join(testbin.Root(), "e2e", "agent"), "-buildvcs=false",
		"-o", filepath.Join(dir, "agent"), ".")
	compile.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux")
	build := exec.Command("docker", "build", "--tag", tag, "--file", "-", dir)
	build.Stdin = strings.NewReader("FROM " + image + "\nCOPY agent /bin/agent\n")
	for _, cmd := range []*exec.Cmd{compile, build} {
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", cmd, err, out)
		}
	}
	return tag
}

// runTower takes one request to a merge under an allowance and a push that waits
// for a yes in the deck. It returns the board as it is then.
func (c *team) runTower(agent string, flags ...string) crew.Board {
	t, remote := c.t, gittest.New(c.t, "--bare")
	c.repo.Git("remote", "add", "origin", remote.Dir)
	c.repo.Git("push", "--set-upstream", "origin", "HEAD")
	branch := c.repo.Git("branch", "--show-current")
	before := remote.Git("rev-parse", branch)
	model := testmodel.Start(t, func(call testmodel.Call) testmodel.Reply { return nextTurn(t, call) })
	c.env = append(c.env, "ANTHROPIC_BASE_URL="+model.URL, "ANTHROPIC_API_KEY="+testmodel.Key)
	c.setUp(agent, append(flags, "--repo", c.repo.Dir, "--price", "stand-in=10,50")...)
	c.must("crew", "crew", "allow", "merge")
	deck := c.startDeck()

	var report bytes.Buffer
	request := c.command("crew", "crew", "tower", "--task", "fruit", "--allow-path", "doc", "--budget", "5",
		"--check", "grep -r about doc", "Write a page on apples and one on pears, and push them.")
	request.Stdout, request.Stderr = &report, &report
	if err := request.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = request.Process.Kill() }) // It has ended, unless the test has failed.

	deck.Shows("1 waiting for you")
	deck.Press("Tab")
	screen := deck.Shows("Approve?")
	contains(t, screen, "Push 3 commits", "fruit.apples", "fruit.pears", "fruit.verdict", "needs you")
	contains(t, c.repo.Git("grep", "about", "HEAD"), "All about apples.", "All about pears.")
	if remote.Git("rev-parse", branch) != before {
		t.Fatal("the push did not wait for a yes")
	}
	deck.Press("y")
	deck.Shows("0 at work   4 ended")
	if err := request.Wait(); err != nil {
		t.Fatalf("%v\n%s", err, &report)
	}
	contains(t, report.String(), "Both pages are merged and pushed.")
	if remote.Git("rev-parse", branch) != c.repo.Git("rev-parse", "HEAD") {
		t.Error("the remote does not have the merged work")
	}
	contains(t, c.must("crew", "crew", "allow", "log"), "fruit.apples", "into "+branch, "pushed 3 commits", "is intact")

	board, outcomes := c.board(), ""
	for _, agent := range board.Agents {
		outcomes += fmt.Sprintf("%s %s; ", agent.Role, agent.State)
	}
	if outcomes != "tower done; dev done; dev done; reviewer done; " {
		t.Errorf("the agents were: %s", outcomes)
	}
	deck.Press("q")
	c.until("the deck has closed", deck.HasEnded)
	return board
}
