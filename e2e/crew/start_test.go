package crew

import (
	"context"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/padlock-kit/padlock/crew"
	"github.com/padlock-kit/padlock/internal/test/testbin"
)

// BenchmarkStart times a task from the start of "padlock send --code" to its agent's first output,
// beside the time to the first output of a bare "docker run" of the same image. It reports medians.
func BenchmarkStart(b *testing.B) {
	for _, project := range []string{"small", "padlock"} {
		b.Run(project, func(b *testing.B) {
			team := newTeam(b)
			if project == "padlock" {
				team.repo.Git("fetch", "--quiet", "--depth=1", "file://"+testbin.Root(), "HEAD")
				team.repo.Git("checkout", "--quiet", "FETCH_HEAD")
			}
			team.setUp("echo running; sleep 600")
			team.start()
			control, err := crew.Dial(filepath.Join(team.homes, "crew", ".local", "state", "padlock", "crew"))
			if err != nil {
				b.Fatal(err)
			}
			var ours, bare []float64
			for b.Loop() {
				bare = append(bare, timeBareRun(b))
				ours = append(ours, team.timeTask(control, "t"+strconv.Itoa(len(ours))))
			}
			median := func(times []float64) float64 { return slices.Sorted(slices.Values(times))[len(times)/2] }
			b.ReportMetric(median(ours), "send-to-agent-s")
			b.ReportMetric(median(bare), "docker-run-s")
			b.ReportMetric(median(ours)/median(bare), "ratio")
		})
	}
}

func timeBareRun(b *testing.B) float64 {
	cmd, start := exec.Command("docker", "run", "--rm", "--network", "none", image, "sh", "-c", "echo running"),
		time.Now()
	output, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err == nil {
		_, err = output.Read(make([]byte, 1))
	}
	elapsed := time.Since(start)
	if err != nil || cmd.Wait() != nil {
		b.Fatal("docker run failed: ", err)
	}
	return elapsed.Seconds()
}

func (c *team) timeTask(control *crew.Control, id string) float64 {
	start := time.Now()
	c.send(id, "x")
	var agent crew.Agent
	ctx, found := context.WithTimeout(c.t.Context(), patience)
	defer found()
	_ = control.Watch(ctx, func(board crew.Board) {
		if seen, err := board.Find(id); err == nil {
			agent = seen
			found()
		}
	})
	output, err := control.Terminal(c.t.Context(), agent.ID)
	if err == nil {
		defer output.Close()
		_, err = output.Read(make([]byte, 1))
	}
	elapsed := time.Since(start)
	if err != nil {
		c.t.Fatal(err)
	}
	c.must("planner", "cancel", id)
	c.until("its container has gone", func() bool {
		return len(c.leftovers("container"))+len(c.leftovers("volume")) == 0
	})
	return elapsed.Seconds()
}
