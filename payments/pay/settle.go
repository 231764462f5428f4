package pay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ethereum/go-ethereum/common"
	"github.com/ethereum/go-ethereum/core/types"

	"github.com/padlock-kit/padlock/payments/internal/node"
)

const (
	firstPause = 50 * time.Millisecond
	longPause  = time.Second
	// replacedAfter is how long a used nonce may go without a receipt before the
	// transfer counts as replaced. The nodes behind one URL can be out of step.
	replacedAfter = 10 * time.Second
)

// ErrFailed means that a transfer moved no USDC and never will.
var ErrFailed = errors.New("no USDC was paid")

var errNotMined = errors.New("it is not in a block yet")

// Settle sends a saved transfer and waits until it is in a block, outlasting any
// failure of the node until ctx ends. After an error other than [ErrFailed] the
// money may have moved, and Settle can safely be called again.
//
// A transfer for an earlier bill is watched but not sent, as it may buy nothing now.
func (w *Wallet) Settle(ctx context.Context, transfer Transfer) error {
	var tx types.Transaction
	if err := tx.UnmarshalBinary(transfer.Raw); err != nil {
		return fmt.Errorf("the saved transaction is damaged: %w", err)
	}
	var sendErr error
	var nonceUsedAt time.Time
	unsent, waiting := true, errNotMined
	if transfer.Bill != w.bill {
		unsent, waiting = false, ErrOtherTerms
	}
	for trouble, pause := waiting, firstPause; ; pause = min(2*pause, longPause) {
		if unsent {
			_, sendErr = node.Require[common.Hash](ctx, w.node, "eth_sendRawTransaction", transfer.Raw)
			unsent = sendErr != nil
		}
		nonce, nonceErr := w.nonce(ctx, "latest")
		receipt, err := w.node.Receipt(ctx, transfer.TxHash)
		switch {
		case receipt != nil && receipt.InBlock() && receipt.Succeeded():
			return nil
		case receipt != nil && receipt.InBlock():
			return fmt.Errorf("%w: the transaction reverted", ErrFailed)
		case err != nil || nonceErr != nil || receipt != nil || nonce <= tx.Nonce():
			nonceUsedAt = time.Time{}
		case nonceUsedAt.IsZero():
			nonceUsedAt = time.Now()
		case time.Since(nonceUsedAt) > w.replacedAfter:
			return fmt.Errorf("%w: another transaction from this account took its place", ErrFailed)
		}
		if ctx.Err() == nil {
			trouble = cmp.Or(err, sendErr, waiting)
		}
		select {
		case <-ctx.Done():
			return trouble
		case <-time.After(pause):
		}
	}
}
