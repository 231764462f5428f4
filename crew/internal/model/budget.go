package model

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"sort"
	"sync"

	"github.com/padlock-kit/padlock/internal/durable"
)

// money counts billionths of a dollar, so that sums are exact.
type money int64

const (
	dollar = 1e9
	maxUSD = 1e7 // larger amounts are treated as this one, which keeps sums far from overflow
)

func toMoney(usd float64) money { return money(math.Round(min(usd, maxUSD) * dollar)) }

func (m money) usd() float64 { return float64(m) / dollar }

// ErrBudget is wrapped by the error for a call or a part that the budget cannot cover.
var ErrBudget = errors.New("the task's budget is used up")

// change is a line of a budget's log. A call is logged at its worst case before it is sent, and corrected when it
// ends, so a crash never forgets money that may have been spent.
type change struct {
	Spent  money `json:"spent_nano_usd,omitempty"`
	Carved money `json:"carved_nano_usd,omitempty"`
}

// Budget is what one task may spend on models. Only one Budget may be in use for a log file at a time.
type Budget struct {
	log      durable.Log[change]
	limit    money
	limited  bool
	stopped  chan error
	stopOnce sync.Once

	mu                  sync.Mutex
	spent, carved, held money
	released            chan struct{} // closed and replaced whenever a call ends
}

// OpenBudget reads what the task has spent so far from logFile. A nil limit means that spend is only counted.
func OpenBudget(logFile string, limitUSD *float64) (*Budget, error) {
	b := &Budget{log: durable.Log[change]{Path: logFile}, stopped: make(chan error, 1), released: make(chan struct{})}
	if limitUSD != nil {
		if err := checkAmount(*limitUSD); err != nil {
			return nil, err
		}
		b.limit, b.limited = toMoney(*limitUSD), true
	}
	if err := os.MkdirAll(filepath.Dir(logFile), 0o700); err != nil {
		return nil, err
	}
	changes, err := b.log.Records()
	if err != nil {
		return nil, fmt.Errorf("read the task's spend: %w", err)
	}
	for _, change := range changes {
		b.spent += change.Spent
		b.carved += change.Carved
	}
	return b, nil
}

func checkAmount(usd float64) error {
	if usd < 0 || math.IsNaN(usd) {
		return fmt.Errorf("a budget must be zero dollars or more, not %v", usd)
	}
	return nil
}

// Spent returns the dollars that the task's finished calls cost. Carved parts are not included.
func (b *Budget) Spent() float64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.spent.usd()
}

// Left returns the dollars that are not spent, carved or reserved for a call in progress.
func (b *Budget) Left() (usd float64, limited bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.free().usd(), b.limited
}

func (b *Budget) free() money { return max(0, b.limit-b.spent-b.carved-b.held) }

// Carve sets a part aside for good, for a delegated task. undo gives it back, if that task could not be sent.
func (b *Budget) Carve(usd float64) (undo func(), err error) {
	if err := checkAmount(usd); err != nil {
		return nil, err
	}
	part := toMoney(usd)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.limited && part > b.free() {
		return nil, fmt.Errorf("%w: $%g was asked for, and $%g is left", ErrBudget, usd, b.free().usd())
	}
	if err := b.log.AppendSynced(change{Carved: part}); err != nil {
		return nil, err
	}
	b.carved += part
	return sync.OnceFunc(func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.carved -= part
		// If this line is lost, the part stays set aside after a restart, which is the safe side.
		_ = b.log.Append(change{Carved: -part})
	}), nil
}

// Stopped yields once, when a call is refused for the budget ([ErrBudget]) or for lack of a price ([UnpricedError]).
func (b *Budget) Stopped() <-chan error { return b.stopped }

func (b *Budget) stop(reason error) { b.stopOnce.Do(func() { b.stopped <- reason }) }

// reservation is the money that is held for one call, and the output tokens that it pays for.
type reservation struct {
	amount money
	output int64
}

// reserve holds the cost of worst. While that does not fit it waits for the calls in progress, which mostly cost far
// less than they hold. After that it lowers the output, but not below leastOutput.
func (b *Budget) reserve(ctx context.Context, price Price, worst usage, leastOutput int64) (reservation, error) {
	cost := func(output int64) money { return price.worst().cost(usage{input: worst.input, output: output}) }
	b.mu.Lock()
	for b.limited && b.held > 0 && cost(worst.output) > b.free() {
		released := b.released
		b.mu.Unlock()
		select {
		case <-released:
		case <-ctx.Done():
			return reservation{}, ctx.Err()
		}
		b.mu.Lock()
	}
	defer b.mu.Unlock()
	output := worst.output
	if b.limited {
		output = int64(sort.Search(int(output), func(n int) bool { return cost(int64(n)+1) > b.free() }))
	}
	if least := min(leastOutput, worst.output); output < least {
		return reservation{}, fmt.Errorf("%w: $%.4f of $%g is left, and the next call could cost $%.4f or more",
			ErrBudget, b.free().usd(), b.limit.usd(), cost(least).usd())
	}
	held := reservation{cost(output), output}
	if held.amount > 0 {
		if err := b.log.AppendSynced(change{Spent: held.amount}); err != nil {
			return reservation{}, fmt.Errorf("record the task's spend: %w", err)
		}
	}
	b.held += held.amount
	return held, nil
}

// settle replaces a reservation with what the call cost.
func (b *Budget) settle(held reservation, cost money) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.held -= held.amount
	b.spent += cost
	if cost != held.amount {
		// If this line is lost, the reservation stands after a restart.
		_ = b.log.Append(change{Spent: cost - held.amount})
	}
	close(b.released)
	b.released = make(chan struct{})
}
