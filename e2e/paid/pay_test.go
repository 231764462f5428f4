//go:build unix

package paid_test

import (
	"bufio"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/padlock-kit/padlock/internal/test/paytest"
	"github.com/padlock-kit/padlock/internal/test/simchain"
	"github.com/padlock-kit/padlock/internal/test/testdaemon"
)

type savedProof struct{ Proof, Status string }

func (s *shop) saved() []savedProof {
	return decode[[]savedProof](s, s.padlock("pay", "--list", "--json"))
}

func TestPayStopsBeforeMoneyMoves(t *testing.T) {
	s := openShop(t)
	otherChain := paytest.Start(t)
	otherChain.With(func(state *paytest.State) { state.ChainID = 1 })
	notFolder := filepath.Join(s.home, "file")
	if err := os.WriteFile(notFolder, []byte("wrong\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	s.padlockFails("pass --yes", "pay")
	for want, args := range map[string][]string{
		"over the cap of 0.002 USDC": {"--max", "0.002"},
		"--max must be an amount":    {"--max", "1,5"},
		"raise --max-fee":            {"--max-fee", "0.000000001"},
		"wrong password":             {"--password-file", notFolder},
		"not an encrypted keystore":  {"--keystore", notFolder},
		"nowhere to save the proof":  {"--state-dir", notFolder},
		"the node is on chain 1":     {"--rpc-url", otherChain.URL},
		"invalid transaction format": {"--tx", ""},
		"does not charge":            {"--url", testdaemon.Start(t).URL},
	} {
		s.padlockFails(want, append([]string{"pay", "--yes"}, args...)...)
	}
	otherChain.With(func(state *paytest.State) { state.Fault = http.NotFound })
	for _, c := range []struct{ want, setting string }{
		{"cannot check payments", "BASE_RPC_URL=" + otherChain.URL},
		{"holds 1 USDC on base and needs 2.000001", "REQUIRED_USDC_UNITS=2000000"},
		{"name it with --usdc-contract", "USDC_CONTRACT=" + s.chain.Payer.Hex()},
		{"LOCKER_CREATE_TOKEN", "LOCKER_CREATE_TOKEN=" + strings.Repeat("t", 40)},
	} {
		s.daemon.Restart(c.setting)
		s.padlockFails(c.want, "pay", "--yes", "--max", "5")
	}
	s.expectTakings(0)
	if saved := s.saved(); len(saved) != 0 {
		t.Errorf("saved %v", saved)
	}
}

func TestAnInterruptedPaymentIsFinishedNotRepeated(t *testing.T) {
	s := openShop(t)
	for i, fault := range []sendFault{loseRequest, loseReply} {
		s.fault.Store(int32(fault))
		s.padlockFails("will not pay twice", "pay", "--yes", "--timeout", "500ms")
		unfinished := s.saved()[i]
		s.fault.Store(int32(noFault))
		proof := s.padlock("pay", "--yes")
		if unfinished != (savedProof{proof, "unfinished"}) || s.saved()[i] != (savedProof{proof, "paid"}) {
			t.Errorf("printed %s, with %v saved before and %v after", proof, unfinished, s.saved())
		}
		s.expectTakings(int64(i+1) * (price + 1))
		s.expect(s.create(proof), 201, "pad_id")
	}
}

func TestAProofThatCouldNotBePrintedIsPrintedNextTime(t *testing.T) {
	s := openShop(t)
	unwritable, err := os.Open(os.DevNull)
	if err != nil {
		t.Fatal(err)
	}
	defer unwritable.Close()
	cmd := s.command("pay", "--yes")
	cmd.Stdout = unwritable
	if cmd.Run() == nil {
		t.Error("succeeded without printing the proof")
	}
	s.expectTakings(price + 1)
	s.expect(s.create(s.padlock("pay", "--yes")), 201, "pad_id")
	s.expectTakings(price + 1)
}

func TestAnUnsentPaymentIsNotSentAtANewPrice(t *testing.T) {
	s := openShop(t)
	s.fault.Store(int32(loseRequest))
	s.padlockFails("unfinished", "pay", "--yes", "--timeout", "10ms")
	s.fault.Store(int32(noFault))
	s.daemon.Restart("REQUIRED_USDC_UNITS=3000")
	s.padlockFails("terms have changed", "pay", "--yes", "--timeout", "200ms")
	s.expectTakings(0)
	s.expect(s.create(s.padlock("pay", "--yes", "--new")), 201, "pad_id")
	s.expectTakings(3001)
}

func TestPayAsksAtTheTerminal(t *testing.T) {
	s := openShop(t)
	for answer, wantPaid := range map[string]bool{"": false, "Y": true} {
		before := s.chain.Balance(wallet)
		cmd := s.command("pay", "--password-file=")
		terminal, err := pty.Start(cmd)
		if err != nil {
			t.Fatal(err)
		}
		screen, shown := bufio.NewReader(terminal), ""
		for _, step := range [][2]string{{"password: ", simchain.Password}, {"[y/N] ", answer}} {
			for !strings.HasSuffix(shown, step[0]) {
				next, err := screen.ReadByte()
				if err != nil {
					t.Fatalf("no prompt for %q in:\n%s", step[0], shown)
				}
				shown += string(next)
			}
			fmt.Fprintln(terminal, step[1])
		}
		succeeded := cmd.Wait() == nil
		terminal.Close()
		if paid := s.chain.Balance(wallet) > before; paid != wantPaid || succeeded != wantPaid ||
			!strings.Contains(shown, "0.002001 USDC") {
			t.Errorf("answered %q: paid %t, succeeded %t after:\n%s", answer, paid, succeeded, shown)
		}
	}
}
