package e2e

import (
	"context"
	"fmt"
	"io"
	"net/netip"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/moby/moby/api/types/container"
	mobynet "github.com/moby/moby/api/types/network"
	"github.com/testcontainers/testcontainers-go"
	"github.com/testcontainers/testcontainers-go/network"
)

// imageTag keeps the tests from replacing the images of a stack in use.
const imageTag = "e2e"

var loopback = netip.MustParseAddr("127.0.0.1")

var buildImages = sync.OnceValue(func() error {
	return runAtRoot([]string{"PADLOCK_TAG=" + imageTag}, "sh", "deploy/build-images.sh", "lockerd", "edge")
})

// containers runs the shipped images on a network of their own.
type containers struct{ network *testcontainers.DockerNetwork }

func newContainers(t *testing.T) containers {
	t.Helper()
	must(t, buildImages())
	created, err := network.New(t.Context())
	must(t, err)
	testcontainers.CleanupNetwork(t, created)
	return containers{created}
}

func (containers) host(name string) string { return name }

func (c containers) run(t *testing.T, s service) node {
	t.Helper()
	image := "padlock-" + s.name + ":" + imageTag
	options := []testcontainers.ContainerCustomizer{
		network.WithNetwork([]string{s.name}, c.network),
		testcontainers.WithEnv(s.env),
		testcontainers.WithExposedPorts(s.publish...),
		testcontainers.WithConfigModifier(func(config *container.Config) {
			config.User = fmt.Sprintf("%d:%d", os.Getuid(), os.Getgid()) // the owner of s.data
			config.Healthcheck = &container.HealthConfig{Test: []string{"NONE"}}
		}),
		testcontainers.WithHostConfigModifier(s.confine),
	}
	if s.name == "tap" {
		image = "padlock-lockerd:" + imageTag
		options = append(options, testcontainers.WithEntrypoint(append([]string{"/tap"}, s.args...)...),
			testcontainers.WithFiles(testcontainers.ContainerFile{
				HostFilePath: buildHelper(t, "tap", "GOOS=linux"), ContainerFilePath: "/tap", FileMode: 0o755,
			}))
	}
	started, err := testcontainers.Run(t.Context(), image, options...)
	testcontainers.CleanupContainer(t, started, testcontainers.StopTimeout(0))
	must(t, err)
	return containerNode{started}
}

func (s service) confine(host *container.HostConfig) {
	host.CapDrop = []string{"ALL"}
	// The name of a stopped service is not asked of a resolver outside.
	host.DNS = []netip.Addr{loopback}
	if s.data != "" {
		host.ReadonlyRootfs, host.Binds = true, []string{s.data + ":/data"}
	}
	host.PortBindings = mobynet.PortMap{}
	for _, text := range s.publish {
		port := mobynet.MustParsePort(text)
		host.PortBindings[port] = []mobynet.PortBinding{{HostIP: loopback, HostPort: port.Port()}}
	}
}

type containerNode struct {
	*testcontainers.DockerContainer
}

func (c containerNode) start(t *testing.T) { must(t, c.Start(t.Context())) }
func (c containerNode) stop(t *testing.T)  { must(t, c.Stop(t.Context(), new(time.Minute))) }

// kill is not Stop with no time limit, which would first ask politely.
func (c containerNode) kill(t *testing.T) {
	must(t, runAtRoot(nil, "docker", "kill", c.ID))
	must(t, runAtRoot(nil, "docker", "wait", c.ID))
}

func (c containerNode) logs(t *testing.T) string {
	t.Helper()
	stream, err := c.Logs(context.Background()) // also wanted while a test cleans up
	must(t, err)
	defer stream.Close()
	text, err := io.ReadAll(stream)
	must(t, err)
	return string(text)
}
