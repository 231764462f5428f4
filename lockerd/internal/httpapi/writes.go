package httpapi

import (
	"cmp"
	"crypto/subtle"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/padlock-kit/padlock/lockerd/internal/rules"
	"github.com/padlock-kit/padlock/pad"
)

// slowestTransfer, in bytes a second, sets how long a deposit may take to arrive.
const slowestTransfer = 64 << 10

// admitCreator applies the rate limit and the token, before any body is read.
func (a *api) admitCreator(x *exchange) (rules.Order, error) {
	if wait := a.creates.take(x.r); wait > 0 {
		x.w.Header().Set("Retry-After", strconv.Itoa(int(math.Ceil(wait.Seconds()))))
		return rules.Order{},
			rules.Refuse(pad.RateLimited, "a client may create %d pads a minute; retry shortly", a.CreatesPerMinute)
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
	return answer(x, http.StatusCreated, created, err)
}

func (a *api) deposit(x *exchange) error {
	order, err := a.admitCreator(x)
	if err != nil {
		return err
	}
	limit := pad.MaxArchiveBytes(a.service.MaxPadBytes())
	if size := x.r.ContentLength; size < 0 || size > slowestTransfer {
		if size < 0 {
			size = limit
		}
		x.allow(time.Duration(min(size, limit)/slowestTransfer) * time.Second)
	}
	body, err := a.readBody(x, limit, "the archive (see LOCKER_MAX_PAD_BYTES)")
	if err != nil {
		return err
	}
	request, blocks, err := pad.ParseArchive[pad.DepositRequest](body)
	if err != nil {
		return rules.Refuse(pad.MalformedRequest, "invalid deposit: %v", err)
	}
	request.TTLSeconds = cmp.Or(request.TTLSeconds, pad.DefaultTTLSeconds)
	request.TicketType = cmp.Or(request.TicketType, pad.ReadOnce)
	deposited, err := a.service.Deposit(x.r.Context(), request, blocks, order)
	return answer(x, http.StatusCreated, deposited, err)
}

func (a *api) append(x *exchange) error {
	payload, err := a.readBody(x, pad.MaxBlockBytes, "payload")
	if err != nil {
		return err
	}
	head, err := x.ifMatch()
	if err != nil {
		return err
	}
	block := pad.Block{Payload: payload, ContentType: pad.DefaultContentType}
	if given := x.r.Header["Content-Type"]; len(given) > 0 {
		block.ContentType = given[0]
	}
	appended, err := a.service.Append(x.r.Context(), x.writer(), block, head)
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
