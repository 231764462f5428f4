package httpapi

import (
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"sync"

	"github.com/padlock-kit/padlock/lockerd/internal/rules"
	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/pad"
)

func (a *api) health(x *exchange) error {
	health, status := a.service.Health(x.r.Context()), http.StatusOK
	health.Version = a.Version
	if !health.Database.Writable {
		status = http.StatusServiceUnavailable
	}
	health.TurnedAway = a.turnedAway.add(0)
	if health.TurnedAway > 0 && status == http.StatusOK {
		// The status code stays 200, or one greedy client could have a balancer drop the daemon.
		health.Status = "degraded"
	}
	if a.ReadOnly {
		health.Database.Writable = false
	} else {
		health.Features = []pad.Feature{
			pad.FeatureIdempotency, pad.FeatureIfMatch, pad.FeatureDeposit, pad.FeatureExport, pad.FeatureTickets,
			pad.FeatureDelete, pad.FeatureInbox,
		}
	}
	return answer(x, status, health, nil)
}

func (a *api) manifest(x *exchange) error {
	manifest, err := a.service.Manifest(x.r.Context(), x.padID())
	return answer(x, http.StatusOK, manifest, err)
}

func (a *api) tickets(x *exchange) error {
	list, err := a.service.Tickets(x.r.Context(), x.writer())
	return answer(x, http.StatusOK, list, err)
}

// query reads what blocks and export share. A repeated parameter takes its last value.
func (x *exchange) query() (rules.Query, url.Values) {
	var params url.Values
	if x.r.URL.RawQuery != "" {
		params = x.r.URL.Query()
	}
	query := rules.Query{PadID: x.padID(), Peek: x.r.Method == http.MethodHead}
	credential := x.bearer()
	if given := params["ticket"]; len(given) > 0 && given[len(given)-1] != "" {
		credential = given[len(given)-1]
	}
	if credential != "" {
		query.Credential = pad.DigestOf(credential)
		query.AsMember = x.isMember() && credential == x.bearer()
	}
	return query, params
}

func bound(params url.Values, name string, fallback int64) (int64, error) {
	given := params[name]
	if len(given) == 0 {
		return fallback, nil
	}
	// A number out of range comes back clamped, which means the same.
	value, err := strconv.ParseInt(given[len(given)-1], 10, 64)
	if err != nil && !errors.Is(err, strconv.ErrRange) {
		return 0, rules.Refuse(pad.InvalidField, "invalid from/to range: '%s' must be an integer", name)
	}
	return value, nil
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

func takeBuffer() *[]byte {
	buffer := buffers.Get().(*[]byte)
	*buffer = (*buffer)[:0]
	return buffer
}

func returnBuffer(buffer *[]byte) {
	if cap(*buffer) <= 256<<10 { // A rare huge buffer should not stay in the pool.
		buffers.Put(buffer)
	}
}

// read renders the reply into buffer before any lease opens, so that a read which is refused
// for want of room costs the ticket nothing. If there is no room at first, it drops what it
// rendered, waits for room, and reads again.
func (a *api) read(
	x *exchange, query rules.Query, buffer *[]byte, render func([]byte, rules.Reading, []store.Block) []byte,
) (rules.Reading, error) {
	var size int64
	prepare := func(reading rules.Reading, blocks []store.Block) error {
		*buffer = render(*buffer, reading, blocks)
		if !reading.More && len(*buffer) <= freeReply {
			return nil
		}
		size = int64(len(*buffer))
		if reading.More {
			size = max(size, rules.MaxPageBytes)
		}
		return x.hold(a.replies, size, 0)
	}
	reading, err := a.service.Read(x.r.Context(), query, prepare)
	if errors.Is(err, errOverloaded) {
		*buffer = nil
		err = x.hold(a.replies, size, roomPatience)
		if err == nil {
			reading, err = a.service.Read(x.r.Context(), query, prepare)
		}
	}
	if err != nil {
		return reading, err
	}
	if reading.TicketType != "" {
		x.w.Header()[pad.HeaderTicketType] = []string{string(reading.TicketType)}
	}
	if reading.LeaseEnd != 0 {
		x.w.Header()[pad.HeaderLeaseExpiresAt] = []string{strconv.FormatInt(reading.LeaseEnd, 10)}
	}
	return reading, nil
}

func (a *api) blocks(x *exchange) (err error) {
	query, params := x.query()
	if query.From, err = bound(params, "from", 0); err != nil {
		return err
	}
	if query.To, err = bound(params, "to", rules.LastBlock); err != nil {
		return err
	}
	buffer := takeBuffer()
	defer returnBuffer(buffer)
	_, err = a.read(x, query, buffer, func(dst []byte, reading rules.Reading, blocks []store.Block) []byte {
		return appendSlice(dst, query, reading.Manifest.BlockCount, blocks)
	})
	if err == nil {
		x.send(http.StatusOK, jsonType, *buffer)
	}
	return err
}

func (a *api) export(x *exchange) error {
	query, _ := x.query()
	query.Export = true
	buffer := takeBuffer()
	defer returnBuffer(buffer)
	reading, err := a.read(x, query, buffer, func(dst []byte, reading rules.Reading, blocks []store.Block) []byte {
		return appendPage(pad.AppendArchiveHeader(dst, reading.Manifest), blocks)
	})
	if err != nil {
		return err
	}
	if !reading.More {
		x.send(http.StatusOK, archiveType, *buffer)
		return nil
	}
	x.begin(http.StatusOK, archiveType)
	for !query.Peek {
		if _, err := x.pace.Write(*buffer); err != nil || !reading.More {
			break // the export is complete, or its reader has left
		}
		blocks, err := a.service.NextPage(x.r.Context(), &reading)
		if err != nil {
			return err
		}
		*buffer = appendPage((*buffer)[:0], blocks)
	}
	return nil
}

func appendPage(dst []byte, blocks []store.Block) []byte {
	for _, block := range blocks {
		dst = pad.AppendArchiveBlock(dst, block.Block)
	}
	return dst
}
