package rules

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"time"

	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/pad"
)

const (
	// BatchBytes is the size at which a deposit's blocks are written out. A smaller deposit
	// takes one commit.
	BatchBytes = 512 << 10
	// bulkBytes is the size above which a write waits its turn among the large ones.
	bulkBytes = 128 << 10
	// maxContentTypesBytes is how much of a deposit's content types is kept as text.
	maxContentTypesBytes = 128 << 10
	// diskReserve is the disk that an upload must leave free. Deleting the upload needs some of
	// it, and small writes go on in the rest.
	diskReserve = 32 << 20
	// UploadHold is how long an upload is kept after its latest batch. It matters only if the
	// daemon dies, and it outlasts a batch from the slowest sender that the API allows.
	UploadHold = 5 * time.Minute
)

// DepositMemory bounds the memory that [Service.Deposit] holds for a deposit of so many
// blocks and at most so many bytes of payload.
func DepositMemory(blocks int, payloadBytes int64) int64 {
	frames := int64(blocks) * frameBytes
	return min(payloadBytes+frames, BatchBytes+pad.MaxBlockBytes+frameBytes) + min(frames, maxContentTypesBytes)
}

// BlockSource gives a deposit's blocks, and then [io.EOF]. A payload is valid until the next call.
type BlockSource interface {
	Next() (pad.Block, error)
}

// staging is the state of a deposit whose blocks are arriving. It is zero for a create.
type staging struct {
	// declaredBytes is the size that the sender announced, or zero.
	declaredBytes int64
	// pending holds the blocks that are not stored yet. pendingBytes counts their framing too.
	pending      []store.Block
	pendingBytes int64
	// staged says that the store may hold an upload for this deposit.
	staged bool
	// storing gives the outcome of the batch that is being stored. It is nil if there is none.
	storing chan error
	// cleared and repeated are set by [creation.clear]. The blocks of a repeat are only hashed.
	cleared, repeated bool
}

// Deposit makes a sealed pad from blocks that carry their hashes, or makes nothing. A large
// deposit is stored in batches, which no reader can see before the last commit. An error
// from source is returned as it is.
func (s *Service) Deposit(
	ctx context.Context, request pad.DepositRequest, source BlockSource, order Order,
) (made pad.Deposited, err error) {
	if request.BlockCount == 0 {
		return made, Refuse(pad.EmptyPayload, "empty payload: a deposit needs at least its envelope")
	}
	if request.TotalBytes < 0 {
		return made, Refuse(pad.InvalidField, "invalid request body: total_bytes must not be negative")
	}
	c, err := s.newCreation(blueprint{
		ttlSeconds: request.TTLSeconds, lifeSeconds: request.LifeSeconds, maxBlocks: request.BlockCount,
		maxBytes: s.settings.MaxDepositBytes, ticketType: request.TicketType, delivery: request.Delivery,
	}, order)
	if err != nil {
		return made, err
	}
	c.declaredBytes = request.TotalBytes
	err = c.receive(ctx, source)
	err = cmp.Or(c.awaitStored(), err)
	if err == nil {
		made, err = c.make(ctx)
	}
	if c.staged && (err != nil || made.PadID != c.padID) {
		c.abandon(context.WithoutCancel(ctx))
	}
	return made, err
}

// receive checks each block, and stores all but the last batch.
func (c *creation) receive(ctx context.Context, source BlockSource) error {
	if c.declaredBytes > min(BatchBytes, c.plan.maxBytes) {
		if err := c.clear(ctx); err != nil {
			return err
		}
	}
	for {
		block, err := source.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		if err := c.add(block); err != nil {
			return err
		}
		if c.pendingBytes >= BatchBytes {
			if err := c.stage(ctx); err != nil {
				return err
			}
		}
	}
	if c.plan.chain.Bytes < c.declaredBytes {
		return c.wrongTotal()
	}
	return nil
}

func (c *creation) wrongTotal() error {
	return Refuse(pad.MalformedRequest, "invalid deposit: its blocks do not hold the %d bytes that total_bytes states",
		c.declaredBytes)
}

func (c *creation) add(block pad.Block) error {
	plan := &c.plan
	// The deposit's own limit is left to checkSize, since a repeat is exempt from it.
	draft := store.Pad{Chain: plan.chain, MaxBlocks: plan.maxBlocks, MaxBytes: pad.LargestMaxPadBytes}
	if err := checkBlock(draft, block); err != nil {
		return err
	}
	if plan.chain.Add(block.Payload) != block.Hash {
		return Refuse(pad.MalformedRequest,
			"block %d does not match its hash; it was damaged on the way or hashed wrongly", draft.Blocks)
	}
	if c.declaredBytes > 0 && plan.chain.Bytes > c.declaredBytes {
		return c.wrongTotal()
	}
	if len(plan.contentTypes) > maxContentTypesBytes {
		digest := sha256.Sum256(plan.contentTypes)
		plan.contentTypes = append(plan.contentTypes[:0], digest[:]...)
	}
	plan.contentTypes = append(append(plan.contentTypes, block.ContentType...), '\n')
	block.Payload = bytes.Clone(block.Payload)
	c.pending = append(c.pending, store.Block{Seq: draft.Blocks, Prev: draft.Head, Block: block})
	c.pendingBytes += int64(len(block.Payload)) + frameBytes
	return nil
}

// size is the least that the pad is known to hold.
func (c *creation) size() int64 { return max(c.declaredBytes, c.plan.chain.Bytes) }

func (c *creation) checkSize() error {
	if c.size() <= c.plan.maxBytes {
		return nil
	}
	return Refuse(pad.TooManyBytes, "byte quota exceeded: a deposit holds %d bytes; the operator sets this with "+
		"LOCKER_MAX_DEPOSIT_BYTES and LOCKER_MAX_PAD_BYTES", c.plan.maxBytes)
}

// stage starts to store the pending blocks, so that the next batch is received and hashed meanwhile.
// It first takes the turn of a large write, so the whole daemon holds only one batch more.
func (c *creation) stage(ctx context.Context) error {
	defer func() { c.pending, c.pendingBytes = nil, 0 }()
	if err := c.awaitStored(); err != nil {
		return err
	}
	if err := c.clear(ctx); err != nil || c.repeated {
		return err
	}
	if err := c.checkSize(); err != nil {
		return err
	}
	coming := max(c.pendingBytes, c.declaredBytes-c.plan.chain.Bytes)
	if disk := c.service.diskBytes.Load(); disk > 0 && c.service.usedBytes.Load()+coming+diskReserve > disk {
		return errDiskFull
	}
	if err := c.service.bulk.Acquire(ctx, 1); err != nil {
		return err
	}
	batch, outcome := *c, make(chan error, 1) // The copy stays as it is while more blocks arrive.
	go func() {
		defer batch.service.bulk.Release(1)
		outcome <- batch.service.update(ctx, batch.extendUpload)
	}()
	c.storing, c.staged = outcome, true // A write that fails may still have been kept.
	return nil
}

// awaitStored returns the outcome of the batch that [creation.stage] last started.
func (c *creation) awaitStored() error {
	if c.storing == nil {
		return nil
	}
	err := <-c.storing
	c.storing = nil
	return err
}

// extendUpload adds the pending blocks to the deposit's upload, which it starts if need be.
func (c *creation) extendUpload(r store.Reader) (store.Change, error) {
	upload, err := c.storedUpload(r)
	if err != nil {
		return store.Change{}, err
	} else if upload == nil {
		upload = &store.Upload{PadID: c.padID}
	}
	now := c.service.now()
	upload.KeepUntil, upload.Bytes = now+int64(UploadHold.Seconds()), c.plan.chain.Bytes
	return store.Change{Upload: upload, Blocks: c.pendingAt(now)}, c.admit(0)
}

// storedUpload returns the deposit's upload, or nil if nothing was staged.
func (c *creation) storedUpload(r store.Reader) (*store.Upload, error) {
	if !c.staged {
		return nil, nil
	}
	upload, err := r.Upload(c.padID)
	if errors.Is(err, store.ErrNotFound) {
		return nil, errUploadLost
	}
	return &upload, err
}

func (c *creation) pendingAt(now int64) []store.Block {
	for i := range c.pending {
		c.pending[i].CreatedAt = now
	}
	return c.pending
}

// admit charges the pending blocks, and so many other records, to the store's quota.
func (c *creation) admit(records int) error {
	return c.service.admit(c.pendingBytes-int64(len(c.pending))*frameBytes, len(c.pending)+records)
}

// write commits the pending blocks as decide says, in turn if there are many.
func (c *creation) write(ctx context.Context, decide func(store.Reader) (store.Change, error)) error {
	if c.pendingBytes <= bulkBytes {
		return c.service.update(ctx, decide)
	}
	return c.service.inTurn(ctx, func() error { return c.service.update(ctx, decide) })
}

// inTurn runs a large write once the large writes before it have ended.
func (s *Service) inTurn(ctx context.Context, write func() error) error {
	if err := s.bulk.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.bulk.Release(1)
	return write()
}

// abandon hands the deposit's upload to upkeep, which deletes it within a second or so. If
// the store fails here, the upload goes when its hold ends.
func (c *creation) abandon(ctx context.Context) {
	_ = c.service.update(ctx, func(r store.Reader) (store.Change, error) {
		upload, err := c.storedUpload(r)
		if err != nil {
			return store.Change{}, err
		}
		upload.KeepUntil = 0
		return store.Change{Upload: upload}, nil
	})
}
