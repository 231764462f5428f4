package pad

// FeatureInbox says that a daemon has members and delivers tasks.
const FeatureInbox Feature = "inbox"

// Limits and defaults of members and tasks.
const (
	MaxMembers = 1000
	// MaxWaitingTasks bounds the tasks that one sender has waiting in one inbox, so that
	// no sender can fill an inbox for the others.
	MaxWaitingTasks = 10_000
	// MaxThreadNotes is the length at which a thread takes no more notes. It takes results
	// and requests for changes until MaxThreadMessages, so that a long task can still end.
	MaxThreadNotes    = 500
	MaxThreadMessages = 512
	// MaxWaiters bounds the requests that one daemon holds for one member.
	MaxWaiters = 256
	// MaxLapses is the number of lapsed or refused claims that fails a round.
	MaxLapses      = 3
	MaxListedTasks = 500
	// MaxListedOlder bounds each kind of task that a list adds to the newest: those that are open, or have news.
	MaxListedOlder      = 100
	MaxTakeFromNames    = 32
	MaxWaitMillis       = 50_000
	DefaultLeaseSeconds = 3600
	MaxLeaseSeconds     = MaxTTLSeconds
)

// TaskState is where a task is in its life.
type TaskState string

// The states of a task.
const (
	TaskWaiting   TaskState = "waiting"
	TaskTaken     TaskState = "taken"
	TaskDone      TaskState = "done"
	TaskFailed    TaskState = "failed"
	TaskCancelled TaskState = "cancelled"
)

// Ended reports whether the task's round is over.
func (s TaskState) Ended() bool { return s == TaskDone || s == TaskFailed || s == TaskCancelled }

// Ending says what became of a task where no message says so.
type Ending string

// The endings of a task.
const (
	EndedByLapses  Ending = "lease_lapsed"   // Its claim lapsed for the third time.
	EndedByRefusal Ending = "refused"        // Its addressee checked it and found it wrong.
	EndedByRemoval Ending = "member_removed" // The operator removed its sender or its addressee.
	EndedByMerge   Ending = "merged"         // It is done, and its sender has taken the result's commits.
)

// Role is one of the two sides of a task. A member that sends a task to itself has both.
type Role string

// The roles in a task.
const (
	AsSender Role = "sender"
	AsWorker Role = "worker"
)

// MessageKind says what a message does to its task.
type MessageKind string

// The kinds of message.
const (
	KindTask   MessageKind = "task"   // It opens the thread.
	KindNote   MessageKind = "note"   // It is a question, an answer or progress, from either side.
	KindDone   MessageKind = "done"   // The worker ends the round with a success.
	KindFailed MessageKind = "failed" // The worker ends the round with a failure.
	KindReopen MessageKind = "reopen" // The sender asks for changes, which starts a round.
)

// IsResult reports whether the message ends a round.
func (k MessageKind) IsResult() bool { return k == KindDone || k == KindFailed }

// StartsRound reports whether the message gives a worker something to take.
func (k MessageKind) StartsRound() bool { return k == KindTask || k == KindReopen }

// AllowedFor reports whether that side of a task may write this kind of message.
func (k MessageKind) AllowedFor(role Role) bool {
	switch role {
	case AsSender:
		return k == KindNote || k.StartsRound()
	case AsWorker:
		return k == KindNote || k.IsResult()
	}
	return false
}

// Delivery, in a [DepositRequest], makes the pad a new task or a message of one, in the
// commit that stores the pad.
type Delivery struct {
	Kind MessageKind `json:"kind"`
	// To is the addressee of a new task. The fields below are for every other kind.
	To string `json:"to,omitempty"`
	// Task is the id of the thread's first pad.
	Task string `json:"task,omitempty"`
	Role Role   `json:"role,omitempty"`
	// After is the number of messages that the writer has seen. If the thread has
	// grown since, the deposit is refused, so a thread is always one chain.
	After int `json:"after,omitempty"`
	// Claim is the worker's fencing number, or zero if it holds no claim.
	Claim int64 `json:"claim,omitempty"`
}

// Task is what a daemon asserts about a task. Nothing in it is verified.
type Task struct {
	// PadID is that of the thread's first pad, by which a daemon knows the task.
	PadID  string    `json:"pad_id"`
	From   string    `json:"from"`
	To     string    `json:"to"`
	State  TaskState `json:"state"`
	Ending Ending    `json:"ending,omitempty"`
	// Closed says that the sender has merged or answered the result, which can then no longer be replaced.
	Closed bool `json:"closed,omitempty"`
	// Claim is the fencing number of the latest claim. Each take raises it.
	Claim        int64  `json:"claim"`
	Holder       string `json:"holder,omitempty"`
	LeaseSeconds int64  `json:"lease_seconds,omitempty"`
	// LeaseExpiresAt is set while the task is taken.
	LeaseExpiresAt int64 `json:"lease_expires_at,omitempty"`
	Lapses         int   `json:"lapses"`
	MessageCount   int   `json:"message_count"`
	// SenderUnread and WorkerUnread say that something has happened which that side has
	// not seen. A member is told only its own.
	SenderUnread bool `json:"sender_unread,omitempty"`
	WorkerUnread bool `json:"worker_unread,omitempty"`
	// Version grows with each change that either side would want to see.
	Version   int64 `json:"version"`
	CreatedAt int64 `json:"created_at"`
	UpdatedAt int64 `json:"updated_at"`
	// Messages is the thread, oldest first. A list of tasks holds only each one's first message.
	Messages []Message `json:"messages"`
}

// Unread reports whether that side has something to see.
func (t Task) Unread(role Role) bool {
	return role == AsSender && t.SenderUnread || role == AsWorker && t.WorkerUnread
}

// Message is a daemon's word on one pad of a thread.
type Message struct {
	PadID      string      `json:"pad_id"`
	Head       Hash        `json:"head_hash"`
	Kind       MessageKind `json:"kind"`
	Role       Role        `json:"role"`
	TotalBytes int64       `json:"total_bytes"`
	CreatedAt  int64       `json:"created_at"`
}

// TakeRequest is the body of POST /v1/inbox/take. A zero field takes its default.
type TakeRequest struct {
	LeaseSeconds int64 `json:"lease_seconds,omitempty"`
	// WaitMillis is how long the daemon may hold the request while the inbox is empty.
	WaitMillis int64 `json:"wait_ms,omitempty"`
	// From, unless it is empty, names the senders whose tasks may be taken.
	From []string `json:"from,omitempty"`
	// Holder tells this process from others that work under the same name. It must pass [IsID].
	Holder string `json:"holder,omitempty"`
}

// Taken answers a take. Task is nil if there was none.
type Taken struct {
	Task *Task `json:"task"`
}

// TaskView chooses the tasks that GET /v1/tasks lists.
type TaskView string

// The views of a member's tasks.
const (
	ViewAll   TaskView = "all"   // It lists the newest tasks, sent or received.
	ViewInbox TaskView = "inbox" // It lists the oldest tasks that wait for the member, or have news for it.
)

// TaskList answers GET /v1/tasks.
type TaskList struct {
	Tasks []Task `json:"tasks"`
	// More says that there are more tasks than the list may hold.
	More bool `json:"more"`
	// Stamp changes when the list does. A request that repeats it is held until then.
	Stamp string `json:"stamp"`
}

// Action is a change to a task that needs no message: POST /v1/tasks/{id}/{action}.
type Action string

// The actions on a task. Each is safe to repeat.
const (
	ActRenew   Action = "renew"   // The holder starts its lease again.
	ActRelease Action = "release" // The holder gives the task back, to the front of the inbox.
	ActDefer   Action = "defer"   // The holder cannot accept the task yet. That counts as a lapse.
	ActRefuse  Action = "refuse"  // The holder found the task wrong, which fails it.
	ActCancel  Action = "cancel"  // The sender withdraws the task.
	ActClose   Action = "close"   // The sender accepts the result.
	ActSeen    Action = "seen"    // Either side has read the thread.
)

// ActionRequest is the body of an [Action].
type ActionRequest struct {
	// Claim is the holder's fencing number.
	Claim int64 `json:"claim,omitempty"`
	// Role is the side that has seen the thread.
	Role Role `json:"role,omitempty"`
	// MessageCount is the length of the thread that was seen, or whose result is accepted.
	MessageCount int `json:"message_count,omitempty"`
}
