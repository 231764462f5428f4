package rules

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/google/uuid"

	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/pad"
)

// Order is what accompanies a request for a new pad. Any field may be empty.
type Order struct {
	IdempotencyKey   string
	PaymentProof     string
	PaymentSignature string
}

// blueprint is a checked request for a new pad.
type blueprint struct {
	ttlSeconds int64
	maxBlocks  int
	ticketType pad.TicketType
	// A blueprint with blocks makes a sealed pad.
	blocks []pad.Block
	chain  pad.Chain
}

func (b blueprint) check() error {
	if b.ttlSeconds < 1 || b.ttlSeconds > pad.MaxTTLSeconds {
		return Refuse(pad.InvalidField, "invalid request body: ttl_seconds must be from 1 to %d", pad.MaxTTLSeconds)
	}
	if b.maxBlocks < 1 || b.maxBlocks > pad.MaxBlocks {
		return Refuse(pad.InvalidField, "invalid request body: max_blocks must be from 1 to %d", pad.MaxBlocks)
	}
	return checkTicketType(b.ticketType)
}

// Create makes an open, empty pad. The request's defaults are already applied.
func (s *Service) Create(ctx context.Context, request pad.CreateRequest, order Order) (pad.Created, error) {
	plan := blueprint{ttlSeconds: request.TTLSeconds, maxBlocks: request.MaxBlocks, ticketType: pad.ReadOnce}
	if err := plan.check(); err != nil {
		return pad.Created{}, err
	}
	made, err := s.make(ctx, plan, order)
	return made.Created, err
}

// Deposit makes a sealed pad from blocks that carry their hashes, or makes nothing.
func (s *Service) Deposit(
	ctx context.Context, request pad.DepositRequest, blocks []pad.Block, order Order,
) (pad.Deposited, error) {
	if len(blocks) == 0 {
		return pad.Deposited{}, Refuse(pad.EmptyPayload, "empty payload: a deposit needs at least its envelope")
	}
	plan := blueprint{
		ttlSeconds: request.TTLSeconds, maxBlocks: len(blocks), ticketType: request.TicketType, blocks: blocks,
	}
	if err := plan.check(); err != nil {
		return pad.Deposited{}, err
	}
	// The pad's limit is checked after the idempotency key, in case it was lowered.
	draft := store.Pad{MaxBlocks: len(blocks), MaxBytes: pad.LargestMaxPadBytes}
	for seq, block := range blocks {
		if err := checkBlock(draft, block); err != nil {
			return pad.Deposited{}, err
		}
		if draft.Add(block.Payload) != block.Hash {
			return pad.Deposited{}, Refuse(pad.MalformedRequest,
				"block %d does not match its hash; it was damaged on the way or hashed wrongly", seq)
		}
	}
	plan.chain = draft.Chain
	return s.make(ctx, plan, order)
}

// make runs the steps that create and deposit share.
func (s *Service) make(ctx context.Context, plan blueprint, order Order) (pad.Deposited, error) {
	if err := checkIdempotencyKey(order.IdempotencyKey); err != nil {
		return pad.Deposited{}, err
	}
	attempt := creation{service: s, plan: plan, key: order.IdempotencyKey}
	if s.settings.Verifier != nil {
		if repeated, err := attempt.pay(ctx, order); repeated || err != nil {
			return attempt.made, err
		}
	}
	change, cache := attempt.draft(), s.cacheView()
	err := s.update(ctx, func(r store.Reader) (store.Change, error) {
		// The key is read last: if a racing repeat has spent the payment, it is seen.
		redemptions, unredeemable := attempt.redeem(r, *change.Pad)
		if repeated, err := attempt.screen(r); repeated || err != nil {
			return store.Change{}, err
		}
		if unredeemable != nil {
			return store.Change{}, unredeemable
		}
		change.Redemptions, attempt.made = redemptions, attempt.drafted
		return change, s.admit(plan.chain.Bytes, len(plan.blocks)+3)
	})
	if err == nil && attempt.made.PadID == change.Pad.ID {
		cache.offerDeposit(change)
	}
	return attempt.made, err
}

// creation is one attempt to make a pad.
type creation struct {
	service *Service
	plan    blueprint
	key     string
	purchase
	// drafted is the answer if this attempt makes the pad; made is the answer to give.
	drafted, made pad.Deposited
}

func (c *creation) draft() store.Change {
	id, now := uuid.New(), c.service.now()
	p := store.Pad{
		ID: hex.EncodeToString(id[:]), State: pad.Open, Chain: c.plan.chain, CreatedAt: now,
		ExpiresAt: now + c.plan.ttlSeconds,
		MaxBlocks: c.plan.maxBlocks, MaxBytes: c.service.settings.MaxPadBytes,
	}
	if len(c.plan.blocks) > 0 {
		p.State, p.SealedAt = pad.Sealed, now
	}
	c.drafted = c.answer(p)
	p.WriteKey = pad.DigestOf(c.drafted.WriteKey)
	change := store.Change{
		Pad: &p, Blocks: linked(c.plan.blocks, now),
		Tickets: []store.Ticket{{Digest: pad.DigestOf(c.drafted.ReadTicket), Type: c.plan.ticketType, CreatedAt: now}},
	}
	if c.key != "" {
		change.Requests = []store.Request{{Key: pad.DigestOf(c.key), Fingerprint: c.fingerprint(), PadID: p.ID}}
	}
	return change
}

func (c *creation) answer(p store.Pad) pad.Deposited {
	return pad.Deposited{
		Created: pad.Created{
			PadID: p.ID, WriteKey: issueSecret(c.key, "write key", p.ID),
			ReadTicket: issueSecret(c.key, "first ticket", p.ID),
		},
		TicketType: c.plan.ticketType, State: p.State, SealedAt: p.SealedAt, HeadHash: p.Head,
	}
}

// screen answers a repeated request, and refuses a new one that is too large.
func (c *creation) screen(r store.Reader) (repeated bool, err error) {
	if c.key != "" {
		earlier, err := r.Request(pad.DigestOf(c.key))
		if err == nil {
			return true, c.repeat(r, earlier)
		}
		if !errors.Is(err, store.ErrNotFound) {
			return false, err
		}
	}
	if limit := c.service.settings.MaxPadBytes; c.plan.chain.Bytes > limit {
		return false, byteQuotaExceeded(limit)
	}
	return false, nil
}

func (c *creation) repeat(r store.Reader, earlier store.Request) error {
	if earlier.Fingerprint != c.fingerprint() {
		return Refuse(pad.KeyReused,
			"this Idempotency-Key was used for a different request; repeat that request exactly, or use a new key")
	}
	p, err := livePad(r, earlier.PadID)
	c.made = c.answer(p)
	return err
}

// fingerprint covers all that the request asks for. It is stored, so its form
// never changes.
func (c *creation) fingerprint() pad.Digest {
	text := fmt.Appendf(nil, "%d %d %s %x %x\n",
		c.plan.ttlSeconds, c.plan.maxBlocks, c.plan.ticketType, c.plan.chain.Head[:], c.proof.TxHash[:])
	for _, block := range c.plan.blocks {
		text = append(append(text, block.ContentType...), '\n')
	}
	return sha256.Sum256(text)
}

func checkIdempotencyKey(key string) error {
	if key != "" && len(key) < pad.MinIdempotencyKey {
		return Refuse(pad.MalformedRequest,
			"Idempotency-Key must have at least %d characters, since it unlocks the credentials; make it random",
			pad.MinIdempotencyKey)
	}
	return nil
}

// issueSecret returns a random credential, or one derived from the idempotency
// key if there is one: a repeat can then be answered with no secret stored.
func issueSecret(idempotencyKey, purpose, padID string) string {
	if idempotencyKey == "" {
		return pad.NewSecret()
	}
	// HMAC would reduce a long key to its SHA-256, which is what the store holds.
	mac := hmac.New(sha256.New, []byte("padlock "+purpose+" "+padID))
	mac.Write([]byte(idempotencyKey))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}
