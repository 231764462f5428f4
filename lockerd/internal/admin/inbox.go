package admin

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/pad"
)

// eachTask visits every task and its thread, within the snapshot that they were read from.
func eachTask(
	ctx context.Context, backend store.Store, visit func(store.Reader, store.Task, []store.Message) error,
) error {
	for after, more := "", true; more; {
		err := backend.View(ctx, func(r store.Reader) error {
			tasks, err := r.Inbox().Tasks(after, padsPerView)
			more = len(tasks) == padsPerView
			for _, t := range tasks {
				thread, err := r.Inbox().Messages(t.PadID, math.MaxInt32)
				if err != nil {
					return err
				}
				if err := visit(r, t, thread); err != nil {
					return err
				}
				after = t.PadID
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// auditInbox recomputes what each member has stored, and compares each task with its pads.
func (r *CheckReport) auditInbox(ctx context.Context, backend store.Store) error {
	err := backend.View(ctx, func(reader store.Reader) error {
		members, err := reader.Inbox().Members()
		for _, m := range members {
			pads, bytes, err := reader.Usage(m.ID)
			if err != nil {
				return err
			}
			if pads != m.Pads || bytes != m.Bytes {
				r.Problems = append(r.Problems, StoreProblem{Member: m.Name, Detail: fmt.Sprintf(
					"it is charged for %d pads and %d bytes, and has %d and %d", m.Pads, m.Bytes, pads, bytes)})
			}
			if m.RemovedAt == 0 {
				r.Members++
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	return eachTask(ctx, backend, r.auditTask)
}

func (r *CheckReport) auditTask(reader store.Reader, t store.Task, thread []store.Message) error {
	r.Tasks++
	report := func(format string, args ...any) {
		r.Problems = append(r.Problems, StoreProblem{PadID: t.PadID, Detail: fmt.Sprintf(format, args...)})
	}
	for _, id := range []int64{t.Sender, t.Addressee} {
		if _, err := reader.Inbox().LockMember(id); errors.Is(err, store.ErrNotFound) {
			report("its task names a member that is not on record")
		} else if err != nil {
			return err
		}
	}
	if len(thread) != t.MessageCount {
		report("its task has %d messages, not %d", len(thread), t.MessageCount)
	}
	for _, message := range thread {
		p, err := reader.Pad(message.PadID)
		switch gone := errors.Is(err, store.ErrNotFound) || p.State == pad.Purged; {
		case gone && message.Seq == 0:
			report("the pad is gone, and its task is not")
		case gone: // An operator may purge a later message.
		case err != nil:
			return err
		case p.Head != message.Head || p.Bytes != message.TotalBytes:
			report("message %d of its task does not match pad %s", message.Seq, p.ID)
		}
	}
	return nil
}

// addMembers copies members and invitations. It must end before any pad is added, since the
// target charges each pad to its member.
func (im *importer) addMembers(source store.Reader) error {
	members, err := source.Inbox().Members()
	if err != nil {
		return err
	}
	for _, m := range members {
		var isNew bool
		err := im.target.Update(im.ctx, func(r store.Reader) (change store.Change, err error) {
			_, err = r.Inbox().LockMember(m.ID)
			isNew = errors.Is(err, store.ErrNotFound)
			if !isNew {
				return change, err
			}
			if m.RemovedAt == 0 && nameInUse(r, m.Name) {
				return change, fmt.Errorf("the store has another member named %s; remove one of the two with "+
					"'lockerd members remove', then import again", m.Name)
			}
			return store.Change{Inbox: store.InboxChange{Member: &m}}, nil
		})
		if err != nil {
			return err
		} else if isNew && m.RemovedAt == 0 {
			im.count(&im.result.Members)
		}
	}
	invitations, err := source.Inbox().Invitations()
	for i := 0; err == nil && i < len(invitations); i++ {
		err = im.addInvitation(invitations[i])
	}
	return err
}

// nameInUse leaves a failed read to the store, which then fails the whole Update.
func nameInUse(r store.Reader, name string) bool {
	holder, err := r.Inbox().MemberNamed(name)
	return err == nil && holder.RemovedAt == 0
}

func (im *importer) addInvitation(invitation store.Invitation) error {
	return im.target.Update(im.ctx, func(r store.Reader) (store.Change, error) {
		_, err := r.Inbox().LockInvitation(invitation.Name)
		if !errors.Is(err, store.ErrNotFound) {
			return store.Change{}, err
		} else if nameInUse(r, invitation.Name) {
			return store.Change{}, nil
		}
		return store.Change{Inbox: store.InboxChange{Invitation: &invitation}}, nil
	})
}

// addTask copies a task with its thread, unless the target has it or has deleted it.
func (im *importer) addTask(t store.Task, thread []store.Message) error {
	var isNew bool
	err := im.target.Update(im.ctx, func(r store.Reader) (change store.Change, err error) {
		isNew = false
		if p, err := r.Pad(t.PadID); err != nil || p.State == pad.Purged {
			return change, err
		}
		if _, err := r.Inbox().Task(t.PadID); !errors.Is(err, store.ErrNotFound) {
			return change, err
		}
		isNew = true
		return store.Change{Inbox: store.InboxChange{NewTask: &t, Messages: thread}}, nil
	})
	if err != nil {
		return fmt.Errorf("import task %s: %w", t.PadID, err)
	} else if isNew {
		im.count(&im.result.Tasks)
	}
	return nil
}
