//go:build compose

package e2e

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/moby/moby/api/types/container"

	"github.com/padlock-kit/padlock/internal/test/testbin"
)

// A project is Compose files, and the .env that an operator would write.
type project struct {
	name, envFile string
	files         []string
}

func newProject(t *testing.T, files []string, env ...string) *project {
	t.Helper()
	must(t, buildImages())
	p := &project{name: "padlock-test-" + strings.ToLower(rand.Text()[:8]), envFile: filepath.Join(t.TempDir(), "env"),
		files: append(files, "e2e/testdata/offline.yml")}
	p.set(t, append(env, "PADLOCK_TAG="+imageTag)...)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(p.run(t, "logs", "--tail=30"))
		}
		p.run(t, "down", "--volumes", "--timeout=0")
	})
	return p
}

func (p *project) set(t *testing.T, env ...string) {
	t.Helper()
	file, err := os.OpenFile(p.envFile, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	must(t, err)
	defer file.Close()
	_, err = fmt.Fprintln(file, strings.Join(env, "\n"))
	must(t, err)
}

// ourSettings, in the shell that runs the tests, would win over the project's .env.
var ourSettings = regexp.MustCompile(`^(LOCKER|PADLOCK|PAYMENT|POSTGRES|COMPOSE|BASE_RPC|USDC|REQUIRED_USDC)_`)

func (p *project) try(stdin io.Reader, args ...string) ([]byte, error) {
	cmd := exec.Command("docker", "compose", "--project-name", p.name, "--env-file", p.envFile)
	for _, file := range p.files {
		cmd.Args = append(cmd.Args, "--file", file)
	}
	var stderr bytes.Buffer
	cmd.Args, cmd.Env = append(cmd.Args, args...), slices.DeleteFunc(os.Environ(), ourSettings.MatchString)
	cmd.Dir, cmd.Stdin, cmd.Stderr = testbin.Root(), stdin, &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return stdout, fmt.Errorf("docker compose %s: %w\n%s", strings.Join(args, " "), err, &stderr)
	}
	return stdout, nil
}

func (p *project) run(t *testing.T, args ...string) string {
	t.Helper()
	stdout, err := p.try(nil, args...)
	must(t, err)
	return string(stdout)
}

// upArgs fail where an image is missing, rather than fetch one.
var upArgs = []string{"up", "--wait", "--no-build", "--pull=never"}

func (p *project) up(t *testing.T) {
	t.Helper()
	p.run(t, upArgs...)
}

func docker(t *testing.T, args ...string) string {
	t.Helper()
	output, err := exec.Command("docker", args...).Output()
	must(t, err)
	return strings.TrimSpace(string(output))
}

func (p *project) inspect(t *testing.T, service string) container.InspectResponse {
	t.Helper()
	id := strings.TrimSpace(p.run(t, "ps", "--quiet", service))
	return decode[[]container.InspectResponse](t, docker(t, "inspect", id))[0]
}

// hasRouteOut reports whether any of a service's networks leads off the machine.
func (p *project) hasRouteOut(t *testing.T, service string) bool {
	t.Helper()
	for name := range p.inspect(t, service).NetworkSettings.Networks {
		if docker(t, "network", "inspect", "--format={{.Internal}}", name) == "false" {
			return true
		}
	}
	return false
}

// checkConfined holds for every service of every stack.
func (p *project) checkConfined(t *testing.T) {
	for service := range strings.FieldsSeq(p.run(t, "config", "--services")) {
		found := p.inspect(t, service)
		host := found.HostConfig
		for promise, kept := range map[string]bool{
			"a user other than root":  found.Config.User == "65532:65532" || found.Config.User == "postgres",
			"a read-only root":        host.ReadonlyRootfs,
			"no capabilities":         slices.Equal(host.CapDrop, []string{"ALL"}) && len(host.CapAdd) == 0,
			"a memory limit":          host.Memory > 0,
			"a restart policy":        host.RestartPolicy.IsUnlessStopped(),
			"rotated logs":            host.LogConfig.Config["max-size"] != "",
			"a health check":          found.State.Health != nil,
			"run without a crash":     found.RestartCount == 0 && !found.State.OOMKilled,
			"ports on the edge alone": (len(host.PortBindings) > 0) == (service == "edge"),
		} {
			if !kept {
				t.Errorf("%s should have %s", service, promise)
			}
		}
	}
}
