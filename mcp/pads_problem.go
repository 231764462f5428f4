package mcp

import (
	"errors"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/handoff"
)

const (
	kindVerificationFailed = "verification_failed"
	kindRefusedBySettings  = "refused_by_settings"
)

// problemOf words a failure of the client or of a handoff as the Python package does.
func problemOf(err error) Problem {
	if failure, ok := err.(*client.DepositError); ok { //nolint:errorlint // a wrapper's advice must stay
		err = failure.Err
	}
	if wrong, ok := errors.AsType[*client.VerificationError](err); ok {
		return Problem{Kind: kindVerificationFailed, Cause: string(wrong.Cause), Detail: wrong.Detail}
	}
	if refused, ok := errors.AsType[*handoff.RefusalError](err); ok {
		return Problem{Kind: kindVerificationFailed, Cause: string(refused.Cause), Detail: refused.Detail}
	}
	answer, answered := errors.AsType[*client.APIError](err)
	switch {
	case answered && answer.Challenge != nil:
		return Problem{Status: answer.Status, Challenge: answer.Challenge}
	case answered:
		return Problem{Status: answer.Status, Detail: err.Error()}
	case errors.As(err, new(*client.TransportError)):
		return Problem{Detail: "locker daemon error 0: " + err.Error()}
	case errors.Is(err, client.ErrInvalid):
		return Problem{Kind: kindInvalidArguments, Detail: err.Error()}
	case errors.Is(err, handoff.ErrNoKey):
		return Problem{Kind: "no_key", Detail: err.Error()}
	}
	return Problem{Detail: err.Error()}
}

// reported passes a result through, and words its error.
func reported[T any](result T, err error) (T, error) {
	if err != nil {
		err = problemOf(err).Err()
	}
	return result, err
}
