package task

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/pad"
)

// threadKey is the key under which the envelope of a delivered pad holds its [place].
const threadKey = "padlock_thread"

// place ties a pad to its thread, under its writer's signature. It names other pads by their
// signed heads, which a daemon cannot change by encrypting a pad or rewording its signature.
type place struct {
	Kind pad.MessageKind `json:"kind"`
	Role pad.Role        `json:"role"`
	// Task and Previous name the thread's first message and the one before this one.
	Task     pad.Hash `json:"task,omitzero"`
	Previous pad.Hash `json:"previous,omitzero"`
	// The fields below are those of a thread's first message. Nonce keeps two tasks with
	// the same content apart, and ToKey is the fingerprint of the addressee's key.
	Nonce string `json:"nonce,omitempty"`
	ToKey string `json:"to_key,omitempty"`
	// Recipients are the further keys to which the whole thread is encrypted.
	Recipients []string `json:"recipients,omitempty"`
}

// Message is what the signature of one pad proves. It holds none of the pad's content.
type Message struct {
	PadID string   `json:"pad_id"`
	Head  pad.Hash `json:"head_hash"`
	// SignedHead is the head that the signature covers. That of a thread's first message is the task's identity.
	SignedHead  pad.Hash  `json:"signed_head"`
	TaskID      string    `json:"task_id"`
	From        string    `json:"from"`
	To          string    `json:"to"`
	Fingerprint string    `json:"fingerprint"`
	SignedAt    time.Time `json:"signed_at"`
	Encrypted   bool      `json:"encrypted"`
	TotalBytes  int64     `json:"total_bytes"`
	place
}

// Thread is a task whose messages have been verified as one chain.
type Thread struct {
	// Status is the daemon's word. Its names and its thread agree with the signatures,
	// and a result has been signed if it says that the task is done.
	Status pad.Task
	// Messages starts with the task itself.
	Messages []Message
}

// ID returns the task's id, as its sender signed it.
func (t *Thread) ID() string { return t.Messages[0].TaskID }

// Round counts the times that the task was given: once, and once more for each request for changes.
func (t *Thread) Round() (round int) {
	for _, message := range t.Messages {
		if message.Kind.StartsRound() {
			round++
		}
	}
	return round
}

// RoundStart returns the index of the message that began the current round.
func (t *Thread) RoundStart() int {
	return t.last(func(m Message) bool { return m.Kind.StartsRound() })
}

// LastResult returns the index of the newest result of any round, or -1.
func (t *Thread) LastResult() int { return t.last(func(m Message) bool { return m.Kind.IsResult() }) }

// HasResult reports whether the current round has a result.
func (t *Thread) HasResult() bool { return t.LastResult() > t.RoundStart() }

// LastFromOther returns the index of the newest message that the side other than role wrote, or -1.
func (t *Thread) LastFromOther(role pad.Role) int {
	return t.last(func(m Message) bool { return m.Role != role })
}

func (t *Thread) last(matches func(Message) bool) int {
	for i, message := range slices.Backward(t.Messages) {
		if matches(message) {
			return i
		}
	}
	return -1
}

// Thread fetches a task and verifies its thread. It reads only the pads that this state
// folder has not verified before.
func (m *Mailbox) Thread(ctx context.Context, padID string) (*Thread, error) {
	status, err := m.daemon.Task(ctx, padID, "", 0)
	if err != nil {
		return nil, err
	}
	return m.verify(ctx, status, nil)
}

// verify checks a task's thread. If opened is not nil, it holds pads that the caller has opened already.
func (m *Mailbox) verify(ctx context.Context, status pad.Task, opened []Message) (*Thread, error) {
	known, err := m.remembered(status.PadID)
	if err != nil {
		return nil, err
	}
	var identity pad.Hash // It stays zero if this state folder has not met the task.
	for _, message := range known {
		if message.Kind == pad.KindTask {
			identity = message.SignedHead
		}
	}
	for _, message := range opened {
		known[message.Head] = message
	}
	thread := &Thread{Status: status}
	for _, listed := range status.Messages {
		message, verified := known[listed.Head]
		if !verified {
			received, read, err := m.open(ctx, listed, nil)
			if err != nil {
				return nil, err
			}
			message = read
			received.Close()
		}
		message.PadID = listed.PadID
		if err := m.extend(thread, message, listed); err != nil {
			return nil, err
		}
		if identity != (pad.Hash{}) && thread.Messages[0].SignedHead != identity {
			return nil, refuse(CauseBrokenThread, "the daemon has swapped the task for another since you last saw it")
		}
		if !verified || slices.ContainsFunc(opened, func(o Message) bool { return o.Head == message.Head }) {
			m.remember(status.PadID, message)
		}
	}
	if err := thread.checkState(); err != nil {
		return nil, err
	}
	return thread, nil
}

// extend adds a message to a thread, if that is where its writer put it.
func (m *Mailbox) extend(thread *Thread, message Message, listed pad.Message) error {
	status, seq := thread.Status, len(thread.Messages)
	from, to := status.From, status.To
	if message.Role == pad.AsWorker {
		from, to = to, from
	}
	switch {
	case message.From != m.Name() && message.To != m.Name():
		return refuse(handoff.CauseWrongAgent, "the pad is meant for %s, not for %s", message.To, m.Name())
	case message.From != from || message.To != to:
		return refuse(CauseBrokenThread, "the daemon says that message %d went from %s to %s, "+
			"but it was signed by %s for %s", seq, from, to, message.From, message.To)
	case message.Kind != listed.Kind || message.Role != listed.Role || (message.Kind == pad.KindTask) != (seq == 0):
		return refuse(CauseBrokenThread, "message %d is not the kind of message that the daemon says", seq)
	case seq == 0 && message.To == m.Name() && message.ToKey != m.Self().Fingerprint:
		return refuse(handoff.CauseWrongAgent, "the task is meant for another member called %s, with another key", to)
	case seq > 0 && (message.Task != thread.Messages[0].SignedHead || message.TaskID != thread.ID()):
		return refuse(CauseBrokenThread, "message %d belongs to another task", seq)
	case seq > 0 && message.Previous != thread.Messages[seq-1].SignedHead:
		return refuse(CauseBrokenThread,
			"message %d does not follow the one before it: a message was dropped, added or moved", seq)
	}
	thread.Messages = append(thread.Messages, message)
	return nil
}

// checkState refuses a state that the signed messages contradict.
func (t *Thread) checkState() error {
	succeeded := t.HasResult() && t.Messages[t.LastResult()].Kind == pad.KindDone
	if t.Status.State == pad.TaskDone && !succeeded {
		return refuse(CauseBrokenThread, "the daemon says that the task is done, but its worker has not signed that")
	}
	return nil
}

// Open fetches one message of a verified thread, and returns its content. The caller closes it.
func (m *Mailbox) Open(ctx context.Context, message Message, progress client.Progress) (*handoff.Received, error) {
	received, _, err := m.open(ctx, pad.Message{PadID: message.PadID, Head: message.Head}, progress)
	return received, err
}

// open reads a delivered pad, and checks that the member whom it names has signed it.
func (m *Mailbox) open(
	ctx context.Context, listed pad.Message, progress client.Progress,
) (*handoff.Received, Message, error) {
	verified, err := m.daemon.Read(ctx, listed.PadID,
		client.ReadOptions{AsMember: true, Head: &listed.Head, Progress: progress})
	if err != nil {
		return nil, Message{}, err
	}
	received, message, err := m.openSigned(ctx, verified)
	message.PadID, message.Head = listed.PadID, listed.Head
	return received, message, err
}

// openSigned opens a pad that a member wrote for a thread. It closes the pad on any error.
func (m *Mailbox) openSigned(
	ctx context.Context, verified *client.Verified,
) (_ *handoff.Received, _ Message, err error) {
	defer func() {
		if err != nil {
			_ = verified.Close() // Nothing in it is wanted.
		}
	}()
	policy, err := m.settings.Reader.Policy(m.settings.Prompt)
	if err != nil {
		return nil, Message{}, err
	}
	identity, err := m.me.Identity()
	if err != nil {
		return nil, Message{}, err
	}
	// The signer and the addressee are judged apart, since both sides' messages pass through here.
	received, err := handoff.Open(verified, "", handoff.Policy{Identities: append(policy.Identities, identity)})
	if err != nil {
		return nil, Message{}, err
	}
	message, err := messageOf(received)
	if err == nil {
		err = m.vouch(ctx, policy, message.From, received.Signature.Key, nil)
	}
	if err != nil {
		return nil, Message{}, err
	}
	received.Signature.Vouched, received.Signature.Principal = true, message.From
	return received, message, nil
}

// messageOf reads what a pad says of itself. The caller must still vouch for the signer.
func messageOf(received *handoff.Received) (Message, error) {
	signature, envelope := received.Signature, received.Envelope
	if signature == nil {
		return Message{}, refuse(handoff.CauseBadSignature, "the delivered pad is not signed")
	}
	message := Message{
		SignedHead: signature.Head, TaskID: envelope.TaskID, Fingerprint: signature.Fingerprint,
		SignedAt: signature.SignedAt, Encrypted: received.Encrypted, TotalBytes: received.Pad.Manifest().TotalBytes,
	}
	var fromErr, toErr error
	message.From, fromErr = pad.ParseName(envelope.FromAgent)
	message.To, toErr = pad.ParseName(envelope.ToAgent)
	placed := json.Unmarshal(envelope.Extra[threadKey], &message.place) == nil && message.Kind.AllowedFor(message.Role)
	if fromErr != nil || toErr != nil || !placed || checkTaskID(message.TaskID) != nil {
		return Message{}, refuse(CauseBrokenThread,
			"the pad was not written to be delivered from one member to another")
	}
	return message, nil
}
