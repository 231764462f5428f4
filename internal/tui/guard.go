package tui

import "time"

// ReactionTime is how long a question must be on the screen before a key can be meant for it.
const ReactionTime = time.Second

// Guard keeps a key from answering a question that has only just appeared, as the
// second half of a double press would. The zero value admits every key.
type Guard struct{ ready time.Time }

// Show records that a different question appeared at now.
func (g *Guard) Show(now time.Time) { g.ready = now.Add(ReactionTime) }

// Admit reports whether a key pressed at now may answer. A key that comes too
// early starts the wait again, so a key that is held down never answers.
func (g *Guard) Admit(now time.Time) bool {
	if g.Wait(now) == 0 {
		return true
	}
	g.Show(now)
	return false
}

// Wait returns the time that is left until a key is admitted.
func (g *Guard) Wait(now time.Time) time.Duration { return max(g.ready.Sub(now), 0) }
