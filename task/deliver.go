package task

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/keys"
	"github.com/padlock-kit/padlock/internal/phrase"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task/internal/member"
)

const (
	maxTaskIDBytes = 200
	// maxPostAttempts bounds how often a message is signed again because another got in first.
	maxPostAttempts = 32
)

// NewID makes up the id of a task whose sender gave none.
func NewID() string { return "task-" + strings.ToLower(rand.Text()[:6]) }

func checkTaskID(id string) error {
	if len(id) > maxTaskIDBytes || strings.ContainsFunc(id, unicode.IsControl) {
		return fmt.Errorf("a task's id is one line of at most %d bytes; put the rest in its text", maxTaskIDBytes)
	}
	return nil
}

// Address makes a spec one that can be delivered: from this member, and with an id. Like [Spec.Resolve],
// it may be called early.
func (m *Mailbox) Address(spec *Spec) (err error) {
	if spec.ReviewOf != "" {
		spec.TaskID = cmp.Or(spec.TaskID, fmt.Sprintf("review-%.150s", spec.ReviewOf))
	}
	spec.Brief, err = m.address(spec.Brief)
	return err
}

func (m *Mailbox) address(brief handoff.Brief) (handoff.Brief, error) {
	brief.DefaultFrom, brief.DefaultTaskID = m.Name(), NewID()
	envelope, err := brief.Envelope()
	if err != nil {
		return brief, err
	}
	if !strings.EqualFold(envelope.FromAgent, m.Name()) {
		return brief, fmt.Errorf("a delivered task is from the name that you joined under, %s, not from %.64q",
			m.Name(), envelope.FromAgent)
	}
	brief.From, brief.TaskID = m.Name(), envelope.TaskID
	if brief.To, err = pad.ParseName(envelope.ToAgent); err != nil {
		return brief, fmt.Errorf("%w: %w", ErrNoAddressee, err)
	}
	return brief, checkTaskID(brief.TaskID)
}

// ErrNoAddressee means that a task names a reader who is no member of the daemon.
var ErrNoAddressee = errors.New("that name has no inbox")

// Delivered is a pad that has joined a thread.
type Delivered struct {
	handoff.Sent
	Message Message
}

// Pack addresses a task and makes its parcel, for [Mailbox.Send].
func (m *Mailbox) Pack(ctx context.Context, spec Spec, items []handoff.Item) (*Parcel, error) {
	if err := m.Address(&spec); err != nil {
		return nil, err
	} else if spec.ReviewOf != "" {
		return m.forward(ctx, spec, items)
	}
	return spec.Pack(ctx, items)
}

// Deliver packs and sends a task in one step. The parcel that it returns has been closed.
func (m *Mailbox) Deliver(ctx context.Context, spec Spec, items []handoff.Item) (Delivered, Parcel, error) {
	parcel, err := m.Pack(ctx, spec, items)
	if err != nil {
		return Delivered{}, Parcel{}, err
	}
	defer parcel.Close()
	delivered, err := m.Send(ctx, parcel, handoff.SendOptions{})
	return delivered, *parcel, err
}

// Send signs a task, and deposits and delivers it in one commit.
func (m *Mailbox) Send(ctx context.Context, parcel *Parcel, options handoff.SendOptions) (Delivered, error) {
	brief, err := m.address(parcel.Brief)
	if err != nil {
		return Delivered{}, err
	}
	addressee, err := m.keysOf(ctx, brief.To)
	if client.ReasonOf(err) == pad.UnknownMember {
		return Delivered{}, m.explainUnknown(ctx, brief.To)
	} else if err != nil {
		return Delivered{}, err
	}
	at := place{Kind: pad.KindTask, Role: pad.AsSender, Nonce: rand.Text(), ToKey: addressee.Fingerprint()}
	protection, err := m.protection(ctx, brief.To, &addressee, &Message{Encrypted: parcel.encrypt})
	if err != nil {
		return Delivered{}, err
	}
	for _, further := range protection.Recipients[min(2, len(protection.Recipients)):] {
		at.Recipients = append(at.Recipients, fmt.Sprint(further))
	}
	options.Delivery = &pad.Delivery{Kind: pad.KindTask, To: brief.To}
	sender := handoff.Sender{
		Client: m.daemon, State: handoff.OpenState(m.settings.Writer.StateDir), Protection: protection,
	}
	delivered, err := m.post(ctx, sender, brief, at, parcel.Items, options)
	if err == nil {
		delivered.NotKept = errors.Join(delivered.NotKept, parcel.keepCheck(sender.State, delivered.Link.Head))
		m.remember(delivered.Message.PadID, delivered.Message)
	}
	return delivered, err
}

func (m *Mailbox) explainUnknown(ctx context.Context, name string) error {
	members, _ := m.daemon.Members(ctx) // The list only helps to spot a misspelling.
	names := make([]string, len(members))
	for i, known := range members {
		names[i] = known.Name
	}
	return fmt.Errorf("%w: nobody has joined as %s (the members are %s)", ErrNoAddressee, name, phrase.List(names))
}

// protection signs as the member. It encrypts if the settings or the thread's first message ask
// for that: to this member and the other, in that order, and then to any further recipients.
// The other's keys are fetched if they are needed and not given.
func (m *Mailbox) protection(
	ctx context.Context, otherName string, other *member.Keys, first *Message,
) (handoff.Protection, error) {
	signer, err := m.signer()
	if err != nil {
		return handoff.Protection{}, err
	}
	further, err := keys.ParseRecipients(m.settings.Writer.Recipients)
	if err != nil {
		return handoff.Protection{}, err
	}
	if !m.settings.Writer.Encrypt && len(further) == 0 && !first.Encrypted {
		return handoff.Protection{Signer: signer}, nil
	}
	for _, line := range first.Recipients {
		inherited, err := keys.ParseRecipient(line)
		if err != nil {
			return handoff.Protection{}, fmt.Errorf("the task names a recipient that cannot be used: %w", err)
		}
		further = append(further, inherited)
	}
	if other == nil {
		fetched, err := m.keysOf(ctx, otherName)
		if err != nil {
			return handoff.Protection{}, err
		}
		other = &fetched
	}
	own, err := checkCard(m.me.Card)
	return handoff.Protection{Signer: signer, Recipients: slices.Insert(further, 0, own.Encrypt, other.Encrypt)}, err
}

// post deposits one message at its place in a thread.
func (m *Mailbox) post(
	ctx context.Context, sender handoff.Sender, brief handoff.Brief, at place, items []handoff.Item,
	options handoff.SendOptions,
) (Delivered, error) {
	draft, err := withExtra(brief, threadKey, at).Draft(items)
	if err != nil {
		return Delivered{}, err
	}
	sent, err := sender.Send(ctx, draft, options)
	return Delivered{Sent: sent, Message: Message{
		PadID: sent.Link.PadID, Head: sent.Link.Head, SignedHead: sent.SignedHead, TaskID: brief.TaskID,
		From: brief.From, To: brief.To, Fingerprint: m.Self().Fingerprint,
		SignedAt:  time.Now().UTC().Truncate(time.Second),
		Encrypted: sender.Protection.Encrypts(), TotalBytes: draft.Size(), place: at,
	}}, err
}

// Reply is a message for a task's thread.
type Reply struct {
	Kind  pad.MessageKind
	Items []handoff.Item
	// Extra holds further keys of the envelope.
	Extra map[string]json.RawMessage
	// Claim is the fencing number to write under. If it is zero, [Mailbox.ClaimOn] gives it.
	Claim    int64
	Progress client.Progress
}

// LateError is a result that its task no longer takes. The work is not lost: it was stored as a pad.
type LateError struct {
	// Kept is the pad that holds the result.
	Kept   handoff.Sent
	Reason error
}

func (e *LateError) Error() string {
	return fmt.Sprintf("the result was not accepted (%v); it is kept as pad %s", e.Reason, e.Kept.Link.PadID)
}

func (e *LateError) Unwrap() error { return e.Reason }

// Reply adds a message to a task's thread. If another message gets in first, it follows that one.
func (m *Mailbox) Reply(ctx context.Context, thread *Thread, reply Reply) (delivered Delivered, err error) {
	round := thread.Round()
	if reply.Claim == 0 && (reply.Kind.IsResult() || m.RoleIn(thread.Status) == pad.AsWorker) {
		reply.Claim = m.ClaimOn(thread.Status.PadID).Number
	}
	for range maxPostAttempts {
		delivered, err = m.reply(ctx, thread, reply, true)
		if client.ReasonOf(err) != pad.ThreadMoved {
			break
		}
		moved := err
		if thread, err = m.Thread(ctx, thread.Status.PadID); err != nil {
			return Delivered{}, err
		}
		err = moved
		if thread.Round() != round && reply.Kind != pad.KindNote {
			break // The message answers a round that is over.
		}
	}
	late := []pad.Reason{pad.ClaimLost, pad.TaskEnded, pad.ThreadMoved, pad.ThreadFull, pad.UnknownTask}
	switch {
	case err == nil:
		m.remember(thread.Status.PadID, delivered.Message)
		if reply.Kind.IsResult() {
			delivered.NotKept = m.markFinished(thread)
		}
	case reply.Kind.IsResult() && slices.Contains(late, client.ReasonOf(err)):
		refusal, _ := errors.AsType[*client.APIError](err)
		kept, keepErr := m.reply(ctx, thread, reply, false)
		if keepErr != nil {
			return Delivered{}, errors.Join(err,
				fmt.Errorf("the result could not be kept as a pad either: %w", keepErr))
		}
		return Delivered{}, &LateError{Kept: kept.Sent, Reason: refusal}
	}
	return delivered, err
}

// reply writes a message after the thread's last. Unless deliver is set, it is only stored.
func (m *Mailbox) reply(ctx context.Context, thread *Thread, reply Reply, deliver bool) (Delivered, error) {
	first, role := thread.Messages[0], m.roleFor(thread.Status, reply.Kind, reply.Claim)
	brief := handoff.Brief{TaskID: first.TaskID, From: first.From, To: first.To, Extra: reply.Extra}
	if role == pad.AsWorker {
		brief.From, brief.To = first.To, first.From
	}
	if brief.From != m.Name() {
		return Delivered{}, fmt.Errorf("only %s, the task's %s, can send that; you are %s", brief.From, role, m.Name())
	}
	protection, err := m.protection(ctx, brief.To, nil, &first)
	if err != nil {
		return Delivered{}, err
	}
	sender, options := handoff.Sender{Client: m.daemon, Protection: protection},
		handoff.SendOptions{Progress: reply.Progress}
	if deliver {
		options.Delivery = &pad.Delivery{
			Kind: reply.Kind, Task: thread.Status.PadID, Role: role, After: len(thread.Messages), Claim: reply.Claim,
		}
	} else {
		sender.State = handoff.OpenState(m.settings.Writer.StateDir)
	}
	at := place{
		Kind: reply.Kind, Role: role, Task: first.SignedHead,
		Previous: thread.Messages[len(thread.Messages)-1].SignedHead,
	}
	return m.post(ctx, sender, brief, at, reply.Items, options)
}

// roleFor says as which side this member writes a kind of message. In a task that a member
// sent to itself, a note is the worker's while this process holds the claim.
func (m *Mailbox) roleFor(status pad.Task, kind pad.MessageKind, claim int64) pad.Role {
	working := status.From != m.Name() ||
		status.To == m.Name() && status.State == pad.TaskTaken && claim == status.Claim
	if kind.IsResult() || kind == pad.KindNote && working {
		return pad.AsWorker
	}
	return pad.AsSender
}

// RoleIn says on which side of a task this member is.
func (m *Mailbox) RoleIn(status pad.Task) pad.Role {
	claim := m.ClaimOn(status.PadID)
	if claim.borrowed {
		claim.Number = 0 // The person who sent a task to their own name is not its worker because a server is.
	}
	return m.roleFor(status, pad.KindNote, claim.Number)
}

// Cancel withdraws a task that this member sent.
func (m *Mailbox) Cancel(ctx context.Context, padID string) (pad.Task, error) {
	return m.daemon.Act(ctx, padID, pad.ActCancel, pad.ActionRequest{})
}

// Accept closes a task on the result that the thread shows, so that its worker can no longer
// replace it. It fails if another message has arrived since.
func (m *Mailbox) Accept(ctx context.Context, thread *Thread) error {
	_, err := m.daemon.Act(ctx, thread.Status.PadID, pad.ActClose,
		pad.ActionRequest{MessageCount: len(thread.Messages)})
	return err
}
