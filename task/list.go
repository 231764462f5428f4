package task

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/padlock-kit/padlock/pad"
)

const (
	// maxListedFetch is the largest pad that is fetched only to show its task's id in a list.
	maxListedFetch  = 32 << 20
	parallelFetches = 8
)

// Summary is one line of a list of tasks. TaskID is verified, and the rest is the daemon's word.
type Summary struct {
	// TaskID is empty if the task's pad is too large to fetch for a list, or if it has a problem.
	TaskID         string        `json:"task_id"`
	PadID          string        `json:"pad_id"`
	Role           pad.Role      `json:"role"`
	From           string        `json:"from"`
	To             string        `json:"to"`
	State          pad.TaskState `json:"state"`
	Ending         pad.Ending    `json:"ending,omitempty"`
	Unread         bool          `json:"unread"`
	Holder         string        `json:"holder,omitempty"`
	LeaseExpiresAt int64         `json:"lease_expires_at,omitempty"`
	Lapses         int           `json:"lapses,omitempty"`
	MessageCount   int           `json:"message_count"`
	CreatedAt      int64         `json:"created_at"`
	UpdatedAt      int64         `json:"updated_at"`
	// Problem is the cause for which the task's pad failed verification.
	Problem string `json:"problem,omitempty"`

	status pad.Task
}

// Summarize describes a verified thread.
func (m *Mailbox) Summarize(thread *Thread) Summary {
	summary := m.summarize(thread.Status)
	summary.TaskID = thread.ID()
	return summary
}

func (m *Mailbox) summarize(t pad.Task) Summary {
	return Summary{
		PadID: t.PadID, Role: m.RoleIn(t), From: t.From, To: t.To, State: t.State, Ending: t.Ending,
		Unread: t.SenderUnread || t.WorkerUnread, Holder: t.Holder, LeaseExpiresAt: t.LeaseExpiresAt, Lapses: t.Lapses,
		MessageCount: t.MessageCount, CreatedAt: t.CreatedAt, UpdatedAt: t.UpdatedAt, status: t,
	}
}

// List is a member's tasks.
type List struct {
	Tasks []Summary `json:"tasks"`
	// More says that there are over [pad.MaxListedTasks], so that some may be left out.
	More bool `json:"more"`
	// Stamp lets [Mailbox.AwaitChange] wait for this list to change.
	Stamp string `json:"-"`
}

// List returns the member's tasks: the newest that it sent or received, or those in its inbox.
func (m *Mailbox) List(ctx context.Context, view pad.TaskView) (List, error) {
	return m.AwaitChange(ctx, view, "", 0)
}

// AwaitChange returns a list once its stamp differs from this one. If wait runs out, the
// error is [ErrNothingYet].
func (m *Mailbox) AwaitChange(ctx context.Context, view pad.TaskView, stamp string, wait time.Duration) (List, error) {
	return m.awaitList(ctx, view, wait, func(list pad.TaskList) bool { return stamp == "" || list.Stamp != stamp })
}

// AwaitInbox returns the inbox once it holds something. If wait runs out, it returns the
// empty list with [ErrNothingYet].
func (m *Mailbox) AwaitInbox(ctx context.Context, wait time.Duration) (List, error) {
	return m.awaitList(ctx, pad.ViewInbox, wait, func(list pad.TaskList) bool { return len(list.Tasks) > 0 })
}

// AwaitNews returns all tasks once one has news for the member, or once every task has
// ended. If wait runs out, it returns them with [ErrNothingYet].
func (m *Mailbox) AwaitNews(ctx context.Context, wait time.Duration) (List, error) {
	return m.awaitList(ctx, pad.ViewAll, wait, func(list pad.TaskList) bool {
		news := slices.ContainsFunc(list.Tasks, func(t pad.Task) bool { return t.SenderUnread || t.WorkerUnread })
		open := slices.ContainsFunc(list.Tasks, func(t pad.Task) bool { return !t.State.Ended() })
		return news || !open && len(list.Tasks) > 0
	})
}

func (m *Mailbox) awaitList(
	ctx context.Context, view pad.TaskView, wait time.Duration, ready func(pad.TaskList) bool,
) (List, error) {
	var listed pad.TaskList
	waitErr := await(ctx, wait, func(hold time.Duration) (bool, error) {
		latest, err := m.daemon.Tasks(ctx, view, listed.Stamp, hold)
		if err == nil {
			listed = latest
		}
		return err == nil && ready(listed), err
	})
	if waitErr != nil && !errors.Is(waitErr, ErrNothingYet) {
		return List{}, waitErr
	}
	summaries, err := m.identify(ctx, listed.Tasks, maxListedFetch)
	return List{Tasks: summaries, More: listed.More, Stamp: listed.Stamp}, cmp.Or(err, waitErr)
}

// identify learns each task's id from its signed pad. It fetches a pad only once, and only up to maxBytes.
func (m *Mailbox) identify(ctx context.Context, tasks []pad.Task, maxBytes int64) ([]Summary, error) {
	summaries := make([]Summary, len(tasks))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelFetches)
	for i, status := range tasks {
		group.Go(func() error {
			summaries[i] = m.summarize(status)
			known, err := m.remembered(status.PadID)
			first := status.Messages[0]
			if _, verified := known[first.Head]; err != nil || !verified && first.TotalBytes > maxBytes {
				return err
			}
			// The rest of the thread is not listed, so the state cannot be checked against it.
			opening := pad.Task{PadID: status.PadID, From: status.From, To: status.To, Messages: status.Messages[:1]}
			thread, err := m.verify(ctx, opening, nil)
			switch {
			case err == nil:
				summaries[i].TaskID = thread.ID()
			case mayPass(err) || ctx.Err() != nil:
				return err
			default:
				summaries[i].Problem = Classify(err).Cause
			}
			return nil
		})
	}
	return summaries, group.Wait()
}
