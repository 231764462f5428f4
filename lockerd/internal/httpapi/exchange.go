package httpapi

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-chi/chi/v5"

	"github.com/padlock-kit/padlock/lockerd/internal/rules"
	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/pad"
)

// Header values that every reply shares. net/http only reads them.
var (
	jsonType    = []string{"application/json"}
	archiveType = []string{pad.ArchiveContentType}
	htmlType    = []string{"text/html; charset=utf-8"}
	noStore     = []string{"no-store"}
	noSniff     = []string{"nosniff"}
)

const (
	// freeReply is the size up to which a reply costs no more than its connection.
	freeReply = 16 << 10
	// lingerTime bounds [exchange.linger].
	lingerTime = 2 * time.Second
)

// exchange is one request and its reply.
type exchange struct {
	api *api
	w   http.ResponseWriter
	r   *http.Request
	// status is 0 until the reply has begun.
	status int
	pace   pace
	held   *claim
}

func (x *exchange) padID() string { return chi.URLParam(x.r, "id") }

// bearer returns the credential in the Authorization header, or "".
func (x *exchange) bearer() string {
	scheme, credential, _ := strings.Cut(x.r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(credential)
}

func (x *exchange) writer() rules.WriteAccess {
	return rules.WriteAccess{PadID: x.padID(), Key: pad.DigestOf(x.bearer())}
}

func (x *exchange) bodyUnread() bool {
	return x.r.ContentLength != 0 && !errors.Is(x.pace.bodyErr, io.EOF)
}

// linger sends the reply to a request whose body is unread, and then discards that body for a
// moment. Closing on unread bytes would reset the connection, and the sender could lose the reply.
func (x *exchange) linger() {
	controller := http.NewResponseController(x.w)
	if x.bodyUnread() && controller.SetReadDeadline(time.Now().Add(lingerTime)) == nil && controller.Flush() == nil {
		_, _ = io.Copy(io.Discard, x.r.Body) // It ends when the sender has heard, or the time is up.
	}
}

func (x *exchange) begin(status int, contentType []string) {
	header := x.w.Header()
	header["Content-Type"] = contentType
	if x.r.Method != http.MethodPost {
		// A browser can be sent to these replies, and a cache might keep them.
		header["Cache-Control"], header["X-Content-Type-Options"] = noStore, noSniff
	}
	if x.bodyUnread() {
		// Otherwise net/http would wait for the rest of the body before it sent the reply.
		header.Set("Connection", "close")
	}
	x.status = status
	x.w.WriteHeader(status)
}

func (x *exchange) send(status int, contentType []string, body []byte) {
	if len(body) > 1024 || x.bodyUnread() { // net/http measures a short body itself, for less
		x.w.Header()["Content-Length"] = []string{strconv.Itoa(len(body))}
	}
	x.begin(status, contentType)
	_, _ = x.pace.Write(body) // A client that has left needs no answer.
}

// answer sends the result of a call to the service, unless that failed.
func answer[T any](x *exchange, status int, result T, err error) error {
	if err != nil {
		return err
	}
	body, err := json.Marshal(result)
	if err == nil && len(body) > freeReply && x.r.Method == http.MethodGet {
		err = x.hold(x.api.replies, int64(len(body)), 0)
	}
	if err == nil {
		x.send(status, jsonType, body)
	}
	return err
}

var errOverloaded = rules.Refuse(pad.Overloaded, "the daemon is overloaded; nothing was stored, so retry shortly")

var errUnavailable = &rules.Refusal{
	Reason: pad.StoreFailed,
	Detail: "the store failed, and a write may or may not have been kept; retry with Idempotency-Key or If-Match, " +
		"and see the daemon's log",
}

func (a *api) fail(route string, x *exchange, err error) {
	if unpaid, ok := errors.AsType[*rules.PaymentRequired](err); ok {
		x.w.Header().Set("WWW-Authenticate", unpaid.Challenge.Authenticate())
		_ = answer(x, http.StatusPaymentRequired, unpaid.Challenge, nil) // it always encodes
		return
	}
	refusal, ok := errors.AsType[*rules.Refusal](err)
	if errors.Is(err, store.ErrBusy) {
		refusal = errOverloaded
	} else if !ok {
		refusal = errUnavailable
		if x.r.Context().Err() == nil {
			a.Log.Error("request failed", "route", route, "error", err)
		}
	}
	a.turnAway(refusal.Reason)
	if x.status != 0 {
		// Cutting the connection keeps half an export from passing for a whole one.
		panic(http.ErrAbortHandler)
	}
	status := refusal.Reason.Status()
	switch {
	case status == http.StatusUnauthorized:
		x.w.Header().Set("WWW-Authenticate", "Bearer")
	case status == http.StatusServiceUnavailable, refusal.Reason == pad.PaymentPending:
		x.w.Header().Set("Retry-After", "1")
	}
	_ = answer(x, status, pad.Problem{Code: refusal.Reason.Code(), Reason: refusal.Reason, Detail: refusal.Detail}, nil)
}

// turnAway counts a refusal for /health and the metrics, if its cause is a lack of room.
func (a *api) turnAway(reason pad.Reason) {
	if reason != pad.Overloaded && reason != pad.StoreFull {
		return
	}
	a.turnedAway.add(1)
	if a.ObserveTurnedAway != nil {
		a.ObserveTurnedAway(reason)
	}
}
