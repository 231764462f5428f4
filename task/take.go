package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/pause"
	"github.com/padlock-kit/padlock/pad"
)

// Claim is a worker's hold on one round of a task.
type Claim struct {
	PadID string `json:"pad_id"`
	// Number is the fencing number. A worker whose number is not the latest has lost the task.
	Number       int64 `json:"number"`
	LeaseSeconds int64 `json:"lease_seconds"`
	// Made is the time of the take, by this machine's clock.
	Made time.Time `json:"made"`

	// borrowed says that a server made the claim, and that this is another process.
	borrowed bool
}

// TakeOptions say which task to claim, and for how long. The zero value is ready to use.
type TakeOptions struct {
	// Wait is how long to wait for a task: see [Forever].
	Wait time.Duration
	// Lease is how long the claim lasts without a sign of life. It is an hour if it is zero.
	Lease time.Duration
	// From, unless it is empty, names the senders whose tasks may be taken.
	From     []string
	Progress client.Progress
}

// Taken is a task that was claimed and verified.
type Taken struct {
	*Thread
	Claim Claim
	// Task is the content of the thread's first message. The caller closes it.
	Task *handoff.Received
}

// Take claims the oldest task that waits, and verifies it. With none, the error is [ErrNothingYet].
// A task that fails verification is an error too, and is taken out of the way of those behind it.
func (m *Mailbox) Take(ctx context.Context, options TakeOptions) (*Taken, error) {
	request, err := options.request()
	if err != nil {
		return nil, err
	}
	var status *pad.Task
	key := pad.NewIdempotencyKey()
	err = await(ctx, options.Wait, func(hold time.Duration) (arrived bool, err error) {
		request.WaitMillis = hold.Milliseconds()
		status, err = m.daemon.Take(ctx, request, key)
		return status != nil, err
	})
	if errors.Is(err, ErrNothingYet) {
		return nil, fmt.Errorf("%w: no task waits for %s", ErrNothingYet, m.Name())
	} else if err != nil {
		return nil, err
	}
	claim := Claim{PadID: status.PadID, Number: status.Claim, LeaseSeconds: request.LeaseSeconds, Made: time.Now()}
	stop := m.Keep(ctx, claim)
	taken, err := m.accept(ctx, *status, request.From, options.Progress)
	stop()
	if err == nil {
		taken.Claim, err = claim, m.saveClaim(claim)
	}
	if err != nil {
		return nil, m.TurnDown(ctx, claim, err)
	}
	return taken, nil
}

// TakeAgain returns a task that this member holds already, as [Mailbox.Take] did, and renews its claim.
func (m *Mailbox) TakeAgain(ctx context.Context, name string, options TakeOptions) (*Taken, error) {
	request, err := options.request()
	if err != nil {
		return nil, err
	}
	thread, err := m.FindThread(ctx, name, pad.AsWorker)
	if err != nil {
		return nil, err
	}
	claim := m.ClaimOn(thread.Status.PadID)
	if claim.Number == 0 || thread.Status.State != pad.TaskTaken {
		return nil, fmt.Errorf("you do not hold that task, which is %s; only the oldest task that waits can be "+
			"claimed, so take with no name", thread.Status.State)
	}
	if err := m.Renew(ctx, claim); err != nil {
		return nil, err
	}
	taken, err := m.accept(ctx, thread.Status, request.From, options.Progress)
	if err == nil {
		taken.Claim = claim
	}
	return taken, err
}

// Check reports what is wrong with the options, if anything is.
func (o TakeOptions) Check() error {
	_, err := o.request()
	return err
}

func (o TakeOptions) request() (pad.TakeRequest, error) {
	lease := cmp.Or(o.Lease, pad.DefaultLeaseSeconds*time.Second)
	if lease < time.Second || lease > pad.MaxLeaseSeconds*time.Second {
		return pad.TakeRequest{}, fmt.Errorf("a lease lasts from a second to 30 days, not %s", lease)
	}
	request := pad.TakeRequest{LeaseSeconds: int64((lease + time.Second - 1) / time.Second), Holder: holderName()}
	for _, text := range o.From {
		name, err := pad.ParseName(strings.TrimSpace(text))
		if err != nil {
			return pad.TakeRequest{}, err
		}
		request.From = append(request.From, name)
	}
	return request, nil
}

// holderName tells this process from the others of a pool.
func holderName() string {
	host, _ := os.Hostname() // The process id alone will do.
	host, _, _ = strings.Cut(host, ".")
	if !pad.IsID(host) {
		host = "pid"
	}
	return fmt.Sprintf("%.40s-%d", host, os.Getpid())
}

// accept verifies a task that the daemon has handed out.
func (m *Mailbox) accept(
	ctx context.Context, status pad.Task, from []string, progress client.Progress,
) (*Taken, error) {
	received, first, err := m.open(ctx, status.Messages[0], progress)
	if err != nil {
		return nil, err
	}
	thread, err := m.verify(ctx, status, []Message{first})
	if err == nil {
		err = m.checkOffer(thread, from)
	}
	if err != nil {
		received.Close()
		return nil, err
	}
	return &Taken{Thread: thread, Task: received}, nil
}

// checkOffer refuses a sound thread that this worker should not have been given.
func (m *Mailbox) checkOffer(thread *Thread, from []string) error {
	first, opening := thread.Messages[0], thread.Messages[thread.RoundStart()]
	finished, err := m.hasFinished(thread)
	switch {
	case err != nil:
		return err
	case first.To != m.Name():
		return refuse(handoff.CauseWrongAgent, "the task is meant for %s, not for %s", first.To, m.Name())
	case len(from) > 0 && !slices.Contains(from, first.From):
		return refuse(handoff.CauseUntrustedSigner, "the task is from %s, whose tasks you did not ask for", first.From)
	case finished || thread.HasResult():
		return refuse(CauseReplayed, "the daemon delivered a task again that has already been finished")
	}
	age := handoff.Policy{MaxAge: m.settings.Reader.MaxAge}
	return age.Enforce(handoff.Envelope{}, &handoff.Signature{SignedAt: opening.SignedAt}, time.Now())
}

// TurnDown gives up a claim because of err, and returns err with what became of the task.
func (m *Mailbox) TurnDown(ctx context.Context, claim Claim, err error) error {
	action, outcome := pad.ActRelease, "it waits again"
	// These causes lie in this worker's own trust, which the user may be about to change.
	curable := []handoff.Cause{CauseKeyChanged, handoff.CauseUntrustedSigner}
	switch fault := Classify(err); {
	case fault.Kind == Unverified && slices.Contains(curable, handoff.Cause(fault.Cause)),
		errors.Is(err, ErrBaseMissing):
		action, outcome = pad.ActDefer, "it waits behind the others, and the third refusal fails it"
	case fault.Kind == Unverified, errors.Is(err, handoff.ErrNoKey), client.ReasonOf(err) == pad.PadPurged:
		action, outcome = pad.ActRefuse, "it is now marked as failed"
	}
	if m.giveUp(ctx, claim, action) != nil {
		outcome = "it waits again once its lease lapses"
	}
	return fmt.Errorf("task %s was not taken, and %s: %w", pad.ShortID(claim.PadID), outcome, err)
}

// Release gives a task back to the front of the inbox, as when it could not be saved.
func (m *Mailbox) Release(ctx context.Context, claim Claim) error {
	return m.giveUp(ctx, claim, pad.ActRelease)
}

// giveUp also works after ctx has ended, so that an interrupted worker holds nothing.
func (m *Mailbox) giveUp(ctx context.Context, claim Claim, action pad.Action) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	_, err := m.daemon.Act(ctx, claim.PadID, action, pad.ActionRequest{Claim: claim.Number})
	return err
}

// Renew starts a claim's lease again. It fails if another worker has the task, or if the task has ended.
func (m *Mailbox) Renew(ctx context.Context, claim Claim) error {
	_, err := m.daemon.Act(ctx, claim.PadID, pad.ActRenew, pad.ActionRequest{Claim: claim.Number})
	return err
}

// Keep renews a claim in the background, three times in each lease, until stop is called or the claim is lost.
func (m *Mailbox) Keep(ctx context.Context, claim Claim) (stop func()) {
	return m.KeepWhen(ctx, claim, func(context.Context) bool { return true })
}

// KeepWhen is [Mailbox.Keep] for a worker that may fall silent. Before each renewal it calls alive,
// which may block until there is a sign of life, and which reports false if its context ends first.
func (m *Mailbox) KeepWhen(ctx context.Context, claim Claim, alive func(context.Context) bool) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for pause.For(ctx, time.Duration(max(claim.LeaseSeconds, 1))*time.Second/3) && alive(ctx) {
			if err := m.Renew(ctx, claim); err != nil && !mayPass(err) {
				return
			}
		}
	}()
	return func() {
		cancel()
		<-stopped
	}
}
