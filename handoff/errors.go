package handoff

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/padlock-kit/padlock/client"
)

// Cause says why a pad with a sound chain was refused.
type Cause string

// The causes of a refusal.
const (
	CauseMalformed       Cause = "malformed_handoff"
	CauseBadCiphertext   Cause = "decryption_failed"
	CauseBadSignature    Cause = "bad_signature"
	CauseUnsigned        Cause = "signature_required"
	CauseUntrustedSigner Cause = "signer_not_allowed"
	CauseWrongAgent      Cause = "wrong_recipient"
	CauseTooOld          Cause = "signature_too_old"
)

// RefusalError means that a pad was checked and found wrong. None of its
// content is returned, and the message quotes none but a name or a path.
type RefusalError struct {
	Cause  Cause
	Detail string
}

func (e *RefusalError) Error() string { return "refused: " + e.Detail }

func refuse(cause Cause, format string, args ...any) error {
	return &RefusalError{Cause: cause, Detail: fmt.Sprintf(format, args...)}
}

// ErrNoKey means that a pad is encrypted and the reader holds no key to it.
var ErrNoKey = errors.New("the pad is encrypted, and no key at hand opens it")

// TooLargeError refuses a handoff before anything is created or paid.
type TooLargeError = client.TooLargeError

// ChangedError means that an item's bytes changed while they were being sent. Nothing was stored.
type ChangedError struct {
	Name string // empty for a text
}

func (e *ChangedError) Error() string {
	return cmp.Or(e.Name, "an item") + " changed while it was being sent; wait until it is finished, or send a copy"
}
