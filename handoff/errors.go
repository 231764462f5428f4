package handoff

import (
	"errors"
	"fmt"

	"github.com/padlock-kit/padlock/pad"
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
type TooLargeError struct {
	Size  int64 // at least
	Limit int64
}

func (e *TooLargeError) Error() string {
	advice := fmt.Sprintf("send less, or raise LOCKER_MAX_PAD_BYTES on the daemon (up to %d)", pad.LargestMaxPadBytes)
	if e.Size > pad.LargestMaxPadBytes {
		advice = fmt.Sprintf("send it in parts, since LOCKER_MAX_PAD_BYTES goes no higher than %d",
			pad.LargestMaxPadBytes)
	}
	return fmt.Sprintf("the handoff needs at least %d bytes and a pad holds %d, so nothing was sent; %s",
		e.Size, e.Limit, advice)
}
