package payments

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ethereum/go-ethereum/common"

	"github.com/padlock-kit/padlock/payments/internal/node"
)

const (
	patience   = 10 * time.Second
	firstPause = 200 * time.Millisecond // Base makes a block this often.
	longPause  = 2 * time.Second
	// maxWaiters bounds the polling that made-up hashes can cause. Beyond it a
	// pending payment is answered at once.
	maxWaiters = 64

	howToSign = "send X-Payment-Signature, or use the proof that 'padlock pay --tx HASH' prints"
)

var (
	// ErrPending means that the payment may yet become good. It deserves a 402
	// that says to retry.
	ErrPending = errors.New("transaction is still pending; retry with the same proof, and do not pay again")
	// ErrNode means that the node failed, so nothing is known of the payment. It
	// deserves a 502. Errors that wrap it hold no part of the node's URL.
	ErrNode = node.Err

	errNoReceipt = fmt.Errorf("%w", ErrPending)
)

// RefusedError means that the proof buys nothing. It deserves a 402.
type RefusedError struct{ Reason string }

func (e *RefusedError) Error() string { return e.Reason }

func refuse(format string, args ...any) error { return &RefusedError{fmt.Sprintf(format, args...)} }

// Verify returns the payments that p may redeem, waiting up to ten seconds for a
// pending one. It fails with a [*RefusedError], [ErrPending], [ErrNode] or ctx's
// error.
func (v *Verifier) Verify(ctx context.Context, p Proof, t Terms) (Payment, error) {
	if len(t.Prices) == 0 {
		return Payment{}, errors.New("the terms name no price")
	}
	presentedAt := time.Now()
	signer, err := p.signer(v.network.ChainID, v.wallet)
	if err != nil {
		return Payment{}, err
	}
	if signer == nil && v.requireSignature {
		return Payment{}, refuse("signature required: this daemon takes no bare hash; %s", howToSign)
	}
	tx, err := v.await(ctx, p.TxHash)
	if errors.Is(err, ErrNode) {
		v.reachable.Store(false) // so its chain is checked again before the next sale
	}
	switch {
	case err != nil:
		return Payment{}, err
	case !tx.Succeeded():
		return Payment{}, refuse("transaction reverted")
	case presentedAt.Unix()-tx.minedAt > int64(v.maxAge.Seconds()):
		return Payment{}, refuse("payment too old: mined %d seconds ago, and the limit is %.0f",
			presentedAt.Unix()-tx.minedAt, v.maxAge.Seconds())
	case tx.minedAt < t.NotBefore:
		return Payment{}, refuse("payment too old: it was mined before the store was restored from a backup; " +
			"ask the operator")
	}
	return v.claims(tx.Logs, t.tariffAt(tx.minedAt, v.maxAge), signer)
}

// settled is a transaction in a canonical block of the required finality.
type settled struct {
	*node.Receipt
	minedAt int64
}

// await also waits for a transaction that the node has never heard of, because
// on Base only the sequencer sees one before it is in a block.
func (v *Verifier) await(ctx context.Context, hash common.Hash) (settled, error) {
	deadline := time.Now().Add(v.patience)
	tx, err := v.look(ctx, hash)
	if errors.Is(err, ErrPending) {
		select {
		case v.waiters <- struct{}{}:
			defer func() { <-v.waiters }()
		default:
			return settled{}, ErrPending
		}
	}
	for pause := firstPause; errors.Is(err, ErrPending) &&
		time.Now().Before(deadline); pause = min(2*pause, longPause) {
		select {
		case <-ctx.Done():
			return settled{}, ctx.Err()
		case <-time.After(min(pause, time.Until(deadline))):
		}
		tx, err = v.look(ctx, hash)
	}
	if errors.Is(err, errNoReceipt) {
		// This only chooses the wording, so a node that lacks the method is no fault.
		if known, _ := v.node.Knows(ctx, hash); !known {
			return settled{}, refuse("transaction not found on %s: check the hash or, if it was just sent, "+
				"retry with the same proof", v.network.Name)
		}
	}
	return tx, err
}

func (v *Verifier) look(ctx context.Context, hash common.Hash) (settled, error) {
	if !v.Reachable() {
		if err := v.checkChain(ctx); errors.Is(err, errWrongChain) {
			return settled{}, fmt.Errorf("%w: %w", ErrNode, err)
		} else if err != nil {
			return settled{}, err
		}
	}
	receipt, err := v.node.Receipt(ctx, hash)
	switch {
	case err != nil:
		return settled{}, err
	case receipt == nil:
		return settled{}, errNoReceipt
	case !receipt.InBlock():
		return settled{}, ErrPending
	}
	// Finality comes first: a block that is canonical after its height was final is the final one.
	if v.finality != sealed {
		head, err := v.node.Block(ctx, string(v.finality))
		if err != nil {
			return settled{}, err
		}
		if head == nil || *head.Number < *receipt.BlockNumber {
			return settled{}, fmt.Errorf("%w: its block is not yet %s", ErrPending, v.finality)
		}
	}
	block, err := v.node.Block(ctx, receipt.BlockNumber.String())
	switch {
	case err != nil:
		return settled{}, err
	case block != nil && *block.Number != *receipt.BlockNumber:
		return settled{}, node.Odd("another block than the one asked for")
	case block == nil || *block.Hash != *receipt.BlockHash: // unsealed, or being reorganised
		return settled{}, ErrPending
	}
	return settled{receipt, int64(*block.Time)}, nil
}
