package tool

import (
	"encoding/json"
	"fmt"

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

// InvalidArguments returns the failure for arguments that do not fit.
func InvalidArguments(err error) error {
	return Problem{Kind: KindInvalidArguments, Detail: Explain(err)}.Err()
}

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
