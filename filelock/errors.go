package filelock

import (
	"errors"
	"fmt"
)

// Errors that a caller may branch on, with [errors.Is].
var (
	// ErrRefused means that a lock or the scope forbids the call.
	ErrRefused = errors.New("refused")
	// ErrNeedsPerson comes with an ErrRefused that [Actor.Confirmed] overrides.
	ErrNeedsPerson = errors.New("needs a person's confirmation")
	// ErrOutOfScope is the [ErrRefused] for a write that only a scope forbids.
	ErrOutOfScope = fmt.Errorf("%w", ErrRefused)
	// ErrDamaged means that the state file cannot be trusted. It is left as it is.
	ErrDamaged = errors.New(StateFile + " is damaged")
)

// personError keeps what stands in the way, which a person is asked about, apart
// from the advice that an agent gets.
type personError struct{ obstacle, advice string }

func (e personError) Error() string { return "refused: " + e.obstacle + ". " + e.advice }

func (personError) Is(target error) bool { return target == ErrRefused || target == ErrNeedsPerson }

// NeedsConfirming returns a sentence for each [ErrNeedsPerson] in err.
func NeedsConfirming(err error) []string {
	var joined interface{ Unwrap() []error }
	if errors.As(err, &joined) {
		var all []string
		for _, each := range joined.Unwrap() {
			all = append(all, NeedsConfirming(each)...)
		}
		return all
	}
	if refusal, ok := errors.AsType[personError](err); ok {
		return []string{refusal.obstacle + "."}
	}
	return nil
}
