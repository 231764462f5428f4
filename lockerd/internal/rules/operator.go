package rules

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/pad"
)

// The functions in this file manage members for the operator. They need only a store, so they
// work whether or not a daemon runs.

// Invite returns the secret of a new invitation, which replaces any earlier one for the name.
// A quota of zero stands for the daemon's default.
func Invite(
	ctx context.Context, backend store.Store, name string, quotaBytes int64, expires time.Time,
) (string, error) {
	secret := pad.NewSecret()
	return secret, backend.Update(ctx, func(r store.Reader) (change store.Change, err error) {
		change.Inbox.Invitation = &store.Invitation{
			Name: name, Secret: pad.DigestOf(secret), ExpiresAt: expires.Unix(), QuotaBytes: quotaBytes,
		}
		return change, checkVacancy(r.Inbox(), name)
	})
}

// SetQuota changes a member's quota. Zero stands for the daemon's default.
func SetQuota(ctx context.Context, backend store.Store, name string, quotaBytes int64) error {
	if _, err := pad.ParseName(name); err != nil {
		return err
	}
	return backend.Update(ctx, func(r store.Reader) (store.Change, error) {
		member, err := presentMember(r.Inbox(), name)
		if err == nil {
			member, err = r.Inbox().LockMember(member.ID)
		}
		member.QuotaBytes = quotaBytes
		return store.Change{Inbox: store.InboxChange{Member: &member}}, err
	})
}

// RemoveMember ends the access of the member that has a name, or withdraws the name's invitation.
// It then ends the member's open tasks: those that it sent are cancelled, and those that it was
// given fail. It is safe to run again.
func RemoveMember(ctx context.Context, backend store.Store, name string, now time.Time) (ended int, err error) {
	if name, err = pad.ParseName(name); err != nil {
		return 0, err
	}
	var member store.Member
	err = backend.Update(ctx, func(r store.Reader) (change store.Change, err error) {
		_, uninvited := r.Inbox().LockInvitation(name)
		change.Inbox.Invitation = &store.Invitation{Name: name}
		if _, err := r.Inbox().MemberNamed(name); errors.Is(err, store.ErrNotFound) && uninvited == nil {
			return change, nil
		}
		if member, err = memberNamed(r.Inbox(), name); err == nil {
			member, err = r.Inbox().LockMember(member.ID)
		}
		member.RemovedAt = cmp.Or(member.RemovedAt, now.Unix())
		change.Inbox.Member, change.Inbox.Notices = &member, []string{inboxTopic(member.ID), listTopic(member.ID)}
		return change, err
	})
	if err != nil || member.ID == 0 {
		return 0, err
	}
	if err := awaitDeliveries(ctx, backend); err != nil {
		return 0, err
	}
	return endTasksOf(ctx, backend, member.ID, now)
}

// awaitDeliveries returns once the deliveries in progress have ended, since one of them may still
// add a task for a member that has just been removed. Each delivery holds its sender's lock.
func awaitDeliveries(ctx context.Context, backend store.Store) error {
	var members []store.Member
	err := backend.View(ctx, func(r store.Reader) (err error) {
		members, err = r.Inbox().Members()
		return err
	})
	for _, sender := range members {
		if err == nil && sender.RemovedAt == 0 {
			err = backend.Update(ctx, func(r store.Reader) (store.Change, error) {
				_, err := r.Inbox().LockMember(sender.ID)
				return store.Change{}, err
			})
		}
	}
	return err
}

func endTasksOf(ctx context.Context, backend store.Store, member int64, now time.Time) (ended int, _ error) {
	for {
		var tasks []store.Task
		err := backend.Update(ctx, func(r store.Reader) (_ store.Change, err error) {
			tasks, err = r.Inbox().OpenTasks(member, tasksPerCommit)
			for i := range tasks {
				state := pad.TaskFailed
				if tasks[i].Sender == member {
					state = pad.TaskCancelled
				}
				end(&tasks[i], state, pad.EndedByRemoval)
			}
			return announce(now, tasks...), err
		})
		if err != nil || len(tasks) == 0 {
			return ended, err
		}
		ended += len(tasks)
	}
}
