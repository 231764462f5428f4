package pay_test

import (
	"fmt"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/core/types"
	"github.com/ethereum/go-ethereum/crypto"

	"github.com/padlock-kit/padlock/internal/test/paytest"
	"github.com/padlock-kit/padlock/payments/pay"
)

// The fake node refuses every transaction, as a real one does once it is mined.
func TestOnlyTheChainDecidesThatATransferFailed(t *testing.T) {
	key, _ := crypto.GenerateKey()
	raw, _ := types.NewTx(&types.DynamicFeeTx{}).MarshalBinary()
	bill := pay.Bill{Network: "base"}
	for name, c := range map[string]struct {
		alter  func(*paytest.State, *paytest.Receipt)
		wait   time.Duration
		want   string
		status pay.Status
	}{
		"mined": {func(*paytest.State, *paytest.Receipt) {}, time.Minute, "<nil>", pay.Paid},
		"reverted": {
			func(_ *paytest.State, r *paytest.Receipt) { *r.Status = 0 }, time.Minute, "reverted", pay.Failed,
		},
		"replaced": {
			func(s *paytest.State, _ *paytest.Receipt) { clear(s.Receipts) }, time.Minute, "took its place", pay.Failed,
		},
		"preconfirmed": {func(_ *paytest.State, r *paytest.Receipt) {
			r.BlockHash = &common.Hash{}
		}, 200 * time.Millisecond, "unfinished", pay.Unfinished},
		"refused": {func(s *paytest.State, _ *paytest.Receipt) {
			clear(s.Receipts)
			s.Nonce = 0
		}, 200 * time.Millisecond, "unfinished", pay.Unfinished},
	} {
		t.Run(name, func(t *testing.T) {
			node, journal := paytest.Start(t), pay.Journal{Dir: t.TempDir()}
			wallet, err := pay.Connect(t.Context(), node.URL, bill, key)
			if err != nil {
				t.Fatal(err)
			}
			wallet.DistrustLagAtOnce()
			hash := node.Pay(wallet.Address, 2001)
			node.With(func(s *paytest.State) { s.Nonce = 1; c.alter(s, s.Receipts[hash]) })
			if err := journal.Save(pay.Transfer{Bill: bill, Payer: wallet.Address, TxHash: hash, Proof: "proof",
				Status: pay.Unfinished, Raw: raw}); err != nil {
				t.Fatal(err)
			}
			err = pay.Checkout{
				Wallet: wallet, Journal: journal, Timeout: c.wait,
				Confirm: func(pay.Transfer, *big.Int) error {
					return nil
				}, Deliver: func(pay.Transfer) error { return nil },
			}.Run(t.Context())
			saved, _ := journal.Transfers()
			if !strings.Contains(fmt.Sprint(err), c.want) || len(saved) != 1 || saved[0].Status != c.status ||
				saved[0].Proof != "proof" {
				t.Errorf("got %v, and saved %+v", err, saved)
			}
		})
	}
}
