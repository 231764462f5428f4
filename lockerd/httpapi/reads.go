package httpapi

import (
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"sync"

	"github.com/padlock-kit/padlock/lockerd"
	"github.com/padlock-kit/padlock/pad"
)

var replyBuffers = sync.Pool{New: func() any { return new([]byte) }}

func (a *api) health(x *exchange) error {
	health, status := a.service.Health(x.r.Context()), http.StatusOK
	health.Version = a.Version
	if !health.Database.Writable {
		status = http.StatusServiceUnavailable
	}
	if a.ReadOnly {
		health.Database.Writable = false
	} else {
		health.Features = []pad.Feature{pad.FeatureIdempotency, pad.FeatureIfMatch, pad.FeatureDeposit, pad.FeatureExport, pad.FeatureTickets}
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
func (x *exchange) query() (lockerd.Query, url.Values) {
	var params url.Values
	if x.r.URL.RawQuery != "" {
		params = x.r.URL.Query()
	}
	query := lockerd.Query{PadID: x.padID(), Peek: x.r.Method == http.MethodHead}
	credential := x.bearer()
	if given := params["ticket"]; len(given) > 0 && given[len(given)-1] != "" {
		credential = given[len(given)-1]
	}
	if credential != "" {
		query.Credential = pad.DigestOf(credential)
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
		return 0, lockerd.Refuse(http.StatusUnprocessableEntity, "invalid from/to range: '%s' must be an integer", name)
	}
	return value, nil
}

func (a *api) read(x *exchange, query lockerd.Query) (lockerd.Reading, error) {
	reading, err := a.service.Read(x.r.Context(), query)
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
	if query.To, err = bound(params, "to", lockerd.LastBlock); err != nil {
		return err
	}
	reading, err := a.read(x, query)
	if err != nil {
		return err
	}
	buffer := replyBuffers.Get().(*[]byte)
	defer replyBuffers.Put(buffer)
	*buffer = appendSlice((*buffer)[:0], query, reading)
	x.send(http.StatusOK, jsonType, *buffer)
	return nil
}

func (a *api) export(x *exchange) error {
	query, _ := x.query()
	query.Export = true
	page, err := a.read(x, query)
	if err != nil {
		return err
	}
	buffer := replyBuffers.Get().(*[]byte)
	defer replyBuffers.Put(buffer)
	*buffer = appendPage(pad.AppendArchiveHeader((*buffer)[:0], page.Manifest), page)
	if !page.More {
		x.send(http.StatusOK, archiveType, *buffer)
		return nil
	}
	x.begin(http.StatusOK, archiveType)
	for !query.Peek {
		x.allow(0)
		if _, err := x.w.Write(*buffer); err != nil || !page.More {
			break // the export is complete, or its reader has left
		}
		if page, err = a.service.NextPage(x.r.Context(), page); err != nil {
			return err
		}
		*buffer = appendPage((*buffer)[:0], page)
	}
	return nil
}

func appendPage(dst []byte, page lockerd.Reading) []byte {
	for _, block := range page.Blocks {
		dst = pad.AppendArchiveBlock(dst, block.Block)
	}
	return dst
}
