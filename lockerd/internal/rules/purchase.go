package rules

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/payments"
)

// PaymentRequired answers a request for a pad that carries no proof of payment.
type PaymentRequired struct{ Challenge payments.Challenge }

func (*PaymentRequired) Error() string { return "payment required" }

// purchase is the payment behind a creation. It is zero in open mode.
type purchase struct {
	proof   payments.Proof
	payment payments.Payment
}

func (s *Service) recordPrice(r store.Reader) (store.Change, error) {
	terms, err := r.Terms()
	price := store.Price{Since: s.now(), Units: s.settings.PriceUnits}
	if n := len(terms.Prices); n > 0 {
		if terms.Prices[n-1].Units == price.Units {
			return store.Change{}, err
		}
		// The earlier price stays on record even if it was set in this very second.
		price.Since = max(price.Since, terms.Prices[n-1].Since+1)
	}
	return store.Change{Prices: []store.Price{price}}, err
}

// pay checks the proof with the node, unless the store can answer by itself. No
// transaction is open during the call to the node.
func (c *creation) pay(ctx context.Context, order Order) (repeated bool, err error) {
	settings := c.service.settings
	unpaid := strings.TrimSpace(order.PaymentProof) == ""
	if !unpaid {
		if c.proof, err = payments.ParseProof(order.PaymentProof, order.PaymentSignature); err != nil {
			return false, Refuse(pad.MalformedProof, "payment verification failed: %v", err)
		}
	}
	var terms store.Terms
	err = c.service.store.View(ctx, func(r store.Reader) (err error) {
		if repeated, err = c.screen(r); repeated || err != nil {
			return err
		}
		if terms, err = r.Terms(); err != nil || unpaid {
			return err
		}
		spent, err := r.Redemptions(c.proof.TxHash)
		if len(spent) > 0 && len(spent) >= spent[0].Payers {
			return errRedeemed
		}
		return err
	})
	switch {
	case repeated || err != nil:
		return repeated, err
	case c.service.usedBytes.Load()+c.plan.chain.Bytes >= settings.QuotaBytes:
		return false, errStoreFull // ask nobody to pay for what cannot be stored
	case unpaid:
		// The price on record is the one enforced, and another daemon may have changed it.
		return false, &PaymentRequired{settings.Verifier.Challenge(terms.Prices[len(terms.Prices)-1].Units)}
	}
	accepted := payments.Terms{NotBefore: terms.NotBefore}
	for _, price := range terms.Prices {
		accepted.Prices = append(accepted.Prices, payments.Price(price))
	}
	if c.payment, err = settings.Verifier.Verify(ctx, c.proof, accepted); err != nil {
		return false, c.service.paymentRefusal(err)
	}
	return false, nil
}

func (s *Service) paymentRefusal(err error) *Refusal {
	if errors.Is(err, payments.ErrPending) {
		return Refuse(pad.PaymentPending, "payment verification failed: %v", err)
	}
	if refused, ok := errors.AsType[*payments.RefusedError](err); ok {
		return Refuse(pad.PaymentRefused, "payment verification failed: %v", refused)
	}
	s.settings.Log.Warn("payment node failed", "error", err)
	return Refuse(pad.PaymentNodeDown, "rpc provider unreachable: the payment is not used up, so retry later")
}

// redeem picks a payer whose payment is unspent, in the transaction that makes the pad.
func (c *creation) redeem(r store.Reader, p store.Pad) ([]store.Redemption, error) {
	if c.service.settings.Verifier == nil {
		return nil, nil
	}
	spent, err := r.Redemptions(c.proof.TxHash)
	if err != nil {
		return nil, err
	}
	for _, claim := range c.payment.Claims {
		if !slices.ContainsFunc(spent, func(earlier store.Redemption) bool { return earlier.Payer == claim.Payer }) {
			return []store.Redemption{{
				TxHash: c.proof.TxHash, Payer: claim.Payer, Payers: c.payment.Payers,
				Units: claim.Units.String(), PadID: p.ID, CreatedAt: p.CreatedAt,
			}}, nil
		}
	}
	return nil, errRedeemed
}
