package record

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/padlock-kit/padlock/pad"
)

const noParent = "none"

// Standing is what a history adds up to.
type Standing struct {
	ID          string
	State       State
	Context     string
	ContentHash string
	// Folder is the last [Event.Folder] since the file was locked.
	Folder string
	// Grant is the event that granted an edit which is not yet accepted. It may have expired.
	Grant *Event
	// oldHeader says that the file may still have the header that Locker-MCP gave it.
	oldHeader bool
}

// Step is a verified event. Its hash names it on every branch, and it never changes.
type Step struct {
	Event
	After          Standing
	parent, merged *Step
}

// Before returns the standing on which the step was taken.
func (s *Step) Before() Standing {
	if s.parent == nil {
		return Standing{State: Unlocked}
	}
	return s.parent.After
}

// Joins reports whether the step merges two branches. Its state then follows from theirs.
func (s *Step) Joins() bool { return s.merged != nil }

// Lock is the history of one file, folder or glob. Like commits, its steps may fork and
// join, so merging two branches loses none. Every step is listed after those that it follows.
type Lock struct {
	Name, Kind string
	Standing
	Steps []*Step
	// Legacy marks an entry of Locker-MCP's, which has no content hash.
	Legacy bool
	// tips are the steps that nothing follows. There are several after a union of two branches.
	tips []*Step
}

// New returns the lock of something that was never locked.
func New(name, kind string) Lock {
	return Lock{Name: name, Kind: kind, Standing: Standing{State: Unlocked}}
}

// Replay verifies stored events.
func Replay(name, kind string, events []Event) (Lock, error) {
	l := New(name, kind)
	known := make(map[string]*Step, len(events))
	for i, e := range events {
		parent, found := known[e.Parent]
		if e.Parent == "" && i > 0 {
			parent = l.Steps[i-1]
		}
		var merged *Step
		if e.Merged != (pad.Hash{}) {
			merged = known[e.Merged.String()]
		}
		step := l.follow(parent, merged, e)
		linked := (found || e.Parent == "" || e.Parent == noParent) && (merged == nil || parent != nil)
		if !linked || step.Hash != e.Hash || step.After.State != e.State || known[e.Hash.String()] != nil {
			return l, fmt.Errorf("its history was edited: event %d does not match its hash", i+1)
		}
		if err := cmp.Or(CheckState(e.State), CheckID(e.ID)); err != nil {
			return l, err
		}
		known[e.Hash.String()] = step
		l.Steps = append(l.Steps, step)
	}
	l.settle()
	return l, nil
}

// follow makes the step that an event is, after one parent or, in a merge, two.
func (l *Lock) follow(parent, merged *Step, e Event) *Step {
	step := &Step{Event: e, parent: parent, merged: merged}
	s, head := step.Before(), pad.Hash{}
	if parent != nil {
		head = parent.Hash
	}
	step.Merged = pad.Hash{}
	if merged != nil && parent != nil {
		s = combine(l.fork(parent, merged), s, merged.After)
		step.Merged, step.State = merged.Hash, s.State
	}
	s.ID, s.State, s.Context = cmp.Or(e.ID, s.ID), step.State, cmp.Or(e.Context, s.Context)
	s.ContentHash, s.Folder = cmp.Or(e.ContentHash, s.ContentHash), cmp.Or(e.Folder, s.Folder)
	s.oldHeader = e.Action == Import || s.oldHeader && e.ContentHash == ""
	if s.State == Unlocked {
		s.ContentHash, s.oldHeader = "", false
	}
	if e.Action == Unlock || e.Action == Create || e.Action == Move {
		s.Folder = e.Folder
	}
	if step.endsGrant() {
		s.Grant = nil
	} else if e.Action == Grant {
		s.Grant = &step.Event
	}
	step.After, step.Hash = s, head.Next(step.payload(l.Name, s.ID))
	return step
}

// Add appends an event to the history, after joining any branches that it has.
func (l *Lock) Add(e Event) {
	l.Join(e.Timestamp, e.Actor)
	var parent *Step
	if len(l.tips) > 0 {
		parent = l.tips[0]
	}
	step := l.follow(parent, nil, e)
	l.Steps, l.tips, l.Standing, l.Legacy = append(l.Steps, step), []*Step{step}, step.After, false
}

// Join records a merge of the history's branches, if it has several.
func (l *Lock) Join(timestamp, actor string) {
	for len(l.tips) > 1 {
		step := l.follow(l.tips[0], l.tips[1], Event{Action: Merge, Timestamp: timestamp, Actor: actor})
		l.Steps, l.Standing = append(l.Steps, step), step.After
		l.tips = append([]*Step{step}, l.tips[2:]...)
	}
}

// Branches returns the standings at the fork and at the ends of a history that has two branches.
func (l *Lock) Branches() (sides [3]Standing, forked bool) {
	if len(l.tips) != 2 {
		return sides, false
	}
	return [3]Standing{l.fork(l.tips[0], l.tips[1]), l.tips[0].After, l.tips[1].After}, true
}

// Lacks returns the steps of other that l does not have.
func (l *Lock) Lacks(other Lock) []*Step {
	have := make(map[pad.Hash]bool, len(l.Steps))
	for _, step := range l.Steps {
		have[step.Hash] = true
	}
	return slices.DeleteFunc(slices.Clone(other.Steps), func(step *Step) bool { return have[step.Hash] })
}

// Union returns a lock with the steps of both versions of one lock.
func Union(a, b Lock) Lock {
	if len(a.Steps) == 0 && !a.Legacy {
		return b
	}
	added := a.Lacks(b)
	if len(added) == 0 {
		return a
	}
	if b.Legacy {
		b.Import("")
		added = a.Lacks(b)
	}
	if a.Legacy {
		a.Import("")
	}
	a.Steps = slices.Concat(a.Steps, added)
	a.settle()
	return a
}

// settle finds the tips, and what they add up to.
func (l *Lock) settle() {
	followed := make(map[pad.Hash]bool, len(l.Steps))
	for _, step := range l.Steps {
		followed[step.Merged] = true
		if step.parent != nil {
			followed[step.parent.Hash] = true
		}
	}
	l.tips = slices.DeleteFunc(slices.Clone(l.Steps), func(step *Step) bool { return followed[step.Hash] })
	if len(l.tips) > 0 {
		joined := *l
		joined.Steps = slices.Clip(l.Steps)
		joined.Standing = l.tips[0].After
		joined.Join("", "")
		l.Standing = joined.Standing
	}
}

// fork returns the standing at the last step that both a and b follow.
func (l *Lock) fork(a, b *Step) Standing {
	const fromA, fromB = 1, 2
	reached := map[pad.Hash]int{a.Hash: fromA}
	reached[b.Hash] |= fromB
	for _, step := range slices.Backward(l.Steps) {
		from := reached[step.Hash]
		if from == fromA|fromB {
			return step.After
		}
		for _, earlier := range []*Step{step.parent, step.merged} {
			if earlier != nil && from != 0 {
				reached[earlier.Hash] |= from
			}
		}
	}
	return Standing{State: Unlocked}
}

// combine merges two standings. What only one branch changed stands, and if both changed
// the state, the stronger lock stands. A final lock keeps the content that it was given.
func combine(fork, a, b Standing) Standing {
	if b.State != fork.State && (a.State == fork.State || Weaker(a.State, b.State)) {
		a, b = b, a
	}
	if a.State == Locked && b.State != Locked || b.State == Unlocked {
		return a
	}
	if a.Context == fork.Context {
		a.Context = b.Context
	}
	if a.ContentHash == fork.ContentHash && b.ContentHash != "" {
		a.ContentHash, a.oldHeader = b.ContentHash, b.oldHeader
	}
	return a
}

// FromLockerMCP chains the history of an entry that has no hashes. Every machine computes the same steps.
func FromLockerMCP(r Record) Lock {
	l := New(r.FilePath, "")
	for i, e := range r.History {
		if i == 0 {
			e.ID = r.ID
		}
		l.Add(e)
	}
	l.Standing, l.Legacy = Standing{ID: r.ID, State: r.State, Context: r.Context, oldHeader: true}, true
	return l
}

// Import takes over an entry of Locker-MCP's. The event has no actor and no time of
// its own, so that two branches which import one entry write the same step.
func (l *Lock) Import(contentHash string) {
	e := Event{Action: Import, State: l.State, Context: l.Context, ContentHash: contentHash, ID: l.ID}
	if len(l.Steps) > 0 {
		e.Timestamp = l.Steps[len(l.Steps)-1].Timestamp
	}
	l.Steps = slices.Clip(l.Steps)
	l.Add(e)
}

// Record returns the lock as it is shown and stored.
func (l *Lock) Record() Record {
	r := Record{l.Name, l.State, l.Context, l.ID, l.Kind, l.ContentHash, make([]Event, len(l.Steps))}
	for i, step := range l.Steps {
		e := step.Event
		switch {
		case i == 0 || step.parent != nil && step.parent.Hash == l.Steps[i-1].Hash:
			e.Parent = ""
		case step.parent == nil:
			e.Parent = noParent
		default:
			e.Parent = step.parent.Hash.String()
		}
		if l.Legacy {
			e = Event{State: e.State, Timestamp: e.Timestamp}
		}
		r.History[i] = e
	}
	return r
}

// MovedTo returns where the lock went, if a move is why it is unlocked.
func (l *Lock) MovedTo() string {
	for _, step := range slices.Backward(l.Steps) {
		if l.State != Unlocked || step.Action == Unlock {
			break
		}
		if step.Action == Move && step.State == Unlocked {
			return step.Path
		}
	}
	return ""
}

// OnlyEdits reports whether the steps left the state and the purpose as they found them.
// Reverting a granted edit takes such steps out of a history, and weakens nothing.
func OnlyEdits(steps []*Step) bool {
	return !slices.ContainsFunc(steps, func(step *Step) bool {
		before := step.Before()
		return step.After.State != before.State || step.After.Context != before.Context
	})
}
