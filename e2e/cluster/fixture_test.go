//go:build unix

// Package cluster_test runs real daemons on one PostgreSQL.
package cluster_test

import (
	"errors"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/internal/test/testbin"
	"github.com/padlock-kit/padlock/internal/test/testdaemon"
	"github.com/padlock-kit/padlock/internal/test/testpg"
	"github.com/padlock-kit/padlock/pad"
)

// cluster is daemons that started at the same moment on one database.
type cluster struct {
	testing.TB
	daemons []*testdaemon.Daemon
	// direct holds a client for each daemon, which retries nothing.
	direct []*client.Client
}

func start(t testing.TB, databaseURL string, size int, settings ...string) *cluster {
	t.Helper()
	c := &cluster{TB: t, daemons: make([]*testdaemon.Daemon, size)}
	race(size, func(i int) {
		c.daemons[i] = testdaemon.Start(t, append([]string{"LOCKER_DATABASE_URL=" + databaseURL}, settings...)...)
	})
	if t.Failed() {
		t.FailNow()
	}
	for _, daemon := range c.daemons {
		c.direct = append(c.direct, c.connect(daemon.URL, -1))
		t.Cleanup(func() {
			if strings.Contains(daemon.Log(), testpg.Password) {
				t.Errorf("the password is in the log:\n%s", daemon.Log())
			}
		})
	}
	return c
}

func (c *cluster) connect(url string, retryFor time.Duration) *client.Client {
	connected, err := client.New(client.Config{URL: url, RetryFor: retryFor})
	c.must(err)
	return connected
}

// edge runs the shipped Caddyfile in front of the daemons, and returns a client of it.
func (c *cluster) edge() *client.Client {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	c.must(err)
	address := listener.Addr().String()
	_, port, _ := net.SplitHostPort(address)
	var upstreams []string
	for _, daemon := range c.daemons {
		upstreams = append(upstreams, strings.TrimPrefix(daemon.URL, "http://"))
	}
	cmd, data := exec.Command(testbin.Path(c, "padlock-edge"), "run", "--config", "Caddyfile"), c.TempDir()
	cmd.Dir, cmd.Env = testbin.Root(), []string{
		"PADLOCK_TOPOLOGY=cluster", "PADLOCK_PORT=" + port, "PADLOCK_UPSTREAMS=" + strings.Join(upstreams, " "),
		"XDG_DATA_HOME=" + data, "XDG_CONFIG_HOME=" + data,
	}
	listener.Close()
	c.must(cmd.Start())
	c.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait() // it reports the signal
	})
	c.awaitHealth("http://" + address)
	return c.connect("http://"+address, client.DefaultRetryFor)
}

func (c *cluster) awaitHealth(url string) {
	c.Helper()
	c.until(url+" is healthy", func() bool {
		reply, err := http.Get(url + "/health")
		return err == nil && reply.Body.Close() == nil && reply.StatusCode == http.StatusOK
	})
}

func (c *cluster) until(what string, holds func() bool) {
	c.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) || c.Failed() {
			c.Fatalf("gave up waiting until %s", what)
		}
	}
}

// lockerd runs a command with the daemons' settings, and returns what it printed.
func (c *cluster) lockerd(args ...string) string {
	c.Helper()
	output, err := c.daemons[0].Command(args...).CombinedOutput()
	if err != nil {
		c.Fatalf("lockerd %v: %v\n%s", args, err, output)
	}
	return string(output)
}

func (c *cluster) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *cluster) deposit(through *client.Client, options client.DepositOptions) client.Receipt {
	c.Helper()
	receipt, err := through.Deposit(c.Context(), []pad.Block{envelope(), text("the plan")}, options)
	c.must(err)
	return receipt
}

// everyDaemonAnswers reads the link from each daemon.
func (c *cluster) everyDaemonAnswers(want int, link pad.Link) {
	c.Helper()
	for i, daemon := range c.direct {
		_, err := daemon.Read(c.Context(), link.PadID, client.ReadOptions{Ticket: link.Ticket, Head: &link.Head})
		if status(err) != want {
			c.Errorf("daemon %d: got %v, want %d", i, err, want)
		}
	}
}

// status is 200 for any success, and 0 for a failure that is no reply.
func status(err error) int {
	if refusal, ok := errors.AsType[*client.APIError](err); ok {
		return refusal.Status
	}
	if err != nil {
		return 0
	}
	return http.StatusOK
}

func envelope() pad.Block {
	demo, _ := pad.Demo()
	return demo[0]
}

func text(payload string) pad.Block {
	return pad.Block{Payload: []byte(payload), ContentType: "text/plain"}
}

func race(n int, run func(i int)) {
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() { run(i) })
	}
	group.Wait()
}

// tally races n calls, spread over the daemons, and counts their statuses.
func (c *cluster) tally(n int, call func(i int, daemon *client.Client) error) map[int]int {
	results := make([]error, n)
	race(n, func(i int) { results[i] = call(i, c.direct[i%len(c.direct)]) })
	statuses := map[int]int{}
	for _, err := range results {
		statuses[status(err)]++
	}
	return statuses
}
