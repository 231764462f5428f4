package durability_test

import (
	"bytes"
	"context"
	"math/rand/v2"
	"sync"
	"time"
)

// lifeOfAPad makes one pad and takes it through every kind of write, stopping at
// the first that fails.
func lifeOfAPad(ctx context.Context, a api, l *ledger, random *rand.Rand, deposit bool) error {
	payloads := [][]byte{[]byte(envelope)}
	for range 1 + random.IntN(3) {
		payloads = append(payloads, bytes.Repeat([]byte{byte(random.Uint32())}, 1+random.IntN(1<<random.IntN(17))))
	}
	var deposited [][]byte
	if deposit {
		deposited, payloads = payloads, nil
	}
	r, err := l.open(ctx, a, deposited...)
	for i := 0; err == nil && i < len(payloads); i++ {
		err = r.append(ctx, a, payloads[i])
	}
	if err == nil && !deposit {
		err = r.seal(ctx, a)
	}
	for _, step := range []func(context.Context, api) error{r.lease, r.mint, r.revoke} {
		if err == nil {
			err = step(ctx, a)
		}
	}
	return err
}

// underLoad races writers, writers who hang up and health polls, and calls crash
// once a random number of pads is done.
func underLoad(ctx context.Context, a api, l *ledger, seed uint64, crash func()) {
	ctx, stop := context.WithCancel(ctx)
	var group sync.WaitGroup
	done := make(chan struct{})
	for worker := range uint64(12) {
		group.Go(func() {
			random := rand.New(rand.NewPCG(seed, worker))
			for ctx.Err() == nil {
				patience := time.Minute
				if worker%4 == 0 {
					patience = time.Duration(random.IntN(8000)) * time.Microsecond
				}
				attempt, cancel := context.WithTimeout(ctx, patience)
				err := lifeOfAPad(attempt, a, l, random, random.IntN(3) == 0)
				cancel()
				select {
				case done <- struct{}{}:
				default:
				}
				if err != nil && worker%4 != 0 {
					return // the daemon is gone
				}
			}
		})
	}
	group.Go(func() {
		for ctx.Err() == nil {
			_, _ = a.call(ctx, "GET /health", "", nil) // only the traffic matters
		}
	})
	for range 10 + rand.New(rand.NewPCG(seed, 99)).IntN(60) {
		<-done
	}
	crash()
	stop()
	group.Wait()
}
