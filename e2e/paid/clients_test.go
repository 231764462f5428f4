//go:build unix

package paid_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/padlock-kit/padlock/internal/test/mcptest"
)

// send returns the arguments that hand a small file over.
func (s *shop) send(more ...string) []string {
	if err := os.WriteFile(filepath.Join(s.home, "plan.md"), []byte("the plan"), 0o600); err != nil {
		s.Fatal(err)
	}
	return append([]string{"send", "--task", "fix-login", "--from", "planner", "--to", "worker", "plan.md"}, more...)
}

func TestPaySendReceive(t *testing.T) {
	s := openShop(t)
	s.padlockFails("padlock pay", s.send()...)
	proof := s.padlock("pay", "--yes")
	s.expectTakings(price + 1)
	hash, _, _ := strings.Cut(proof, ".")
	s.expect(s.create(hash), 402, "signature required") // all that a watcher has

	link := s.padlock(s.send("--payment", proof)...)
	s.padlock("receive", link, "--out", "received")
	if got, err := os.ReadFile(filepath.Join(s.home, "received", "plan.md")); string(got) != "the plan" {
		t.Errorf("received %q, %v", got, err)
	}
	s.expect(s.create(proof), 409, redeemed)
}

func TestRunningSendAgainRecoversAPaidPad(t *testing.T) {
	s := openShop(t)
	proof := s.padlock("pay", "--yes")
	target, _ := url.Parse(s.daemon.URL)
	proxy := httputil.NewSingleHostReverseProxy(target)
	var lost atomic.Bool
	proxy.ModifyResponse = func(reply *http.Response) error {
		if reply.StatusCode == http.StatusCreated && !lost.Swap(true) {
			return errors.New("lost")
		}
		return nil
	}
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) {
		w.WriteHeader(http.StatusGatewayTimeout)
	}
	lossy := httptest.NewServer(proxy)
	defer lossy.Close()
	s.env = append(s.env, "LOCKER_URL="+lossy.URL, "LOCKER_RETRY_SECONDS=0")

	s.padlockFails("504", s.send("--payment", proof)...)
	s.expect(s.create(proof), 409, redeemed)
	s.daemon.Restart()
	s.padlock("receive", s.padlock(s.send("--payment", proof)...))
}

func TestMCPToolsSurfaceTheChallengeAndTakeTheProof(t *testing.T) {
	s := openShop(t)
	session := mcptest.Start(t, mcptest.Options{Env: []string{"LOCKER_URL=" + s.daemon.URL}})
	envelope := mcptest.Args{
		"schema": "locker.handoff.v1", "task_id": "fix-login", "from_agent": "planner", "to_agent": "worker",
		"constraints": []string{}, "artifacts": []string{}, "budget_usd": nil,
	}
	for tool, args := range map[string]mcptest.Args{
		"locker_create":  {"ttl_seconds": 60},
		"locker_deposit": {"envelope": envelope, "artifacts": []string{"the plan"}},
	} {
		session.Fail(tool, args).Expect(t, map[string]any{
			"error.status": 402, "error.challenge.amount_units": price, "error.challenge.bound_amount_units": price + 1,
		})
		proof := s.padlock("pay", "--yes")
		args["payment_tx_hash"] = proof
		session.OK(tool, args)
		s.expect(s.create(proof), 409, redeemed)
	}
}
