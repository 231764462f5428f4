//go:build unix

// Package paid_test buys pads from a real daemon, on a simulated chain.
package paid_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ethereum/go-ethereum/common"

	"github.com/padlock-kit/padlock/internal/test/paytest"
	"github.com/padlock-kit/padlock/internal/test/simchain"
	"github.com/padlock-kit/padlock/internal/test/testbin"
	"github.com/padlock-kit/padlock/internal/test/testdaemon"
	"github.com/padlock-kit/padlock/pad"
)

const price = 2000

var wallet = common.HexToAddress(paytest.Wallet)

// sendFault is what the payer's node does wrong with a transaction.
type sendFault int32

const (
	noFault     sendFault = iota
	loseRequest           // it never reaches the chain
	loseReply             // it is mined, and the node fails from then on
	nodeDown
)

// shop is a daemon that charges, and a user with a funded keystore.
type shop struct {
	*testing.T
	chain  *simchain.Chain
	daemon *testdaemon.Daemon
	home   string
	env    []string
	fault  atomic.Int32
}

func openShop(t *testing.T, settings ...string) *shop {
	t.Parallel()
	s := &shop{T: t, chain: simchain.Start(t), home: t.TempDir()}
	s.daemon = testdaemon.Start(t,
		append(settings, "LOCKER_MODE=txid", "PAYMENT_WALLET_ADDRESS="+paytest.Wallet, "BASE_RPC_URL="+s.chain.URL)...)
	node := httptest.NewServer(http.HandlerFunc(s.relay))
	t.Cleanup(node.Close)
	keyFile, passwordFile := s.chain.Keystore()
	s.env = []string{
		"HOME=" + s.home, "LOCKER_URL=" + s.daemon.URL, "BASE_RPC_URL=" + node.URL + "/" + paytest.APIKey,
		"PADLOCK_KEYSTORE=" + keyFile, "PADLOCK_KEYSTORE_PASSWORD_FILE=" + passwordFile,
	}
	return s
}

// relay is the payer's node: the chain, mining each transaction as it arrives.
func (s *shop) relay(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	sends, fault := bytes.Contains(body, []byte("eth_sendRawTransaction")), sendFault(s.fault.Load())
	if fault == nodeDown || sends && fault == loseRequest {
		panic(http.ErrAbortHandler)
	}
	reply, err := http.Post(s.chain.URL, "application/json", bytes.NewReader(body))
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	defer reply.Body.Close()
	if sends {
		s.chain.Commit()
	}
	if sends && fault == loseReply {
		s.fault.Store(int32(nodeDown))
		panic(http.ErrAbortHandler)
	}
	_, _ = io.Copy(w, reply.Body)
}

func (s *shop) command(args ...string) *exec.Cmd {
	cmd := exec.Command(testbin.Path(s, "padlock"), args...)
	cmd.Env, cmd.Dir = s.env, s.home
	return cmd
}

func (s *shop) run(args ...string) (stdout, stderr string, err error) {
	s.Helper()
	cmd := s.command(args...)
	var notes strings.Builder
	cmd.Stderr = &notes
	output, err := cmd.Output()
	if strings.Contains(notes.String(), paytest.APIKey) {
		s.Errorf("padlock %v showed the node's URL: %s", args, &notes)
	}
	return strings.TrimSpace(string(output)), notes.String(), err
}

func (s *shop) padlock(args ...string) string {
	s.Helper()
	stdout, stderr, err := s.run(args...)
	if err != nil {
		s.Fatalf("padlock %v: %v\n%s", args, err, stderr)
	}
	return stdout
}

func (s *shop) padlockFails(want string, args ...string) {
	s.Helper()
	if stdout, stderr, err := s.run(args...); err == nil || stdout != "" || !strings.Contains(stderr, want) {
		s.Errorf("padlock %v should fail with %q: %v\n%s\n%s", args, want, err, stdout, stderr)
	}
}

func (s *shop) expectTakings(units int64) {
	s.Helper()
	if got := s.chain.Balance(wallet); got != units {
		s.Errorf("the wallet holds %d units, want %d", got, units)
	}
}

type answer struct {
	status int
	header http.Header
	body   string
}

// create asks for a pad with plain HTTP. headers alternate names and values.
func (s *shop) create(proof string, headers ...string) answer {
	request, _ := http.NewRequest(http.MethodPost, s.daemon.URL+"/v1/pads", strings.NewReader("{}"))
	request.Close = true
	request.Header.Set(pad.HeaderPaymentProof, proof)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return answer{body: err.Error()}
	}
	defer reply.Body.Close()
	body, _ := io.ReadAll(reply.Body)
	return answer{reply.StatusCode, reply.Header, string(body)}
}

func (s *shop) expect(got answer, status int, words string) answer {
	s.Helper()
	if got.status != status || !strings.Contains(got.body, words) {
		s.Fatalf("got %d %s, want %d with %q", got.status, got.body, status, words)
	}
	return got
}

func decode[T any](s *shop, text string) (value T) {
	s.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		s.Fatal(fmt.Errorf("%w in %s", err, text))
	}
	return value
}
