// Package payments decides whether a transaction on Base is a USDC payment, and
// who may redeem it. It keeps no record: the caller must store each [Claim]
// together with what it bought, keyed on the transaction's hash and the payer.
package payments

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/padlock-kit/padlock/payments/internal/node"
)

const (
	probeTimeout  = 2 * time.Second
	probeInterval = 10 * time.Second
)

var errWrongChain = errors.New("BASE_RPC_URL is on the wrong chain")

// Verifier checks payments to one wallet. It is safe for concurrent use.
type Verifier struct {
	policy
	node     *node.Client
	patience time.Duration // how long a pending payment is awaited
	waiters  chan struct{} // one entry for each request that is awaiting one
	// reachable is set while the node is known to be on the right chain and has
	// not failed since.
	reachable atomic.Bool
	stop      context.CancelFunc
}

// NewVerifier fails on a bad setting or a node on another chain. A node that is
// down is no error, but nothing verifies until it has named its chain.
func NewVerifier(ctx context.Context, c Config) (*Verifier, error) {
	checked, err := c.policy()
	if err != nil {
		return nil, err
	}
	client, err := node.New(orDefault(c.RPCURL, checked.network.RPCURL))
	if err != nil {
		return nil, err
	}
	v := &Verifier{policy: checked, node: client, patience: patience, waiters: make(chan struct{}, maxWaiters)}
	if err := v.probe(ctx); errors.Is(err, errWrongChain) {
		client.Close()
		return nil, err
	}
	ctx, v.stop = context.WithCancel(context.WithoutCancel(ctx))
	go v.watch(ctx)
	return v, nil
}

// Close stops probing the node.
func (v *Verifier) Close() {
	v.stop()
	v.node.Close()
}

// Network returns the network's name.
func (v *Verifier) Network() string { return v.network.Name }

// Reachable reports whether the node was answering, on the right chain, within
// about the last ten seconds. It makes no call.
func (v *Verifier) Reachable() bool { return v.reachable.Load() }

func (v *Verifier) watch(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(probeInterval):
			_ = v.probe(ctx) // the outcome is kept in reachable
		}
	}
}

func (v *Verifier) probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	return v.checkChain(ctx)
}

func (v *Verifier) checkChain(ctx context.Context) error {
	id, err := v.node.ChainID(ctx)
	if err == nil && id != v.network.ChainID {
		err = fmt.Errorf("%w: its chain id is %d, and PAYMENT_NETWORK=%s needs %d",
			errWrongChain, id, v.network.Name, v.network.ChainID)
	}
	v.reachable.Store(err == nil)
	return err
}
