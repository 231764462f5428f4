// Package pay is the paying side of package payments: it sends the USDC that a
// challenge asks for, and makes the proof that redeems it. It is a package of its
// own so that the daemon links no wallet.
//
// A [Transfer] and its proof are signed, and saved in a [Journal], before any
// money moves. No later failure can then lose the proof.
package pay

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"strings"

	"github.com/ethereum/go-ethereum/common"

	"github.com/padlock-kit/padlock/payments"
)

// EtherDecimals is the number of decimal places that a wei stands for.
const EtherDecimals = 18

// Bill is what a daemon asks for, once it has been checked.
type Bill struct {
	Network   string         `json:"network"`
	Token     common.Address `json:"token"`
	Recipient common.Address `json:"recipient"`
	Units     int64          `json:"amount_units"`
	// Bound is false for the Python package's daemon, which ignores signatures.
	Bound bool `json:"bound"`
}

// ReadBill checks the body of a 402. The daemon is not trusted to name the
// token, whose units could be worth anything: that must be the network's USDC,
// or trustedToken if it is not empty.
func ReadBill(body []byte, trustedToken string) (Bill, error) {
	var c payments.Challenge
	if err := json.Unmarshal(body, &c); err != nil {
		return Bill{}, fmt.Errorf("the daemon's payment challenge is unreadable: %w", err)
	}
	network, known := payments.NetworkNamed(c.Network)
	if !known || network.ChainID != c.ChainID {
		return Bill{}, fmt.Errorf("the daemon asks for payment on %.32q (chain %d), "+
			"and only Base and Base Sepolia are supported", c.Network, c.ChainID)
	}
	bill := Bill{
		Network: network.Name, Units: cmp.Or(c.BoundAmountUnits, c.AmountUnits), Bound: c.BoundAmountUnits != 0,
	}
	if bill.Units <= 0 {
		return Bill{}, errors.New("the daemon's payment challenge names no price")
	}
	var err error
	if bill.Recipient, err = payments.ParseAddress(c.Recipient); err != nil {
		return Bill{}, fmt.Errorf("the daemon's wallet address %w", err)
	}
	if bill.Token, err = payments.ParseAddress(cmp.Or(trustedToken, network.USDC)); err != nil {
		return Bill{}, fmt.Errorf("the trusted token's address %w", err)
	}
	if !strings.EqualFold(c.TokenContract, bill.Token.Hex()) {
		return Bill{}, fmt.Errorf("the daemon asks for the token %.42q, not %s, and %w",
			c.TokenContract, bill.Token, ErrOtherToken)
	}
	return bill, nil
}

func (b Bill) network() payments.Network {
	network, _ := payments.NetworkNamed(b.Network)
	return network
}

// ParseUnits turns a decimal amount, such as "0.05", into a currency's smallest units.
func ParseUnits(text string, decimals int) (*big.Int, error) {
	whole, fraction, _ := strings.Cut(text, ".")
	digits := whole + fraction
	if digits == "" || strings.Trim(digits, "0123456789") != "" || len(fraction) > decimals {
		return nil, fmt.Errorf("must be an amount such as 0.05, with at most %d decimal places", decimals)
	}
	units, _ := new(big.Int).SetString(digits+strings.Repeat("0", decimals-len(fraction)), 10)
	return units, nil
}
