package handoff

import (
	"time"

	"filippo.io/age"

	"github.com/padlock-kit/padlock/internal/keys"
)

// clockSkew is how far ahead of the reader's clock a signer's may run.
const clockSkew = 5 * time.Minute

// Policy is what a reader demands of a pad, and the keys that it can decrypt
// with. The zero value accepts any sound pad.
type Policy struct {
	// AllowedSigners, if set, must list the signing key for the envelope's from_agent.
	AllowedSigners *AllowedSigners
	// As, if set, must be the envelope's to_agent.
	As string
	// MaxAge, if set, requires a signature no older than this.
	MaxAge time.Duration
	// Identities open pads that are encrypted to the reader; see [ReaderSettings].
	Identities []age.Identity
}

// AllowedSigners says whose keys are whose. [ReaderSettings.Policy] reads one from OpenSSH's file.
type AllowedSigners = keys.AllowedSigners

// Demands reports whether the policy asks anything of a pad's signer, age or addressee.
func (p Policy) Demands() bool { return p.AllowedSigners != nil || p.As != "" || p.MaxAge != 0 }

// Enforce holds an envelope and its signature, which may be nil, to the policy.
// It also marks the signature as vouched for, if it is.
func (p Policy) Enforce(envelope Envelope, signature *Signature, now time.Time) error {
	if signature == nil && (p.AllowedSigners != nil || p.MaxAge != 0) {
		return refuse(CauseUnsigned, "the pad is not signed, so nothing shows who wrote it or when")
	}
	if p.AllowedSigners != nil {
		if err := p.AllowedSigners.Check(envelope.FromAgent, signature.Key, now); err != nil {
			return refuse(CauseUntrustedSigner, "%v", err)
		}
		signature.Vouched, signature.Principal = true, envelope.FromAgent
	}
	if p.As != "" && p.As != envelope.ToAgent {
		return refuse(CauseWrongAgent, "the task is meant for %.64q, not for %q; ask the writer for your own link",
			envelope.ToAgent, p.As)
	}
	if p.MaxAge == 0 {
		return nil
	}
	switch when := signature.SignedAt.Format(timeLayout); {
	case now.Sub(signature.SignedAt) > p.MaxAge:
		return refuse(CauseTooOld, "the pad was signed at %s, more than %s ago; ask the writer to send it again",
			when, p.MaxAge)
	case signature.SignedAt.Sub(now) > clockSkew:
		return refuse(CauseTooOld, "the pad is dated %s, in the future, so its age is unknown; check both clocks", when)
	}
	return nil
}
