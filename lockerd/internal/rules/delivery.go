package rules

import (
	"errors"
	"time"

	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/pad"
)

// errNoTask is also the answer about another's task, so that nobody learns of one.
var errNoTask = Refuse(pad.UnknownTask, "task not found")

// ownTask finds a task in which the member has this role or, if role is empty, either one.
func ownTask(r store.InboxReader, member int64, padID string, role pad.Role) (store.Task, error) {
	if !pad.IsID(padID) {
		return store.Task{}, errNoTask
	}
	t, err := r.Task(padID)
	sent, received := t.Sender == member, t.Addressee == member
	switch {
	case errors.Is(err, store.ErrNotFound), err == nil && !sent && !received:
		return t, errNoTask
	case err == nil && (role == pad.AsSender && !sent || role == pad.AsWorker && !received):
		return t, Refuse(pad.WrongRole, "only the task's %s can do that", role)
	}
	return t, err
}

// announce returns the change that stores altered tasks, and wakes whoever waits on them.
func announce(now time.Time, tasks ...store.Task) (change store.Change) {
	for _, t := range tasks {
		t.Version, t.UpdatedAt = t.Version+1, now.Unix()
		change.Inbox.Tasks = append(change.Inbox.Tasks, t)
		change.Inbox.Notices = append(change.Inbox.Notices, noticeOf(t))
	}
	return change
}

// end stops a task without a result, which is news to its sender and to any holder.
func end(t *store.Task, state pad.TaskState, ending pad.Ending) {
	t.SenderUnread, t.WorkerUnread = ending != "", t.State == pad.TaskTaken && state == pad.TaskCancelled
	t.State, t.Ending, t.ClaimKey = state, ending, pad.Digest{}
}

func checkDelivery(d *pad.Delivery, member int64) error {
	switch {
	case d == nil:
		return nil
	case member == 0:
		return Refuse(pad.BadMemberToken, "invalid member token: only a member can deliver a pad")
	case d.Kind != pad.KindTask && !d.Kind.AllowedFor(d.Role):
		return Refuse(pad.InvalidField, "invalid request body: a delivery is a task, a note, "+
			"a worker's done or failed, or a sender's reopen")
	}
	return nil
}

// deliver returns what a member's new pad changes among the tasks, and holds the member to its quota.
func (c *creation) deliver(r store.Reader) (store.InboxChange, error) {
	if c.order.Member == 0 {
		return store.InboxChange{}, nil
	}
	me, err := c.service.admitMember(r.Inbox(), c.order.Member, c.size())
	d, now := c.plan.delivery, c.service.settings.Now()
	if err != nil || d == nil {
		return store.InboxChange{}, err
	}
	message := store.Message{Task: c.padID, Message: pad.Message{
		PadID: c.padID, Head: c.plan.chain.Head, Kind: d.Kind, Role: pad.AsSender, TotalBytes: c.plan.chain.Bytes,
		CreatedAt: now.Unix(),
	}}
	if d.Kind == pad.KindTask {
		t, err := newTask(r.Inbox(), me, d.To, now)
		t.PadID = c.padID
		return store.InboxChange{NewTask: &t, Messages: []store.Message{message}, Notices: []string{noticeOf(t)}}, err
	}
	if c.plan.lifeSeconds != 0 {
		return store.InboxChange{}, Refuse(pad.InvalidField,
			"invalid request body: a message lasts as long as its task, so it takes no life_seconds")
	}
	t, err := ownTask(r.Inbox(), me.ID, d.Task, d.Role)
	if err != nil {
		return store.InboxChange{}, err
	}
	message.Task, message.Seq, message.Role = t.PadID, t.MessageCount, d.Role
	if err := addMessage(r.Inbox(), me, &t, *d, now); err != nil {
		return store.InboxChange{}, err
	}
	change := announce(now, t).Inbox
	change.Messages = []store.Message{message}
	return change, nil
}

func newTask(r store.InboxReader, sender store.Member, to string, now time.Time) (store.Task, error) {
	addressee, err := presentMember(r, to)
	if err != nil {
		return store.Task{}, err
	}
	return store.Task{
		Sender: sender.ID, Addressee: addressee.ID, From: sender.Name, To: addressee.Name, State: pad.TaskWaiting,
		CreatedMicros: now.UnixMicro(), UpdatedAt: now.Unix(), MessageCount: 1, Version: 1,
	}, checkRoom(r, addressee, sender)
}

func checkRoom(r store.InboxReader, addressee, sender store.Member) error {
	if sender.Pads < pad.MaxWaitingTasks {
		return nil // Each task is one of its sender's pads, so there is no need to count.
	}
	full, err := r.HasWaiting(addressee.ID, sender.ID, pad.MaxWaitingTasks)
	if full {
		return Refuse(pad.InboxFull, "%d of your tasks wait for %s already; let it take some, or cancel some",
			pad.MaxWaitingTasks, addressee.Name)
	}
	return err
}

// addMessage applies a message to its task, or refuses it.
func addMessage(r store.InboxReader, writer store.Member, t *store.Task, d pad.Delivery, now time.Time) (err error) {
	switch {
	case d.Kind == pad.KindReopen:
		err = reopen(r, writer, t)
	case d.Kind.IsResult():
		err = finish(t, d)
	case d.Role == pad.AsWorker && d.Claim != 0 && !t.State.Ended():
		err = renew(t, d.Claim, now)
	case d.Role == pad.AsSender && hasResult(*t):
		t.Closed = true // The sender has acted on the result, which now stands.
	}
	switch {
	case err != nil:
		return err
	case d.After != t.MessageCount:
		return Refuse(pad.ThreadMoved, "the thread has %d messages, and this one follows %d; read it again",
			t.MessageCount, d.After)
	case t.MessageCount >= threadLimit(d.Kind):
		return Refuse(pad.ThreadFull, "a thread holds %d messages, and then only the few that end it; "+
			"finish this task, and send a new one", pad.MaxThreadNotes)
	}
	t.MessageCount++
	if d.Role == pad.AsWorker {
		t.SenderUnread = true
	} else {
		// Whoever takes a waiting task reads all of its thread.
		t.WorkerUnread = t.State != pad.TaskWaiting
	}
	return nil
}

// threadLimit is the length at which a thread takes no more messages of a kind. A round starts
// only if its result will fit.
func threadLimit(kind pad.MessageKind) int {
	switch kind {
	case pad.KindNote:
		return pad.MaxThreadNotes
	case pad.KindReopen:
		return pad.MaxThreadMessages - 1
	}
	return pad.MaxThreadMessages
}

func hasResult(t store.Task) bool {
	return t.State == pad.TaskDone || t.State == pad.TaskFailed && t.Ending == ""
}

// finish ends the round with a result. A worker whose lease has lapsed may still finish, as
// long as nobody else holds the task or has finished it.
func finish(t *store.Task, d pad.Delivery) error {
	switch {
	case t.State.Ended() && !hasResult(*t) && t.Ending != pad.EndedByLapses:
		return Refuse(pad.TaskEnded, "the task is %s", t.State)
	case t.Closed:
		return Refuse(pad.TaskEnded, "the task's sender has already merged or answered its result; "+
			"ask it to reopen the task")
	case d.Claim < 0 || d.Claim > t.Claim:
		return Refuse(pad.ClaimLost, "the daemon has no record of your claim on the task; take it again")
	case d.Claim != 0 && d.Claim <= t.RoundClaim:
		return Refuse(pad.ClaimLost, "the task's sender has asked for changes since you took it; take it again")
	case t.State == pad.TaskTaken && d.Claim != t.Claim:
		return Refuse(pad.ClaimLost, "another worker has taken the task")
	case hasResult(*t) && d.Claim != t.Claim:
		return Refuse(pad.ClaimLost, "the task has its result, which only its latest holder can replace")
	}
	if d.Claim != t.Claim {
		// The result is not the latest holder's, so no claim may replace it.
		t.Claim, t.Holder = t.Claim+1, ""
	}
	t.State, t.Ending, t.WorkerUnread, t.ClaimKey = pad.TaskDone, "", false, pad.Digest{}
	if d.Kind == pad.KindFailed {
		t.State = pad.TaskFailed
	}
	return nil
}

// reopen starts a new round, in which no earlier claim counts.
func reopen(r store.InboxReader, sender store.Member, t *store.Task) error {
	if !t.State.Ended() {
		return Refuse(pad.TaskOpen, "the task is still %s; send a plain reply, or wait for its result", t.State)
	}
	addressee, err := presentMember(r, t.To)
	if err != nil {
		return err
	} else if addressee.ID != t.Addressee {
		return Refuse(pad.UnknownMember, "the %s that was given this task is no longer a member; send a new task", t.To)
	}
	t.State, t.Ending, t.Closed, t.SenderUnread = pad.TaskWaiting, "", false, false
	t.RoundClaim, t.Holder, t.Lapses, t.Deferrals = t.Claim, "", 0, 0
	return checkRoom(r, addressee, sender)
}

// mayRead refuses a member that is neither the sender nor the addressee of the pad's task.
func mayRead(r store.InboxReader, token pad.Digest, padID string) error {
	me, err := authenticate(r, token)
	if err != nil {
		return err
	}
	message, err := r.MessageIn(padID)
	if err == nil {
		_, err = ownTask(r, me.ID, message.Task, "")
	}
	if errors.Is(err, store.ErrNotFound) || errors.Is(err, errNoTask) {
		return errNoPad
	}
	return err
}

// forgetTask returns what purging a member's pad changes among the tasks: a task goes with its
// first pad. If its sender asked for that, the rest of the thread's pads are due as well.
func forgetTask(r store.InboxReader, padID string, bySender bool, now int64) (store.InboxChange, error) {
	t, err := r.Task(padID)
	if errors.Is(err, store.ErrNotFound) {
		return store.InboxChange{}, nil
	}
	change := store.InboxChange{DeleteTask: padID, Notices: []string{noticeOf(t)}}
	if bySender {
		change.DeleteThreadAt = now
	}
	return change, err
}

// checkDeletable refuses to let a member delete a later message, which would break its thread for both sides.
func checkDeletable(r store.InboxReader, padID string) error {
	message, err := r.MessageIn(padID)
	if err == nil && message.Seq > 0 {
		return Refuse(pad.PadInThread, "the pad is a message of a task, and goes when the sender deletes that task")
	} else if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	return err
}
