package payments

import (
	"crypto/ecdsa"
	"time"
)

// SetPatience shortens the wait for a pending payment.
func (v *Verifier) SetPatience(patience time.Duration) { v.patience = patience }

// Signed is [SignProof] for this verifier's chain and wallet.
func (v *Verifier) Signed(key *ecdsa.PrivateKey, p Proof) Proof {
	signed, _ := SignProof(key, v.network.ChainID, v.wallet, p.TxHash)
	return signed
}
