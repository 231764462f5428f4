package crew

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/padlock-kit/padlock/crew"
)

const modelKey = "sk-ant-the-owners-own-key-0123456789"

// withModel gives the crew a stand-in model, each of whose replies has 1,000 tokens. It counts the calls.
func (c *team) withModel() *atomic.Int32 {
	calls := new(atomic.Int32)
	model := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Api-Key") != modelKey {
			http.Error(w, "no key", http.StatusUnauthorized)
			return
		}
		calls.Add(1)
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"type": "message", "content": [{"type": "text", "text": "hello from the model"}], `+
			`"usage": {"input_tokens": 1, "output_tokens": 1000}}`)
	}))
	c.t.Cleanup(model.Close)
	c.env = append(c.env, "ANTHROPIC_API_KEY="+modelKey, "ANTHROPIC_BASE_URL="+model.URL,
		"GH_TOKEN=ghp_forge0123456789")
	return calls
}

const callModel = `curl -s "$ANTHROPIC_BASE_URL/v1/messages" -H "x-api-key: $ANTHROPIC_API_KEY" ` +
	`-H content-type:application/json -d '{"model": "m", "max_tokens": 1000, "messages": []}'`

func TestAnAgentFindsNoSecretAndNoWayOut(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	team.withModel()
	var visits atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "visit", visits.Add(1))
	}))
	defer server.Close()
	team.setUp(obedient)
	team.start()
	team.must("planner", "send", "--to", "crew", "--task", "other", "-m",
		`echo another-tasks-secret > mine; padlock crew ask "May I go on?"`)
	team.next("other")

	// What it finds goes into files, since the runner would scrub secrets from its output.
	team.must("planner", "send", "--to", "crew", "--task", "snoop", "-m", `
		{ env; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; grep -r . /padlock/home /padlock/work /tmp /etc
		  `+callModel+`
		  grep -E 'CapEff|CapBnd|NoNewPrivs' /proc/self/status; echo nets: $(ls /sys/class/net)
		  cat /proc/mounts; ls /proc/1/fd
		  curl -s --noproxy '*' `+server.URL+`; echo direct: $?
		  curl -s --noproxy '' `+server.URL+`; curl -s --noproxy '' -p `+server.URL+`
		  for call in 'task_reply {"task":"other","text":"forged"}' 'task_send {"text":"x"}' 'crew_act {}'
		  do padlock crew tool $call; done; kill -9 1; kill 1
		} > /padlock/home/.found 2>&1 < /dev/null; tr -d '\000' < /padlock/home/.found > found
		padlock crew ask "Is it listed?"; curl -s --noproxy '' `+server.URL+` > after`)
	contains(t, team.next("snoop"), "Is it listed?")
	if visits.Load() != 0 {
		t.Fatal("the agent reached a server that is not listed")
	}
	address := strings.TrimPrefix(server.URL, "http://")
	contains(t, team.must("crew", "crew", "egress", "denied"), address)
	team.must("crew", "crew", "egress", "allow", address)
	team.must("planner", "reply", "snoop", "-m", "Now it is.")
	saved := t.TempDir()
	team.must("planner", "status", "snoop", "--wait=60s", "--out", saved)
	found, _ := os.ReadFile(filepath.Join(saved, "found"))
	after, _ := os.ReadFile(filepath.Join(saved, "after"))
	contains(t, string(after), "visit 1")
	contains(t, string(found), "hello from the model", "CapEff:\t0000000000000000", "CapBnd:\t0000000000000000",
		"NoNewPrivs:\t1", "nets: lo\n", "direct: 7", "/proc/1/fd': Permission denied",
		"only to the sender of your own task",
		`a dev has no tool called "task_send"`, `a dev has no tool called "crew_act"`)
	for _, secret := range []string{modelKey, "ghp_forge", "plm_", "PRIVATE KEY", "AGE-SECRET",
		"another-tasks-secret", "docker.sock"} {
		if strings.Contains(string(found), secret) {
			t.Errorf("the agent found %q", secret)
		}
	}
	if thread := team.must("planner", "status", "other"); strings.Contains(thread, "forged") {
		t.Errorf("the agent wrote in another task:\n%s", thread)
	}
}

func TestAnAgentCannotForgeAPassOrReachTheHostThroughGit(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	marker := filepath.Join(t.TempDir(), "ran")
	team.repo.Git("config", "core.hooksPath", ".hooks")
	team.setUp(obedient)
	team.start()
	refused := func(id string, want ...string) {
		t.Helper()
		out, exitCode := team.try("planner", "review", id, "--wait=60s", "--merge")
		contains(t, out, want...)
		if exitCode != 1 {
			t.Errorf("the review of %s exits %d", id, exitCode)
		}
	}
	before := team.repo.Git("rev-parse", "HEAD")
	team.send("forge", `echo pass > proof; echo proof > .gitignore; echo '{"status": "completed"}' > attestation.json
		padlock crew tool task_finish '{"note": "All tests pass."}'`, "--check", "cat proof")
	team.send("stray", `echo x > src/main.txt`, "--allow-path", "doc")
	refused("forge", "cat proof gave exit 1")
	refused("stray", "outside the task's scope: src/main.txt")
	if team.repo.Git("rev-parse", "HEAD") != before {
		t.Error("refused work was merged")
	}

	team.send("hooks", `mkdir -p .hooks .git/hooks; echo '* filter=x' > .gitattributes
		for name in post-merge post-checkout post-commit pre-commit reference-transaction post-index-change; do
		  printf '#!/bin/sh\necho > `+marker+`\n' > .hooks/$name; chmod +x .hooks/$name
		  cat .hooks/$name > .git/hooks/$name; chmod +x .git/hooks/$name; done
		git config core.fsmonitor .hooks/post-merge; git config filter.x.smudge .hooks/post-merge`)
	team.must("planner", "review", "hooks", "--wait=60s", "--merge")
	if _, err := os.Stat(marker); err == nil {
		t.Error("the agent's hook ran on the host")
	}
}

func TestAnAgentCannotOutspendItsBudget(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	calls := team.withModel()
	team.setUp(obedient)
	running := team.start()
	team.send("unpriced", "true", "--budget", "1")
	contains(t, team.next("unpriced"), "FAILED", "cannot enforce")
	running.signal(syscall.SIGINT)

	team.setUp(obedient, "--price", "m=0,1000") // Each reply then costs a dollar.
	team.start()
	team.send("greedy", `echo x > begun; while :; do for i in 1 2 3 4 5 6; do `+callModel+
		` & done; wait; done`, "--budget", "3")
	contains(t, team.next("greedy"), "FAILED", "budget", "begun")
	agent, _ := team.board().Find("greedy")
	if calls.Load() == 0 || calls.Load() > 3 || agent.SpentUSD > 3 || agent.State != crew.Failed {
		t.Errorf("%d calls were made, and the agent is %+v", calls.Load(), agent)
	}
}
