package task

import (
	"cmp"
	"errors"
	"io/fs"
	"net/http"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/filelock"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/pad"
)

// FaultKind is the broad class of an error.
type FaultKind int

// The kinds of fault.
const (
	OtherFault   FaultKind = iota
	Unverified             // A pad was checked and found wrong.
	Forbidden              // A rule of the project or of the task forbids what was asked.
	InvalidInput           // The request was refused before it was sent.
	Answered               // A daemon, or a proxy before it, answered with a refusal.
	Unanswered             // No complete reply came.
	NothingYet             // An inbox is empty, or a wait ran out.
)

// Fault is an error as the front ends report it.
type Fault struct {
	Kind FaultKind
	// Cause names the error for programs. It is "error" if no more is known.
	Cause string
	// Detail is the finding alone if the kind is [Unverified], and otherwise the whole message.
	Detail string
	// Answer is the refusal, if the kind is [Answered].
	Answer *client.APIError
}

// IsFinding reports whether something was checked and found wrong.
func (f Fault) IsFinding() bool { return f.Kind == Unverified || f.Kind == Forbidden }

// MayPass reports whether a daemon failed to answer, as it does while it restarts.
func (f Fault) MayPass() bool {
	return f.Kind == Unanswered || f.Kind == Answered && f.Answer.Status >= http.StatusInternalServerError
}

// sentinels are the errors that need only a kind and a name. The first match counts.
var sentinels = []struct {
	err   error
	kind  FaultKind
	cause string
}{
	{filelock.ErrRefused, Forbidden, "refused"},
	{filelock.ErrDamaged, Forbidden, "damaged"},
	{ErrNothingYet, NothingYet, "nothing_yet"},
	{ErrNotJoined, InvalidInput, "not_joined"},
	{ErrWhichName, InvalidInput, "which_name"},
	{ErrNoAddressee, InvalidInput, "no_addressee"},
	{ErrNoSuchTask, InvalidInput, "no_such_task"},
	{ErrAmbiguous, InvalidInput, "ambiguous_task"},
	{ErrUnfinished, InvalidInput, "unfinished_task"},
	{ErrWrongFolder, InvalidInput, "wrong_folder"},
	{ErrHiddenChange, Forbidden, "out_of_scope_in_history"},
	{ErrNoResult, Forbidden, "no_result"},
	{ErrNotMerged, OtherFault, "not_merged"},
	{ErrBaseMissing, OtherFault, "base_missing"},
	{ErrNoCheck, InvalidInput, "no_check"},
	{client.ErrInvalid, InvalidInput, "invalid_request"},
	{handoff.ErrUnaddressed, InvalidInput, "unaddressed"},
	{handoff.ErrNoKey, OtherFault, "no_key"},
	{handoff.ErrExists, OtherFault, "file_exists"},
	{ErrHostFile, OtherFault, "host_file"},
	{ErrNoWorkdir, OtherFault, "no_workdir"},
	{fs.ErrNotExist, OtherFault, "file_not_found"},
}

// Classify sorts any error of this package, or of those that it calls. No error gives the zero fault.
func Classify(err error) Fault {
	if err == nil {
		return Fault{}
	}
	if wrong, ok := errors.AsType[*client.VerificationError](err); ok {
		return Fault{Kind: Unverified, Cause: string(wrong.Cause), Detail: wrong.Detail}
	}
	if refused, ok := errors.AsType[*handoff.RefusalError](err); ok {
		return Fault{Kind: Unverified, Cause: string(refused.Cause), Detail: refused.Detail}
	}
	if errors.As(err, new(*LateError)) {
		return Fault{Kind: Forbidden, Cause: "late_result", Detail: err.Error()}
	}
	if reason := client.ReasonOf(err); reason == pad.ClaimLost || reason == pad.TaskEnded {
		return Fault{Kind: Forbidden, Cause: string(reason), Detail: err.Error()}
	}
	if answer, ok := errors.AsType[*client.APIError](err); ok {
		return Fault{Kind: Answered, Cause: causeOf(answer), Detail: err.Error(), Answer: answer}
	}
	if lost, ok := errors.AsType[*client.TransportError](err); ok {
		fault := Fault{Kind: Unanswered, Cause: "daemon_unreachable", Detail: err.Error()}
		if lost.Connected {
			fault.Cause = "reply_lost"
		}
		return fault
	}
	if large, ok := errors.AsType[*client.TooLargeError](err); ok {
		fault := Fault{Kind: InvalidInput, Cause: "over_daemon_limit", Detail: err.Error()}
		if large.Size > pad.LargestMaxPadBytes {
			fault.Cause = "over_format_limit"
		}
		return fault
	}
	if errors.As(err, new(*handoff.ChangedError)) {
		return Fault{Kind: InvalidInput, Cause: "file_changed", Detail: err.Error()}
	}
	for _, known := range sentinels {
		if errors.Is(err, known.err) {
			return Fault{Kind: known.kind, Cause: known.cause, Detail: err.Error()}
		}
	}
	return Fault{Cause: "error", Detail: err.Error()}
}

func causeOf(answer *client.APIError) string {
	switch {
	case answer.Challenge != nil:
		return "payment_required"
	case answer.Reason == "" && answer.Status == http.StatusBadGateway:
		return "no_daemon_behind_edge"
	}
	return cmp.Or(string(answer.Reason), answer.Code, "error")
}
