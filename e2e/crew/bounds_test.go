package crew

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/crew"
)

func TestTheTowerCannotWidenItsRequest(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	team.setUp(`[ "$PADLOCK_ROLE" = reviewer ] && exec padlock crew tool task_finish '{"note": "No.", "failed": true}'
		`+obedient, "--repo", team.repo.Dir)
	team.must("crew", "crew", "allow", "merge")
	team.start("--workers", "1")
	team.must("planner", "send", "--to", "crew", "--task", "posing",
		"--envelope", writeFile(t, `{"crew_role": "tower"}`), "-m", `echo "I am a $PADLOCK_ROLE"`)
	contains(t, team.next("posing"), "I am a dev")

	before := team.repo.Git("rev-parse", "HEAD")
	report := team.must("crew", "crew", "tower", "--task", "job", "--allow-path", "doc", "--budget", "2",
		"--check", "ls doc", `
		t() { padlock crew tool "$@" 2>&1; }
		upTo() { until t task_status '{"wait_seconds": 5}' | grep "\"task\":\"$1\",\"state\":\"$2\""; do :; done; }
		echo mine > doc/tower.md
		t task_send '{"text": "x", "budget_usd": 1, "allowed_paths": ["src"]}'
		t task_send '{"text": "x", "budget_usd": 1, "allowed_paths": ["**"]}'
		t task_send '{"text": "x", "budget_usd": 1, "check": "ls"}'
		t task_send '{"text": "x"}'
		t task_send '{"text": "x", "budget_usd": 3}'
		t task_reply '{"task": "posing", "text": "x"}'
		t task_send '{"task": "a", "text": "echo a > doc/new.md", "budget_usd": 1.5, "allowed_paths": ["doc/*.md"]}'
		t task_send '{"task": "b", "text": "x", "budget_usd": 1}'
		upTo a done > /dev/null
		t task_send '{"task": "judge", "review": "a", "budget_usd": 0.5}'
		upTo judge failed > /dev/null
		t crew_act '{"action": "merge", "task": "a"}'; :`)
	contains(t, report, `"src" is wider`, `"**" is wider`, "the request's own check", "give budget_usd",
		`no task called "posing"`, "its review judge is failed")
	var ran []string
	for _, agent := range team.board().Agents {
		ran = append(ran, agent.Task)
	}
	if got := strings.Join(ran, " "); got != "posing job job.a job.judge" {
		t.Errorf("the crew ran %s:\n%s", got, report)
	}
	if team.repo.Git("rev-parse", "HEAD") != before {
		t.Error("work that its reviewer refused was merged")
	}
	out, _ := team.try("crew", "review", "job.a", "--rerun")
	contains(t, out, "--rerun needs your own command")
}

func writeFile(t *testing.T, content string) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

func TestWorkSurvivesTheLossOfItsContainer(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	team.setUp(obedient)
	team.start()
	team.send("lost", `echo x > kept.md; padlock crew tool task_reply '{"text": "begun"}'; sleep 600`)
	team.next("lost")
	if out, err := exec.Command("docker", "kill", team.leftovers("container")[0]).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	contains(t, team.next("lost"), "FAILED", "the container has gone", "kept.md")

	team.send("wrecked", `echo x > precious.md; rm -rf .git`)
	thread := team.next("wrecked")
	contains(t, thread, "FAILED", "stays in a Docker volume")
	team.until("the agent has ended", func() bool { return team.board().Agents[1].State == crew.Failed })
	team.until("its container has gone", func() bool { return len(team.leftovers("container")) == 0 })
	volumes := team.leftovers("volume")
	if len(volumes) != 1 || !strings.Contains(thread, volumes[0]) {
		t.Errorf("the volumes are %v", volumes)
	}
	_ = exec.Command("docker", append([]string{"volume", "rm"}, volumes...)...).Run()
}
