package main

import (
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// A workload prepares one client and returns its operation, which checks its replies.
type workload func(c *conn, client int) (operation func() error, err error)

// result is one measurement.
type result struct {
	perSecond float64
	p50, p99  time.Duration
}

func summarise(latencies []time.Duration, elapsed time.Duration) (result, error) {
	if len(latencies) == 0 {
		return result{}, errors.New("no operation finished in time")
	}
	slices.Sort(latencies)
	return result{
		perSecond: float64(len(latencies)) / elapsed.Seconds(),
		p50:       latencies[len(latencies)/2], p99: latencies[len(latencies)*99/100],
	}, nil
}

// drive runs a closed loop on each client, and measures after a warm-up.
func drive(url string, clients int, length time.Duration, work workload) (result, error) {
	operations := make([]func() error, clients)
	for client := range operations {
		c, err := dial(url, time.Now().Add(2*length+2*time.Minute))
		if err != nil {
			return result{}, err
		}
		defer c.socket.Close()
		if operations[client], err = work(c, client); err != nil {
			return result{}, err
		}
	}
	return race(operations, length)
}

// race repeats each operation in a goroutine of its own.
func race(operations []func() error, length time.Duration) (result, error) {
	start := time.Now().Add(length / 6)
	end := start.Add(length)
	var group errgroup.Group
	var mu sync.Mutex
	var all []time.Duration
	for _, operation := range operations {
		group.Go(func() error {
			var latencies []time.Duration
			for now := time.Now(); now.Before(end); {
				began := now
				if err := operation(); err != nil {
					return err
				}
				now = time.Now()
				if now.After(start) && now.Before(end) {
					latencies = append(latencies, now.Sub(began))
				}
			}
			mu.Lock()
			defer mu.Unlock()
			all = append(all, latencies...)
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return result{}, err
	}
	return summarise(all, length)
}

// repeat times runs that come one after another. Its rate is that of the median run.
func repeat(runs int, run func() (time.Duration, error)) (result, error) {
	latencies := make([]time.Duration, runs)
	for i := range latencies {
		var err error
		if latencies[i], err = run(); err != nil {
			return result{}, err
		}
	}
	return medianOf(latencies)
}

// medianOf gives the rate of runs that were made one at a time.
func medianOf(latencies []time.Duration) (result, error) {
	r, err := summarise(latencies, time.Second)
	r.perSecond = 1 / r.p50.Seconds()
	return r, err
}

func timed(run func() error) func() (time.Duration, error) {
	return func() (time.Duration, error) {
		began := time.Now()
		err := run()
		return time.Since(began), err
	}
}
