package client

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/padlock-kit/padlock/internal/phrase"
	"github.com/padlock-kit/padlock/pad"
)

var (
	// ErrInvalid matches a call that was refused before it was sent.
	ErrInvalid = errors.New("invalid request")
	// ErrOutcomeUnknown matches a failed write that the daemon may have kept.
	ErrOutcomeUnknown = errors.New("the daemon may or may not have kept the write")
)

type invalidError string

func (e invalidError) Error() string      { return string(e) }
func (invalidError) Is(target error) bool { return target == ErrInvalid }

func invalid(format string, args ...any) error { return invalidError(fmt.Sprintf(format, args...)) }

// sourceError is a failure to read what was to be sent. It is an [ErrInvalid].
type sourceError struct{ error }

func (e *sourceError) Unwrap() []error { return []error{e.error, ErrInvalid} }

// TooLargeError refuses a pad before anything is created or paid for. It is an [ErrInvalid].
type TooLargeError struct {
	Size int64 // at least
	// Limit is the daemon's, or else the format's own: [pad.LargestMaxPadBytes].
	Limit int64
}

func (e *TooLargeError) Error() string {
	return fmt.Sprintf("the pad needs at least %d bytes and the limit is %d (%s)",
		e.Size, e.Limit, phrase.Size(e.Limit))
}

// Is makes the error match [ErrInvalid].
func (*TooLargeError) Is(target error) bool { return target == ErrInvalid }

// APIError is a reply whose status is not a success.
type APIError struct {
	Status int
	// Code and Detail are the daemon's own words, cut to a few lines. The Python
	// package's daemon sometimes gives no code.
	Code, Detail string
	// Reason is the exact cause, for programs. It is empty if the reply does not
	// show one, as when a proxy answered in the daemon's place.
	Reason pad.Reason
	// Challenge is the JSON body of a 402 that says what to pay, or nil.
	Challenge  json.RawMessage
	RetryAfter time.Duration

	fromDaemon bool // The reply has the form that a daemon gives to its own refusals.
}

func (e *APIError) Error() string {
	return fmt.Sprintf("locker daemon error %d: %s", e.Status, e.Detail)
}

// transient reports whether the same request might succeed later.
func (e *APIError) transient() bool {
	switch e.Status {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	}
	return e.Reason == pad.PaymentPending
}

// storedNothing reports whether the reply rules out that a write was kept. A proxy
// may refuse a write that it has already passed on, so only a daemon's own refusal counts.
func (e *APIError) storedNothing() bool {
	switch e.Status {
	case http.StatusMovedPermanently, http.StatusTemporaryRedirect, http.StatusPermanentRedirect:
		return true // These ask for the same request at another address.
	}
	return (e.fromDaemon || e.Challenge != nil) && (e.Status < 500 || e.Status == http.StatusInsufficientStorage ||
		e.Reason == pad.Overloaded || e.Reason == pad.PaymentNodeDown)
}

// isDaemonsOwn knows a refusal by its reason or else, as older daemons and the Python
// package's give none, by a code or by opening words that the protocol fixes for that status.
func isDaemonsOwn(answer reply, problem pad.Problem) bool {
	status := answer.status
	opens := func(words string) bool { return strings.HasPrefix(problem.Detail, words) }
	switch {
	case reasonOf(status, problem) != "" || pad.IsCode(status, problem.Code):
		return true
	case status == http.StatusUnprocessableEntity: // The Python package's framework lists what it could not parse.
		var listed struct{ Detail []json.RawMessage }
		return json.Unmarshal(answer.body, &listed) == nil && len(listed.Detail) > 0
	case status == http.StatusBadRequest || status == http.StatusPaymentRequired:
		return opens("payment verification failed: ")
	}
	return (status == http.StatusNotFound || status == http.StatusMethodNotAllowed) && opens(http.StatusText(status))
}

// reasonOf returns a refusal's reason. The Python package's daemon sends none, so the
// few that a client acts on are known by the opening words that the protocol fixes.
func reasonOf(status int, problem pad.Problem) pad.Reason {
	if problem.Reason != "" {
		return pad.Reason(fmt.Sprintf("%.64s", problem.Reason))
	}
	for opening, reason := range map[string]pad.Reason{
		"payment already redeemed":  pad.PaymentRedeemed,
		"rpc provider unreachable":  pad.PaymentNodeDown,
		"read ticket lease expired": pad.LeaseOver,
	} {
		if status == reason.Status() && strings.HasPrefix(problem.Detail, opening) {
			return reason
		}
	}
	for _, reason := range []pad.Reason{pad.PaymentPending, pad.Overloaded, pad.ReadOnlyDaemon} {
		if problem.Code == reason.Code() { // No other reason has this code.
			return reason
		}
	}
	return ""
}

// ReasonOf returns the reason of the [APIError] in err, or "" if there is none.
func ReasonOf(err error) pad.Reason {
	if refusal, ok := errors.AsType[*APIError](err); ok {
		return refusal.Reason
	}
	return ""
}

const maxDetailRunes = 600

func newAPIError(r request, reply reply) *APIError {
	var body struct {
		pad.Problem
		Recipient string `json:"recipient"`
		Network   string `json:"network"`
		Amount    string `json:"amount"`
	}
	_ = json.Unmarshal(reply.body, &body) // a proxy's page leaves every field empty
	failure := &APIError{
		Status: reply.status, Code: fmt.Sprintf("%.64s", body.Code), Reason: reasonOf(reply.status, body.Problem),
		fromDaemon: isDaemonsOwn(reply, body.Problem),
	}
	detail := cmp.Or(body.Detail, http.StatusText(reply.status))
	switch {
	case r.creates && reply.status == http.StatusPaymentRequired && body.Recipient+body.Network != "" &&
		len(reply.body) <= pad.MaxRequestBytes:
		failure.Challenge = reply.body
		detail = cmp.Or(body.Detail,
			fmt.Sprintf("a pad costs %s USDC on %s, paid to %s", body.Amount, body.Network, body.Recipient))
	case reply.status/100 == 3:
		detail += "; redirects are not followed, so use the daemon's final address"
	case reply.status == http.StatusBadGateway && failure.Reason == "":
		detail = "the edge got no answer from a daemon"
	}
	// A credential of under 16 characters could be part of any word, so it is left in.
	if credential := cmp.Or(r.bearer, r.query.Get("ticket")); len(credential) >= 16 {
		detail = strings.ReplaceAll(detail, credential, "[credential]")
	}
	failure.Detail = fmt.Sprintf("%.*s", maxDetailRunes, detail)
	if seconds, err := strconv.ParseUint(reply.header.Get("Retry-After"), 10, 16); err == nil {
		failure.RetryAfter = time.Duration(seconds) * time.Second
	}
	return failure
}

// TransportError is a request that got no complete reply.
type TransportError struct {
	URL string // the daemon's base URL
	// Connected is false if no connection was made, so that nothing was sent.
	Connected bool
	Err       error
}

func (e *TransportError) Error() string {
	if e.Connected {
		return fmt.Sprintf("no complete reply from the daemon at %s: %v", e.URL, e.Err)
	}
	return fmt.Sprintf("cannot reach the daemon at %s: %v", e.URL, e.Err)
}

func (e *TransportError) Unwrap() error { return e.Err }

// Cause names a failure for programs. The MCP tools report the same words.
type Cause string

// The causes of a [VerificationError] on a read.
const (
	IncompleteRetrieval    Cause = "incomplete_retrieval"    // not every block was served
	InconsistentBlocks     Cause = "inconsistent_blocks"     // replies are malformed or disagree
	RepresentationMismatch Cause = "representation_mismatch" // the served text is not the served bytes
	ChainInconsistent      Cause = "chain_inconsistent"      // a link or a hash is wrong
	ExpectedHeadMismatch   Cause = "expected_head_mismatch"  // a sound chain, but another one
	// a task or a member is malformed, or is not the one asked for
	InconsistentTask Cause = "inconsistent_task"
)

// The causes of a [VerificationError] on a write.
const (
	AppendAcknowledgmentMismatch Cause = "append_acknowledgment_mismatch"
	SealStateUnexpected          Cause = "seal_state_unexpected"
	SealHeadMismatch             Cause = "seal_head_mismatch"
)

// VerificationError means that a reply or an archive was checked and found
// wrong. It holds no payload.
type VerificationError struct {
	Cause  Cause
	Detail string
	// BlocksVerified counts the blocks whose hashes held before the fault.
	BlocksVerified int
	// Observed is the recomputed head for [ExpectedHeadMismatch], and the hash
	// that the daemon acknowledged for a write. It is otherwise nil.
	Observed *pad.Hash
	// Manifest is what the daemon asserted, if a read got as far as that.
	Manifest *pad.Manifest
}

func (e *VerificationError) Error() string {
	return fmt.Sprintf("verification failed (%s): %s", e.Cause, e.Detail)
}

func failed(cause Cause, format string, args ...any) *VerificationError {
	return &VerificationError{Cause: cause, Detail: fmt.Sprintf("%.*s", maxDetailRunes, fmt.Sprintf(format, args...))}
}

// errUnreadable marks a success whose body is not what the API promises.
var errUnreadable = errors.New("the daemon's reply is unreadable")
