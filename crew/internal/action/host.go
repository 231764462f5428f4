// Package action does, on the host, what no agent may do in its container: it merges, pushes, opens
// pull requests and closes issues. Each action needs an allowance or a person's yes, and is written
// to a hash-chained log before it begins.
package action

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Kind is a kind of action.
type Kind string

// The kinds of action.
const (
	Push        Kind = "push"
	PullRequest Kind = "pr"
	Merge       Kind = "merge"
	Issues      Kind = "issues"
)

// Target is what an action does and where, as far as an allowance cares.
type Target struct {
	Kind Kind `json:"action"`
	// Repo is the top folder of the checkout.
	Repo string `json:"repo"`
	// Remote is the URL that the checkout pushes to, without credentials.
	Remote string `json:"remote,omitempty"`
	// Branch is the one that is pushed, merged into, or the base of a pull request.
	Branch string `json:"branch,omitempty"`
}

// Ask blocks until a person answers. It is called only if no allowance covers the action.
// The question's first line names the action, and later lines give details. It is safe to print.
type Ask func(ctx context.Context, question string) (yes bool, err error)

// Request says where to act and for which task.
type Request struct {
	// Repo is the host's own checkout.
	Repo string
	Task string
	// Ask may be nil, and then only an allowance permits the action.
	Ask Ask
}

var (
	// ErrDenied means that no allowance covers an action and no person agreed to it.
	ErrDenied = errors.New("no allowance covers this action, and no person agreed to it")
	// ErrChanged means that an action is no longer the one that a person agreed to.
	ErrChanged = errors.New("the checkout or its remote changed while the question was open; ask again")

	errNotCovered = errors.New("no allowance covers the action")
)

// Host keeps a crew's allowances and acts under them. Many processes may use one folder at once.
type Host struct {
	dir string
	now func() time.Time
}

// Open returns the host whose log is in the crew's folder.
func Open(dir string) *Host { return &Host{dir: dir, now: time.Now} }

// plan is an action that has been worked out and not yet begun.
type plan struct {
	// question says all that run will do, with full commit ids, so equal questions mean equal actions.
	question string
	// run is nil if the work has been done before, and then outcome is its result.
	run     func() (outcome string, err error)
	outcome string
}

// planner works out an action for the checkout as it is now. It changes nothing.
type planner func(at checkout) (plan, error)

// act plans an action, gets permission, and runs it. Every attempt leaves a record.
func (h *Host) act(ctx context.Context, r Request, kind Kind, prepare planner) (string, error) {
	record := Record{Target: Target{Kind: kind, Repo: r.Repo}, Task: r.Task}
	replan := func() (plan, error) {
		at, err := inspect(ctx, r.Repo)
		if err != nil {
			return plan{}, err
		}
		record.Target = at.target(kind)
		return prepare(at)
	}
	planned, err := replan()
	if err != nil {
		return "", h.fail(record, err)
	} else if planned.run == nil {
		return planned.outcome, nil
	}
	record.Event, record.Detail = Started, planned.question
	err = h.startIfAllowed(&record)
	if errors.Is(err, errNotCovered) {
		if err := confirm(ctx, r.Ask, planned.question, replan); err != nil {
			return "", h.fail(record, err)
		}
		err = h.record(record)
	}
	if err != nil {
		return "", err
	}
	outcome, err := planned.run()
	if err != nil {
		return "", h.fail(record, err)
	}
	record.Event, record.Detail = Done, outcome
	if err := h.record(record); err != nil {
		return outcome, fmt.Errorf("the action was done (%s), but its end was not recorded: %w", outcome, err)
	}
	return outcome, nil
}

// startIfAllowed writes the record under an allowance that is in force at this moment.
func (h *Host) startIfAllowed(record *Record) error {
	return h.update(func(history History) (Record, error) {
		for _, allowance := range history.inForce(h.now()) {
			if allowance.covers(record.Target) {
				record.Allowance = allowance.ID
				return *record, nil
			}
		}
		return Record{}, errNotCovered
	})
}

// confirm asks a person, and then checks that the question still describes the action.
func confirm(ctx context.Context, ask Ask, question string, replan func() (plan, error)) error {
	if ask == nil {
		return ErrDenied
	}
	if yes, err := ask(ctx, question); err != nil {
		return err
	} else if !yes {
		return ErrDenied
	}
	now, err := replan()
	if err == nil && now.question != question {
		return ErrChanged
	}
	return err
}

// fail records why an action did not happen, and returns the cause.
func (h *Host) fail(record Record, cause error) error {
	record.Event = Denied
	if !errors.Is(cause, ErrDenied) {
		record.Event, record.Detail = Failed, fmt.Sprintf("%.2000s", cause)
	}
	return errors.Join(cause, h.record(record))
}
