package lockerd

import (
	"fmt"
	"net/http"
)

// Refusal is a request that the rules turn down. Nothing was stored. Its status,
// its code and the opening words of its detail are part of the HTTP API.
type Refusal struct {
	Status int
	Code   string
	Detail string
}

func (r *Refusal) Error() string { return r.Detail }

var codeOfStatus = map[int]string{
	http.StatusBadRequest:            "bad_request",
	http.StatusUnauthorized:          "unauthorized",
	http.StatusPaymentRequired:       "payment_refused",
	http.StatusForbidden:             "forbidden",
	http.StatusNotFound:              "not_found",
	http.StatusMethodNotAllowed:      "method_not_allowed",
	http.StatusRequestTimeout:        "timeout",
	http.StatusConflict:              "conflict",
	http.StatusGone:                  "gone",
	http.StatusPreconditionFailed:    "precondition_failed",
	http.StatusRequestEntityTooLarge: "payload_too_large",
	http.StatusUnprocessableEntity:   "unprocessable",
	http.StatusTooManyRequests:       "rate_limited",
	http.StatusBadGateway:            "bad_gateway",
	http.StatusServiceUnavailable:    "overloaded",
	http.StatusInsufficientStorage:   "insufficient_storage",
}

// Refuse makes a refusal with the usual code for its status.
func Refuse(status int, format string, args ...any) *Refusal {
	return &Refusal{Status: status, Code: codeOfStatus[status], Detail: fmt.Sprintf(format, args...)}
}

var (
	errNoPad     = Refuse(http.StatusNotFound, "pad not found")
	errWriteKey  = Refuse(http.StatusUnauthorized, "invalid write key")
	errSealed    = Refuse(http.StatusConflict, "pad is sealed")
	errDemo      = Refuse(http.StatusConflict, "pad is sealed: the demo pad takes no writes")
	errExpired   = Refuse(http.StatusGone, "pad is expired")
	errPurged    = Refuse(http.StatusGone, "pad is purged: the operator deleted its blocks")
	errNoTicket  = Refuse(http.StatusUnauthorized, "missing read ticket")
	errBadTicket = Refuse(http.StatusUnauthorized, "invalid read ticket")
	errRevoked   = Refuse(http.StatusUnauthorized, "invalid read ticket: the writer revoked it")
	errLeaseOver = Refuse(http.StatusForbidden, "read ticket lease expired")
	errRedeemed  = Refuse(http.StatusConflict, "payment already redeemed")
	errStoreFull = Refuse(http.StatusInsufficientStorage, "the store has reached its quota; the operator can purge pads or raise LOCKER_STORE_QUOTA_BYTES")
)
