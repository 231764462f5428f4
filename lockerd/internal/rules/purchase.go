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

// paying reports whether the pad must be paid for.
func (c *creation) paying() bool { return c.service.settings.Verifier != nil && c.order.Member == 0 }

// clear decides, once, whether the pad may be stored: either the request is a repeat, or it
// fits and is paid for. No transaction is open during the call to the payment node.
func (c *creation) clear(ctx context.Context) (err error) {
	if c.cleared {
		return nil
	}
	c.cleared = true
	paying := c.paying()
	proven := paying && strings.TrimSpace(c.order.PaymentProof) != ""
	if proven {
		if c.proof, err = payments.ParseProof(c.order.PaymentProof, c.order.PaymentSignature); err != nil {
			return Refuse(pad.MalformedProof, "payment verification failed: %v", err)
		}
	}
	var terms store.Terms
	err = c.service.store.View(ctx, func(r store.Reader) error {
		earlier, err := c.earlierRequest(r)
		c.repeated = earlier != nil
		if !c.repeated && err == nil {
			_, err = c.deliver(r) // A delivery that cannot succeed is refused before its upload.
		}
		if c.repeated || err != nil || !paying {
			return err
		}
		terms, err = r.Terms()
		if err != nil || !proven {
			return err
		}
		spent, err := r.Redemptions(c.proof.TxHash)
		if len(spent) > 0 && len(spent) >= spent[0].Payers {
			return errRedeemed
		}
		return err
	})
	switch {
	case c.repeated || err != nil:
		return err
	case c.service.usedBytes.Load()+c.size() >= c.service.settings.QuotaBytes:
		return errStoreFull // Nobody should upload or pay for what cannot be stored.
	case !paying:
		return nil
	case !proven:
		// The price on record is the one enforced, and another daemon may have changed it.
		return &PaymentRequired{c.service.settings.Verifier.Challenge(terms.Prices[len(terms.Prices)-1].Units)}
	}
	return c.verifyPayment(ctx, terms)
}

func (c *creation) verifyPayment(ctx context.Context, terms store.Terms) (err error) {
	accepted := payments.Terms{NotBefore: terms.NotBefore}
	for _, price := range terms.Prices {
		accepted.Prices = append(accepted.Prices, payments.Price(price))
	}
	if c.payment, err = c.service.settings.Verifier.Verify(ctx, c.proof, accepted); err != nil {
		return c.service.paymentRefusal(err)
	}
	return nil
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
	if !c.paying() {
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
