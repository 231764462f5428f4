package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"time"

	"github.com/padlock-kit/padlock/pad"
)

// DepositOptions describe a deposit. The zero value is ready to use.
type DepositOptions struct {
	TTLSeconds int64
	// Life, unless it is zero, has the daemon delete the pad after that long. A daemon
	// that lacks [pad.FeatureDelete] is then sent nothing.
	Life time.Duration
	// TicketType is that of the receipt's ticket: [pad.ReadUnlimited] if empty.
	TicketType pad.TicketType
	// IdempotencyKey and PaymentProof are as in [CreateOptions].
	IdempotencyKey string
	PaymentProof   string
	// Delivery, unless it is nil, adds the pad to a member's inbox or to a task's thread in the same commit.
	Delivery *pad.Delivery
	Progress Progress
}

// Receipt describes a sealed pad that the daemon has acknowledged.
type Receipt struct {
	// Link is for the reader. Its head was computed here, from the bytes sent.
	Link pad.Link
	// WriteKey mints and revokes tickets. Keep it from the reader.
	WriteKey   string
	TicketType pad.TicketType
	SealedAt   int64
}

// Deposit stores blocks, of which the first is the envelope, as a sealed pad.
// It uses their payloads and content types, and checks them against the
// daemon's limits before anything is created or paid for.
//
// Where the daemon offers [pad.FeatureDeposit], this is one request, stored
// whole or not at all. Elsewhere it is a create, appends and a seal. Every
// error is a [*DepositError].
func (c *Client) Deposit(ctx context.Context, blocks []pad.Block, options DepositOptions) (Receipt, error) {
	blocks = slices.Clone(blocks)
	pad.Stamp(blocks)
	return c.DepositContents(ctx, pad.ContentsOf(blocks), options)
}

// DepositContents is [Client.Deposit] for payloads that need not be in memory. The
// frames must hold the true hashes. A retry reads the payloads again.
func (c *Client) DepositContents(ctx context.Context, contents pad.Contents, options DepositOptions) (Receipt, error) {
	options.TicketType = cmp.Or(options.TicketType, pad.ReadUnlimited)
	contents.Frames = slices.Clone(contents.Frames)
	for seq := range contents.Frames {
		frame := &contents.Frames[seq]
		frame.ContentType, frame.CreatedAt = cmp.Or(frame.ContentType, pad.DefaultContentType), 0
	}
	d := deposit{client: c, contents: contents, options: options}
	health, err := d.prepare(ctx)
	if errors.Is(err, ErrInvalid) {
		return Receipt{}, d.creationFailed(err)
	} else if err != nil {
		return Receipt{}, &DepositError{Outcome: NotCreated, Cause: DaemonUnreachable, Err: err}
	}
	if health.Offers(pad.FeatureDeposit) {
		return d.atOnce(ctx, health)
	}
	return d.stepByStep(ctx)
}

// deposit is one call of [Client.Deposit], and how far it has come.
type deposit struct {
	client   *Client
	contents pad.Contents
	options  DepositOptions
	chain    pad.Chain

	created      pad.Created
	acknowledged []string
	prefixHead   pad.Hash
}

func (d *deposit) createOptions() CreateOptions {
	return CreateOptions{
		TTLSeconds: d.options.TTLSeconds, MaxBlocks: max(2, len(d.contents.Frames)),
		IdempotencyKey: d.options.IdempotencyKey, PaymentProof: d.options.PaymentProof,
	}
}

func (d *deposit) prepare(ctx context.Context) (pad.Health, error) {
	if err := d.check(); err != nil {
		return pad.Health{}, err
	}
	chain := d.contents.Chain()
	if err := d.client.CheckSize(ctx, chain.Bytes); err != nil {
		return pad.Health{}, err
	}
	d.chain = chain
	health, err := d.client.abilities(ctx)
	lacks := func(feature pad.Feature) bool { return !health.Offers(feature) || !health.Offers(pad.FeatureDeposit) }
	if err == nil && d.options.Life > 0 && lacks(pad.FeatureDelete) {
		err = invalid("the daemon at %s cannot delete pads, so this one would never expire; upgrade the daemon",
			d.client.config.URL)
	}
	if err == nil && d.options.Delivery != nil && lacks(pad.FeatureInbox) {
		err = invalid("the daemon at %s has no inboxes, so it cannot deliver a pad", d.client.config.URL)
	}
	return health, err
}

func (d *deposit) check() error {
	if len(d.contents.Frames) == 0 {
		return invalid("a deposit needs at least its envelope")
	}
	if kind := d.options.TicketType; kind != pad.ReadOnce && kind != pad.ReadUnlimited {
		return invalid("the ticket type must be %s or %s, not %q", pad.ReadOnce, pad.ReadUnlimited, kind)
	}
	if d.options.Life < 0 {
		return invalid("a pad's life cannot be negative")
	}
	for seq, frame := range d.contents.Frames {
		if err := checkFrame(frame); err != nil {
			return fmt.Errorf("block %d: %w", seq, err)
		}
	}
	envelope, err := d.contents.Block(0)
	if err != nil {
		return &sourceError{err}
	}
	if err := pad.CheckEnvelope(envelope.Payload); err != nil {
		return invalid("block 0 invalid envelope: %v", err)
	}
	return d.createOptions().check()
}

func (d *deposit) atOnce(ctx context.Context, health pad.Health) (Receipt, error) {
	r := d.client.creation(health, "/v1/deposits", d.createOptions())
	r.header.Set("Content-Type", pad.ArchiveContentType)
	header := pad.DepositRequest{
		BlockCount: d.chain.Blocks, TotalBytes: d.chain.Bytes, TTLSeconds: d.options.TTLSeconds,
		TicketType: d.options.TicketType, LifeSeconds: int64(math.Ceil(d.options.Life.Seconds())),
		Delivery: d.options.Delivery,
	}
	r.sent = d.options.Progress
	if d.chain.Bytes > pad.DefaultMaxPadBytes {
		r.upload = func() (io.Reader, int64) { return pad.StreamArchive(header, d.contents) }
	} else {
		archive, size := pad.StreamArchive(header, d.contents)
		r.body = make([]byte, size)
		if _, err := io.ReadFull(archive, r.body); err != nil {
			return Receipt{}, d.creationFailed(&sourceError{err})
		}
	}
	deposited, err := call[pad.Deposited](ctx, d.client, r)
	if err == nil {
		err = checkCreated(r, deposited.Created)
	}
	if err != nil {
		return Receipt{}, d.creationFailed(explainRefusal(health, err))
	}
	d.created, d.acknowledged = deposited.Created, []string{"create"}
	if err := checkSeal(deposited.State, deposited.HeadHash, d.chain.Head); err != nil {
		return Receipt{}, d.stepFailed("seal", "seal", err)
	}
	return d.receipt(deposited.ReadTicket, deposited.SealedAt), nil
}

func (d *deposit) stepByStep(ctx context.Context) (Receipt, error) {
	var err error
	if d.created, err = d.client.Create(ctx, d.createOptions()); err != nil {
		return Receipt{}, d.creationFailed(err)
	}
	d.acknowledged = []string{"create"}
	if err := d.appendAll(ctx); err != nil {
		return Receipt{}, err
	}
	seal, err := d.client.Seal(ctx, d.created.PadID, d.created.WriteKey, &d.chain.Head)
	if err != nil {
		return Receipt{}, d.stepFailed("seal", "seal", err)
	}
	if d.options.TicketType == pad.ReadOnce {
		return d.receipt(d.created.ReadTicket, seal.SealedAt), nil
	}
	d.acknowledged = append(d.acknowledged, "seal")
	minted, err := d.client.Mint(ctx, d.created.PadID, d.created.WriteKey, d.options.TicketType)
	if err != nil {
		return Receipt{}, d.stepFailed("mint", "mint", err)
	}
	return d.receipt(minted.Ticket, seal.SealedAt), nil
}

func (d *deposit) appendAll(ctx context.Context) error {
	var sent int64
	for seq := range d.contents.Frames {
		step := fmt.Sprintf("append %d", seq)
		block, err := d.contents.Block(seq)
		if err != nil {
			return d.stepFailed("append", step, &sourceError{err})
		}
		appended, err := d.client.Append(ctx, d.created.PadID, d.created.WriteKey, block, &d.prefixHead)
		if answered := appended.PadID != ""; answered && appended.Seq != seq {
			failure := d.stepFailed("append", fmt.Sprintf("%s (acknowledged at sequence %d)", step, appended.Seq),
				failed(AppendAcknowledgmentMismatch, "the daemon acknowledged block %d at sequence %d",
					seq, appended.Seq))
			failure.Mismatch = "seq"
			return failure
		}
		if err != nil {
			return d.stepFailed("append", step, err)
		}
		d.acknowledged, d.prefixHead = append(d.acknowledged, step), block.Hash
		sent += int64(len(block.Payload))
		if d.options.Progress != nil {
			d.options.Progress(sent, d.chain.Bytes)
		}
	}
	return nil
}

func (d *deposit) receipt(ticket string, sealedAt int64) Receipt {
	return Receipt{
		Link:     d.client.Link(d.created.PadID, ticket, d.chain.Head),
		WriteKey: d.created.WriteKey, TicketType: d.options.TicketType, SealedAt: sealedAt,
	}
}

func (d *deposit) creationFailed(err error) *DepositError {
	failure := &DepositError{Outcome: NotCreated, Cause: CreationRefused, Head: d.chain.Head, Err: err}
	switch {
	case errors.Is(err, ErrOutcomeUnknown):
		failure.Outcome, failure.Cause, failure.Uncertain = Unknown, CreationOutcomeUnknown, []string{"create"}
		if errors.Is(err, errUnreadable) {
			failure.Cause = CreationCapabilitiesUnreadable
		}
	case errors.Is(err, ErrInvalid):
		failure.Cause = InvalidRequest
	case errors.As(err, new(*TransportError)):
		failure.Cause = DaemonUnreachable
	}
	return failure
}

func (d *deposit) stepFailed(verb, step string, err error) *DepositError {
	failure := &DepositError{
		Outcome: Partial, Cause: Cause(verb + "_refused"), Err: err,
		Created: &d.created, Acknowledged: d.acknowledged, Head: d.chain.Head, AcknowledgedHead: d.prefixHead,
	}
	if wrong, ok := errors.AsType[*VerificationError](err); ok {
		failure.Cause, failure.Uncertain = wrong.Cause, []string{step}
		failure.Mismatch = map[Cause]string{AppendAcknowledgmentMismatch: "acknowledgment",
			SealStateUnexpected: "state", SealHeadMismatch: "head"}[wrong.Cause]
	} else if errors.Is(err, ErrOutcomeUnknown) {
		failure.Cause, failure.Uncertain = Cause(verb+"_outcome_unknown"), []string{step}
	}
	return failure
}
