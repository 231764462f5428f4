package task

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/padlock-kit/padlock/internal/pause"
	"github.com/padlock-kit/padlock/pad"
)

// Forever, as the length of a wait, never runs out.
const Forever = time.Duration(math.MaxInt64)

// ErrNothingYet means that an inbox is empty, or that a wait ran out.
var ErrNothingYet = errors.New("nothing yet")

// restAfterEarlyReply keeps a client from spinning on a daemon that is stopping or down.
const restAfterEarlyReply = 250 * time.Millisecond

// await calls ask until it reports an arrival or wait has passed. Each call may have the daemon
// hold its request for as long as it is told. Once the daemon has answered, a wait outlasts
// its absence, so that it survives a restart of any length.
func await(ctx context.Context, wait time.Duration, ask func(hold time.Duration) (arrived bool, err error)) error {
	start, answered := time.Now(), false
	// The first request is not held, so a daemon that was never there is reported at once.
	for hold := time.Duration(0); ; {
		asked := time.Now()
		arrived, err := ask(hold)
		switch {
		case ctx.Err() != nil && !arrived:
			return errors.New("interrupted")
		case err != nil && (!answered || !mayPass(err) || time.Since(start) >= wait):
			return err
		case err == nil && arrived:
			return nil
		case time.Since(start) >= wait:
			return ErrNothingYet
		case err != nil || time.Since(asked) < hold/2:
			pause.For(ctx, min(restAfterEarlyReply, wait-time.Since(start)))
		}
		answered = true
		hold = min(max(wait-time.Since(start), time.Millisecond), pad.MaxWaitMillis*time.Millisecond)
	}
}

func mayPass(err error) bool { return Classify(err).MayPass() }

// Await returns a task's thread once the task has ended, or has news that this member has not
// seen. While it waits, it renews the member's claim. If wait runs out, it returns the thread as
// it is, with [ErrNothingYet].
func (m *Mailbox) Await(ctx context.Context, status pad.Task, wait time.Duration) (*Thread, error) {
	role, claim := m.RoleIn(status), m.ClaimOn(status.PadID)
	if role == pad.AsWorker && claim.Number != 0 && !status.State.Ended() && m.Renew(ctx, claim) == nil {
		defer m.Keep(ctx, claim)()
	}
	waitErr := await(ctx, wait, func(hold time.Duration) (bool, error) {
		latest, err := m.daemon.Task(ctx, status.PadID, role, hold)
		if err == nil {
			status = latest
		}
		return status.State.Ended() || status.Unread(role), err
	})
	if waitErr != nil && !errors.Is(waitErr, ErrNothingYet) {
		return nil, waitErr
	}
	thread, err := m.verify(ctx, status, nil)
	if err != nil {
		return nil, err
	}
	return thread, waitErr
}

// MarkSeen tells the daemon that the user has been shown a thread, so that it leaves the inbox.
func (m *Mailbox) MarkSeen(ctx context.Context, thread *Thread) error {
	role := m.RoleIn(thread.Status)
	if !thread.Status.Unread(role) {
		return nil
	}
	seen := pad.ActionRequest{Role: role, MessageCount: len(thread.Messages)}
	_, err := m.daemon.Act(ctx, thread.Status.PadID, pad.ActSeen, seen)
	return err
}
