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

// Find returns the one task that name means: by its id, or by the start of its pad's id. If several fit, these come
// first, and any doubt that remains is [ErrAmbiguous]:
//   - of the tasks that the member received, one that was cancelled or deleted while it was being worked on here;
//   - a task in which the member has this role, unless that is empty;
//   - an open task, or a newer one, before one that was cancelled or whose result was accepted;
//   - of the tasks that the member received, the one that it is working on here.
func (m *Mailbox) Find(ctx context.Context, name string, role pad.Role) (Summary, error) {
	s := search{Mailbox: m, name: strings.TrimSpace(name), role: role}
	named, err := s.nameLog(s.name).Records()
	if err != nil {
		return Summary{}, err
	} else if s.isWholeID() {
		named = []string{s.name}
	}
	found, err := s.candidates(ctx, named)
	if err != nil {
		return Summary{}, err
	}
	switch found = s.narrow(s.keepWithdrawn(found, named)); {
	case len(found) == 1:
		return found[0], nil
	case len(found) == 0 && (len(named) > 0 || slices.ContainsFunc(s.padsStarting(), s.hasMet)):
		return Summary{}, fmt.Errorf("%w: the sender of %.80q has deleted it, or it has expired", ErrNoSuchTask, s.name)
	case len(found) == 0 && s.incomplete:
		return Summary{}, fmt.Errorf("%w: none of the %d newest tasks of %s is called %.80q; "+
			"name an older one by its pad's whole id", ErrNoSuchTask, pad.MaxListedTasks, m.Name(), s.name)
	case len(found) == 0:
		return Summary{}, fmt.Errorf("%w: %s has sent or received none called %.80q", ErrNoSuchTask, m.Name(), s.name)
	}
	var choices []string
	for _, t := range slices.Backward(found) {
		choices = append(choices, fmt.Sprintf("%s (%s to %s, %s, sent %s)",
			pad.ShortID(t.PadID), t.From, t.To, t.State, phrase.Time(t.CreatedAt)))
	}
	return Summary{}, fmt.Errorf("%w %.80q; name one by its pad: %s", ErrAmbiguous, s.name, phrase.List(choices))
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

// search is one call of [Mailbox.Find].
type search struct {
	*Mailbox
	name string
	role pad.Role
	// tasks holds those that may be meant, oldest first. incomplete says that the daemon has older ones.
	tasks      []pad.Task
	incomplete bool
}

// isSettled reports whether a task needs nothing more from either side.
func isSettled(t pad.Task) bool { return t.Closed || t.State == pad.TaskCancelled }

// isWholeID reports whether the name is the pad's id of a task that is known here. It can then mean no other.
func (s *search) isWholeID() bool { return pad.IsID(s.name) && s.hasMet(s.name) }

func (s *search) plays(t pad.Task) bool {
	return s.role != pad.AsWorker && t.From == s.Name() || s.role != pad.AsSender && t.To == s.Name()
}

// holds reports whether a task is taken under the claim that this process would act with.
func (s *search) holds(t Summary) bool {
	return s.role != pad.AsSender && t.State == pad.TaskTaken && s.ClaimOn(t.PadID).Number == t.status.Claim
}

func (s *search) position(t Summary) int {
	return slices.IndexFunc(s.tasks, func(listed pad.Task) bool { return listed.PadID == t.PadID })
}

// keepWithdrawn drops every other received task if the one that was last taken here under this name has been cancelled
// or deleted before its result. The worker's answer is to that one, and must not go to a newer task of the same name.
func (s *search) keepWithdrawn(found []Summary, named []string) []Summary {
	if s.role == pad.AsSender {
		return found
	}
	if slices.ContainsFunc(named, s.claimedHere) {
		named = slices.DeleteFunc(slices.Clone(named), func(padID string) bool { return !s.claimedHere(padID) })
	}
	var last Claim
	for _, padID := range named {
		if claim := s.ClaimOn(padID); claim.Made.After(last.Made) {
			last = claim
		}
	}
	goesOn := func(t Summary) bool { return t.PadID == last.PadID && t.State != pad.TaskCancelled }
	if last.Number == 0 || s.finishedSince(last.PadID, last.Made) || slices.ContainsFunc(found, goesOn) {
		return found
	}
	return slices.DeleteFunc(found, func(t Summary) bool {
		// A task that a member sent to itself is still its sender's to see.
		return t.PadID != last.PadID && t.To == s.Name() && (t.From != s.Name() || s.role == pad.AsWorker)
	})
}

// claimedHere reports whether this very process has taken a task.
func (s *search) claimedHere(padID string) bool {
	_, own := s.claims.Load(padID)
	return own
}

// narrow applies the other preferences of [Mailbox.Find], and returns what is left, oldest first.
func (s *search) narrow(found []Summary) []Summary {
	slices.SortFunc(found, func(a, b Summary) int { return s.position(a) - s.position(b) })
	found = prefer(found, func(t Summary) bool { return t.TaskID == s.name })
	found = prefer(found, func(t Summary) bool { return s.plays(t.status) })
	if len(found) > 0 {
		newest := found[len(found)-1].PadID
		anyOpen := slices.ContainsFunc(found, func(t Summary) bool { return !t.State.Ended() })
		found = prefer(found, func(t Summary) bool { return !isSettled(t.status) || t.PadID == newest && !anyOpen })
	}
	if s.role == pad.AsSender {
		return found
	}
	// Of the tasks that were claimed, a server that has made some of the claims means one of those.
	claimedHere := func(t Summary) bool { return s.claimedHere(t.PadID) }
	if slices.ContainsFunc(found, claimedHere) {
		found = prefer(found, func(t Summary) bool { return claimedHere(t) || t.To != s.Name() || t.status.Claim == 0 })
	}
	held := slices.DeleteFunc(slices.Clone(found), func(t Summary) bool { return !s.holds(t) })
	return prefer(found, func(t Summary) bool {
		// If another task was finished here while this one was held, the call may be a repeat of that finish.
		return len(held) == 0 || t.To != s.Name() || slices.ContainsFunc(held, func(h Summary) bool {
			return h.PadID == t.PadID || s.finishedSince(t.PadID, s.ClaimOn(h.PadID).Made)
		})
	})
}

// prefer narrows the tasks to those that fit, unless none does.
func prefer(tasks []Summary, fits func(Summary) bool) []Summary {
	if !slices.ContainsFunc(tasks, fits) {
		return tasks
	}
	return slices.DeleteFunc(tasks, func(s Summary) bool { return !fits(s) })
}

// candidates returns the tasks that fit the name, among those that the daemon lists and those that this state folder
// knows. Learning a task's id means fetching its whole pad, so it passes over any that [search.narrow] would drop.
func (s *search) candidates(ctx context.Context, named []string) ([]Summary, error) {
	isKnown := func(t pad.Task) bool { return s.plays(t) && (slices.Contains(named, t.PadID) || s.starts(t.PadID)) }
	if s.isWholeID() {
		if err := s.include(ctx, named); err != nil {
			return nil, err
		}
		return s.identify(ctx, s.tasks, pad.LargestMaxPadBytes)
	}
	if s.role == pad.AsWorker && len(named) <= parallelFetches { // A task that is held here needs no list.
		if err := s.include(ctx, named); err != nil {
			return nil, err
		}
		if found, err := s.fitting(ctx, s.tasks, isKnown); err != nil || slices.ContainsFunc(found, s.holds) {
			return found, err
		}
	}
	listed, err := s.daemon.Tasks(ctx, pad.ViewAll, "", 0)
	if err != nil {
		return nil, err
	}
	if s.tasks, s.incomplete = listed.Tasks, listed.More; s.incomplete {
		if err := s.include(ctx, slices.Concat(named, s.padsStarting())); err != nil {
			return nil, err
		}
	}
	found, err := s.fitting(ctx, s.tasks, isKnown)
	if err == nil {
		found, err = s.addUnmet(ctx, found, func(t pad.Task) bool { return s.plays(t) && !isKnown(t) })
	}
	if err != nil || len(found) > 0 {
		return found, err
	}
	// A task in the other role gives a better refusal than none, and a crash may have lost the record of a name.
	return s.fitting(ctx, s.tasks, func(pad.Task) bool { return true })
}

// addUnmet adds, of the eligible tasks that this state folder has never read, those that fit and could matter.
func (s *search) addUnmet(ctx context.Context, found []Summary, eligible func(pad.Task) bool) ([]Summary, error) {
	working := slices.ContainsFunc(found, s.holds)
	unmet := func(t pad.Task) bool { return eligible(t) && (!working || t.To != s.Name()) && !s.hasMet(t.PadID) }
	more, err := s.fitting(ctx, s.tasks, func(t pad.Task) bool { return !isSettled(t) && unmet(t) })
	found = append(found, more...)
	// A settled task counts only if it is the newest that fits, and none is open.
	first := 0
	for _, t := range found {
		if first = max(first, s.position(t)+1); !t.State.Ended() {
			return found, err
		}
	}
	newer := slices.DeleteFunc(slices.Clone(s.tasks[first:]), func(t pad.Task) bool { return !isSettled(t) })
	slices.Reverse(newer)
	for some := range slices.Chunk(newer, parallelFetches) {
		if err != nil {
			break
		} else if more, err = s.fitting(ctx, some, unmet); len(more) > 0 {
			return append(found, more...), err
		}
	}
	return found, err
}

// fitting identifies the chosen tasks, and returns those that the name fits.
func (s *search) fitting(ctx context.Context, tasks []pad.Task, chosen func(pad.Task) bool) ([]Summary, error) {
	tasks = slices.DeleteFunc(slices.Clone(tasks), func(t pad.Task) bool { return !chosen(t) })
	found, err := s.identify(ctx, tasks, pad.LargestMaxPadBytes)
	return slices.DeleteFunc(found, func(t Summary) bool { return t.TaskID != s.name && !s.starts(t.PadID) }), err
}

func (s *search) starts(padID string) bool {
	return len(s.name) >= minPadPrefix && strings.HasPrefix(padID, strings.ToLower(s.name))
}

// padsStarting returns the ids of pads that the name may be, or may be the start of.
func (s *search) padsStarting() []string {
	name := strings.ToLower(s.name)
	if len(name) < minPadPrefix || strings.Trim(name, "0123456789abcdef") != "" {
		return nil
	}
	return append(slices.DeleteFunc(s.metPads(), func(padID string) bool { return !s.starts(padID) }), name)
}

// include adds the tasks with these pads, unless they are there already or the daemon has no such task.
func (s *search) include(ctx context.Context, padIDs []string) error {
	var older []pad.Task
	for _, padID := range padIDs {
		hasID := func(t pad.Task) bool { return t.PadID == padID }
		if !pad.IsID(padID) || slices.ContainsFunc(s.tasks, hasID) || slices.ContainsFunc(older, hasID) {
			continue
		}
		status, err := s.daemon.Task(ctx, padID, "", 0)
		if err == nil {
			older = append(older, status)
		} else if client.ReasonOf(err) != pad.UnknownTask {
			return err
		}
	}
	s.tasks = append(older, s.tasks...)
	slices.SortStableFunc(s.tasks, func(a, b pad.Task) int { return int(a.CreatedAt - b.CreatedAt) })
	return nil
}
