package handoff

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/internal/spool"
	"github.com/padlock-kit/padlock/internal/state"
	"github.com/padlock-kit/padlock/pad"
)

// Sender writes pads to one daemon. It is safe for concurrent use.
type Sender struct {
	Client *client.Client
	// State keeps write keys and paid requests. If it is nil, nothing is kept.
	State      *State
	Protection Protection
}

// SendOptions describe one handoff. The zero value is ready to use.
type SendOptions struct {
	TTLSeconds int64
	// Life, unless it is zero, has the daemon delete the pad after that long.
	Life time.Duration
	// Once gives the link a ticket with a lease, in place of one that works
	// until it is revoked.
	Once bool
	// PaymentProof pays a daemon that charges. The request is then saved before
	// it is sent, and the same call from any later process returns the same pad.
	PaymentProof string
	// Delivery is as in [client.DepositOptions]. Package task sets it.
	Delivery *pad.Delivery
	Progress client.Progress
}

// Sent is a sealed pad.
type Sent struct {
	Link     pad.Link // for the reader, with any key
	WriteKey string
	// SignedHead is the head of the envelope and the items, before any signature or encryption.
	SignedHead pad.Hash
	// Recovered says that an earlier call had already sent this paid request.
	Recovered bool
	// NotKept is why the write key could not be saved. The pad is fine, but its
	// tickets cannot be revoked later.
	NotKept error
}

// Send packs a draft, deposits it and keeps its write key. If the error is not
// a [*client.DepositError], this call created nothing.
func (s Sender) Send(ctx context.Context, draft Draft, options SendOptions) (Sent, error) {
	laid, err := layOut(ctx, draft)
	if err != nil {
		return Sent{}, err
	}
	envelope, err := ParseEnvelope(draft.Envelope)
	if err != nil {
		return Sent{}, err
	}
	ciphertext := new(spool.Spool)
	defer ciphertext.Close()
	request := request{progress: options.Progress, draft: laid, ciphertext: ciphertext, Purchase: state.Purchase{
		Proof: options.PaymentProof, TTLSeconds: options.TTLSeconds, Once: options.Once, TaskID: envelope.TaskID,
		Life: options.Life,
	}}
	request.delivery = options.Delivery
	signedHead := laid.chain.Head // Signing adds a block.
	made, err := s.make(ctx, request)
	if err != nil {
		return Sent{}, err
	}
	link, err := pad.ParseLink(made.Link)
	return Sent{
		Link: link, WriteKey: made.WriteKey, SignedHead: signedHead, Recovered: made.recovered, NotKept: made.notKept,
	}, err
}

// Create makes an open pad and keeps its write key. Like [Sender.Send], it
// saves a paid request first. It neither signs nor encrypts.
func (s Sender) Create(ctx context.Context, options client.CreateOptions) (pad.Created, error) {
	made, err := s.make(ctx, request{Purchase: state.Purchase{
		Proof: options.PaymentProof, TTLSeconds: options.TTLSeconds, MaxBlocks: options.MaxBlocks,
		IdempotencyKey: options.IdempotencyKey,
	}})
	return pad.Created{PadID: made.PadID, WriteKey: made.WriteKey, ReadTicket: made.Ticket}, err
}

// request is a deposit or, if it has neither a draft nor contents, a create.
type request struct {
	state.Purchase
	draft      *layout
	ciphertext *spool.Spool // takes the draft, if that is to be encrypted
	contents   pad.Contents // what is sent: the protected draft, or a saved request
	delivery   *pad.Delivery
	progress   client.Progress
}

type madePad struct {
	state.Pad
	recovered bool
	notKept   error
}

func (s Sender) make(ctx context.Context, r request) (madePad, error) {
	r.Proof = strings.TrimSpace(r.Proof)
	if r.Proof != "" && s.State != nil {
		return s.buy(ctx, r)
	}
	if err := r.protect(s.Protection); err != nil {
		return madePad{}, err
	}
	return s.submit(ctx, r)
}

func (r *request) protect(protection Protection) (err error) {
	if r.draft != nil {
		r.contents, r.LinkKey, err = r.draft.protect(protection, r.ciphertext)
	}
	return err
}

// submit sends a request as it is, and keeps the key of any pad that results.
func (s Sender) submit(ctx context.Context, r request) (madePad, error) {
	record, err := s.call(ctx, r)
	if record.PadID == "" || s.State == nil {
		return madePad{Pad: record}, err
	}
	record.Daemon, record.TaskID, record.CreatedAt = s.Client.URL(), r.TaskID, time.Now().Unix()
	if err == nil {
		record.Purchase = r.ID
	}
	made := madePad{Pad: record}
	if err := s.State.Remember(record); err != nil {
		made.notKept = fmt.Errorf("the pad's tickets cannot be revoked later: %w", err)
	}
	return made, err
}

// call returns the credentials of an unfinished pad along with the error.
func (s Sender) call(ctx context.Context, r request) (state.Pad, error) {
	if r.contents.Frames == nil {
		created, err := s.Client.Create(ctx, client.CreateOptions{
			TTLSeconds: r.TTLSeconds, MaxBlocks: r.MaxBlocks, IdempotencyKey: r.IdempotencyKey, PaymentProof: r.Proof,
		})
		return recordOf(created), err
	}
	options := client.DepositOptions{
		TTLSeconds: r.TTLSeconds, IdempotencyKey: r.IdempotencyKey, PaymentProof: r.Proof, Progress: r.progress,
		Life: r.Life, Delivery: r.delivery,
	}
	if r.Once {
		options.TicketType = pad.ReadOnce
	}
	receipt, err := s.Client.DepositContents(ctx, r.contents, options)
	if failure, ok := errors.AsType[*client.DepositError](err); ok && failure.Created != nil {
		return recordOf(*failure.Created), err
	} else if err != nil {
		return state.Pad{}, err
	}
	receipt.Link.Key = r.LinkKey
	return state.Pad{PadID: receipt.Link.PadID, WriteKey: receipt.WriteKey, Link: receipt.Link.String()}, nil
}

func recordOf(created pad.Created) state.Pad {
	return state.Pad{PadID: created.PadID, WriteKey: created.WriteKey, Ticket: created.ReadTicket}
}
