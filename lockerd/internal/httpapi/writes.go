package httpapi

import (
	"cmp"
	"crypto/subtle"
	"errors"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"

	"github.com/go-chi/chi/v5"

	"github.com/padlock-kit/padlock/lockerd/internal/rules"
	"github.com/padlock-kit/padlock/pad"
)

// limitCreates applies the rate limit for requests that anyone may make.
func (a *api) limitCreates(x *exchange) error {
	if wait := a.creates.take(a.clientOf(x.r)); wait > 0 {
		x.w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(wait.Seconds()))))
		return rules.Refuse(pad.RateLimited, "a client may create %d pads a minute; retry shortly", a.CreatesPerMinute)
	}
	return nil
}

// admitCreator applies the rate limit and the token, before any body is read. A member's token
// stands in for the create token, and its quota for the rate limit.
func (a *api) admitCreator(x *exchange) (rules.Order, error) {
	if x.isMember() {
		member, err := a.service.Authenticate(x.r.Context(), x.token())
		return rules.Order{IdempotencyKey: x.r.Header.Get(pad.HeaderIdempotencyKey), Member: member}, err
	}
	if err := a.limitCreates(x); err != nil {
		return rules.Order{}, err
	}
	if a.CreateToken != "" {
		want, got := pad.DigestOf(a.CreateToken), pad.DigestOf(x.bearer())
		if subtle.ConstantTimeCompare(want[:], got[:]) != 1 {
			return rules.Order{}, rules.Refuse(pad.BadCreateToken,
				"invalid create token: this daemon needs its LOCKER_CREATE_TOKEN as a Bearer token to make a pad")
		}
	}
	return rules.Order{
		IdempotencyKey:   x.r.Header.Get(pad.HeaderIdempotencyKey),
		PaymentProof:     x.r.Header.Get(pad.HeaderPaymentProof),
		PaymentSignature: x.r.Header.Get(pad.HeaderPaymentSignature),
	}, nil
}

func (a *api) create(x *exchange) error {
	order, err := a.admitCreator(x)
	if err != nil {
		return err
	}
	fields, err := a.readObject(x)
	if err != nil {
		return err
	}
	ttl, ttlErr := fields.integer("ttl_seconds", pad.DefaultTTLSeconds)
	maxBlocks, blocksErr := fields.integer("max_blocks", pad.DefaultMaxBlocks)
	if err := cmp.Or(ttlErr, blocksErr); err != nil {
		return err
	}
	created, err := a.service.Create(x.r.Context(),
		pad.CreateRequest{TTLSeconds: int64(ttl), MaxBlocks: maxBlocks}, order)
	if err == nil { // The first append then needs no read to check its key.
		a.knownWriters.Add(rules.WriteAccess{PadID: created.PadID, Key: pad.DigestOf(created.WriteKey)}, struct{}{})
	}
	return answer(x, http.StatusCreated, created, err)
}

func (a *api) deposit(x *exchange) error {
	order, err := a.admitCreator(x)
	if err != nil {
		return err
	}
	if err := x.checkLength(pad.MaxArchiveBytes(a.service.MaxDepositBytes()),
		"the archive (see LOCKER_MAX_DEPOSIT_BYTES and LOCKER_MAX_PAD_BYTES)"); err != nil {
		return err
	}
	body := &window{x: x}
	request, archive, err := pad.OpenArchive[pad.DepositRequest](body)
	if err != nil {
		return invalidDeposit(err)
	}
	body.claim = func() error { return x.hold(a.bodies, depositMemory(request, x.r.ContentLength), roomPatience) }
	request.TTLSeconds = cmp.Or(request.TTLSeconds, pad.DefaultTTLSeconds)
	request.TicketType = cmp.Or(request.TicketType, pad.ReadOnce)
	deposited, err := a.service.Deposit(x.r.Context(), request, depositBlocks{archive}, order)
	return answer(x, http.StatusCreated, deposited, err)
}

// depositMemory bounds the memory that a deposit takes, from what its sender has announced.
func depositMemory(request pad.DepositRequest, contentLength int64) int64 {
	payload, buffer := int64(request.BlockCount)*pad.MaxBlockBytes, int64(pad.ArchiveBufferBytes)
	if request.TotalBytes > 0 {
		payload = min(payload, request.TotalBytes)
	}
	if contentLength >= 0 {
		payload, buffer = min(payload, contentLength), min(buffer, contentLength)
	}
	return buffer + rules.DepositMemory(request.BlockCount, payload)
}

// depositBlocks is a [rules.BlockSource] whose errors are refusals.
type depositBlocks struct{ archive *pad.ArchiveReader }

func (d depositBlocks) Next() (pad.Block, error) {
	block, err := d.archive.Next()
	if err != nil && !errors.Is(err, io.EOF) {
		err = invalidDeposit(err)
	}
	return block, err
}

func invalidDeposit(err error) error {
	if refusal, ok := errors.AsType[*rules.Refusal](err); ok {
		return refusal
	}
	return rules.Refuse(pad.MalformedRequest, "invalid deposit: %v", err)
}

func (a *api) delete(x *exchange) error {
	manifest, err := a.service.Delete(x.r.Context(), x.writer())
	return answer(x, http.StatusOK, manifest, err)
}

// admitWriter checks the write key before any body is read.
func (a *api) admitWriter(x *exchange) (rules.WriteAccess, error) {
	writer := x.writer()
	if a.knownWriters.Contains(writer) {
		return writer, nil
	}
	err := a.service.CheckWriter(x.r.Context(), writer)
	if err == nil {
		writer.PadID = strings.Clone(writer.PadID) // The id alone is kept, not the request line that holds it.
		a.knownWriters.Add(writer, struct{}{})
	}
	return writer, err
}

func (a *api) append(x *exchange) error {
	if err := x.checkLength(pad.MaxBlockBytes, "payload"); err != nil {
		return err
	}
	head, err := x.ifMatch()
	if err != nil {
		return err
	}
	writer, err := a.admitWriter(x)
	if err != nil {
		return err
	}
	payload, err := a.readBody(x, pad.MaxBlockBytes, "payload")
	if err != nil {
		return err
	}
	block := pad.Block{Payload: payload, ContentType: pad.DefaultContentType}
	if given := x.r.Header["Content-Type"]; len(given) > 0 {
		block.ContentType = given[0]
	}
	appended, err := a.service.Append(x.r.Context(), writer, block, head)
	if err == nil {
		x.send(http.StatusCreated, jsonType, appendAppended(make([]byte, 0, 160), appended))
	}
	return err
}

func (a *api) seal(x *exchange) error {
	head, err := x.ifMatch()
	if err != nil {
		return err
	}
	sealed, err := a.service.Seal(x.r.Context(), x.writer(), head)
	return answer(x, http.StatusOK, sealed, err)
}

// ifMatch returns the head that the writer expects, or nil for any head.
func (x *exchange) ifMatch() (*pad.Hash, error) {
	values := x.r.Header["If-Match"]
	if len(values) == 0 || len(values) == 1 && values[0] == "*" {
		return nil, nil
	}
	head, err := pad.ParseHash(strings.Trim(values[0], `"`))
	if err != nil || len(values) > 1 {
		return nil, rules.Refuse(pad.MalformedRequest,
			"If-Match must be one head: 64 lower-case hex digits in double quotes")
	}
	return &head, nil
}

func (a *api) mint(x *exchange) error {
	fields, err := a.readObject(x)
	if err != nil {
		return err
	}
	kind, err := fields.text("type", string(pad.ReadUnlimited))
	if err != nil {
		return err
	}
	minted, err := a.service.Mint(x.r.Context(), x.writer(), pad.TicketType(kind),
		x.r.Header.Get(pad.HeaderIdempotencyKey))
	return answer(x, http.StatusCreated, minted, err)
}

func (a *api) revoke(x *exchange) error {
	ticket, err := a.service.Revoke(x.r.Context(), x.writer(), chi.URLParam(x.r, "ticket_id"))
	return answer(x, http.StatusOK, ticket, err)
}
