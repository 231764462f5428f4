package main

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

// wakes times a task from the start of its send to its arrival at a worker that waits. That
// includes both synced commits. Unless held is set, the worker asks only after the send.
func wakes(daemon *server, planner, worker member, held bool) func() (result, error) {
	return func() (result, error) {
		sending, sendErr := dial(daemon.url, time.Now().Add(5*time.Minute))
		taking, err := dial(daemon.url, time.Now().Add(5*time.Minute))
		if err := errors.Join(sendErr, err); err != nil {
			return result{}, err
		}
		defer sending.socket.Close()
		defer taking.socket.Close()
		return repeat(500, func() (time.Duration, error) {
			var arrived time.Time
			var group errgroup.Group
			take := func() error {
				_, err := worker.take(taking)
				arrived = time.Now()
				return err
			}
			if held {
				group.Go(take)
			}
			time.Sleep(3 * time.Millisecond) // The request settles into its wait.
			began := time.Now()
			if err := planner.send(sending, worker); err != nil {
				return 0, err
			}
			if !held {
				group.Go(take)
			}
			err := group.Wait()
			return arrived.Sub(began), err
		})
	}
}

func (b *bench) waitRows() error {
	const idle, perMember = 5000, 250
	if b.url != "" {
		return nil // The rows need the daemon's metrics and its process.
	}
	metrics := freeAddress()
	daemon, err := b.startDaemon("LOCKER_METRICS_ADDR=" + metrics)
	if err != nil {
		return err
	}
	members, err := joinAs(daemon, 2+idle/perMember)
	if err != nil {
		return err
	}
	planner, worker := members[0], members[1]
	measure := func(r row) error {
		r.against, r.maxP99 = "send, then take", 5*time.Millisecond
		return b.compare(r, daemon, wakes(daemon, planner, worker, false), wakes(daemon, planner, worker, true))
	}
	if err := measure(row{name: "A waiter wakes"}); err != nil {
		return err
	}
	alone, err := idleCPU(metrics, 0)
	if err != nil {
		return err
	}
	for i := range idle {
		c, err := dial(daemon.url, time.Time{})
		if err != nil {
			return err
		}
		defer c.socket.Close()
		go func() {
			for err := errNoTask; errors.Is(err, errNoTask); {
				_, err = members[2+i/perMember].take(c)
			}
		}()
	}
	crowded, err := idleCPU(metrics, idle)
	if err != nil {
		return err
	}
	return measure(row{maxMB: 200, name: fmt.Sprintf(
		"The same beside %d idle waiters (%.1f%% of a core; %.1f%% with none)", idle, 100*crowded, 100*alone)})
}

// idleCPU waits until a daemon holds so many requests, and returns the share of a core that it then uses.
func idleCPU(metrics string, held float64) (float64, error) {
	const span = 5 * time.Second
	c, err := dial("http://"+metrics, time.Now().Add(2*time.Minute))
	if err != nil {
		return 0, err
	}
	defer c.socket.Close()
	gauge := func(name string) (value float64) {
		page, pageErr := c.do(200, "GET /metrics", "", nil)
		line := regexp.MustCompile(`(?m)^\w*` + name + ` (.*)$`).FindSubmatch(page)
		if line == nil {
			err = cmp.Or(err, pageErr, fmt.Errorf("the daemon has no metric %s", name))
			return 0
		}
		value, _ = strconv.ParseFloat(strings.TrimSpace(string(line[1])), 64) // Prometheus writes only numbers here.
		return value
	}
	for gauge("held_requests") != held && err == nil {
		time.Sleep(100 * time.Millisecond)
	}
	before := gauge("process_cpu_seconds_total")
	time.Sleep(span)
	used := gauge("process_cpu_seconds_total") - before
	return used / span.Seconds(), err
}
