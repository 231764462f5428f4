package store

import (
	"context"

	"github.com/padlock-kit/padlock/pad"
)

// Member is one holder of a name. A member that is removed stays on record, so whoever
// takes the name later is another member, and inherits nothing.
type Member struct {
	// ID is random and positive, so it means the same in every store that imports it.
	ID    int64
	Token pad.Digest
	pad.Card
	JoinedAt  int64
	RemovedAt int64
	// QuotaBytes is the member's own quota, or zero for the daemon's default.
	QuotaBytes int64
	// Pads and Bytes count the member's pads that are not purged. The store keeps them.
	Pads, Bytes int64
}

// Invitation lets one member join under Name.
type Invitation struct {
	Name       string
	Secret     pad.Digest
	ExpiresAt  int64
	QuotaBytes int64
}

// Task is a delivered pad and the state of the work on it.
type Task struct {
	// PadID is that of the thread's first pad.
	PadID             string
	Sender, Addressee int64
	From, To          string
	// CreatedMicros orders the tasks of an inbox, among those with as many Deferrals.
	CreatedMicros int64
	Deferrals     int

	State  pad.TaskState
	Ending pad.Ending
	Closed bool
	// Claim is the latest fencing number. Claims up to RoundClaim belong to earlier rounds.
	Claim, RoundClaim int64
	// ClaimKey is the idempotency key of the take that made the claim. It is zero once the claim
	// has ended, which keeps its index small.
	ClaimKey       pad.Digest
	Holder         string
	LeaseSeconds   int64
	LeaseEndMillis int64
	Lapses         int

	MessageCount               int
	SenderUnread, WorkerUnread bool
	Version                    int64
	UpdatedAt                  int64
}

// Message places a pad in a task's thread.
type Message struct {
	Task string
	Seq  int
	pad.Message
}

// InboxReader reads members and tasks. In an Update, no other Update can change a task that
// it returns, nor a member or an invitation that a method named Lock returns.
type InboxReader interface {
	// MemberWithToken finds a member, removed or not.
	MemberWithToken(token pad.Digest) (Member, error)
	// MemberNamed finds the member that has a name or, failing that, the one that had it last.
	MemberNamed(name string) (Member, error)
	LockMember(id int64) (Member, error)
	// Members lists all members by name, removed ones included.
	Members() ([]Member, error)
	MemberCount() (int, error)
	LockInvitation(name string) (Invitation, error)
	Invitations() ([]Invitation, error)

	Task(padID string) (Task, error)
	// TaskClaimedWith finds the task of this addressee whose ClaimKey is key.
	TaskClaimedWith(addressee int64, key pad.Digest) (Task, error)
	// NextTask finds the first task that waits for addressee, from sender unless that is zero.
	// Racing Updates each get another task.
	NextTask(addressee, sender int64) (Task, error)
	// HasWaiting reports whether at least count tasks from sender wait for addressee.
	HasWaiting(addressee, sender int64, count int) (bool, error)
	// NewestTasks lists up to limit tasks that the member sent, and as many that it received.
	NewestTasks(member int64, limit int) ([]Task, error)
	// InboxTasks lists up to limit of each: tasks that wait for the member, tasks with news
	// for it as sender, and tasks with news for it as worker. A task may be listed twice.
	InboxTasks(member int64, limit int) ([]Task, error)
	// OpenTasks lists up to limit tasks, sent or received by the member, that have not ended: those that
	// are taken and then those that wait, each oldest first.
	OpenTasks(member int64, limit int) ([]Task, error)
	// LapsedTasks lists up to limit taken tasks with LeaseEndMillis <= nowMillis.
	LapsedTasks(nowMillis int64, limit int) ([]Task, error)
	// Tasks lists up to limit tasks whose PadID sorts after afterPadID, in that order.
	Tasks(afterPadID string, limit int) ([]Task, error)
	// TaskCounts counts the tasks that wait and those that are taken.
	TaskCounts() (waiting, taken int64, err error)

	// Messages lists the first limit messages of a task, in order.
	Messages(task string, limit int) ([]Message, error)
	// MessageIn finds the message that a pad holds.
	MessageIn(padID string) (Message, error)
}

// InboxChange is the part of a [Change] that concerns members and tasks.
type InboxChange struct {
	// Member is inserted with no pads. Of one that exists, RemovedAt and QuotaBytes are updated.
	// Removing a member also sets the write key of each of its pads to the zero digest.
	Member *Member
	// Invitation replaces any for its name. If its ExpiresAt is zero, it deletes that one instead.
	Invitation *Invitation
	// NewTask is inserted, and Tasks are updated.
	NewTask  *Task
	Tasks    []Task
	Messages []Message
	// DeleteTask names a task whose record and messages are deleted. Unless DeleteThreadAt is
	// zero, it becomes the DeleteAt of each of the thread's pads that is not purged.
	DeleteTask     string
	DeleteThreadAt int64
	// Notices reach every [Listener] once the change is committed.
	Notices []string
}

// Withdraws reports whether the change alters pads that it does not name, so that no copy
// of a pad may be trusted afterwards.
func (c InboxChange) Withdraws() bool {
	return c.Member != nil && c.Member.RemovedAt != 0 || c.DeleteThreadAt != 0
}

// Listener is a [Store] that several daemons share.
type Listener interface {
	// Listen passes on the notices of every committed change until ctx ends. It calls missed,
	// within seconds, whenever a notice may have been lost.
	Listen(ctx context.Context, heard func(notice string), missed func())
}
