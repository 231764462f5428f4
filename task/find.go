package task

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/internal/phrase"
	"github.com/padlock-kit/padlock/pad"
)

// minPadPrefix keeps a short id from being taken for the start of a pad's id.
const minPadPrefix = 4

// Errors of naming a task.
var (
	ErrNoSuchTask = errors.New("there is no such task")
	ErrAmbiguous  = errors.New("more than one task fits")
)

// Find returns the one task that name means: by its id, or by the start of its pad's id.
// Unless role is empty, tasks in which the member has that role are preferred.
func (m *Mailbox) Find(ctx context.Context, name string, role pad.Role) (Summary, error) {
	name = strings.TrimSpace(name)
	found, err := m.candidates(ctx, name, role)
	if err != nil {
		return Summary{}, err
	}
	found = prefer(found, func(s Summary) bool { return s.TaskID == name })
	found = prefer(found, func(s Summary) bool { return m.plays(role, s.status) })
	found = prefer(found, func(s Summary) bool { return s.State != pad.TaskCancelled })
	found = prefer(found, func(s Summary) bool { return !s.status.Closed })
	found = prefer(found, func(s Summary) bool { return role != pad.AsSender && m.holds(s.status) })
	switch len(found) {
	case 0:
		return Summary{}, fmt.Errorf("%w: %s has sent or received none called %.80q", ErrNoSuchTask, m.Name(), name)
	case 1:
		return found[0], nil
	}
	choices := make([]string, len(found))
	for i, s := range found {
		choices[i] = fmt.Sprintf("%s (%s to %s, %s, sent %s)",
			pad.ShortID(s.PadID), s.From, s.To, s.State, phrase.Time(s.CreatedAt))
	}
	return Summary{}, fmt.Errorf("%w %.80q; name one by its pad: %s", ErrAmbiguous, name, phrase.List(choices))
}

// FindThread is [Mailbox.Find] followed by [Mailbox.Thread].
func (m *Mailbox) FindThread(ctx context.Context, name string, role pad.Role) (*Thread, error) {
	found, err := m.Find(ctx, name, role)
	if err != nil {
		return nil, err
	}
	thread, err := m.Thread(ctx, found.PadID)
	if err == nil && found.TaskID != "" && thread.Messages[0].Head != found.status.Messages[0].Head {
		return nil, refuse(CauseBrokenThread, "the daemon swapped the task between two requests")
	}
	return thread, err
}

// prefer narrows the tasks to those that fit, unless none does.
func prefer(tasks []Summary, fits func(Summary) bool) []Summary {
	if !slices.ContainsFunc(tasks, fits) {
		return tasks
	}
	return slices.DeleteFunc(tasks, func(s Summary) bool { return !fits(s) })
}

// plays reports whether the member has this role in a task. The empty role is either one.
func (m *Mailbox) plays(role pad.Role, t pad.Task) bool {
	return role != pad.AsWorker && t.From == m.Name() || role != pad.AsSender && t.To == m.Name()
}

func (m *Mailbox) holds(t pad.Task) bool {
	return t.State == pad.TaskTaken && m.ClaimOn(t.PadID).Number == t.Claim
}

// candidates returns the tasks that name may mean, among the newest and the older ones that this state folder knows
// by that name. Learning a task's id means fetching its whole pad, so it leaves out any that [Mailbox.Find] would.
func (m *Mailbox) candidates(ctx context.Context, name string, role pad.Role) ([]Summary, error) {
	named, err := m.nameLog(name).Records()
	if err != nil {
		return nil, err
	}
	named = slices.Compact(slices.Sorted(slices.Values(named)))
	hasPrefix := func(padID string) bool {
		return len(name) >= minPadPrefix && strings.HasPrefix(padID, strings.ToLower(name))
	}
	search := func(tasks []pad.Task, matters func(pad.Task) bool) ([]Summary, error) {
		tasks = slices.DeleteFunc(slices.Clone(tasks), func(t pad.Task) bool { return !matters(t) })
		found, err := m.identify(ctx, tasks, pad.LargestMaxPadBytes)
		return slices.DeleteFunc(found, func(s Summary) bool { return s.TaskID != name && !hasPrefix(s.PadID) }), err
	}
	// A task that is held here comes before all others, and needs no list.
	if role != pad.AsSender && len(named) <= parallelFetches {
		claimed := slices.DeleteFunc(slices.Clone(named), func(id string) bool { return m.ClaimOn(id).Number == 0 })
		tasks, err := m.including(ctx, nil, claimed)
		if err != nil {
			return nil, err
		}
		if found, err := search(tasks, m.holds); err != nil || len(found) > 0 {
			return found, err
		}
	}
	listed, err := m.daemon.Tasks(ctx, pad.ViewAll, "", 0)
	if err != nil {
		return nil, err
	}
	if listed.More && pad.IsID(name) {
		named = append(named, name)
	}
	tasks, err := m.including(ctx, listed.Tasks, named)
	if err != nil {
		return nil, err
	}
	found, err := search(tasks, func(t pad.Task) bool {
		return m.plays(role, t) && (slices.Contains(named, t.PadID) || hasPrefix(t.PadID) || !m.hasMet(t.PadID))
	})
	if err != nil || len(found) > 0 {
		return found, err
	}
	return search(tasks, func(pad.Task) bool { return true })
}

// including adds the tasks with these pads, unless they are there already or the daemon has no such task.
func (m *Mailbox) including(ctx context.Context, tasks []pad.Task, padIDs []string) ([]pad.Task, error) {
	for _, padID := range padIDs {
		if slices.ContainsFunc(tasks, func(t pad.Task) bool { return t.PadID == padID }) {
			continue
		}
		status, err := m.daemon.Task(ctx, padID, "", 0)
		if err == nil {
			tasks = append(tasks, status)
		} else if client.ReasonOf(err) != pad.UnknownTask {
			return nil, err
		}
	}
	return tasks, nil
}
