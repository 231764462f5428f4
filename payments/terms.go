package payments

import (
	"math/big"
	"time"
)

// Price is what a pad costs, in the token's smallest units, from a Unix time on.
type Price struct{ Since, Units int64 }

// Terms are what a store remembers that bears on a payment.
type Terms struct {
	Prices    []Price // ascending by Since; the first also covers all earlier times
	NotBefore int64   // the time of the last restore, which forgot what was redeemed
}

const (
	// boundMark is added to a price to say that only the payer may redeem it.
	boundMark = 1
	// clockSlack is how far a block's time may lie behind the daemon's clock, in seconds.
	clockSlack = 300
)

// tariff is the terms as they stood for one block.
type tariff struct {
	price *big.Int
	bound map[int64]bool // amounts that need a signature
}

// tariffAt treats the bound amount of every price, past or later, as bound,
// since the payer may have been quoted any of them. The exception is an amount
// that is also the plain price of the day: that is bound only while a payment
// for the other quote could be in flight.
func (t Terms) tariffAt(minedAt int64, maxAge time.Duration) tariff {
	price := t.Prices[0].Units
	for _, later := range t.Prices[1:] {
		if later.Since <= minedAt {
			price = later.Units
		}
	}
	bound := make(map[int64]bool, len(t.Prices))
	for i, quoted := range t.Prices {
		notYet := i > 0 && quoted.Since > minedAt+clockSlack
		longGone := i+1 < len(t.Prices) && t.Prices[i+1].Since < minedAt-int64(max(maxAge, DefaultMaxAge).Seconds())
		if amount := quoted.Units + boundMark; amount != price || !notYet && !longGone {
			bound[amount] = true
		}
	}
	return tariff{price: big.NewInt(price), bound: bound}
}

func (t tariff) binds(amount *big.Int) bool { return amount.IsInt64() && t.bound[amount.Int64()] }
