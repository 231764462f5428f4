package lockerd

import "testing"

func TestPadLimits(t *testing.T) {
	const small, largest = 256 << 10, 256 << 20
	for _, c := range []struct {
		mode                                string
		pad, deposit, wantPad, wantDeposits int64
	}{
		{"open", NotSet, NotSet, small, largest},
		{"open", NotSet, 1000, small, 1000},
		{"open", 1 << 20, NotSet, 1 << 20, 1 << 20},
		{"open", 1 << 20, 2 << 20, 1 << 20, 1 << 20},
		{"txid", NotSet, NotSet, small, small},
		{"txid", NotSet, 2 << 20, small, 2 << 20},
		{"txid", 1 << 20, NotSet, 1 << 20, 1 << 20},
	} {
		config := DefaultConfig()
		config.Mode, config.MaxPadBytes, config.MaxDepositBytes = c.mode, c.pad, c.deposit
		got, err := config.settle()
		if err != nil || got.MaxPadBytes != c.wantPad || got.MaxDepositBytes != c.wantDeposits {
			t.Errorf("%+v: got %d and %d, %v", c, got.MaxPadBytes, got.MaxDepositBytes, err)
		}
	}
}

func TestAPublicDaemonWantsSignedProofsByDefault(t *testing.T) {
	for given, want := range map[[2]string]bool{
		{"", ""}: false, {"", "signed"}: true, {"pads.example", ""}: true, {"pads.example", "any"}: false,
	} {
		config := DefaultConfig()
		config.Mode, config.Domain, config.PaymentProof = "txid", given[0], given[1]
		if got, err := config.settle(); err != nil || got.Payment.RequireSignature != want {
			t.Errorf("%q: got %t, %v", given, got.Payment.RequireSignature, err)
		}
	}
}
