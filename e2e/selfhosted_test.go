package e2e

import (
	"bytes"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/internal/test/mcptest"
	"github.com/padlock-kit/padlock/pad"
)

func TestSelfHosted(t *testing.T) {
	t.Parallel()
	s := startStack(t, newPlatform(t), stackOptions{
		topology: "self-hosted", daemon: settings{"LOCKER_METRICS_ADDR": "127.0.0.1:" + freePort(t)},
	})

	t.Run("probe fails and stores nothing", func(t *testing.T) {
		if table := s.probe(t, 1); !strings.Contains(table, "FAIL: not refused by the edge") {
			t.Error(table)
		}
		if pads := decode[pad.Health](t,
			s.expect(t, http.StatusOK, http.MethodGet, "/health", "").body).Pads; pads.Total != 1 {
			t.Errorf("the store holds %d pads", pads.Total)
		}
	})
	t.Run("write path", s.checkWritePath)
	t.Run("no metrics and no writes from a page", func(t *testing.T) {
		s.expect(t, http.StatusNotFound, http.MethodGet, "/metrics", "")
		s.expect(t, http.StatusForbidden, http.MethodPost, "/v1/pads", "{}", "Origin: https://elsewhere.test")
	})
	t.Run("large deposit is refused before its upload", func(t *testing.T) {
		answered(request("POST /v1/deposits", "Content-Length: 500000000", "Expect: 100-continue"),
			http.StatusRequestEntityTooLarge).check(t, s.address)
	})
	t.Run("handoff survives a kill", func(t *testing.T) {
		receive := s.handOff(t)
		receive()
		s.daemon.kill(t)
		s.daemon.start(t)
		s.awaitHealth(t)
		receive()
	})
	t.Run("tampered row fails closed", s.checkTamperedRow)
	t.Run("daemon down", s.checkDaemonDown)
}

func (e endpoint) checkWritePath(t *testing.T) {
	created := decode[pad.Created](t,
		e.expect(t, http.StatusCreated, http.MethodPost, "/v1/pads", `{"max_blocks":2}`).body)
	path, key := "/v1/pads/"+created.PadID, bearer(created.WriteKey)
	var chain pad.Chain
	for _, payload := range []string{envelope, strings.Repeat("\x00\xff", pad.MaxBlockBytes/2)} {
		e.expect(t, http.StatusCreated, http.MethodPost, path+"/append", payload, key,
			`If-Match: "`+chain.Head.String()+`"`)
		chain.Add([]byte(payload))
	}
	e.expect(t, http.StatusUnauthorized, http.MethodPost, path+"/seal", "", bearer("wrong"))
	e.expect(t, http.StatusOK, http.MethodPost, path+"/seal", "", key)
	e.expect(t, http.StatusConflict, http.MethodPost, path+"/append", "late", key)
	minted := decode[pad.Minted](t, e.expect(t, http.StatusCreated, http.MethodPost, path+"/tickets", "{}", key).body)

	reader := e.client(t, "")
	verify(t, reader, reader.Link(created.PadID, minted.Ticket, chain.Head))
	e.expect(t, http.StatusOK, http.MethodGet, path+"/blocks?to=0&ticket="+minted.Ticket, "")
	e.expect(t, http.StatusOK, http.MethodDelete, path+"/tickets/"+pad.TicketID(pad.DigestOf(minted.Ticket)), "", key)
	e.expect(t, http.StatusUnauthorized, http.MethodGet, path+"/blocks?to=0&ticket="+minted.Ticket, "")
}

func (s *stack) checkTamperedRow(t *testing.T) {
	const honest, forged = "pay the first account", "pay the other account"
	deposited := s.newAgent(t).OK("locker_deposit", depositOf(honest))

	s.daemon.stop(t) // which leaves every row in the main file
	path := filepath.Join(s.daemonData, "locker.db")
	stored, err := os.ReadFile(path)
	must(t, err)
	if !bytes.Contains(stored, []byte(honest)) {
		t.Fatalf("the payload is not in %s", path)
	}
	must(t, os.WriteFile(path, bytes.ReplaceAll(stored, []byte(honest), []byte(forged)), 0o600))
	s.daemon.start(t)
	s.awaitHealth(t)

	read := s.newAgent(t).Fail("locker_read_blocks", readOf(deposited))
	read.Expect(t, mcptest.Args{"error.cause": "chain_inconsistent", "integrity.verdict": "failed", "blocks": nil})
	if strings.Contains(read.Text, forged) {
		t.Errorf("the forgery got through: %s", read.Text)
	}
}

func (s *stack) checkDaemonDown(t *testing.T) {
	s.daemon.kill(t)
	ticket := pad.NewSecret()
	got := s.expect(t, http.StatusBadGateway, http.MethodGet, "/v1/pads/"+ticket+"/blocks?ticket="+ticket,
		"", bearer(ticket), "Idempotency-Key: "+ticket)
	if problem := decode[pad.Problem](t, got.body); problem.Code != "unavailable" {
		t.Errorf("got %s", got.body)
	}
	s.checkLogHoldsNo(t, ticket, `"status":502`)
	s.newAgent(t, "LOCKER_RETRY_SECONDS=0").Fail("locker_deposit", depositOf("note")).
		Expect(t, mcptest.Args{"error.status": http.StatusBadGateway, "partial.status": "not_created"})
}

func TestLeaseExpires(t *testing.T) {
	t.Parallel()
	s := startStack(t, newPlatform(t), stackOptions{
		topology: "self-hosted", daemon: settings{"LOCKER_READ_LEASE_SECONDS": "1"},
	})
	created := decode[pad.Created](t, s.expect(t, http.StatusCreated, http.MethodPost, "/v1/pads", "").body)
	path := "/v1/pads/" + created.PadID
	s.expect(t, http.StatusCreated, http.MethodPost, path+"/append", envelope, bearer(created.WriteKey))

	read := path + "/blocks?ticket=" + created.ReadTicket
	s.expect(t, http.StatusOK, http.MethodGet, read, "")
	eventually(t, "the lease to end", func() bool { return s.status(read) == http.StatusForbidden })
	minted := decode[pad.Minted](t,
		s.expect(t, http.StatusCreated, http.MethodPost, path+"/tickets", "", bearer(created.WriteKey)).body)
	s.expect(t, http.StatusOK, http.MethodGet, path+"/blocks", "", bearer(minted.Ticket))
}

// This runs on local processes everywhere: Docker hides the source of a loopback connection.
func TestRateLimitSeesTheClient(t *testing.T) {
	t.Parallel()
	second := &net.TCPAddr{IP: net.IPv4(127, 0, 0, 2)}
	listener, err := net.ListenTCP("tcp", second)
	if err != nil {
		t.Skipf("skipped: this machine has no second loopback address: %v", err)
	}
	listener.Close()
	s := startStack(t, processes{}, stackOptions{topology: "self-hosted",
		daemon: settings{"LOCKER_CREATES_PER_MINUTE": "1", "LOCKER_TRUSTED_PROXIES": "127.0.0.1/32"}})

	s.checkOneCreateAllowed(t)
	other := s.endpoint
	other.transport = &http.Transport{DialContext: (&net.Dialer{LocalAddr: second}).DialContext}
	other.checkOneCreateAllowed(t)
}

func (e endpoint) checkOneCreateAllowed(t *testing.T, headers ...string) {
	t.Helper()
	e.expect(t, http.StatusCreated, http.MethodPost, "/v1/pads", "", headers...)
	e.expect(t, http.StatusTooManyRequests, http.MethodPost, "/v1/pads", "",
		append(headers, "X-Forwarded-For: 192.0.2.1")...)
}
