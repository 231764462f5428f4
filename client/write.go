package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	"github.com/padlock-kit/padlock/pad"
)

// CreateOptions describe a new pad. A zero field takes the daemon's default.
type CreateOptions struct {
	TTLSeconds int64
	MaxBlocks  int
	// IdempotencyKey lets a later process repeat the call and get the same pad.
	// It unlocks the pad's credentials: use [pad.NewSecret] and keep it secret.
	// If it is empty, a fresh one covers this call's own retries.
	IdempotencyKey string
	// PaymentProof is "0xHASH" or "0xHASH.0xSIGNATURE". Without one, a daemon
	// that charges answers with an [APIError] that holds its challenge.
	PaymentProof string
}

// Create makes an open pad. Its read ticket is [pad.ReadOnce].
func (c *Client) Create(ctx context.Context, options CreateOptions) (pad.Created, error) {
	if err := options.check(); err != nil {
		return pad.Created{}, err
	}
	health, err := c.abilities(ctx)
	if err != nil {
		return pad.Created{}, err
	}
	r := c.creation(health, "/v1/pads", options)
	r.body, _ = json.Marshal(pad.CreateRequest{TTLSeconds: options.TTLSeconds, MaxBlocks: options.MaxBlocks})
	created, err := call[pad.Created](ctx, c, r)
	if err != nil {
		return pad.Created{}, explainRefusal(health, err)
	}
	if err := checkCreated(r, created); err != nil {
		return pad.Created{}, err
	}
	return created, nil
}

// CheckCreate returns the refusal, if any, that this client's credentials would meet
// if it made a pad. It creates nothing, because it sends a request that no daemon accepts.
func (c *Client) CheckCreate(ctx context.Context) error {
	health, err := c.abilities(ctx)
	if err != nil {
		return err
	}
	r := c.creation(health, "/v1/pads", CreateOptions{})
	r.body, r.storesNothing = []byte(`{"ttl_seconds":0}`), true
	_, err = c.do(ctx, r)
	if refusal, ok := errors.AsType[*APIError](err); ok &&
		(refusal.Status == http.StatusUnprocessableEntity || refusal.Status == http.StatusBadRequest) {
		return nil
	}
	return explainRefusal(health, err)
}

func (o CreateOptions) check() error {
	switch {
	case o.TTLSeconds < 0 || o.TTLSeconds > pad.MaxTTLSeconds:
		return invalid("ttl_seconds must be from 1 to %d", pad.MaxTTLSeconds)
	case o.MaxBlocks < 0 || o.MaxBlocks > pad.MaxBlocks:
		return invalid("a pad holds from 1 to %d blocks, not %d", pad.MaxBlocks, o.MaxBlocks)
	case o.IdempotencyKey != "" && len(o.IdempotencyKey) < pad.MinIdempotencyKey:
		return invalid("an idempotency key needs at least %d characters", pad.MinIdempotencyKey)
	}
	return nil
}

// creation starts the only kind of request that carries the create token.
func (c *Client) creation(health pad.Health, path string, options CreateOptions) request {
	r := post(path, cmp.Or(c.config.MemberToken, c.config.CreateToken))
	r.creates = true
	r.makeIdempotent(health, options.IdempotencyKey)
	hash, signature, signed := strings.Cut(strings.TrimSpace(options.PaymentProof), ".")
	if hash != "" {
		r.header.Set(pad.HeaderPaymentProof, hash)
	}
	if signed {
		r.header.Set(pad.HeaderPaymentSignature, signature)
	}
	return r
}

func post(path, bearer string) request {
	return request{
		method: http.MethodPost, path: path, bearer: strings.TrimSpace(bearer),
		header: http.Header{"Content-Type": {"application/json"}},
	}
}

// makeIdempotent sends no key to a daemon that would ignore it, because
// net/http itself repeats a request that has one.
func (r *request) makeIdempotent(health pad.Health, key string) {
	r.repeatable = health.Offers(pad.FeatureIdempotency)
	if r.repeatable {
		r.header.Set(pad.HeaderIdempotencyKey, cmp.Or(key, pad.NewIdempotencyKey()))
	}
}

func checkCreated(r request, created pad.Created) error {
	if !pad.IsID(created.PadID) || created.WriteKey == "" || created.ReadTicket == "" {
		return unreadable(r, "it lacks a usable pad_id, write_key or read_ticket")
	}
	return nil
}

// explainRefusal gives a reason to a creation that an edge refused before the daemon saw it.
func explainRefusal(health pad.Health, err error) error {
	refusal, ok := errors.AsType[*APIError](err)
	switch {
	case !ok || refusal.Reason != "":
	case refusal.Status == http.StatusUnauthorized:
		refusal.Reason = pad.BadCreateToken
	case refusal.Status == http.StatusForbidden && health.Status != "" && !health.Database.Writable:
		refusal.Reason = pad.ReadOnlyDaemon
	}
	return err
}

func padPath(padID, route string) (string, error) {
	if !pad.IsID(padID) {
		return "", invalid("a pad id is 1 to 128 letters, digits, '-' or '_'; pass the id alone, not a link")
	}
	return "/v1/pads/" + padID + "/" + route, nil
}

func checkFrame(frame pad.Frame) error {
	if frame.Size <= 0 || frame.Size > pad.MaxBlockBytes {
		return invalid("a block holds from 1 to %d bytes, not %d", pad.MaxBlockBytes, frame.Size)
	}
	if err := pad.CheckContentType(frame.ContentType); err != nil {
		return invalid("%v", err)
	}
	return nil
}

// Append adds the block's payload, with its content type, to an open pad.
//
// Pass as after the head that the block should follow (the zero hash for block
// 0). The acknowledgment is then verified and, where the daemon offers
// [pad.FeatureIfMatch], calling again cannot store the block twice. With nil,
// the block goes wherever the pad ends and the acknowledgment is unverified; a
// lost reply is fetched again, but a lost request ends in [ErrOutcomeUnknown].
func (c *Client) Append(
	ctx context.Context, padID, writeKey string, block pad.Block, after *pad.Hash,
) (pad.Appended, error) {
	r, err := c.chainWrite(ctx, padID, "append", writeKey, after)
	if err != nil {
		return pad.Appended{}, err
	}
	r.body = block.Payload
	r.header.Set("Content-Type", cmp.Or(block.ContentType, pad.DefaultContentType))
	appended, err := call[pad.Appended](ctx, c, r)
	if err != nil {
		return pad.Appended{}, err
	}
	appended.PadID = padID
	if after != nil && appended.CurrHash != after.Next(block.Payload) {
		failure := failed(AppendAcknowledgmentMismatch, "the daemon acknowledged hash %s, but the block hashes to %s",
			appended.CurrHash, after.Next(block.Payload))
		failure.Observed = &appended.CurrHash
		return appended, failure
	}
	return appended, nil
}

// Seal closes a pad for good. If head is not nil, the daemon's answer must name it.
func (c *Client) Seal(ctx context.Context, padID, writeKey string, head *pad.Hash) (pad.Seal, error) {
	r, err := c.chainWrite(ctx, padID, "seal", writeKey, head)
	if err != nil {
		return pad.Seal{}, err
	}
	seal, err := call[pad.Seal](ctx, c, r)
	if err == nil {
		err = checkSeal(seal.State, seal.HeadHash, *cmp.Or(head, &seal.HeadHash))
	}
	if err != nil {
		return pad.Seal{}, err
	}
	seal.PadID = padID
	return seal, nil
}

func checkSeal(state pad.State, stated, computed pad.Hash) error {
	var failure *VerificationError
	switch {
	case state != pad.Sealed:
		failure = failed(SealStateUnexpected, "the daemon reports the state %.16q, not \"sealed\"", state)
	case stated != computed:
		failure = failed(SealHeadMismatch, "the daemon sealed at head %s, but the blocks sent give %s",
			stated, computed)
	default:
		return nil
	}
	failure.Observed = &stated
	return failure
}

// chainWrite starts an append or a seal, repeatable where the daemon allows.
func (c *Client) chainWrite(ctx context.Context, padID, route, writeKey string, head *pad.Hash) (request, error) {
	path, err := padPath(padID, route)
	if err != nil {
		return request{}, err
	}
	r := post(path, writeKey)
	r.repeatable, err = c.Offers(ctx, pad.FeatureIfMatch)
	if !r.repeatable {
		return r, err
	}
	if head != nil {
		r.requireHead(*head)
		return r, nil
	}
	// Only a repeat names the head. A first attempt that did would be taken for
	// a repeat of another writer's equal block, and be lost.
	before, err := c.Manifest(ctx, padID)
	r.prepareRepeat = func() bool {
		r.requireHead(before.HeadHash)
		// The first append may still be on its way, and would follow the repeat.
		// Once the head has moved, a repeat stores nothing and only fetches the answer.
		return route == "seal" || c.hasMoved(ctx, before)
	}
	return r, err
}

func (r *request) requireHead(head pad.Hash) { r.header.Set("If-Match", `"`+head.String()+`"`) }

func (c *Client) hasMoved(ctx context.Context, before pad.Manifest) bool {
	now, err := c.Manifest(ctx, before.PadID)
	return err == nil && now.BlockCount > before.BlockCount
}
