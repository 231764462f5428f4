package payments

import "fmt"

// Challenge is the body of the 402 that asks for a payment. The Python package
// sends the fields up to Instructions.
type Challenge struct {
	Code          string `json:"error"`
	Network       string `json:"network"`
	ChainID       uint64 `json:"chain_id"`
	Currency      string `json:"currency"`
	TokenContract string `json:"token_contract"`
	Amount        string `json:"amount"`
	AmountUnits   int64  `json:"amount_units"`
	Recipient     string `json:"recipient"`
	Instructions  string `json:"instructions"`

	BoundAmount       string `json:"bound_amount"`
	BoundAmountUnits  int64  `json:"bound_amount_units"`
	SignatureMessage  string `json:"signature_message"` // with {tx_hash} where the hash goes
	SignatureRequired bool   `json:"signature_required"`
	Finality          string `json:"finality"`
	MaxAgeSeconds     int64  `json:"max_age_seconds"`
}

// Challenge asks for a price of so many units.
func (v *Verifier) Challenge(units int64) Challenge {
	c := Challenge{
		Code: "payment_required", Network: v.network.Name, ChainID: v.network.ChainID,
		Currency: "USDC", TokenContract: v.tokenText, Recipient: v.walletText,
		Amount: FormatUSDC(units), AmountUnits: units,
		BoundAmount: FormatUSDC(units + boundMark), BoundAmountUnits: units + boundMark,
		SignatureMessage:  message(v.network.ChainID, v.wallet, "{tx_hash}"),
		SignatureRequired: v.requireSignature,
		Finality:          string(v.finality), MaxAgeSeconds: int64(v.maxAge.Seconds()),
	}
	c.Instructions = fmt.Sprintf("Run 'padlock pay', or send exactly %s USDC on %s to %s and repeat the request "+
		"within %d seconds "+
		"with the transaction hash in X-Payment-Proof and the payer's EIP-191 signature of signature_message in "+
		"X-Payment-Signature.",
		c.BoundAmount, c.Network, c.Recipient, c.MaxAgeSeconds)
	if !v.requireSignature {
		c.Instructions += fmt.Sprintf(" A payment of %s USDC needs no signature, "+
			"but goes to whoever presents its hash first.", c.Amount)
	}
	return c
}

// Authenticate returns the value of the WWW-Authenticate header.
func (c Challenge) Authenticate() string {
	return fmt.Sprintf("Locker-Txid network=%q, token=%q, amount=%q, recipient=%q",
		c.Network, c.Currency, c.Amount, c.Recipient)
}
