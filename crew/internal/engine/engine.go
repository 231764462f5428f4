// Package engine starts the crew's containers through the docker command, which knows the
// user's contexts and so reaches Docker Desktop and remote engines too.
package engine

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/padlock-kit/padlock/crew/internal/relay"
)

// label marks all that one crew has made in the engine.
const label = "padlock.crew"

// Engine makes the containers of one crew.
type Engine struct {
	// Crew tells this crew's containers from those of others that use the engine.
	Crew string
	// Image comes from [PrepareImage].
	Image  string
	Limits Limits
}

// Limits bound each container.
type Limits struct {
	MemoryBytes int64
	Processes   int
}

// ErrNoEngine means that there is no docker command, or that it reaches no engine.
var ErrNoEngine = errors.New("the crew needs a Docker engine")

// Check returns [ErrNoEngine], with what to do, unless an engine answers.
func Check(ctx context.Context) error {
	_, err := docker(ctx, nil, "version", "--format", "{{.Server.Version}}")
	if errors.Is(err, exec.ErrNotFound) {
		return fmt.Errorf("%w, and there is no docker command; install Docker Engine (on Debian or Ubuntu: "+
			"'apt install docker.io') or Docker Desktop", ErrNoEngine)
	} else if err != nil {
		return fmt.Errorf("%w; install or start Docker Engine or Docker Desktop, and make sure that your user may "+
			"run 'docker ps' (%w)", ErrNoEngine, err)
	}
	return nil
}

func docker(ctx context.Context, input io.Reader, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "docker", args...)
	cmd.Stdin = input
	detach(cmd)
	out, err := cmd.Output()
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		err = fmt.Errorf("docker %s: %s", args[0], bytes.TrimSpace(exit.Stderr))
	}
	return strings.TrimSpace(string(out)), err
}

// Sweep removes every container of the crew, such as those that outlived a crash.
func (e Engine) Sweep(ctx context.Context) error {
	for {
		listed, err := docker(ctx, nil, "ps", "--all", "--quiet", "--filter", "label="+label+"="+e.Crew)
		if err != nil || listed == "" {
			return err
		}
		// This fails for a container that is removing itself, so the list is what counts.
		if _, err := docker(ctx, nil,
			append([]string{"rm", "--force", "--volumes"}, strings.Fields(listed)...)...); err != nil {
			time.Sleep(200 * time.Millisecond)
		}
	}
}

// RemoveVolume succeeds if there is no such volume.
func (e Engine) RemoveVolume(ctx context.Context, name string) error {
	_, err := docker(ctx, nil, "volume", "rm", "--force", name)
	return err
}

// Container is a running relay. Reading and writing use its channel.
type Container struct {
	io.Reader
	io.WriteCloser
	output     *os.File
	name       string
	cmd        *exec.Cmd
	exited     chan struct{}
	complaints bytes.Buffer
}

// Every container runs as this user, who therefore owns the files in a volume.
const (
	user         = "1000"
	userAndGroup = user + ":" + user
)

// ShellIn returns the command with which a person opens a shell in the checkout that a volume holds.
func ShellIn(volume, image string) string {
	return fmt.Sprintf("docker run --rm -it -u %s -v %s:/kept -w /kept%s --entrypoint sh %s",
		user, volume, strings.TrimPrefix(relay.Checkout, relay.WorkDir), image)
}

// Start runs a container with no network, no capabilities and no mount of the host's. Unless volume is
// empty, that volume holds its checkout. The container ends and is removed when its input ends, so it
// does not outlive even a runner that is killed.
func (e Engine) Start(volume string) (*Container, error) {
	c := &Container{name: "padlock-crew-" + strings.ToLower(rand.Text()[:12]), exited: make(chan struct{})}
	memory := strconv.FormatInt(e.Limits.MemoryBytes, 10)
	args := []string{
		"run", "--rm", "--interactive", "--sig-proxy=false", "--name", c.name, "--label", label + "=" + e.Crew,
		"--network", "none", "--cap-drop", "ALL", "--security-opt", "no-new-privileges", "--user", userAndGroup,
		"--memory", memory, "--memory-swap", memory, "--pids-limit", strconv.Itoa(e.Limits.Processes),
		"--log-driver", "none", "--no-healthcheck", "--init=false", "--workdir", relay.Home, "--env",
		"HOME=" + relay.Home,
	}
	args = append(args, noProxy()...)
	if volume != "" {
		args = append(args, "--mount",
			"type=volume,source="+volume+",target="+relay.WorkDir+",volume-label="+label+"="+e.Crew)
	}
	c.cmd = exec.Command("docker", append(args, "--entrypoint", relay.Program, e.Image, "crew", "relay")...)
	detach(c.cmd)
	output, commandsEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer commandsEnd.Close()
	c.Reader, c.cmd.Stdout, c.cmd.Stderr = output, commandsEnd, &firstBytes{&c.complaints}
	if c.WriteCloser, err = c.cmd.StdinPipe(); err == nil {
		err = c.cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(err, output.Close())
	}
	go func() {
		_ = c.cmd.Wait() // Its complaints say more than its exit code.
		close(c.exited)
	}()
	c.output = output
	return c, nil
}

// firstBytes keeps only the start of what a container complains of.
type firstBytes struct{ kept *bytes.Buffer }

func (f *firstBytes) Write(data []byte) (int, error) {
	f.kept.Write(data[:min(len(data), 1000-f.kept.Len())])
	return len(data), nil
}

// Close ends the container, by force if need be, and returns once it is gone.
func (c *Container) Close() error {
	const patience = 10 * time.Second
	c.WriteCloser.Close()
	defer c.output.Close()
	select {
	case <-c.exited:
		return nil
	case <-time.After(patience):
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	_, err := docker(ctx, nil, "rm", "--force", "--volumes", c.name)
	_ = c.cmd.Process.Kill() // It may have ended meanwhile.
	<-c.exited
	return err
}

// Complaints returns what the engine or the relay said on standard error. The container must be closed.
func (c *Container) Complaints() string { return strings.TrimSpace(c.complaints.String()) }

// noProxy blanks the variables that the docker command would fill from its own settings, where they
// may hold a password.
func noProxy() (args []string) {
	for name := range strings.FieldsSeq("HTTP_PROXY HTTPS_PROXY FTP_PROXY ALL_PROXY NO_PROXY") {
		args = append(args, "--env", name+"=", "--env", strings.ToLower(name)+"=")
	}
	return args
}
