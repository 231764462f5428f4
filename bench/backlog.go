package main

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/padlock-kit/padlock/pad"
)

// backlog is a worker's inbox, in which as many tasks are always waiting.
type backlog struct {
	daemon  *server
	worker  member
	senders []member
}

// newBacklog starts a daemon, and gives one worker so many finished tasks and then so many waiting ones.
func (b *bench) newBacklog(finished, waiting int) (backlog, error) {
	daemon, err := b.startDaemon()
	if err != nil {
		return backlog{}, err
	}
	members, err := joinAs(daemon, 2+waiting/(pad.MaxWaitingTasks*9/10))
	if err != nil {
		return backlog{}, err
	}
	worker, senders := members[0], members[1:]
	var made atomic.Int64
	var group errgroup.Group
	for range usualClients {
		group.Go(func() error {
			c, err := dial(daemon.url, time.Time{})
			if err != nil {
				return err
			}
			defer c.socket.Close()
			cycle, _ := tasksBetween(senders[0], worker)(c, 0) // Preparing it cannot fail.
			for n := int(made.Add(1)); n <= finished+waiting && err == nil; n = int(made.Add(1)) {
				if n <= finished {
					err = cycle()
				} else {
					err = senders[n%len(senders)].send(c, worker)
				}
			}
			return err
		})
	}
	return backlog{daemon, worker, senders}, group.Wait()
}

// time runs one client's whole tasks, and times only their takes or only their sends.
func (l backlog) time(takes bool) func() (result, error) {
	return func() (result, error) {
		c, err := dial(l.daemon.url, time.Now().Add(5*time.Minute))
		if err != nil {
			return result{}, err
		}
		defer c.socket.Close()
		return repeat(200, func() (time.Duration, error) {
			sending, sendErr := timed(func() error { return l.senders[0].send(c, l.worker) })()
			began := time.Now()
			held, err := l.worker.take(c)
			taking := time.Since(began)
			if err := errors.Join(sendErr, err); err != nil {
				return 0, err
			}
			if takes {
				return taking, l.worker.finish(c, held)
			}
			return sending, l.worker.finish(c, held)
		})
	}
}

func (b *bench) backlogRows() error {
	const few = 100
	if b.url != "" {
		return nil // Nobody wants so many tasks left on a daemon of their own.
	}
	many := max(few, b.pads/10)
	small, smallErr := b.newBacklog(0, few)
	waiting, waitingErr := b.newBacklog(0, many)
	finished, err := b.newBacklog(many, few)
	if err := errors.Join(smallErr, waitingErr, err); err != nil {
		return err
	}
	versus := func(name string, large backlog, takes bool) error {
		r := row{name: fmt.Sprintf(name, many), against: fmt.Sprint(few, " waiting"), target: 1 / 1.5}
		return b.compare(r, large.daemon, small.time(takes), large.time(takes))
	}
	return errors.Join(versus("Take, %d tasks waiting", waiting, true),
		versus("Take, %d tasks finished", finished, true),
		versus("Send, %d tasks waiting", waiting, false))
}
