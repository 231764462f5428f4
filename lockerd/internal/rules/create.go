package rules

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/pad"
)

// Order is what accompanies a request for a new pad. Any field may be empty.
type Order struct {
	IdempotencyKey   string
	PaymentProof     string
	PaymentSignature string
	// Member is the id of the member that asks. A member pays nothing, within its quota.
	Member int64
}

// blueprint is a request for a new pad.
type blueprint struct {
	ttlSeconds  int64
	lifeSeconds int64
	maxBlocks   int
	maxBytes    int64
	ticketType  pad.TicketType
	delivery    *pad.Delivery
	// A deposit fills in these two as its blocks arrive. A blueprint with blocks makes a sealed pad.
	chain        pad.Chain
	contentTypes []byte
}

func (b blueprint) check() error {
	if b.ttlSeconds < 1 || b.ttlSeconds > pad.MaxTTLSeconds {
		return Refuse(pad.InvalidField, "invalid request body: ttl_seconds must be from 1 to %d", pad.MaxTTLSeconds)
	}
	if b.maxBlocks < 1 || b.maxBlocks > pad.MaxBlocks {
		return Refuse(pad.InvalidField, "invalid request body: max_blocks must be from 1 to %d", pad.MaxBlocks)
	}
	if b.lifeSeconds < 0 || b.lifeSeconds > pad.MaxLifeSeconds {
		return Refuse(pad.InvalidField, "invalid request body: life_seconds must be from 1 to %d", pad.MaxLifeSeconds)
	}
	return checkTicketType(b.ticketType)
}

// creation is one attempt to make a pad.
type creation struct {
	service *Service
	plan    blueprint
	order   Order
	padID   string
	purchase
	staging
}

func (s *Service) newCreation(plan blueprint, order Order) (*creation, error) {
	c := &creation{service: s, plan: plan, order: order, padID: s.ids.next()}
	return c, cmp.Or(plan.check(), checkIdempotencyKey(order.IdempotencyKey),
		checkDelivery(plan.delivery, order.Member))
}

// Create makes an open, empty pad. The request's defaults are already applied.
func (s *Service) Create(ctx context.Context, request pad.CreateRequest, order Order) (pad.Created, error) {
	c, err := s.newCreation(blueprint{
		ttlSeconds: request.TTLSeconds, maxBlocks: request.MaxBlocks, maxBytes: s.settings.MaxPadBytes,
		ticketType: pad.ReadOnce,
	}, order)
	if err != nil {
		return pad.Created{}, err
	}
	made, err := c.make(ctx)
	return made.Created, err
}

// make builds the one commit in which a new pad appears, whether created or deposited.
func (c *creation) make(ctx context.Context) (made pad.Deposited, err error) {
	if c.paying() {
		if err := c.clear(ctx); err != nil {
			return made, err
		}
	}
	change, drafted := c.draft()
	err = c.write(ctx, func(r store.Reader) (_ store.Change, err error) {
		// Look up the idempotency key after the payment. If a concurrent retry has just spent
		// that payment, we then find its pad and return it, not a 409.
		redemptions, unredeemable := c.redeem(r, *change.Pad)
		// The same goes for a delivery, whose retry would otherwise find that the thread has moved.
		delivered, undeliverable := c.deliver(r)
		if earlier, err := c.earlierRequest(r); err != nil {
			return store.Change{}, err
		} else if earlier != nil {
			made, err = c.repeat(r, *earlier)
			return store.Change{}, err
		}
		if c.repeated {
			return store.Change{}, errUploadLost // The earlier pad was purged while this repeat arrived.
		}
		if unredeemable != nil {
			return store.Change{}, unredeemable
		}
		if change.Upload, err = c.storedUpload(r); err != nil {
			return store.Change{}, err
		}
		if undeliverable != nil {
			return store.Change{}, undeliverable
		}
		change.Redemptions, change.Inbox, made = redemptions, delivered, drafted
		return change, c.admit(3)
	})
	return made, err
}

// draft returns the change that makes the pad, and the answer to give if it is committed.
func (c *creation) draft() (store.Change, pad.Deposited) {
	now := c.service.now()
	p := store.Pad{
		ID: c.padID, State: pad.Open, Chain: c.plan.chain, CreatedAt: now, ExpiresAt: now + c.plan.ttlSeconds,
		MaxBlocks: c.plan.maxBlocks, MaxBytes: c.plan.maxBytes, Member: c.order.Member,
	}
	if p.Blocks > 0 {
		p.State, p.SealedAt = pad.Sealed, now
	}
	if c.plan.lifeSeconds > 0 {
		p.DeleteAt = now + c.plan.lifeSeconds
	}
	answer := c.answer(p)
	p.WriteKey = pad.DigestOf(answer.WriteKey)
	change := store.Change{
		Pad: &p, Blocks: c.pendingAt(now),
		Tickets: []store.Ticket{{Digest: pad.DigestOf(answer.ReadTicket), Type: c.plan.ticketType, CreatedAt: now}},
	}
	if key := c.order.IdempotencyKey; key != "" {
		change.Requests = []store.Request{{Key: pad.IdempotencyDigest(key), Fingerprint: c.fingerprint(), PadID: p.ID}}
	}
	return change, answer
}

func (c *creation) answer(p store.Pad) pad.Deposited {
	key := c.order.IdempotencyKey
	return pad.Deposited{
		Created: pad.Created{
			PadID: p.ID, WriteKey: issueSecret(key, "write key", p.ID),
			ReadTicket: issueSecret(key, "first ticket", p.ID),
		},
		TicketType: c.plan.ticketType, State: p.State, SealedAt: p.SealedAt, HeadHash: p.Head,
	}
}

// earlierRequest returns what the idempotency key was used for. If the key is new it returns
// nil, and refuses a pad that is too large. A repeat is never too large, even if the operator
// has lowered the limit since.
func (c *creation) earlierRequest(r store.Reader) (*store.Request, error) {
	if key := c.order.IdempotencyKey; key != "" {
		if earlier, err := r.Request(pad.IdempotencyDigest(key)); !errors.Is(err, store.ErrNotFound) {
			return &earlier, err
		}
	}
	return nil, c.checkSize()
}

func (c *creation) repeat(r store.Reader, earlier store.Request) (pad.Deposited, error) {
	if earlier.Fingerprint != c.fingerprint() {
		return pad.Deposited{}, Refuse(pad.KeyReused,
			"this Idempotency-Key was used for a different request; repeat that request exactly, or use a new key")
	}
	p, err := c.service.livePad(r, earlier.PadID)
	return c.answer(p), err
}

// fingerprint covers all that the request asks for. It is stored, so the fingerprint of a
// given request never changes.
func (c *creation) fingerprint() pad.Digest {
	text := fmt.Appendf(nil, "%d %d %s %x %x",
		c.plan.ttlSeconds, c.plan.maxBlocks, c.plan.ticketType, c.plan.chain.Head[:], c.proof.TxHash[:])
	if c.plan.lifeSeconds != 0 {
		text = fmt.Appendf(text, " life=%d", c.plan.lifeSeconds)
	}
	if c.order.Member != 0 {
		text = fmt.Appendf(text, " member=%d", c.order.Member)
	}
	if d := c.plan.delivery; d != nil {
		text = fmt.Appendf(text, " delivery=%q %q %q %q %d %d", d.Kind, d.To, d.Task, d.Role, d.After, d.Claim)
	}
	return sha256.Sum256(append(append(text, '\n'), c.plan.contentTypes...))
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
