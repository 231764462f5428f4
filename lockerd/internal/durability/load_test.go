package durability_test

import (
	"bytes"
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/padlock-kit/padlock/lockerd/internal/rules"
	"github.com/padlock-kit/padlock/pad"
)

// largeRounds is how many rounds have large deposits. More would make a long run slow, since each
// power cut copies the whole disk.
const largeRounds = 30

// arrival is how a pad comes to be.
type arrival int

const (
	appended arrival = iota
	deposited
	// staged is a deposit that is stored in several batches, and may be deleted afterwards.
	staged
)

// lifeOfAPad makes one pad and takes it through every kind of write, stopping at
// the first that fails.
func lifeOfAPad(ctx context.Context, a api, l *ledger, random *rand.Rand, how arrival) error {
	payloads := [][]byte{[]byte(envelope)}
	for range 1 + random.IntN(3) {
		payloads = append(payloads, bytes.Repeat([]byte{byte(random.Uint32())}, 1+random.IntN(1<<random.IntN(17))))
	}
	if how == staged {
		full := bytes.Repeat([]byte{byte(random.Uint32())}, pad.MaxBlockBytes)
		payloads = append(payloads, slices.Repeat([][]byte{full}, 2*rules.BatchBytes/pad.MaxBlockBytes)...)
	}
	var whole [][]byte
	if how != appended {
		whole, payloads = payloads, nil
	}
	r, err := l.open(ctx, a, whole...)
	for i := 0; err == nil && i < len(payloads); i++ {
		err = r.append(ctx, a, payloads[i])
	}
	if err == nil && how == appended {
		err = r.seal(ctx, a)
	}
	for _, step := range []func(context.Context, api) error{r.lease, r.mint, r.revoke} {
		if err == nil {
			err = step(ctx, a)
		}
	}
	if err == nil && how == staged && random.IntN(2) == 0 {
		err = r.delete(ctx, a)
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
				how := []arrival{appended, appended, deposited}[random.IntN(3)]
				if worker < 2 && seed < largeRounds {
					how = staged
				}
				err := lifeOfAPad(attempt, a, l, random, how)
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
