package rules

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/pad"
)

// tasksPerCommit bounds the tasks that upkeep changes at once.
const tasksPerCommit = 256

// Take claims the first task in a member's inbox, and waits for one as long as the request
// allows. A repeat with the same idempotency key gets the task that was claimed with it.
func (s *Service) Take(ctx context.Context, token pad.Digest, take pad.TakeRequest, key string) (pad.Taken, error) {
	take.LeaseSeconds = cmp.Or(take.LeaseSeconds, pad.DefaultLeaseSeconds)
	if err := cmp.Or(checkTake(take), checkIdempotencyKey(key)); err != nil {
		return pad.Taken{}, err
	}
	var taken pad.Taken
	err := s.hold(ctx, token, take.WaitMillis, watch{topic: inboxTopic, exhausts: len(take.From) == 0},
		func() (found bool, err error) {
			taken.Task, err = s.claim(ctx, token, take, key)
			return taken.Task != nil, err
		})
	return taken, err
}

func checkTake(take pad.TakeRequest) error {
	switch {
	case take.LeaseSeconds < 1 || take.LeaseSeconds > pad.MaxLeaseSeconds:
		return Refuse(pad.InvalidField, "invalid request body: lease_seconds must be from 1 to %d", pad.MaxLeaseSeconds)
	case len(take.From) > pad.MaxTakeFromNames:
		return Refuse(pad.InvalidField, "invalid request body: from holds at most %d names", pad.MaxTakeFromNames)
	case take.Holder != "" && !pad.IsID(take.Holder):
		return Refuse(pad.InvalidField, "invalid request body: holder is 1 to 128 letters, digits, '-' or '_'")
	}
	return nil
}

// claim returns nil if no task waits.
func (s *Service) claim(
	ctx context.Context, token pad.Digest, take pad.TakeRequest, key string,
) (claimed *pad.Task, err error) {
	var claimKey pad.Digest
	if key != "" {
		claimKey = pad.IdempotencyDigest(key)
	}
	err = s.update(ctx, func(reader store.Reader) (change store.Change, err error) {
		r := reader.Inbox()
		claimed = nil
		me, err := authenticate(r, token)
		if err != nil {
			return change, err
		}
		// The key is looked up second. If a racing repeat has just claimed the only task, the
		// search for a task waits for that claim, and the key then finds it.
		next, missing := nextTask(r, me.ID, take.From)
		t, err := r.TaskClaimedWith(me.ID, claimKey)
		switch {
		case err == nil:
		case !errors.Is(err, store.ErrNotFound):
			return change, err
		case errors.Is(missing, store.ErrNotFound):
			return change, nil
		case missing != nil:
			return change, missing
		case ctx.Err() != nil:
			return change, ctx.Err() // A client that has left would hold the task for a whole lease.
		default:
			now := s.settings.Now()
			next.State, next.WorkerUnread = pad.TaskTaken, false
			next.Claim, next.ClaimKey, next.Holder = next.Claim+1, claimKey, take.Holder
			next.LeaseSeconds, next.LeaseEndMillis = take.LeaseSeconds, now.UnixMilli()+1000*take.LeaseSeconds
			change = announce(now, next)
			t = change.Inbox.Tasks[0]
		}
		described, err := describeTask(r, me.ID, t, pad.MaxThreadMessages)
		claimed = &described
		return change, err
	})
	return claimed, err
}

// nextTask finds the first task that waits for a member, from one of these senders unless none is named.
func nextTask(r store.InboxReader, member int64, from []string) (first store.Task, err error) {
	if len(from) == 0 {
		return r.NextTask(member, 0)
	}
	missing := store.ErrNotFound
	for _, text := range from {
		name, err := parseName(text)
		if err != nil {
			return first, err
		}
		var t store.Task
		sender, err := r.MemberNamed(name)
		if err == nil {
			t, err = r.NextTask(member, sender.ID)
		}
		switch {
		case errors.Is(err, store.ErrNotFound):
		case err != nil:
			return first, err
		case missing != nil,
			cmp.Or(cmp.Compare(t.Deferrals, first.Deferrals), cmp.Compare(t.CreatedMicros, first.CreatedMicros)) < 0:
			first, missing = t, nil
		}
	}
	return first, missing
}

// renew starts a claim's lease again. It also revives a claim that has lapsed, if nobody has
// taken the task since.
func renew(t *store.Task, claim int64, now time.Time) error {
	switch {
	case t.State.Ended():
		return Refuse(pad.TaskEnded, "the task is %s", t.State)
	case claim != t.Claim || claim <= t.RoundClaim || t.LeaseSeconds == 0:
		return Refuse(pad.ClaimLost,
			"you no longer hold the task; another worker has taken it, or it waits to be taken")
	}
	t.State, t.LeaseEndMillis = pad.TaskTaken, now.UnixMilli()+1000*t.LeaseSeconds
	return nil
}

// lapse sends a taken task back to the inbox, or fails it if it has come back too often.
func lapse(t *store.Task, ending pad.Ending) {
	t.State, t.ClaimKey, t.Lapses, t.WorkerUnread = pad.TaskWaiting, pad.Digest{}, t.Lapses+1, false
	if t.Lapses >= pad.MaxLapses {
		end(t, pad.TaskFailed, ending)
	}
}

// Act changes a task in a way that needs no message.
func (s *Service) Act(
	ctx context.Context, token pad.Digest, padID string, action pad.Action, request pad.ActionRequest,
) (described pad.Task, err error) {
	role, known := map[pad.Action]pad.Role{
		pad.ActRenew: pad.AsWorker, pad.ActRelease: pad.AsWorker, pad.ActDefer: pad.AsWorker,
		pad.ActRefuse: pad.AsWorker, pad.ActCancel: pad.AsSender, pad.ActClose: pad.AsSender, pad.ActSeen: request.Role,
	}[action]
	if !known {
		return described, Refuse(pad.UnknownRoute, "Not Found")
	} else if role != pad.AsSender && role != pad.AsWorker {
		return described, Refuse(pad.InvalidField, "invalid request body: role must be sender or worker")
	}
	err = s.update(ctx, func(reader store.Reader) (change store.Change, err error) {
		r, now := reader.Inbox(), s.settings.Now()
		me, err := authenticate(r, token)
		if err != nil {
			return change, err
		}
		before, err := ownTask(r, me.ID, padID, role)
		t := before
		if err == nil {
			err = act(&t, action, request, now)
		}
		switch {
		case err != nil:
			return change, err
		case action == pad.ActRenew && before.State == pad.TaskTaken:
			change.Inbox.Tasks = []store.Task{t} // A longer lease is news to nobody.
		case t != before:
			change = announce(now, t)
			t = change.Inbox.Tasks[0]
		}
		described, err = describeTask(r, me.ID, t, 1)
		return change, err
	})
	return described, err
}

func act(t *store.Task, action pad.Action, request pad.ActionRequest, now time.Time) error {
	switch action {
	case pad.ActRenew:
		return renew(t, request.Claim, now)
	case pad.ActCancel:
		if t.State == pad.TaskDone || t.State == pad.TaskFailed {
			return Refuse(pad.TaskEnded, "the task is already %s", t.State)
		} else if t.State != pad.TaskCancelled {
			end(t, pad.TaskCancelled, "")
		}
	case pad.ActClose:
		if !hasResult(*t) || request.MessageCount != t.MessageCount {
			return Refuse(pad.ThreadMoved, "the task has changed since you read its result; read it again")
		}
		t.Closed, t.SenderUnread = true, false
		if t.State == pad.TaskDone {
			t.Ending = pad.EndedByMerge
		}
	case pad.ActSeen:
		if request.MessageCount == t.MessageCount {
			t.SenderUnread = t.SenderUnread && request.Role != pad.AsSender
			t.WorkerUnread = t.WorkerUnread && request.Role != pad.AsWorker
		}
	default:
		giveUp(t, action, request.Claim)
	}
	return nil
}

// giveUp ends a claim for good. A claim that is over already is left as it is.
func giveUp(t *store.Task, action pad.Action, claim int64) {
	if t.State != pad.TaskTaken || t.Claim != claim {
		return
	}
	t.LeaseSeconds, t.Holder = 0, ""
	switch action {
	case pad.ActRelease:
		t.State, t.ClaimKey = pad.TaskWaiting, pad.Digest{}
	case pad.ActDefer:
		t.Deferrals++
		lapse(t, pad.EndedByRefusal)
	default:
		end(t, pad.TaskFailed, pad.EndedByRefusal)
	}
}

// lapseClaims ends the claims whose leases have run out.
func (s *Service) lapseClaims(ctx context.Context, now time.Time) error {
	for {
		var overdue []store.Task
		err := s.store.View(ctx, func(r store.Reader) (err error) {
			overdue, err = r.Inbox().LapsedTasks(now.UnixMilli(), 1)
			return err
		})
		if err != nil || len(overdue) == 0 {
			return err
		}
		err = s.update(ctx, func(r store.Reader) (store.Change, error) {
			tasks, err := r.Inbox().LapsedTasks(now.UnixMilli(), tasksPerCommit)
			for i := range tasks {
				lapse(&tasks[i], pad.EndedByLapses)
			}
			return announce(now, tasks...), err
		})
		if err != nil {
			return err
		}
	}
}
