// Package crew runs the crew against a real daemon and a real Docker engine.
package crew

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/padlock-kit/padlock/crew"
	"github.com/padlock-kit/padlock/internal/test/gittest"
	"github.com/padlock-kit/padlock/internal/test/testbin"
	"github.com/padlock-kit/padlock/internal/test/testdaemon"
	"github.com/padlock-kit/padlock/pad"
)

const (
	image = "padlock-crew-test"
	// patience is how long a test waits for anything, on a machine that may be busy.
	patience = 60 * time.Second
)

// buildImage makes an image of this machine's own shell, git and a few tools, since none can be pulled.
var buildImage = sync.OnceValue(func() error {
	var files bytes.Buffer
	archive, added := tar.NewWriter(&files), map[string]bool{}
	add := func(from, to string) error {
		content, err := os.ReadFile(from)
		if err != nil || added[to] {
			return err
		}
		added[to] = true
		err = archive.WriteHeader(&tar.Header{Name: to[1:], Mode: 0o755, Size: int64(len(content))})
		_, writeErr := archive.Write(content)
		return errors.Join(err, writeErr)
	}
	for name := range strings.FieldsSeq("sh git cat chmod curl env grep ln ls mkdir rm sed sleep tr") {
		program, err := exec.LookPath(name)
		if err != nil {
			return err
		}
		libraries, _ := exec.Command("ldd", program).Output() // A static program has none.
		err = add(program, "/bin/"+name)
		for _, library := range regexp.MustCompile(`/\S+`).FindAllString(string(libraries), -1) {
			err = errors.Join(err, add(library, library))
		}
		if err != nil {
			return err
		}
	}
	for _, name := range []string{"claude", "codex", "gemini"} {
		if err := add("testdata/vendor.sh", "/bin/"+name); err != nil {
			return err
		}
	}
	if err := archive.Close(); err != nil {
		return err
	}
	// The tag names the content, so that the image which the runner makes from it is used again.
	tag := fmt.Sprintf("%s:%.6x", image, sha256.Sum256(files.Bytes()))
	if exec.Command("docker", "image", "inspect", tag).Run() != nil {
		load := exec.Command("docker", "import", "-", tag)
		load.Stdin = &files
		if out, err := load.CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, out)
		}
	}
	return exec.Command("docker", "tag", tag, image).Run()
})

// team is a planner and a crew, each with a home folder of its own, on one daemon.
type team struct {
	t       testing.TB
	daemon  *testdaemon.Daemon
	program string
	homes   string
	// repo is the planner's checkout, and the crew's.
	repo gittest.Repo
	// env is added to the environment of every command.
	env []string
}

func newTeam(t testing.TB) *team {
	t.Helper()
	if exec.Command("docker", "version").Run() != nil {
		testbin.Missing(t, "a Docker engine")
	}
	if err := buildImage(); err != nil {
		t.Fatal(err)
	}
	team := &team{
		t: t, daemon: testdaemon.Start(t), program: testbin.Path(t, "padlock"), homes: t.TempDir(),
		repo: gittest.New(t),
	}
	team.repo.Commit(map[string]string{"README.md": "A project.\n", "doc/a.md": "a\n", "src/main.txt": "main\n"})
	team.must("planner", "join", "planner")
	team.must("crew", "join", "crew")
	return team
}

// command prepares padlock, as one of the two members and in the checkout.
func (c *team) command(who string, args ...string) *exec.Cmd {
	cmd := exec.Command(c.program, args...)
	cmd.Dir = c.repo.Dir
	cmd.Env = append([]string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Join(c.homes, who), "LOCKER_URL=" + c.daemon.URL,
		"DOCKER_HOST=" + os.Getenv("DOCKER_HOST"), "GIT_CONFIG_NOSYSTEM=1", "GIT_AUTHOR_NAME=" + who,
		"GIT_COMMITTER_NAME=" + who, "EMAIL=" + who + "@padlock.invalid",
	}, c.env...)
	return cmd
}

// try returns all that a command prints, and its exit code.
func (c *team) try(who string, args ...string) (string, int) {
	c.t.Helper()
	cmd := c.command(who, args...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState == nil {
		c.t.Fatal(err)
	}
	return string(out), cmd.ProcessState.ExitCode()
}

func (c *team) must(who string, args ...string) string {
	c.t.Helper()
	out, exitCode := c.try(who, args...)
	if exitCode != 0 {
		c.t.Fatalf("padlock %s: exit %d\n%s", strings.Join(args, " "), exitCode, out)
	}
	return out
}

// setUp gives the crew a shell script as its agent.
func (c *team) setUp(script string, flags ...string) {
	c.t.Helper()
	c.must("crew", append([]string{"crew", "init", "--from", "planner", "--image", image, "--agent", script},
		flags...)...)
}

// runner is a "padlock crew run".
type runner struct {
	cmd *exec.Cmd
	log string
}

// start runs the crew until the test ends.
func (c *team) start(flags ...string) *runner {
	c.t.Helper()
	log, err := os.CreateTemp(c.t.TempDir(), "log")
	if err != nil {
		c.t.Fatal(err)
	}
	defer log.Close()
	r := &runner{cmd: c.command("crew", append([]string{"crew", "run"}, flags...)...), log: log.Name()}
	r.cmd.Stdout, r.cmd.Stderr, r.cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Setpgid: true}
	if err := r.cmd.Start(); err != nil {
		c.t.Fatal(err)
	}
	c.t.Cleanup(func() {
		r.signal(syscall.SIGINT)
		if c.t.Failed() {
			c.t.Logf("the runner's log:\n%s", r.said())
		}
	})
	c.until("the crew runs", func() bool { return strings.Contains(r.said(), "working as crew") })
	return r
}

// signal goes to the runner's whole group, as a terminal's would, and waits for the runner to end.
func (r *runner) signal(signal syscall.Signal) {
	if r.cmd.ProcessState == nil {
		_ = syscall.Kill(-r.cmd.Process.Pid, signal)
		_ = r.cmd.Wait()
	}
}

func (r *runner) said() string {
	text, _ := os.ReadFile(r.log)
	return string(text)
}

func (c *team) until(what string, holds func() bool) {
	c.t.Helper()
	for start := time.Now(); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Since(start) > patience {
			c.t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func (c *team) board() (board crew.Board) {
	c.t.Helper()
	if err := json.Unmarshal([]byte(c.must("crew", "crew", "board", "--json")), &board); err != nil {
		c.t.Fatal(err)
	}
	return board
}

// request waits for a question of this kind.
func (c *team) request(kind crew.RequestKind) (found crew.Request) {
	c.t.Helper()
	c.until("a person is asked about "+string(kind), func() bool {
		for _, request := range c.board().Requests {
			if request.Kind == kind {
				found = request
			}
		}
		return found.ID != ""
	})
	return found
}

// send gives the crew a task with the code.
func (c *team) send(id, text string, flags ...string) {
	c.t.Helper()
	c.must("planner", append([]string{"send", "--to", "crew", "--task", id, "--code", "-m", text}, flags...)...)
}

// next waits for a task's next message or its end, and returns its thread.
func (c *team) next(id string) string {
	c.t.Helper()
	return c.must("planner", "status", id, "--wait="+patience.String())
}

// leftovers lists the containers, and with "volume" the volumes, that this crew has in the engine.
func (c *team) leftovers(kind string) []string {
	c.t.Helper()
	machine, _ := os.Hostname()
	dir := filepath.Join(c.homes, "crew", ".local", "state", "padlock", "crew")
	args := []string{
		kind, "ls", "--quiet", "--filter", fmt.Sprintf("label=padlock.crew=%.6x", pad.DigestOf(machine+"\n"+dir)),
	}
	if kind == "container" {
		args = append(args, "--all")
	}
	out, err := exec.Command("docker", args...).Output()
	if err != nil {
		c.t.Fatal(err)
	}
	return strings.Fields(string(out))
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}
