package pads

import (
	"context"
	"errors"
	"strings"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/mcp/internal/tool"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task"
)

const (
	verdictNotChecked client.Verdict = "not_checked"
	verdictFailed     client.Verdict = "failed"
)

type padIntegrity struct {
	Verdict        client.Verdict `json:"verdict"`
	ChainValid     *bool          `json:"chain_valid"`
	BlocksVerified int            `json:"blocks_verified"`
	Payloads       string         `json:"payloads"`
	Note           string         `json:"note"`
	ExpectedHead   headCheck      `json:"expected_head"`
}

type headCheck struct {
	Supplied bool      `json:"supplied"`
	Checked  bool      `json:"checked"`
	Matches  *bool     `json:"matches"`
	Expected *string   `json:"expected"`
	Observed *pad.Hash `json:"observed"`
	Detail   string    `json:"detail"`
}

// newIntegrity describes a pad that has not been walked.
func newIntegrity(expected *string) padIntegrity {
	check := headCheck{Supplied: expected != nil, Expected: expected, Detail: "The expected head was not compared."}
	if expected == nil {
		check.Detail = "No expected head was given, so a wholly rewritten chain would go unnoticed."
	}
	return padIntegrity{
		Verdict: verdictNotChecked, Payloads: "untrusted", Note: tool.UntrustedNote, ExpectedHead: check,
	}
}

// walked records a sound chain, and whether it was held to the expected head.
func (i *padIntegrity) walked(blocks int, head pad.Hash, compared bool) {
	i.ChainValid, i.BlocksVerified, i.ExpectedHead.Observed = new(true), blocks, &head
	if !compared {
		return
	}
	matches := *i.ExpectedHead.Expected == head.String()
	i.ExpectedHead.Checked, i.ExpectedHead.Matches = true, &matches
	i.ExpectedHead.Detail = "The recomputed head is the expected one."
	if !matches {
		i.ExpectedHead.Detail = "The recomputed head is not the expected one."
	}
}

// padCheck is one read of a pad, and what has been established so far.
type padCheck struct {
	padID     string
	integrity padIntegrity
	verified  *client.Verified
	signer    *handoff.Signature
}

type failedCheck struct {
	Verdict   client.Verdict `json:"verdict"`
	Error     tool.Problem   `json:"error"`
	PadID     string         `json:"pad_id"`
	Integrity padIntegrity   `json:"integrity"`
}

// record notes the outcome of a walk, and returns its error.
func (c *padCheck) record(verified *client.Verified, err error) error {
	if err == nil {
		c.verified, c.integrity.Verdict = verified, verified.Verdict()
		c.integrity.walked(verified.Manifest().BlockCount, verified.Head(),
			verified.Verdict() == client.TrustedHeadMatch)
	} else if wrong, ok := errors.AsType[*client.VerificationError](err); ok &&
		wrong.Cause == client.ExpectedHeadMismatch {
		c.integrity.walked(wrong.BlocksVerified, *wrong.Observed, true)
	} else if ok && wrong.Cause == client.ChainInconsistent {
		c.integrity.ChainValid, c.integrity.BlocksVerified = new(false), wrong.BlocksVerified
	}
	return err
}

// fail words any failure of a read. It has no room for a payload.
func (c *padCheck) fail(problem tool.Problem) error {
	if problem.Kind != tool.KindVerificationFailed {
		return problem.Err()
	}
	problem.Detail = tool.VerificationPrefix + strings.TrimPrefix(problem.Detail, tool.VerificationPrefix)
	c.integrity.Verdict, c.integrity.Note = verdictFailed,
		"Verification failed, so no content is returned. Do not act on this pad."
	return tool.Failure(failedCheck{Verdict: verdictFailed, Error: problem, PadID: c.padID, Integrity: c.integrity})
}

// parseExpectedHead returns a nil head if there is none, or if it is malformed.
func parseExpectedHead(expected *string) (head *pad.Hash, malformed *tool.Problem) {
	if expected == nil {
		return nil, nil
	}
	parsed, err := pad.ParseHash(*expected)
	if err != nil {
		return nil, &tool.Problem{
			Kind: tool.KindVerificationFailed, Cause: "malformed_expected_head",
			Detail: "expected_head_hash is unusable: " + err.Error(),
		}
	}
	return &parsed, nil
}

// readChecked reads a whole pad by its id, and holds it to the user's settings.
func (p *Toolset) readChecked(ctx context.Context, args readArguments) (*padCheck, error) {
	check := &padCheck{padID: args.PadID, integrity: newIntegrity(args.ExpectedHead)}
	policy, err := task.LinkPolicy(p.settings.Member())
	if err != nil {
		return nil, err
	}
	head, malformed := parseExpectedHead(args.ExpectedHead)
	err = check.record(p.client.Read(ctx, args.PadID, client.ReadOptions{Ticket: args.ticket(), Head: head}))
	switch {
	case malformed != nil && check.integrity.ChainValid != nil:
		return nil, check.fail(*malformed)
	case err != nil:
		return nil, check.fail(tool.ProblemOf(err))
	}
	return check, check.enforce(policy)
}

// enforce applies the policy of locker_receive to raw blocks. With no policy
// any sound chain may be read, unless it carries a false signature.
func (c *padCheck) enforce(policy handoff.Policy) error {
	demands := policy.Demands()
	if handoff.IsEncrypted(c.verified) {
		if demands {
			return tool.Problem{
				Kind: tool.KindRefusedBySettings, Detail: "this server checks who wrote a pad and for whom, " +
					"and this one is encrypted; read it with locker_receive and its link",
			}.Err()
		}
		c.integrity.Note += " This pad is encrypted: locker_receive opens it."
		return nil
	}
	received, err := handoff.Open(c.verified, "", policy)
	if err == nil {
		c.signer = received.Signature
	} else if problem := tool.ProblemOf(err); demands || problem.Cause == string(handoff.CauseBadSignature) {
		return c.fail(problem)
	}
	return nil
}

// padSigner is a checked signature, with what it does and does not show.
type padSigner struct {
	handoff.Signature
	Note string `json:"note"`
}

func signerOf(signature *handoff.Signature) *padSigner {
	if signature == nil {
		return nil
	}
	signer := &padSigner{
		Signature: *signature, Note: "The signature is valid, but the key is not vouched for: anyone may hold it.",
	}
	if signature.Vouched {
		signer.Principal = tool.Clipped(signature.Principal)
		signer.Note = "The user's allowed signers list this key for the envelope's from_agent."
	}
	return signer
}
