package filelock

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
)

// checkHistories compares the state with the base's. Anyone can recompute a
// chain, so this is what shows a history that was cut short or written anew.
func (c *checker) checkHistories(ctx context.Context) error {
	// Locker-MCP's absolute paths read differently on each machine; its ids do not.
	byID := map[string]Record{}
	for _, r := range c.current.records {
		byID[r.ID] = r
	}
	compared := map[string]bool{}
	for name, old := range c.base.records {
		r := c.current.get(name)
		if moved, ok := byID[old.ID]; ok && c.base.legacy && r.ID == "" && old.ID != "" {
			if _, inBase := c.baseFiles[name]; !inBase {
				r, old.FilePath = moved, moved.FilePath
			}
		}
		compared[r.FilePath] = true
		if err := errors.Join(c.checkHistory(old, r), ctx.Err()); err != nil {
			return err
		}
	}
	for name, r := range c.current.records {
		if !compared[name] {
			c.review(untracked(name), r)
		}
	}
	c.checkScopeHistory()
	return nil
}

func (c *checker) checkHistory(old, r Record) error {
	if !extends(r, old) {
		if theirs := c.incoming.get(r.FilePath); extends(r, theirs) && !extends(old, theirs) {
			c.notice(KindLifted, r.FilePath,
				fmt.Sprintf("it was %s here; the merge takes the other branch's history, and it is now %s",
					old.State, r.State))
			c.review(theirs, r)
		} else {
			c.finding(KindUnrecorded, r.FilePath,
				fmt.Sprintf("it was %s, and its entry was removed or its history rewritten; restore the entry in %s",
					old.State, StateFile))
		}
		return nil
	}
	editable := c.review(old, r)
	if old.State == Unlocked || editable {
		return nil
	}
	if was, now := c.baseFiles[r.FilePath].mode, c.stagedFiles[r.FilePath].mode; was != now && isRegularMode(was) &&
		isRegularMode(now) {
		c.finding(KindChanged, r.FilePath,
			fmt.Sprintf("%s but its mode went from %s to %s; change it back", describe(r), was, now))
	}
	if old.ContentHash == r.ContentHash && !c.base.legacy {
		return nil // checkContents has compared the file with this hash
	}
	return c.checkSameBody(old, r)
}

// extends reports whether r's history starts with old's. It leaves hashes out
// because Locker-MCP's events have none.
func extends(r, old Record) bool {
	return len(r.History) >= len(old.History) && (r.ID == old.ID || old.ID == "") &&
		slices.EqualFunc(r.History[:len(old.History)], old.History, func(a, b Event) bool {
			a.Hash = b.Hash
			return a == b
		})
}

// review lists what happened to a lock since old, and reports whether any of it
// allowed the content to change.
func (c *checker) review(old, r Record) (editable bool) {
	state, purpose := old.State, old.Context
	for i := len(old.History); i < len(r.History); i++ {
		e := r.History[i]
		lifted := e.State.strength() < state.strength()
		repurposed := state != Unlocked && e.Context != "" && e.Context != purpose
		soFar := Record{History: r.History[:i]}
		grant, granted := soFar.grant()
		who := by(e.Actor, e.Timestamp, e.Confirmed, e.Reason)
		if state == Locked && (lifted || repurposed) && e.Confirmed == "" {
			c.finding(KindUnrecorded, r.FilePath,
				"its final lock was lifted or altered with no person's confirmation; restore the entry in "+StateFile)
		}
		if lifted {
			c.notice(KindLifted, r.FilePath, fmt.Sprintf("%s to %s, %s", state, e.State, who))
		}
		if repurposed {
			c.notice(KindRepurposed, r.FilePath, fmt.Sprintf("%q to %q, %s", purpose, e.Context, who))
		}
		accepted := e.Action == ActionAccept && granted
		if accepted {
			c.notice(KindEdited, r.FilePath, fmt.Sprintf("under a grant at confidence %s, %s", grant.Confidence, who))
		}
		editable = editable || accepted || e.State == Unlocked && lifted
		state, purpose = e.State, cmp.Or(e.Context, purpose)
	}
	if r.State.strength() < state.strength() {
		c.finding(KindUnrecorded, r.FilePath,
			fmt.Sprintf("it went from %s to %s with no record; restore the entry in %s", state, r.State, StateFile))
	}
	return editable
}

func by(actor, when, confirmed, reason string) string {
	text := fmt.Sprintf("by %s at %s", cmp.Or(actor, "an unknown actor"), when)
	if confirmed != "" {
		text += ", confirmed at a terminal"
	}
	if reason != "" {
		text += fmt.Sprintf(": %q", reason)
	}
	return text
}

// checkSameBody holds a file to the base's copy when nothing since allowed an
// edit, whatever hash the state now claims.
func (c *checker) checkSameBody(old, r Record) error {
	before, beforeErr := c.base.read(r.FilePath)
	now, nowErr := c.current.read(r.FilePath)
	for _, err := range []error{beforeErr, nowErr} {
		if err != nil && !isGone(err) {
			return err
		}
	}
	if beforeErr == nil && nowErr == nil && (c.base.legacy || old.holds(before)) &&
		digest(old.body(before)) != digest(r.body(now)) {
		c.reportChanged(r)
	}
	return nil
}

func (c *checker) checkScopeHistory() {
	old, now := c.base.scopes, c.current.scopes
	if theirs := c.incoming.scopes; !scopesExtend(now, old) && scopesExtend(now, theirs) && !scopesExtend(old, theirs) {
		c.notice(KindScopeCleared, StateFile, "the merge takes the other branch's scope")
		old = theirs
	}
	if !scopesExtend(now, old) {
		c.finding(KindUnrecorded, StateFile, "the scope was removed or its history rewritten; restore it")
		return
	}
	for i := max(len(old), 1); i < len(now); i++ {
		if was, e := now[i-1], now[i]; was.InForce() {
			c.notice(KindScopeCleared, StateFile, was.describe()+", "+by(e.Actor, e.Timestamp, e.Confirmed, e.Reason))
			if e.Confirmed == "" {
				c.finding(KindUnrecorded, StateFile,
					"the scope was cleared or replaced with no person's confirmation; restore it")
			}
		}
	}
}

func scopesExtend(history, old []ScopeEvent) bool {
	return len(history) >= len(old) && scopeInForce(history[:len(old)]).Hash == scopeInForce(old).Hash
}
