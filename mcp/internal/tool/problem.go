package tool

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/internal/hint"
	"github.com/padlock-kit/padlock/task"
)

// Problem is the "error" object of a failed call.
type Problem struct {
	Status    int             `json:"status"` // the daemon's HTTP status, or 0
	Kind      string          `json:"kind,omitempty"`
	Cause     string          `json:"cause,omitempty"`
	Detail    string          `json:"detail,omitempty"`
	Challenge json.RawMessage `json:"challenge,omitempty"`
}

// Err returns the failure that holds only this problem.
func (p Problem) Err() error { return Failure(map[string]Problem{"error": p}) }

// The kinds of [Problem] that several toolsets report.
const (
	KindInvalidArguments   = "invalid_arguments" // The call was refused before any work.
	KindVerificationFailed = "verification_failed"
	KindRefusedBySettings  = "refused_by_settings"
)

// VerificationPrefix opens the detail of every failed verification, as it does in the Python package.
const VerificationPrefix = "verification failed: "

type statusError struct {
	error
	status int
}

func (e statusError) Unwrap() error { return e.error }

// WithStatus marks a bad argument with the HTTP status that a daemon would have answered. The
// Python package left such checks to its daemon, so its callers branch on that status.
func WithStatus(status int, err error) error { return statusError{err, status} }

// ArgumentProblem words the error of arguments that do not fit. The error may quote
// a value of any length, so its middle is dropped if need be.
func ArgumentProblem(err error) Problem {
	const keptAtEachEnd = 110
	detail := Explain(err)
	if len(detail) > 2*keptAtEachEnd {
		detail = strings.ToValidUTF8(detail[:keptAtEachEnd]+"…"+detail[len(detail)-keptAtEachEnd:], "")
	}
	marked, _ := errors.AsType[statusError](err)
	return Problem{Status: marked.status, Kind: KindInvalidArguments, Detail: detail}
}

// InvalidArguments returns the failure for arguments that do not fit.
func InvalidArguments(err error) error { return ArgumentProblem(err).Err() }

// ProblemOf words an error of Padlock's libraries, in the Python package's shape, with its next step.
func ProblemOf(err error) Problem {
	if failure, ok := err.(*client.DepositError); ok { //nolint:errorlint // A wrapper's own words must stay.
		err = failure.Err
	}
	fault := task.Classify(err)
	problem := Problem{Detail: hint.Add(fault.Detail, fault.Cause)}
	switch fault.Kind {
	case task.Unverified:
		problem.Kind, problem.Cause = KindVerificationFailed, fault.Cause
		problem.Detail = VerificationPrefix + problem.Detail
	case task.Answered:
		problem.Status, problem.Challenge = fault.Answer.Status, fault.Answer.Challenge
		if problem.Challenge != nil {
			problem.Detail = ""
		}
	case task.Unanswered:
		problem.Detail = "locker daemon error 0: " + problem.Detail
	case task.InvalidInput:
		problem.Kind = KindInvalidArguments
	default:
		if fault.Cause != "error" {
			problem.Kind = fault.Cause
		}
	}
	return problem
}

// Explain returns an error's message with its next step.
func Explain(err error) string { return hint.Add(err.Error(), task.Classify(err).Cause) }

// Reported passes a result through, and words its error with [ProblemOf].
func Reported[T any](result T, err error) (T, error) {
	if err != nil {
		err = ProblemOf(err).Err()
	}
	return result, err
}

// Clipped bounds a name that someone else chose.
func Clipped(text string) string { return fmt.Sprintf("%.200s", text) }
