package pay_test

import (
	"errors"
	"fmt"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/common/hexutil"
	"github.com/ethereum/go-ethereum/crypto"

	"github.com/padlock-kit/padlock/internal/test/paytest"
	"github.com/padlock-kit/padlock/payments/pay"
)

var errDeclined = errors.New("declined")

// declinedCheckout pays 3 wei for gas and 4 for L1 data, from an account with this balance. Its buyer says no.
func declinedCheckout(t *testing.T, balance string) (pay.Checkout, pay.Bill) {
	node, bill := paytest.Start(t), pay.Bill{Network: "base", Token: common.Address{1}, Units: 1}
	node.With(func(s *paytest.State) {
		s.Results = map[string]string{
			"eth_getBalance": balance, "eth_estimateGas": "0x2", "eth_maxPriorityFeePerGas": "0x1",
			bill.Token.Hex(): "0x01", "0x420000000000000000000000000000000000000f": "0x04",
		}
		s.Blocks["latest"] = &paytest.Block{
			Hash: &common.Hash{}, Number: new(hexutil.Uint64), Time: new(hexutil.Uint64), BaseFee: new(hexutil.Big),
		}
	})
	key, _ := crypto.GenerateKey()
	wallet, err := pay.Connect(t.Context(), node.URL, bill, key)
	if err != nil {
		t.Fatal(err)
	}
	return pay.Checkout{
		Wallet: wallet, Journal: pay.Journal{Dir: t.TempDir()}, MaxFee: big.NewInt(100), Timeout: time.Minute,
		Confirm: func(_ pay.Transfer, fee *big.Int) error { return fmt.Errorf("%w a fee of %s", errDeclined, fee) },
	}, bill
}

func TestTheL1FeeIsCountedBeforeAnythingIsSent(t *testing.T) {
	for balance, want := range map[string]string{"0x6": "L1 data fee; fund it first", "0x7": "declined a fee of 7"} {
		checkout, _ := declinedCheckout(t, balance)
		if err := checkout.Run(t.Context()); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("with %s wei: %v", balance, err)
		}
	}
}

func TestDecliningANewPaymentLeavesTheEarlierOneToFinish(t *testing.T) {
	checkout, bill := declinedCheckout(t, "0x7")
	checkout.Afresh = true
	earlier := pay.Transfer{Bill: bill, Payer: checkout.Wallet.Address, TxHash: common.Hash{1}, Status: pay.Unfinished}
	if err := errors.Join(checkout.Journal.Save(earlier), checkout.Run(t.Context())); !errors.Is(err, errDeclined) {
		t.Fatal(err)
	}
	if found, err := checkout.Journal.Unfinished(earlier.Payer, bill); found == nil {
		t.Errorf("the next run would pay again (%v)", err)
	}
}
