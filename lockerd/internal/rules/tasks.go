package rules

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/pad"
)

// describeTask returns a task as a member may see it, with up to so many of its messages.
func describeTask(r store.InboxReader, member int64, t store.Task, messages int) (pad.Task, error) {
	described := pad.Task{
		PadID: t.PadID, From: t.From, To: t.To, State: t.State, Ending: t.Ending, Closed: t.Closed, Claim: t.Claim,
		Lapses: t.Lapses, MessageCount: t.MessageCount, Version: t.Version, CreatedAt: t.CreatedMicros / 1e6,
		UpdatedAt:    t.UpdatedAt,
		SenderUnread: t.SenderUnread && t.Sender == member, WorkerUnread: t.WorkerUnread && t.Addressee == member,
	}
	if t.State == pad.TaskTaken || hasResult(t) {
		described.Holder = t.Holder
	}
	if t.State == pad.TaskTaken {
		described.LeaseSeconds, described.LeaseExpiresAt = t.LeaseSeconds, (t.LeaseEndMillis+999)/1000
	}
	thread, err := r.Messages(t.PadID, messages)
	for _, message := range thread {
		described.Messages = append(described.Messages, message.Message)
	}
	return described, err
}

// Task returns one of a member's tasks with its thread. It waits up to waitMillis for the
// task to end, or to have news for this role.
func (s *Service) Task(
	ctx context.Context, token pad.Digest, padID string, role pad.Role, waitMillis int64,
) (described pad.Task, err error) {
	if role != "" && role != pad.AsSender && role != pad.AsWorker {
		return described, Refuse(pad.InvalidField, "role must be sender or worker")
	}
	topic := func(int64) string { return padID }
	err = s.hold(ctx, token, waitMillis, watch{topic: topic}, func() (bool, error) {
		err := s.asMember(ctx, token, func(r store.InboxReader, me store.Member) error {
			t, err := ownTask(r, me.ID, padID, "")
			if err == nil {
				described, err = describeTask(r, me.ID, t, pad.MaxThreadMessages)
			}
			return err
		})
		news := described.Unread(role) || role == "" && (described.SenderUnread || described.WorkerUnread)
		return news || described.State.Ended(), err
	})
	return described, err
}

// Tasks lists a member's tasks, oldest first. While the list still has this stamp, it waits
// up to waitMillis for a change.
func (s *Service) Tasks(
	ctx context.Context, token pad.Digest, view pad.TaskView, stamp string, waitMillis int64,
) (list pad.TaskList, err error) {
	if view != pad.ViewAll && view != pad.ViewInbox {
		return list, Refuse(pad.InvalidField, "view must be all or inbox")
	}
	err = s.hold(ctx, token, waitMillis, watch{topic: listTopic}, func() (bool, error) {
		err := s.asMember(ctx, token, func(r store.InboxReader, me store.Member) (err error) {
			list, err = listTasks(r, me.ID, view)
			return err
		})
		return list.Stamp != stamp, err
	})
	return list, err
}

func listTasks(r store.InboxReader, member int64, view pad.TaskView) (pad.TaskList, error) {
	find := r.NewestTasks
	if view == pad.ViewInbox {
		find = r.InboxTasks
	}
	tasks, err := find(member, pad.MaxListedTasks+1)
	if err != nil {
		return pad.TaskList{}, err
	}
	tasks = oldestFirst(tasks)
	list := pad.TaskList{Tasks: []pad.Task{}, More: len(tasks) > pad.MaxListedTasks}
	if list.More && view == pad.ViewInbox {
		tasks = tasks[:pad.MaxListedTasks]
	} else if list.More {
		// However old it is, a task that is open or has news must not drop out of sight.
		open, openErr := r.OpenTasks(member, pad.MaxListedOlder)
		news, newsErr := r.InboxTasks(member, pad.MaxListedOlder)
		if err := errors.Join(openErr, newsErr); err != nil {
			return list, err
		}
		tasks = oldestFirst(slices.Concat(open, news, tasks[len(tasks)-pad.MaxListedTasks:]))
	}
	stamp := sha256.New()
	for _, t := range tasks {
		described, err := describeTask(r, member, t, 1)
		if err != nil {
			return list, err
		}
		list.Tasks = append(list.Tasks, described)
		fmt.Fprintln(stamp, t.PadID, t.Version)
	}
	list.Stamp = fmt.Sprintf("%.8x", stamp.Sum(nil))
	return list, nil
}

// oldestFirst also drops repeats.
func oldestFirst(tasks []store.Task) []store.Task {
	slices.SortFunc(tasks, func(a, b store.Task) int {
		return cmp.Or(cmp.Compare(a.CreatedMicros, b.CreatedMicros), cmp.Compare(a.PadID, b.PadID))
	})
	return slices.Compact(tasks)
}

// InboxStats describes the members and tasks of a daemon.
type InboxStats struct{ Members, Waiting, Taken, HeldRequests int64 }

// InboxStats counts members and open tasks, in time that grows with the open tasks alone.
func (s *Service) InboxStats(ctx context.Context) (stats InboxStats, err error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	stats.HeldRequests = s.waiters.count()
	err = s.store.View(ctx, func(r store.Reader) error {
		members, err := r.Inbox().MemberCount()
		if err == nil {
			stats.Members = int64(members)
			stats.Waiting, stats.Taken, err = r.Inbox().TaskCounts()
		}
		return err
	})
	return stats, err
}
