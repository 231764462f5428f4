package task

import (
	"cmp"
	"context"
	"errors"

	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/pad"
)

// outlet is where a result goes: to its task's thread if it has a mailbox, and otherwise to a pad of its own.
type outlet struct {
	handoff.Sender
	mailbox *Mailbox
	thread  *Thread
	claim   Claim
}

// openOutlet also shows that the daemon is there, and that it still knows the member and the task.
func openOutlet(ctx context.Context, sender handoff.Sender, task Assignment, options AttestOptions) (outlet, error) {
	held := task.Held
	if held.PadID == "" {
		return outlet{Sender: sender}, nil
	}
	if options.From != "" || options.To != "" || options.Send.Once {
		return outlet{}, errors.New("the result of a delivered task goes from its worker to its sender, " +
			"so it takes no other agents and no lease")
	}
	settings := options.Member
	settings.Reader.As, settings.Client.URL = task.To, cmp.Or(settings.Client.URL, held.Daemon)
	mailbox, err := OpenMailbox(settings)
	if err != nil {
		return outlet{}, err
	}
	if _, err := mailbox.signer(); err != nil {
		return outlet{}, err
	}
	thread, err := mailbox.Thread(ctx, held.PadID)
	if err == nil && thread.Messages[0].Head != task.Head {
		err = refuse(CauseBrokenThread, "the daemon has swapped the task since it was taken")
	}
	return outlet{
		Sender:  handoff.Sender{Client: mailbox.daemon, State: handoff.OpenState(settings.Writer.StateDir)},
		mailbox: mailbox, thread: thread,
		claim: Claim{PadID: held.PadID, Number: held.Claim, LeaseSeconds: held.LeaseSeconds},
	}, err
}

// keepClaim renews the claim until stop is called, so that a long run does not lose its task.
func (o outlet) keepClaim(ctx context.Context) (stop func()) {
	if o.mailbox == nil || o.claim.Number == 0 || o.thread.Status.State.Ended() ||
		o.mailbox.Renew(ctx, o.claim) != nil {
		return func() {}
	}
	return o.mailbox.Keep(ctx, o.claim)
}

func (o outlet) send(
	ctx context.Context, draft handoff.Draft, status Status, options handoff.SendOptions,
) (handoff.Sent, error) {
	if o.mailbox == nil {
		return o.Send(ctx, draft, options)
	}
	envelope, err := handoff.ParseEnvelope(draft.Envelope)
	if err != nil {
		return handoff.Sent{}, err
	}
	reply := Reply{
		Kind: pad.KindFailed, Items: draft.Items, Extra: envelope.Extra, Claim: o.claim.Number,
		Progress: options.Progress,
	}
	if status == Completed {
		reply.Kind = pad.KindDone
	}
	delivered, err := o.mailbox.Reply(ctx, o.thread, reply)
	return delivered.Sent, err
}
