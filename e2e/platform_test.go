// Package e2e tests the shipped Caddyfile and programs together: in containers
// where there is a Docker engine, and otherwise as local processes.
package e2e

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/padlock-kit/padlock/internal/test/testbin"
)

// A service is one program of a stack. It uses the same port numbers inside a
// container as outside, so a test's addresses survive a restart.
type service struct {
	name    string // lockerd, edge or tap
	args    []string
	env     map[string]string
	data    string   // a folder on this machine, which is /data in a container
	publish []string // such as "8000/tcp"
}

// A platform runs the services of one stack until the test ends.
type platform interface {
	run(t *testing.T, s service) node
	// host is the name by which one service reaches another.
	host(name string) string
}

// A node is a running service.
type node interface {
	kill(t *testing.T)
	stop(t *testing.T)
	start(t *testing.T)
	logs(t *testing.T) string
}

var hasDocker = sync.OnceValue(func() bool { return exec.Command("docker", "version").Run() == nil })

func TestMain(m *testing.M) {
	// Ryuk is an image to pull. Each test removes what it starts instead.
	os.Setenv("TESTCONTAINERS_RYUK_DISABLED", "true")
	if !hasDocker() {
		fmt.Println("e2e: no Docker engine answers, so the scenarios run on local processes")
	}
	m.Run()
}

func newPlatform(t *testing.T) platform {
	t.Helper()
	if hasDocker() {
		return newContainers(t)
	}
	if os.Getenv("CI") == "true" {
		testbin.Missing(t, "a Docker engine")
	}
	return processes{}
}

var takenPorts sync.Map

// freePort never gives a port twice, though its holder may not be listening yet.
func freePort(t *testing.T) string {
	t.Helper()
	for {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		listener.Close()
		port := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
		if _, taken := takenPorts.LoadOrStore(port, true); !taken {
			return port
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eventually polls until done, with patience for a loaded machine.
func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// runAtRoot runs a command at the top of the checkout, with env added to this process's.
func runAtRoot(env []string, name string, args ...string) error {
	cmd := exec.Command(name, args...)
	cmd.Dir, cmd.Env = testbin.Root(), append(os.Environ(), env...)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}
