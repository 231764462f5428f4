package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/internal/phrase"
	"github.com/padlock-kit/padlock/pad"
)

const (
	// maxListedFetch is the largest pad that is fetched only to show its task's id in a list.
	maxListedFetch  = 32 << 20
	parallelFetches = 8
	// minPadPrefix keeps a short id from being taken for the start of a pad's id.
	minPadPrefix = 4
)

// Errors of naming a task.
var (
	ErrNoSuchTask = errors.New("there is no such task")
	ErrAmbiguous  = errors.New("more than one task fits")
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
	// More says that there are more than the [pad.MaxListedTasks] that a list holds.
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

// Find returns the one task that name means: by its id, or by the start of its pad's id.
// Unless role is empty, tasks in which the member has that role are preferred.
func (m *Mailbox) Find(ctx context.Context, name string, role pad.Role) (Summary, error) {
	name = strings.TrimSpace(name)
	found, err := m.candidates(ctx, name)
	if err != nil {
		return Summary{}, err
	}
	found = prefer(found, func(s Summary) bool { return s.TaskID == name })
	found = prefer(found, func(s Summary) bool {
		return role == pad.AsSender && s.From == m.Name() || role == pad.AsWorker && s.To == m.Name()
	})
	found = prefer(found, func(s Summary) bool { return s.State != pad.TaskCancelled })
	found = prefer(found, func(s Summary) bool {
		return role != pad.AsSender && s.State == pad.TaskTaken && m.ClaimOn(s.PadID).Number == s.status.Claim
	})
	switch len(found) {
	case 0:
		return Summary{}, fmt.Errorf("%w: %s has sent or received none called %.80q", ErrNoSuchTask, m.Name(), name)
	case 1:
		return found[0], nil
	}
	choices := make([]string, len(found))
	for i, s := range found {
		choices[i] = fmt.Sprintf("%s (%s to %s, %s, sent %s)",
			pad.ShortID(s.PadID), s.From, s.To, s.State, phrase.Time(s.CreatedAt))
	}
	return Summary{}, fmt.Errorf("%w %.80q; name one by its pad: %s", ErrAmbiguous, name, phrase.List(choices))
}

// FindThread is [Mailbox.Find] followed by [Mailbox.Thread].
func (m *Mailbox) FindThread(ctx context.Context, name string, role pad.Role) (*Thread, error) {
	found, err := m.Find(ctx, name, role)
	if err != nil {
		return nil, err
	}
	thread, err := m.Thread(ctx, found.PadID)
	if err == nil && found.TaskID != "" && thread.Messages[0].Head != found.status.Messages[0].Head {
		return nil, refuse(CauseBrokenThread, "the daemon swapped the task between two requests")
	}
	return thread, err
}

// prefer narrows the tasks to those that fit, unless none does.
func prefer(tasks []Summary, fits func(Summary) bool) []Summary {
	if !slices.ContainsFunc(tasks, fits) {
		return tasks
	}
	return slices.DeleteFunc(tasks, func(s Summary) bool { return !fits(s) })
}

// candidates searches the newest tasks, and the older ones that this state folder knows by that name.
func (m *Mailbox) candidates(ctx context.Context, name string) ([]Summary, error) {
	listed, err := m.daemon.Tasks(ctx, pad.ViewAll, "", 0)
	if err != nil {
		return nil, err
	}
	older, err := m.nameLog(name).Records()
	if err != nil {
		return nil, err
	}
	if listed.More && pad.IsID(name) {
		older = append(older, name)
	}
	tasks := listed.Tasks
	for _, padID := range older {
		if slices.ContainsFunc(tasks, func(t pad.Task) bool { return t.PadID == padID }) {
			continue
		}
		status, err := m.daemon.Task(ctx, padID, "", 0)
		if err == nil {
			tasks = append(tasks, status)
		} else if client.ReasonOf(err) != pad.UnknownTask {
			return nil, err
		}
	}
	summaries, err := m.identify(ctx, tasks, pad.LargestMaxPadBytes)
	return slices.DeleteFunc(summaries, func(s Summary) bool {
		return s.TaskID != name && (len(name) < minPadPrefix || !strings.HasPrefix(s.PadID, strings.ToLower(name)))
	}), err
}
