package crew

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/padlock-kit/padlock/crew"
)

// obedient runs the task's text as a script.
const obedient = `eval "$(cat)"`

func TestATaskBecomesAMergedCommit(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	team.setUp(`first=$(sed -n 1p); eval "$first"`)
	team.start()
	team.send("fix", `if [ -e doc/b.md ]; then echo again >> doc/b.md; else `+
		`padlock crew ask "Which word?" > doc/b.md; git mv doc/a.md doc/c.md; git commit -qm Rename; fi; `+
		`padlock crew tool task_finish '{"note": "Wrote b."}'`,
		"--allow-path", "doc", "--check", "grep plum doc/b.md", "--encrypt")
	contains(t, team.next("fix"), "TAKEN", "Which word?")
	if state := team.board().Agents[0].State; state != crew.NeedsYou {
		t.Errorf("an agent that waits for an answer is %s", state)
	}
	team.must("planner", "reply", "fix", "-m", "plum")
	contains(t, team.must("planner", "review", "fix", "--wait=60s"), "PASSED", "Wrote b.",
		"doc/a.md -> doc/c.md", "| plum")

	team.must("planner", "reply", "fix", "--reopen", "-m", "Once more.")
	team.must("planner", "review", "fix", "--wait=60s", "--rerun", "--merge")
	if got := team.repo.Git("show", "HEAD:doc/b.md"); strings.TrimSpace(got) != "plum\nagain" {
		t.Errorf("the second round did not go on from the first: %q", got)
	}

	team.must("planner", "send", "--to", "crew", "--task", "poem", "-m", "echo roses > poem.txt; echo It is written.")
	contains(t, team.next("poem"), "DONE", "It is written.", "poem.txt")
	team.until("nothing is left in the engine", func() bool {
		return len(team.leftovers("container"))+len(team.leftovers("volume")) == 0
	})
}

func TestWorkBesideTheBranchIsSentOrKept(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	team.setUp(obedient, "--timeout", "10m")
	team.must("crew", "crew", "init", "--memory", "1GiB") // This keeps the sender, the image and the agent.
	team.start()
	t.Cleanup(func() {
		for _, volume := range team.leftovers("volume") {
			_ = exec.Command("docker", "volume", "rm", volume).Run() // A leftover only takes room.
		}
	})
	team.send("scaffold", `git init -q app; echo a > app/a; git init -q app/inner; echo b > app/inner/b
		git init -q lib; cd lib; echo c > c; git add c; git commit -qm c; cd ..; git add lib; git commit -qm lib`)
	team.must("planner", "review", "scaffold", "--wait=60s", "--merge")
	contains(t, team.repo.Git("ls-files"), "app/a", "app/inner/b", "lib/c")

	team.send("partly", `echo d > d; git init -q copy; git -C copy remote add origin ../elsewhere`)
	contains(t, team.must("planner", "review", "partly", "--wait=60s"), "added", "the repository copy", "Docker volume")
	team.send("aside", `git checkout -qb side; echo e > e; git add e; git commit -qm e; git checkout -q -`)
	result := team.next("aside")
	contains(t, result, "FAILED", "the branch side")
	opener := strings.Replace(regexp.MustCompile(`docker run [^']*`).FindString(result), " -it", "", 1)
	shown, _ := exec.Command("sh", "-c", opener+" -c 'git ls-tree --name-only side'").CombinedOutput()
	contains(t, string(shown), "\ne\n")
	team.until("only the last two volumes are kept", func() bool {
		return len(team.leftovers("container")) == 0 && len(team.leftovers("volume")) == 2
	})
}

func TestAnInterruptedRunnerLosesNothing(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	team.setUp(obedient)
	team.send("slow", `n=$(ls step* | grep -c .); echo x > step$n; git add .; git commit -qm step$n; echo y > loose$n
		[ $n = 2 ] || { padlock crew tool task_reply "{\"text\": \"at step $n\"}"; sleep 600; }`)
	for step, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		running := team.start()
		contains(t, team.next("slow"), "at step "+strconv.Itoa(step))
		running.signal(signal)
		if signal == syscall.SIGINT {
			contains(t, team.must("planner", "status", "slow"), "WAITING")
			if left := append(team.leftovers("container"), team.leftovers("volume")...); len(left) > 0 {
				t.Errorf("Ctrl-C left %v", left)
			}
		}
		team.until("no container is left", func() bool { return len(team.leftovers("container")) == 0 })
	}
	team.start()
	contains(t, team.must("planner", "review", "slow", "--wait=60s"),
		"PASSED", "step0", "loose0", "step1", "loose1", "step2", "loose2")
}

func TestAgentsAreStopped(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	team.setUp(obedient)
	team.start()
	const stubborn = `trap '' TERM; echo half > half.md; echo on screen
		padlock crew tool task_reply '{"text": "begun"}'; sleep 600`
	team.send("stopped", stubborn)
	team.send("cancelled", stubborn)
	team.next("stopped")
	team.next("cancelled")
	team.must("crew", "crew", "stop", "stopped")
	team.must("planner", "cancel", "cancelled")
	contains(t, team.next("stopped"), "FAILED", "a person stopped the agent", "half.md")
	contains(t, team.must("crew", "crew", "attach", "stopped"), "on screen")
	team.until("the cancelled task's agent has gone", func() bool {
		agent, _ := team.board().Find("cancelled")
		return agent.State == crew.Dropped
	})

	team.must("stranger", "join", "stranger")
	team.must("stranger", "send", "--to", "crew", "--task", "uninvited", "-m", "true")
	team.send("asks", `padlock crew tool ask_permission '{"tool_name": "WebFetch", "input": {"url": "x"}}'`)
	team.must("crew", "crew", "deny", team.request(crew.AskPermission).ID)
	contains(t, team.next("asks"), `"behavior":"deny"`)
	contains(t, team.must("stranger", "status", "uninvited"), "WAITING")
}

func TestTheTimeLimitEndsAnAgentAndItsCheck(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	team.setUp("sleep 600", "--timeout", "1s")
	team.start()
	team.send("endless", "x", "--check", "sleep 600")
	out, exitCode := team.try("planner", "review", "endless", "--wait=60s")
	contains(t, out, "the agent ran for more than 1s", "the check was ended", "exit 137")
	if exitCode != 1 {
		t.Errorf("review exits %d", exitCode)
	}
}

func TestWhatIsMissingIsNamed(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	refused := func(want string, args ...string) {
		t.Helper()
		out, exitCode := team.try("crew", append([]string{"crew"}, args...)...)
		contains(t, out, want)
		if exitCode != 2 {
			t.Errorf("%v exits %d", args, exitCode)
		}
	}
	refused("padlock crew init", "run")
	refused("nobody has joined as plannr", "init", "--from", "plannr", "--image", image, "--agent", "true")
	refused("padlock crew run", "board")
	refused("inside a container", "relay")
	team.setUp("true", "--image", "padlock-crew-absent")
	refused("build it or pull it", "run")
	team.setUp("claude")
	refused("ANTHROPIC_API_KEY", "run")

	team.setUp("true")
	settings := filepath.Join(team.homes, "crew", ".local", "state", "padlock", "crew", "settings.json")
	text, err := os.ReadFile(settings)
	if err == nil {
		err = os.WriteFile(settings, []byte("\ufeff"+strings.ReplaceAll(string(text), "\n", "\r\n")), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	team.env = []string{"PATH=" + t.TempDir()}
	refused("install Docker Engine", "run")
}
