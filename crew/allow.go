package crew

import (
	"context"

	"github.com/padlock-kit/padlock/crew/internal/action"
)

type (
	// ActionKind is something that the host does for agents.
	ActionKind = action.Kind
	// Allowance lets the host do one kind of action without asking.
	Allowance = action.Allowance
	// Grant describes an allowance to give.
	Grant = action.Grant
	// ActionHistory is the log of allowances and actions.
	ActionHistory = action.History
)

// The actions that can be allowed.
const (
	ActionPush        = action.Push
	ActionPullRequest = action.PullRequest
	ActionMerge       = action.Merge
	ActionIssues      = action.Issues
)

// DefaultAllowanceLifetime is how long an allowance lasts unless its grant says otherwise.
const DefaultAllowanceLifetime = action.DefaultLifetime

var (
	// ErrBrokenActionLog means that a record in the log of allowances and actions was changed or removed.
	ErrBrokenActionLog = action.ErrBrokenLog
	// ErrNoAllowance means that an allowance has ended, or never existed.
	ErrNoAllowance = action.ErrNoAllowance
)

// Allowances gives, lists and revokes allowances, and reads their log. A running crew sees a change at once.
type Allowances interface {
	Allow(ctx context.Context, grant Grant) (Allowance, error)
	Revoke(id string) (Allowance, error)
	Allowances() ([]Allowance, error)
	History() (ActionHistory, error)
}

// OpenAllowances returns the allowances in a crew's folder.
func OpenAllowances(dir string) Allowances { return action.Open(dir) }
