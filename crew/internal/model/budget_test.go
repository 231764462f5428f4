package model

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/padlock-kit/padlock/internal/test/testmodel"
)

// The provider keeps its own bill here, and charges as much as each request lets it.
func TestRacingCallsNeverOutspend(t *testing.T) {
	for seed := range uint64(12) {
		random := rand.New(rand.NewPCG(seed, 1))
		var billed atomic.Int64 // millionths of a dollar
		model := testmodel.Start(t, func(call testmodel.Call) testmodel.Reply {
			size := len(call.Body)
			reply := testmodel.Reply{Input: size, Output: call.Limit / (1 + size%3), Cut: size%5 == 0}
			billed.Add(int64(reply.Input*3 + reply.Output*15))
			return reply
		})
		limit := 0.05 + random.Float64()/2
		g := startGateway(t, priced(t, "m=3,15,3,3"), model.Variables(), &limit)
		var agents sync.WaitGroup
		for range 30 {
			path := []string{messagesPath, responsesPath, chatPath, geminiStream}[random.IntN(4)]
			body := fmt.Sprintf(`{"model":"m","stream":%t,"max_tokens":%d,"text":%q}`,
				random.IntN(2) == 0, 1+random.IntN(9000), strings.Repeat("x", random.IntN(4000)))
			if path == responsesPath || path == geminiStream {
				body = strings.Replace(body, "max_tokens", "seed", 1)
			}
			agents.Go(func() { g.post(path, body) })
		}
		var carved float64
		if _, err := g.Carve(0.01); err == nil {
			carved = 0.01
		}
		agents.Wait()
		bill := float64(billed.Load()) / 1e6
		if bill == 0 || bill > g.Spent() || g.Spent()+carved > limit+1e-9 {
			t.Errorf("seed %d: billed %v, counted %v, carved %v, limit %v", seed, bill, g.Spent(), carved, limit)
		}
	}
}

func TestCallWaitsForMoneyThatAnotherHolds(t *testing.T) {
	budget, err := OpenBudget(filepath.Join(t.TempDir(), "spend"), new(1.0))
	must(t, err)
	price, worst := priced(t, "m=0,1000").Prices[0], usage{output: 900}
	first, err := budget.reserve(t.Context(), price, worst, 1)
	must(t, err)
	ended, end := context.WithCancel(t.Context())
	end()
	if _, err := budget.reserve(ended, price, worst, 1); !errors.Is(err, context.Canceled) {
		t.Fatalf("the second call did not wait: %v", err)
	}
	go budget.settle(first, toMoney(0.1))
	if second, err := budget.reserve(t.Context(), price, worst, 1); err != nil || second.output != 900 {
		t.Errorf("got %+v, %v", second, err)
	}
}

func TestSpendAndCarvedPartsSurviveACrash(t *testing.T) {
	file := filepath.Join(t.TempDir(), "task", "spend")
	budget, err := OpenBudget(file, new(1.0))
	must(t, err)
	price := priced(t, "m=0,1000").Prices[0]
	finished, err := budget.reserve(t.Context(), price, usage{output: 500}, 1)
	must(t, err)
	budget.settle(finished, toMoney(0.1))
	_, err = budget.reserve(t.Context(), price, usage{output: 200}, 1)
	must(t, err)
	undo, err := budget.Carve(0.7)
	must(t, err)
	undo()
	undo()
	_, err = budget.Carve(0.3)
	must(t, err)
	for _, usd := range []float64{0.41, -1, math.NaN(), math.Inf(1)} {
		if _, err := budget.Carve(usd); err == nil {
			t.Errorf("carved %v", usd)
		}
	}
	budget, err = OpenBudget(file, new(1.0))
	must(t, err)
	if left, limited := budget.Left(); budget.Spent() != 0.3 || left != 0.4 || !limited {
		t.Errorf("spent %v, left %v", budget.Spent(), left)
	}
}
