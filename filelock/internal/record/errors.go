package record

import (
	"errors"
	"fmt"
)

// These errors are documented in package filelock, which exports them.
var (
	ErrRefused     = errors.New("refused")
	ErrNeedsPerson = errors.New("needs a person's confirmation")
	ErrOutOfScope  = fmt.Errorf("%w", ErrRefused)
	ErrDamaged     = errors.New("the lock state is damaged")
)

// PersonError is a refusal that a person may override. It keeps what stands in the
// way, which a person is asked about, apart from the advice that an agent gets.
type PersonError struct{ Obstacle, Advice string }

func (e PersonError) Error() string { return "refused: " + e.Obstacle + ". " + e.Advice }

// Is makes the error match [ErrRefused] and [ErrNeedsPerson].
func (PersonError) Is(target error) bool { return target == ErrRefused || target == ErrNeedsPerson }
