package durability_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/padlock-kit/padlock/pad"
)

const envelope = `{"schema":"locker.handoff.v1","task_id":"t","from_agent":"a","to_agent":"b",` +
	`"constraints":[],"artifacts":[],"budget_usd":null}`

// api calls a daemon once for each request, with no retries.
type api struct {
	transport http.RoundTripper
	url       string
}

type statusError struct {
	status int
	body   []byte
}

func (e *statusError) Error() string { return fmt.Sprintf("%d %s", e.status, e.body) }

func (a api) call(ctx context.Context, line, credential string, body []byte, headers ...string) ([]byte, error) {
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(ctx, method, a.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+credential)
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := a.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= 300 {
		err = &statusError{response.StatusCode, reply}
	}
	return reply, err
}

func decoded[T any](reply []byte, err error) (value T, _ error) {
	if err != nil {
		return value, err
	}
	return value, json.Unmarshal(reply, &value)
}

// facts are all that can be seen of a pad.
type facts struct {
	chain                    pad.Chain
	sealed, purged           bool
	tickets, leased, revoked int
}

// record is a writer's own account of one pad. A writer gives a pad up at its
// first failure, so the pad must be as acknowledged or as attempted.
type record struct {
	pad.Created
	acknowledged, attempted facts
	writes                  int
	// repeat asks again for the pad itself, which finds one whose reply was lost.
	repeat func(context.Context, api) (pad.Created, error)
}

func (r *record) attempt(change func(*facts), send func() error) error {
	change(&r.attempted)
	err := send()
	if err == nil {
		r.acknowledged = r.attempted
		r.writes++
	}
	return err
}

func (r *record) post(ctx context.Context, a api, line string, body []byte, change func(*facts)) error {
	return r.attempt(change, func() error {
		_, err := a.call(ctx, strings.Replace(line, " ", " /v1/pads/"+r.PadID, 1), r.WriteKey, body)
		return err
	})
}

func (r *record) append(ctx context.Context, a api, payload []byte) error {
	return r.post(ctx, a, "POST /append", payload, func(f *facts) { f.chain.Add(payload) })
}

func (r *record) seal(ctx context.Context, a api) error {
	return r.post(ctx, a, "POST /seal", nil, func(f *facts) { f.sealed = true })
}

func (r *record) mint(ctx context.Context, a api) error {
	return r.post(ctx, a, "POST /tickets", nil, func(f *facts) { f.tickets++ })
}

func (r *record) revoke(ctx context.Context, a api) error {
	return r.post(ctx, a, "DELETE /tickets/"+pad.TicketID(pad.DigestOf(r.ReadTicket)), nil,
		func(f *facts) { f.revoked++ })
}

func (r *record) delete(ctx context.Context, a api) error {
	return r.post(ctx, a, "DELETE ", nil, func(f *facts) { *f = facts{purged: true} })
}

func (r *record) lease(ctx context.Context, a api) error {
	return r.post(ctx, a, "GET /export?ticket="+r.ReadTicket, nil, func(f *facts) { f.leased++ })
}

func (r *record) observe(ctx context.Context, a api) (found facts, err error) {
	archive, err := a.call(ctx, "GET /v1/pads/"+r.PadID+"/export", r.WriteKey, nil)
	if refusal, ok := errors.AsType[*statusError](err); ok && refusal.status == http.StatusGone {
		return facts{purged: true}, nil
	} else if err != nil {
		return found, err
	}
	manifest, blocks, err := pad.ParseArchive[pad.Manifest](archive)
	if err != nil {
		return found, err
	}
	if found.chain, err = pad.Verify(blocks); err != nil {
		return found, err
	}
	found.sealed = manifest.State == pad.Sealed
	list, err := decoded[pad.TicketList](a.call(ctx, "GET /v1/pads/"+r.PadID+"/tickets", r.WriteKey, nil))
	for _, ticket := range list.Tickets {
		found.tickets++
		if ticket.LeaseExpiresAt != nil {
			found.leased++
		}
		if ticket.RevokedAt != nil {
			found.revoked++
		}
	}
	return found, err
}

// settle checks the pad, and from then on holds it to what was found.
func (r *record) settle(ctx context.Context, a api) (err error) {
	if r.PadID == "" {
		if r.Created, err = r.repeat(ctx, a); err != nil {
			return err
		}
		r.acknowledged = r.attempted
	}
	found, err := r.observe(ctx, a)
	if err == nil && found != r.acknowledged && found != r.attempted {
		err = fmt.Errorf("found %+v, acknowledged %+v", found, r.acknowledged)
	}
	r.acknowledged, r.attempted = found, found
	return err
}

var errLost = errors.New("an acknowledged write is missing, or a write is half done")

// ledger is the harness's own record of acknowledgments.
type ledger struct {
	mu      sync.Mutex
	records []*record
	settled int
}

// open makes a pad: empty, or deposited whole if there are payloads.
func (l *ledger) open(ctx context.Context, a api, payloads ...[]byte) (*record, error) {
	line, key, body := "POST /v1/pads", pad.NewSecret(), []byte(nil)
	blocks := make([]pad.Block, len(payloads))
	for i, payload := range payloads {
		blocks[i].Payload = payload
	}
	whole := facts{chain: pad.Stamp(blocks), sealed: len(blocks) > 0, tickets: 1}
	if whole.sealed {
		line, body = "POST /v1/deposits", pad.EncodeArchive(pad.DepositRequest{BlockCount: len(blocks)}, blocks)
	}
	r := &record{repeat: func(ctx context.Context, a api) (pad.Created, error) {
		return decoded[pad.Created](a.call(ctx, line, "", body, pad.HeaderIdempotencyKey, key))
	}}
	l.mu.Lock()
	l.records = append(l.records, r)
	l.mu.Unlock()
	return r, r.attempt(func(f *facts) { *f = whole }, func() (err error) {
		r.Created, err = r.repeat(ctx, a)
		return err
	})
}

// verifyNew checks the pads opened since it was last called, and that the store
// holds no pad but the ledger's and the demo. No writer may be running.
func (l *ledger) verifyNew(ctx context.Context, a api) error {
	for _, r := range l.records[l.settled:] {
		if err := r.settle(ctx, a); err != nil {
			return fmt.Errorf("%w: pad %s: %w", errLost, r.PadID, err)
		}
		r.repeat = nil // it holds the payloads
	}
	l.settled = len(l.records)
	health, err := decoded[pad.Health](a.call(ctx, "GET /health", "", nil))
	if err == nil && health.Pads.Total != int64(len(l.records))+1 {
		err = fmt.Errorf("%w: %d pads for %d records", errLost, health.Pads.Total-1, len(l.records))
	}
	return err
}

func (l *ledger) verifyAll(ctx context.Context, a api) error {
	l.settled = 0
	return l.verifyNew(ctx, a)
}

func (l *ledger) acknowledgedWrites() (writes int) {
	for _, r := range l.records {
		writes += r.writes
	}
	return writes
}
