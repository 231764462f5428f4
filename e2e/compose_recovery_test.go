//go:build compose

package e2e

import (
	"bytes"
	"crypto/rand"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/pad"
)

// A load deposits steadily and remembers what was acknowledged.
type load struct {
	writers sync.WaitGroup
	stopped atomic.Bool
	mu      sync.Mutex
	links   []pad.Link
}

func startLoad(t *testing.T, c *client.Client) *load {
	l := new(load)
	for range 4 {
		l.writers.Go(func() {
			for pace := time.Tick(20 * time.Millisecond); !l.stopped.Load(); <-pace {
				receipt, err := c.Deposit(t.Context(), blocksOf([]byte(rand.Text())), client.DepositOptions{})
				if err != nil {
					t.Errorf("a deposit failed: %v", err)
					return
				}
				l.mu.Lock()
				l.links = append(l.links, receipt.Link)
				l.mu.Unlock()
			}
		})
	}
	t.Cleanup(l.stop)
	l.awaitMore(t)
	return l
}

func (l *load) acknowledged() []pad.Link {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.links)
}

func (l *load) awaitMore(t *testing.T) {
	t.Helper()
	before := len(l.acknowledged())
	eventually(t, "more deposits", func() bool { return t.Failed() || len(l.acknowledged()) > before+50 })
}

func (l *load) stop() {
	l.stopped.Store(true)
	l.writers.Wait()
}

func TestStackIsRestoredFromABackup(t *testing.T) {
	t.Parallel()
	p, edge := upSelfHosted(t)
	c := edge.client(t, "")
	writing := startLoad(t, c)
	before := writing.acknowledged()
	backup, err := p.try(nil, "exec", "-T", "lockerd", "lockerd", "backup", "-")
	must(t, err)
	writing.awaitMore(t)
	writing.stop()

	p.run(t, "down", "--volumes")
	p.up(t)
	edge.expect(t, http.StatusNotFound, http.MethodGet, "/v1/pads/"+before[0].PadID+"/manifest", "")

	p.run(t, "stop", "lockerd")
	restore := []string{"run", "--rm", "-T", "lockerd", "restore", "-"}
	if _, err := p.try(bytes.NewReader(backup), restore...); err == nil {
		t.Fatal("restore replaced a store without --force")
	}
	_, err = p.try(bytes.NewReader(backup), append(restore, "--force")...)
	must(t, err)
	p.run(t, "start", "lockerd")
	edge.awaitHealth(t)

	for _, link := range before {
		verify(t, c, link)
	}
	verify(t, c, deposit(t, c, []byte("after the restore")))
	p.run(t, "exec", "-T", "lockerd", "lockerd", "check")
	t.Logf("%d pads were acknowledged before the backup of %d bytes, and all were restored", len(before), len(backup))
}

// upCluster gives each test a stand-in image of its own, since the test removes it.
func upCluster(t *testing.T) (*project, endpoint) {
	t.Helper()
	image := "padlock-postgres-stand-in:" + strings.ToLower(t.Name())
	must(t, runAtRoot(nil, "e2e/testdata/postgres-image.sh", image))
	t.Cleanup(func() { docker(t, "image", "rm", image) })
	port := freePort(t)
	p := newProject(t, []string{"deploy/cluster.yml"}, "PADLOCK_PORT="+port, "POSTGRES_IMAGE="+image,
		"POSTGRES_PASSWORD='p@ss/w#rd $1'")
	p.up(t)
	return p, plainEndpoint(port)
}

func TestStackClusterHidesFailures(t *testing.T) {
	t.Parallel()
	p, edge := upCluster(t)
	p.checkConfined(t)
	if p.hasRouteOut(t, "postgres") {
		t.Error("the database has a route out")
	}

	c := edge.client(t, "")
	writing := startLoad(t, c)
	for _, step := range [][]string{
		{"kill", "lockerd-1"}, {"start", "lockerd-1"}, {"kill", "lockerd-2"}, {"start", "lockerd-2"},
		{"restart", "postgres"},
	} {
		p.run(t, step...)
		writing.awaitMore(t)
	}
	writing.stop()

	links := writing.acknowledged()
	for _, link := range links {
		verify(t, c, link)
	}
	eventually(t, "the store to hold the demo and each deposit once", func() bool {
		return decode[pad.Health](t,
			edge.expect(t, http.StatusOK, http.MethodGet, "/health", "").body).Pads.Total == int64(len(links))+1
	})
	t.Logf("%d deposits, none lost or doubled", len(links))
}
