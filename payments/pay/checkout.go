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
	defer func() { _ = unlock() }() // The process's exit unlocks it too.
	earlier, err := c.Journal.Unfinished(c.Wallet.Address, c.Wallet.bill)
	if err != nil {
		return err
	}
	transfer, fee, err := c.choose(ctx, earlier)
	if err != nil {
		return err
	}
	if err := c.Confirm(transfer, fee); err != nil {
		return err
	}
	// The earlier payment is set aside only now, so that a buyer who declines can still finish it.
	if earlier != nil && c.Afresh {
		earlier.Status = SetAside
		if err := c.Journal.Save(*earlier); err != nil {
			return err
		}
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
		return errors.Join(fmt.Errorf("transaction %s: %w", transfer.TxHash, err), c.Journal.Save(transfer))
	}
	if err == nil {
		transfer.Status = Paid
		err = c.Deliver(transfer)
	}
	if err != nil {
		return fmt.Errorf("transaction %s %w: %w", transfer.TxHash, ErrUnfinished, err)
	}
	return c.Journal.Save(transfer)
}

func (c Checkout) choose(ctx context.Context, earlier *Transfer) (Transfer, *big.Int, error) {
	if earlier != nil && !c.Afresh {
		return *earlier, nil, nil
	}
	return c.Wallet.Prepare(ctx, c.MaxFee)
}
