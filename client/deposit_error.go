package client

import (
	"fmt"
	"slices"

	"github.com/padlock-kit/padlock/pad"
)

// Outcome says what a failed deposit left behind.
type Outcome string

// The outcomes of a failed deposit.
const (
	NotCreated Outcome = "not_created" // this call stored nothing and spent no payment
	Unknown    Outcome = "unknown"     // a pad may exist; the same idempotency key recovers it
	Partial    Outcome = "partial"     // a pad exists, and the error holds its credentials
)

// The causes of a [DepositError], besides those of a [VerificationError] on a write.
const (
	InvalidRequest                 Cause = "invalid_request"
	DaemonUnreachable              Cause = "daemon_unreachable"
	CreationRefused                Cause = "creation_refused"
	CreationOutcomeUnknown         Cause = "creation_outcome_unknown"
	CreationCapabilitiesUnreadable Cause = "creation_capabilities_unreadable"
	AppendRefused                  Cause = "append_refused"
	AppendOutcomeUnknown           Cause = "append_outcome_unknown"
	SealRefused                    Cause = "seal_refused"
	SealOutcomeUnknown             Cause = "seal_outcome_unknown"
	MintRefused                    Cause = "mint_refused"
	MintOutcomeUnknown             Cause = "mint_outcome_unknown"
)

// DepositError says how far a failed deposit came. It wraps the failure itself:
// an [ErrInvalid], [APIError], [TransportError] or [VerificationError].
type DepositError struct {
	Outcome Outcome
	Cause   Cause
	Err     error
	// Acknowledged and Uncertain list steps: "create", "append 0", "append 1"
	// and so on, "seal" and "mint".
	Acknowledged, Uncertain []string
	// Created holds the credentials of a [Partial] pad, and is otherwise nil.
	Created *pad.Created
	// Head is that of the whole intended chain, and AcknowledgedHead that of the
	// blocks acknowledged one by one. Both were computed here.
	Head, AcknowledgedHead pad.Hash
	// Mismatch names what the daemon stated wrongly, if anything: "seq",
	// "acknowledgment", "state" or "head".
	Mismatch string
}

func (e *DepositError) Error() string {
	switch e.Outcome {
	case NotCreated:
		return fmt.Sprintf("no pad was created: %v", e.Err)
	case Partial:
		return fmt.Sprintf("pad %s is unfinished (its last acknowledged step is %q): %v",
			e.Created.PadID, e.Acknowledged[len(e.Acknowledged)-1], e.Err)
	}
	return e.Err.Error()
}

func (e *DepositError) Unwrap() error { return e.Err }

// Undecided reports whether a request was sent and no reply showed whether it was kept.
func (e *DepositError) Undecided() bool {
	return slices.Contains([]Cause{
		CreationOutcomeUnknown, AppendOutcomeUnknown, SealOutcomeUnknown, MintOutcomeUnknown,
	}, e.Cause)
}
