package payments

import (
	"math/big"
	"slices"

	"github.com/ethereum/go-ethereum/common"

	"github.com/padlock-kit/padlock/payments/internal/node"
)

// Payment is what a proof is good for.
type Payment struct {
	// Claims are the payers whom this proof may redeem, in the order of their
	// first transfers. It is never empty.
	Claims []Claim
	// Payers counts those in the transaction who paid enough, whoever may redeem them.
	Payers int
}

// Claim is one payer's total in a transaction. It buys one pad.
type Claim struct {
	Payer common.Address
	Units *big.Int
}

// transferTopic is keccak256("Transfer(address,address,uint256)").
const transferTopic = "0xddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef"

// contribution is all that one payer sent to the wallet in a transaction.
type contribution struct {
	Claim
	// bound is set if the total, or any one transfer, is a bound amount: a
	// bundler who puts two of a payer's transfers together must not free them.
	bound bool
}

func (p policy) contributions(logs []node.Log, rate tariff) ([]*contribution, error) {
	transfer, wallet := common.HexToHash(transferTopic), common.BytesToHash(p.wallet[:])
	var all []*contribution
	byPayer := map[common.Address]*contribution{}
	for _, log := range logs {
		if log.Removed || log.Address != p.token || len(log.Topics) != 3 || log.Topics[0] != transfer ||
			log.Topics[2] != wallet {
			continue
		}
		if len(log.Data) != common.HashLength {
			return nil, node.Odd("a transfer whose amount is not 32 bytes")
		}
		payer, amount := common.BytesToAddress(log.Topics[1][:]), new(big.Int).SetBytes(log.Data)
		sent := byPayer[payer]
		if sent == nil {
			sent = &contribution{Claim: Claim{Payer: payer, Units: new(big.Int)}}
			byPayer[payer], all = sent, append(all, sent)
		}
		sent.Units.Add(sent.Units, amount)
		sent.bound = sent.bound || rate.binds(amount)
	}
	for _, sent := range all {
		sent.bound = sent.bound || rate.binds(sent.Units)
	}
	return all, nil
}

// claims decides whose payments a proof redeems: the signer's alone or, with no
// signer, those that are not bound.
func (p policy) claims(logs []node.Log, rate tariff, signer *common.Address) (Payment, error) {
	all, err := p.contributions(logs, rate)
	if err != nil {
		return Payment{}, err
	}
	if len(all) == 0 {
		return Payment{}, refuse("no USDC transfer to the payment wallet found")
	}
	var payment Payment
	var considered []*big.Int
	for _, sent := range all {
		eligible := signer == nil || *signer == sent.Payer
		if eligible {
			considered = append(considered, sent.Units)
		}
		if sent.Units.Cmp(rate.price) < 0 {
			continue
		}
		payment.Payers++
		if eligible && (signer != nil || !sent.bound) {
			payment.Claims = append(payment.Claims, sent.Claim)
		}
	}
	switch {
	case len(payment.Claims) > 0:
		return payment, nil
	case len(considered) == 0:
		return Payment{}, refuse("the signature is not the payer's: " +
			"sign the challenge's signature_message with the key that sent the USDC")
	case signer == nil && payment.Payers > 0:
		return Payment{}, refuse("signature required: this amount is bound to its payer; %s", howToSign)
	}
	return Payment{}, refuse("underpaid: %d units < %d required",
		slices.MaxFunc(considered, (*big.Int).Cmp), rate.price)
}
