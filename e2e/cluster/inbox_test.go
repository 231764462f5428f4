//go:build unix

package cluster_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/internal/test/paytest"
	"github.com/padlock-kit/padlock/internal/test/testbin"
	"github.com/padlock-kit/padlock/internal/test/testpg"
)

// user runs padlock in a home folder of its own.
type user struct {
	*cluster
	env []string
}

func (c *cluster) user(url string) user {
	return user{c, []string{"HOME=" + c.TempDir(), "LOCKER_URL=" + url}}
}

func (u user) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(u.Context(), testbin.Path(u, "padlock"), args...)
	cmd.Env, cmd.Stdin = u.env, strings.NewReader("some words")
	return cmd
}

func (u user) run(args ...string) {
	u.Helper()
	if output, err := u.command(args...).CombinedOutput(); err != nil {
		u.Fatalf("padlock %v: %v\n%s", args, err, output)
	}
}

func (u user) fail(cause string, args ...string) {
	u.Helper()
	if output, err := u.command(args...).CombinedOutput(); err == nil || !bytes.Contains(output, []byte(cause)) {
		u.Fatalf("padlock %v: got %v, want a failure with %q:\n%s", args, err, cause, output)
	}
}

func TestGuardedDaemonsTakeMembersByInvitationAndChargeThemNothing(t *testing.T) {
	t.Parallel()
	server := testpg.Start(t)
	paid := []string{
		"LOCKER_MODE=txid", "PAYMENT_WALLET_ADDRESS=" + paytest.Wallet, "BASE_RPC_URL=" + paytest.Start(t).URL,
	}
	for name, settings := range map[string][]string{
		"create token": {"LOCKER_CREATE_TOKEN=the-operators-own-long-token"}, "paid": paid,
		"public": append(paid, "PADLOCK_DOMAIN=pads.test", "LOCKER_CREATES_PER_MINUTE=2"),
	} {
		for store, databaseURL := range map[string]string{"SQLite": "", "PostgreSQL": server.Schema(t)} {
			t.Run(name+" on "+store, func(t *testing.T) {
				c := start(t, databaseURL, 1, settings...)
				url := c.daemons[0].URL
				guest := c.user(url)
				guest.fail("invitation", "join", "guest")
				invitation, err := c.daemons[0].Command("members", "invite", "Guest", "--quota", "1MiB",
					"--url", url).Output()
				c.must(err)
				guest.run("join", string(invitation))
				for range 3 {
					guest.run("send", "--to", "guest", "-m", "a task")
				}
				if list := c.lockerd("members",
					"list"); !regexp.MustCompile(`guest +3 +\d+ +1.0 MiB +member`).MatchString(list) {
					t.Errorf("the list of members:\n%s", list)
				}
				c.lockerd("members", "quota", "guest", "1KiB")
				guest.fail("quota", "send", "--to", "guest", "-m", "a task")
				c.lockerd("members", "remove", "guest")
				guest.fail("removed", "take")
			})
		}
	}
}

var (
	metricsLine = regexp.MustCompile(`"metrics":"([^"]+)"`)
	heldLine    = regexp.MustCompile(`(?m)^\w+_held_requests (\d+)$`)
)

// held counts the requests that the daemons hold.
func (c *cluster) held() (requests int) {
	for _, daemon := range c.daemons {
		addresses := metricsLine.FindAllStringSubmatch(daemon.Log(), -1)
		reply, err := http.Get(addresses[len(addresses)-1][1])
		c.must(err)
		page, err := io.ReadAll(reply.Body)
		reply.Body.Close()
		c.must(err)
		if line := heldLine.FindSubmatch(page); line != nil {
			count, _ := strconv.Atoi(string(line[1])) // The pattern matches only digits.
			requests += count
		}
	}
	return requests
}

// begin starts a command that waits, and returns the function that collects what it prints.
func (u user) begin(args ...string) (collect func() map[string]any) {
	var output, messages bytes.Buffer
	cmd := u.command(slices.Concat(args, []string{"--wait=2m", "--json"})...)
	cmd.Stdout, cmd.Stderr = &output, &messages
	u.must(cmd.Start())
	return func() (result map[string]any) {
		if err := cmd.Wait(); err != nil {
			u.Fatalf("padlock %v: %v\n%s%s", args, err, &output, &messages)
		}
		u.must(json.Unmarshal(output.Bytes(), &result))
		return result
	}
}

func TestWaitsThroughTheEdgeSurviveAStopAndACrash(t *testing.T) {
	t.Parallel()
	const metrics = "LOCKER_METRICS_ADDR=127.0.0.1:0"
	t.Run("SQLite", func(t *testing.T) { start(t, "", 1, metrics).surviveRestarts() })
	t.Run("PostgreSQL", func(t *testing.T) { start(t, testpg.Start(t).URL, 2, metrics).surviveRestarts() })
}

func (c *cluster) surviveRestarts() {
	url := c.edge().URL()
	planner, worker := c.user(url), c.user(url)
	planner.run("join", "planner")
	worker.run("join", "worker")
	planner.run("send", "--to", "worker", "--task", "first", "-m", "a task")
	worker.run("take")
	watching, taking := planner.begin("status", "first"), worker.begin("take")
	bothWait := func() bool { return c.held() == 2 }
	for _, crash := range []bool{false, true} {
		c.until("both commands wait", bothWait)
		for _, daemon := range c.daemons {
			if crash {
				daemon.Kill()
			}
			daemon.Restart() // It fails the test if a held request keeps a daemon from stopping cleanly.
		}
	}
	c.until("both commands wait again", bothWait)
	worker.run("reply", "first", "--done")
	planner.run("send", "--to", "worker", "--task", "second", "-m", "a task")
	if status, taken := watching(), taking(); status["state"] != "done" || taken["task_id"] != "second" {
		c.Errorf("the planner saw %v, and the worker took %v", status, taken)
	}
}
