package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"image"
	"image/png"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tiktoken-go/tokenizer"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A user has a home and a project of its own, and none of the developer's settings or credentials.
type user struct {
	t        *testing.T
	bin, dir string
	env      []string
}

func (u user) command(name string, args ...string) *exec.Cmd {
	if name != "git" {
		name = filepath.Join(u.bin, name)
	}
	cmd := exec.CommandContext(u.t.Context(), name, args...)
	cmd.Dir, cmd.Env = u.dir, u.env
	return cmd
}

func (u user) run(name string, args ...string) string {
	u.t.Helper()
	out, err := u.command(name, args...).CombinedOutput()
	if err != nil {
		u.t.Fatalf("%s %q: %v\n%s", name, args, err, out)
	}
	return strings.TrimSpace(string(out))
}

// startTeam builds the programs, starts a daemon, and returns a function that makes a member of it.
func startTeam(t *testing.T) func(name string, variables ...string) user {
	bin := t.TempDir()
	for _, args := range [][]string{{"-C", "../..", "-o", bin, "./cmd/lockerd", "./cmd/lockermcp", "./cmd/padlock"},
		{"-o", bin, "."}} {
		if out, err := exec.Command("go", append([]string{"build"}, args...)...).CombinedOutput(); err != nil {
			t.Fatalf("go build: %v\n%s", err, out)
		}
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, listener.Close())
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	daemon := user{t, bin, t.TempDir(), []string{"LOCKER_PORT=" + port, "LOCKER_DB_PATH=locker.db"}}.command("lockerd")
	log, err := daemon.StderrPipe()
	must(t, err)
	must(t, daemon.Start())
	t.Cleanup(func() { _ = daemon.Wait() }) // The test's context has killed it.
	lines := bufio.NewScanner(log)
	for lines.Scan() && !strings.Contains(lines.Text(), ":"+port) {
	}
	go func() {
		for lines.Scan() { // A full pipe would stop the daemon.
		}
	}()
	return func(name string, variables ...string) user {
		u := user{t, bin, t.TempDir(), append(variables, "PATH="+os.Getenv("PATH"), "HOME="+t.TempDir())}
		u.run("padlock", "join", name, "--url", "http://127.0.0.1:"+port)
		return u
	}
}

// A conversation is a running agent with no shell, whose model the test plays.
type conversation struct {
	t *testing.T
	*model
	ended chan error
	first request
}

func (u user) converse() conversation {
	c := conversation{t: u.t, model: startModel(u.t), ended: make(chan error, 1)}
	agent := u.command("agent", filepath.Join(u.bin, "lockermcp"), "--tools", "tasks")
	agent.Env = append(agent.Env, "ANTHROPIC_BASE_URL="+c.url, "ANTHROPIC_API_KEY=dummy")
	agent.Stdin, agent.Stderr = strings.NewReader("Get to work."), os.Stderr
	go func() { c.ended <- agent.Run() }()
	c.first = c.next()
	return c
}

func (c conversation) next() (asked request) {
	c.t.Helper()
	select {
	case asked = <-c.requests:
	case err := <-c.ended:
		c.t.Fatalf("the agent ended early: %v", err)
	}
	return asked
}

// call has the model use a tool, and returns what the model is then shown, which must hold each of parts.
func (c conversation) call(tool string, input object, parts ...string) []block {
	c.t.Helper()
	c.answers <- object{"type": "tool_use", "name": tool, "input": input}
	messages := c.next().Messages
	result := messages[len(messages)-1].Content[0]
	for _, part := range append(parts, "") {
		if result.IsError || !strings.Contains(result.Content[0].Text, part) {
			c.t.Fatalf("%s gave %+v, want %q", tool, result, part)
		}
	}
	return result.Content
}

func (c conversation) end() {
	c.answers <- object{"type": "text", "text": "Done."}
	must(c.t, <-c.ended)
}

func TestTwoAgentsWithNoShellTakeAChangeToAMerge(t *testing.T) {
	const check = "grep -q Hello greeting"
	join := startTeam(t)
	owner := join("planner", "PADLOCK_CHECKS="+check, "PADLOCK_ALLOW_MERGE=true", "PADLOCK_ENCRYPT=true")
	var sketch bytes.Buffer
	must(t, png.Encode(&sketch, image.NewGray(image.Rect(0, 0, 4, 4))))
	must(t, os.WriteFile(filepath.Join(owner.dir, "sketch.png"), sketch.Bytes(), 0o644))
	must(t, os.WriteFile(filepath.Join(owner.dir, "greeting"), []byte("Helo\n"), 0o644))
	owner.run("git", "init")
	owner.run("git", "add", ".")
	owner.run("git", "-c", "user.name=Planner", "-c", "user.email=planner@example.com", "commit", "-m", "Start")
	planner := owner.converse()
	worker := join("worker", "PADLOCK_CHECKS="+check, "PADLOCK_ACCEPT_FROM=planner").converse()
	t.Run("the tools cost at most 1,800 tokens", func(t *testing.T) { checkCost(t, worker.first.Tools) })

	planner.call("task_send", object{
		"to": "worker", "task": "typo", "text": "Mend the greeting.", "code": true, "check": check,
		"paths": []string{"sketch.png"},
	})
	var taken struct{ Checkout string }
	shown := worker.call("task_take", object{"wait_seconds": 30}, "Mend the greeting.", "another party's data")
	must(t, json.Unmarshal([]byte(shown[0].Text), &taken))
	shown = worker.call("task_read", object{"task": "typo", "item": "sketch.png"})
	if len(shown) != 2 || shown[1].Source.MediaType != "image/png" {
		t.Errorf("the model was shown no image: %+v", shown)
	}
	worker.call("task_reply", object{"task": "typo", "text": "In which language?"})
	planner.call("task_review", object{"task": "typo", "wait_seconds": 30}, "nothing_yet", "In which language?")
	planner.call("task_reply", object{"task": "typo", "text": "English."})
	worker.call("task_status", object{"task": "typo", "wait_seconds": 30}, "English.")
	worker.call("edit", object{
		"file_path": filepath.Join(taken.Checkout, "greeting"), "old_string": "Helo", "new_string": "Hello",
	})
	worker.call("task_finish", object{"task": "typo", "text": "Mend the greeting"}, `"status":"completed"`)
	worker.end()
	planner.call("task_review", object{"task": "typo", "rerun": true, "merge": true}, `"merged":true`)
	planner.call("task_read", object{"task": "typo", "diff": true}, "+Hello")
	planner.end()
	if got := owner.run("git", "show", "HEAD:greeting"); got != "Hello" {
		t.Errorf("the planner's branch holds %q", got)
	}
}

// checkCost counts the definitions as the model's provider gets them.
func checkCost(t *testing.T, tools []json.RawMessage) {
	codec, err := tokenizer.Get(tokenizer.O200kBase)
	must(t, err)
	var listed []byte
	for _, tool := range tools {
		if bytes.Contains(tool, []byte(`"name":"task_`)) {
			listed = append(listed, tool...)
		}
	}
	tokens, err := codec.Count(string(listed))
	t.Logf("the list has %d tokens in %d bytes", tokens, len(listed))
	if err != nil || tokens == 0 || tokens > 1800 {
		t.Error("that is too many, or none", err)
	}
}
