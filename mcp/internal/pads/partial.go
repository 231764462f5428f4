package pads

import (
	"errors"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/mcp/internal/tool"
	"github.com/padlock-kit/padlock/pad"
)

type depositFailure struct {
	Error     tool.Problem      `json:"error"`
	PadID     *string           `json:"pad_id"`
	Partial   partialDeposit    `json:"partial"`
	Integrity *depositIntegrity `json:"integrity,omitempty"`
}

// partialDeposit says what a failed deposit left behind.
type partialDeposit struct {
	Status              client.Outcome `json:"status"`
	Cause               client.Cause   `json:"cause"`
	Detail              string         `json:"detail"`
	ClassificationBasis *string        `json:"classification_basis"`
	Acknowledged        []string       `json:"acknowledged"`
	Uncertain           []string       `json:"uncertain"`
	Recovery            string         `json:"recovery"`
	Capabilities        *pad.Created   `json:"capabilities"`
	AutomaticRecovery   bool           `json:"automatic_recovery"`
	Note                string         `json:"note"`
	Continuation        string         `json:"continuation"`
	UncertainNote       string         `json:"uncertain_note"`
	CapabilitiesNote    string         `json:"capabilities_note"`
}

type depositIntegrity struct {
	Reference              string    `json:"reference"`
	ExpectedHead           pad.Hash  `json:"expected_head"`
	AcknowledgedPrefixHead pad.Hash  `json:"acknowledged_prefix_head"`
	AcknowledgedPrefixNote string    `json:"acknowledged_prefix_note"`
	ServerHeadHash         *pad.Hash `json:"server_head_hash"`
	Checked                bool      `json:"checked"`
	Suffix                 string    `json:"suffix"`
}

// invalidDeposit words a call that was refused before any request. An error with a status is
// one that the Python package's daemon would have met, so it keeps every key of that package's reply.
func invalidDeposit(err error) error {
	problem := tool.ArgumentProblem(err)
	if problem.Status != 0 {
		return tool.Failure(depositFailure{Error: problem, Partial: partialDeposit{
			Status: client.NotCreated, Cause: client.InvalidRequest, Recovery: "not_needed",
			Acknowledged: []string{}, Uncertain: []string{},
		}})
	}
	var body struct {
		Error   tool.Problem `json:"error"`
		Partial struct {
			Status client.Outcome `json:"status"`
			Cause  client.Cause   `json:"cause"`
		} `json:"partial"`
	}
	body.Error, body.Partial.Status, body.Partial.Cause = problem, client.NotCreated, client.InvalidRequest
	return tool.Failure(body)
}

// failedDeposit words an error of [handoff.Sender.Send].
func failedDeposit(err error) error {
	failure, ok := errors.AsType[*client.DepositError](err)
	if !ok || failure.Cause == client.InvalidRequest {
		return invalidDeposit(err)
	}
	body := depositFailure{Error: tool.ProblemOf(err), Partial: partialOf(failure, err)}
	if failure.Created != nil {
		body.PadID = &failure.Created.PadID
	}
	if failure.Cause == client.CreationCapabilitiesUnreadable {
		body.Error.Kind, body.Error.Cause = "deposit_failed", string(failure.Cause)
	}
	if wrong, ok := errors.AsType[*client.VerificationError](err); ok {
		body.Integrity = &depositIntegrity{
			Reference: "locally_computed", ExpectedHead: failure.Head, Checked: true, Suffix: failure.Mismatch,
			AcknowledgedPrefixHead: failure.AcknowledgedHead,
			AcknowledgedPrefixNote: "The head, computed here, " +
				"of the blocks that the daemon acknowledged correctly one by one.",
		}
		if wrong.Cause != client.AppendAcknowledgmentMismatch {
			body.Integrity.ServerHeadHash = wrong.Observed
		}
	}
	return tool.Failure(body)
}

func partialOf(failure *client.DepositError, err error) partialDeposit {
	partial := partialDeposit{
		Status: failure.Outcome, Cause: failure.Cause, Detail: err.Error(), Capabilities: failure.Created,
		Acknowledged: append([]string{}, failure.Acknowledged...), Uncertain: append([]string{}, failure.Uncertain...),
		UncertainNote:    "A step listed as uncertain may or may not have taken effect.",
		CapabilitiesNote: "No credentials were received.",
	}
	if failure.Undecided() {
		partial.ClassificationBasis = new("The request was sent, and no reply showed whether it was kept.")
	}
	switch failure.Outcome {
	case client.NotCreated:
		partial.Recovery, partial.Note = "not_needed", "This call stored nothing and spent no payment."
		partial.Continuation = "Deal with the cause, then call again."
	case client.Unknown:
		partial.Recovery, partial.Note = "capabilities_not_received",
			"A pad may exist, but nobody holds a ticket to it."
		partial.Continuation = "Call again. If you paid, repeat the same arguments and do not pay again."
	case client.Partial:
		partial.Recovery, partial.Note = "capabilities_returned",
			"A pad exists but is not known to be complete. Do not hand it over."
		partial.Continuation = "Deposit again, or read the pad with locker_manifest before appending to it."
		partial.CapabilitiesNote = "These credentials belong to the unfinished pad. Keep the write key to yourself."
	}
	return partial
}
