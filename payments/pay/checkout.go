package pay

import (
	"context"
	"errors"
	"fmt"
	"math/big"
	"time"
)

// Checkout is one run of paying. It finishes an interrupted payment in
// preference to making another.
type Checkout struct {
	Wallet  *Wallet
	Journal Journal
	MaxFee  *big.Int      // in wei
	Timeout time.Duration // of the wait for a block
	// Afresh sets an interrupted payment aside.
	Afresh bool
	// Confirm is the last chance to stop. The fee is nil for an interrupted payment.
	Confirm func(transfer Transfer, fee *big.Int) error
	// Deliver hands the proof over. Until it succeeds, the payment is unfinished.
	Deliver func(Transfer) error
}

// Run pays once at most.
func (c Checkout) Run(ctx context.Context) error {
	unlock, err := c.Journal.Lock()
	if err != nil {
		return err
	}
	defer func() { _ = unlock() }() // the process's exit unlocks it too
	transfer, fee, err := c.choose(ctx)
	if err != nil {
		return err
	}
	if err := c.Confirm(transfer, fee); err != nil {
		return err
	}
	if err := c.Journal.Save(transfer); err != nil {
		return fmt.Errorf("nothing was sent, because the proof could not be saved: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	err = c.Wallet.Settle(ctx, transfer)
	transfer.Raw = nil
	if errors.Is(err, ErrFailed) {
		transfer.Status = Failed
		return errors.Join(fmt.Errorf("transaction %s: %w; run the command again to pay", transfer.TxHash, err),
			c.Journal.Save(transfer))
	}
	if err == nil {
		transfer.Status = Paid
		err = c.Deliver(transfer)
	}
	if err != nil {
		return fmt.Errorf("transaction %s is unfinished: %w\nIts proof is saved ('padlock pay --list'). "+
			"Run the same command again to finish it; that will not pay twice", transfer.TxHash, err)
	}
	return c.Journal.Save(transfer)
}

func (c Checkout) choose(ctx context.Context) (Transfer, *big.Int, error) {
	earlier, err := c.Journal.Unfinished(c.Wallet.Address, c.Wallet.bill)
	switch {
	case err != nil:
		return Transfer{}, nil, err
	case earlier != nil && !c.Afresh:
		return *earlier, nil, nil
	case earlier != nil:
		earlier.Status = SetAside
		if err := c.Journal.Save(*earlier); err != nil {
			return Transfer{}, nil, err
		}
	}
	return c.Wallet.Prepare(ctx, c.MaxFee)
}
