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
	daemon         *server
	worker, sender member
}

// newBacklog starts a daemon, and gives one worker so many finished tasks and then so many waiting ones.
func (b *bench) newBacklog(finished, waiting int) (backlog, error) {
	daemon, err := b.startDaemon()
	if err != nil {
		return backlog{}, err
	}
	members, err := joinAs(daemon, 3+waiting/(pad.MaxWaitingTasks*9/10))
	if err != nil {
		return backlog{}, err
	}
	worker, senders := members[0], members[2:]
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
	return backlog{daemon, worker, members[1]}, group.Wait()
}

// takes runs one client's whole tasks, and times only the taking. If the worker names the
// sender, its task is the last in the inbox.
func (l backlog) takes(namesSender bool) (result, error) {
	var from []string
	if namesSender {
		from = []string{l.sender.name}
	}
	c, err := dial(l.daemon.url, time.Now().Add(5*time.Minute))
	if err != nil {
		return result{}, err
	}
	defer c.socket.Close()
	return repeat(200, func() (time.Duration, error) {
		sendErr := l.sender.send(c, l.worker)
		began := time.Now()
		held, err := l.worker.take(c, from...)
		took := time.Since(began)
		if err := errors.Join(sendErr, err); err != nil {
			return 0, err
		}
		return took, l.worker.finish(c, held)
	})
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
	versus := func(format string, large backlog, namesSender bool) error {
		r := row{name: fmt.Sprintf(format, many), against: fmt.Sprint(few, " waiting"), target: 1 / 1.5}
		return b.compare(r, large.daemon, func() (result, error) { return small.takes(namesSender) },
			func() (result, error) { return large.takes(namesSender) })
	}
	// The first row needs a sender with no other task waiting, which the later rows leave behind.
	return errors.Join(versus("Take from one sender, behind %d tasks", waiting, true),
		versus("Take, %d tasks waiting", waiting, false), versus("Take, %d tasks finished", finished, false))
}
