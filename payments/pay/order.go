package pay

import (
	"context"
	"crypto/ecdsa"
	"errors"
	"fmt"
	"math/big"

	"github.com/ethereum/go-ethereum/common"

	"github.com/padlock-kit/padlock/payments"
)

// The failures for which a caller may have a next step. Those that come before any money
// moves say so. After [ErrUnfinished], the same order finishes the payment and cannot pay twice.
var (
	ErrOverPrice  = errors.New("nothing was paid")
	ErrOverFee    = errors.New("try later")
	ErrOtherToken = errors.New("its units could be worth anything")
	ErrBadNode    = errors.New("the node cannot be used")
	ErrNoJournal  = errors.New("there is nowhere to save the proof")
	ErrUnfinished = errors.New("is unfinished")
	ErrOtherTerms = errors.New("it is in no block, and is not sent again because the daemon's terms have changed")
)

// Seller is the daemon that sells the pad.
type Seller interface {
	// Challenge returns the body of the daemon's 402. It fails if the daemon would
	// refuse the buyer for any other reason, so that nobody pays in vain.
	Challenge(ctx context.Context) ([]byte, error)
	// ChecksPayments reports whether the daemon can reach its node.
	ChecksPayments(ctx context.Context) (bool, error)
}

// Order is what a buyer decides before seeing the price of one pad.
type Order struct {
	Seller Seller
	// TrustedToken, if set, is the token to accept in place of the network's USDC.
	TrustedToken string
	// RPCURL names the node to send through. If it is empty, that is the network's public one.
	RPCURL string
	// MaxPrice is the most to pay, in the token's smallest units.
	MaxPrice *big.Int
	// Show is told the bill before the key is asked for.
	Show func(Bill)
	// Key unlocks the account that pays.
	Key func() (*ecdsa.PrivateKey, error)
}

// Pay learns the price and, if it is within the cap, runs checkout with the buyer's wallet.
func (o Order) Pay(ctx context.Context, checkout Checkout) error {
	bill, err := o.bill(ctx)
	if err != nil {
		return err
	}
	o.Show(bill)
	if o.MaxPrice.Cmp(big.NewInt(bill.Units)) < 0 {
		return fmt.Errorf("the price is over the cap of %s USDC, so %w",
			payments.FormatUnits(o.MaxPrice, payments.USDCDecimals), ErrOverPrice)
	}
	key, err := o.Key()
	if err != nil {
		return err
	}
	if checkout.Wallet, err = Connect(ctx, o.RPCURL, bill, key); err != nil {
		return err
	}
	confirm := checkout.Confirm
	checkout.Confirm = func(transfer Transfer, fee *big.Int) error {
		if err := confirm(transfer, fee); err != nil {
			return err
		}
		return o.stillSells(ctx, bill)
	}
	return checkout.Run(ctx)
}

// Prove signs the proof of a payment that the buyer has already made, and pays nothing.
func (o Order) Prove(ctx context.Context, txHash common.Hash) (proof string, bill Bill, err error) {
	if bill, err = o.bill(ctx); err != nil {
		return "", Bill{}, err
	}
	key, err := o.Key()
	if err != nil {
		return "", Bill{}, err
	}
	proof, err = Prove(key, bill, txHash)
	return proof, bill, err
}

func (o Order) bill(ctx context.Context) (Bill, error) {
	challenge, err := o.Seller.Challenge(ctx)
	if err != nil {
		return Bill{}, err
	}
	return ReadBill(challenge, o.TrustedToken)
}

// stillSells asks the daemon again, because a person may take any time to confirm.
func (o Order) stillSells(ctx context.Context, shown Bill) error {
	bill, err := o.bill(ctx)
	if err != nil {
		return err
	}
	if bill != shown {
		return errors.New("the daemon's terms have just changed, so nothing was sent; start again to see them")
	}
	checks, err := o.Seller.ChecksPayments(ctx)
	if err == nil && !checks {
		return errors.New("the daemon cannot check payments at the moment, so nothing was sent; try again later")
	}
	return err
}
