package check

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"

	"github.com/padlock-kit/padlock/filelock/internal/checkout"
	"github.com/padlock-kit/padlock/filelock/internal/install"
	"github.com/padlock-kit/padlock/filelock/internal/record"
	"github.com/padlock-kit/padlock/filelock/internal/state"
)

// checkScopes holds the changed files to the checkout's scope, to the scope of the
// checkout that encloses this worktree, and to one that was committed in locker.json.
func (c *checker) checkScopes() error {
	c.checkScopeHistory()
	history := c.current.Scopes
	if c.working.Scopes.Extends(history) {
		history = c.working.Scopes // A scope counts from when it is set, staged or not.
	}
	committed := history.Last()
	if len(history) <= len(c.base.Scopes) {
		committed.Commit = "" // It was in force at the base already.
	}
	if err := c.checkScope(committed); err != nil || c.Head != "" {
		return err
	}
	folders := []checkout.Folder{c.Folder}
	if outer, nested := c.Enclosing(); nested {
		folders = append(folders, outer)
	}
	for _, folder := range folders {
		own, err := state.OwnScope(folder)
		if err != nil {
			return err
		}
		if err := c.checkScope(own); err != nil {
			return err
		}
	}
	return nil
}

func (c *checker) checkScope(event record.ScopeEvent) error {
	scope, err := record.Compile(event)
	if err != nil || !event.InForce() {
		return err
	}
	before, changed := c.base, maps.Clone(c.changed)
	if start := c.scopeStart(event); start != "" {
		if changed, err = c.changedSince(start); err != nil {
			return err
		}
		if before, err = c.openEarlier(start); err != nil {
			return err
		}
	}
	for _, commit := range c.merging { // What a merge brings in is not this checkout's work.
		ours, err := c.changedSince(commit)
		if err != nil {
			return err
		}
		maps.DeleteFunc(changed, func(name string, _ bool) bool { return !ours[name] })
	}
	hidden, err := c.hiddenEdits()
	for _, name := range slices.AppendSeq(hidden, maps.Keys(changed)) {
		if !state.Owns(name) && !scope.Allows(name) && !c.isOwnChange(before, name) {
			c.finding(OutOfScope, name,
				"it is %s; undo the change, or have a person run 'padlock files scope clear'", scope.Outside())
		}
	}
	return err
}

// hiddenEdits lists the edits in the working tree that git was told not to see.
func (c *checker) hiddenEdits() (hidden []string, _ error) {
	if c.current.tree != nil {
		return nil, nil
	}
	top, _ := c.Top()
	prefix, _ := top.Relative(c.Dir)
	edits, err := top.Git().Edits(c.ctx, prefix)
	if err != nil {
		return nil, err
	}
	seen, err := c.Git().List(c.ctx, "diff", "--name-only", "--no-renames", "--relative", "-z")
	slices.Sort(seen)
	for _, edit := range edits {
		name, _ := c.Relative(filepath.Join(top.Dir, edit))
		if _, visible := slices.BinarySearch(seen, name); !visible {
			hidden = append(hidden, name)
		}
	}
	return hidden, err
}

// scopeStart returns the commit at which a scope was set, if that lies between the base and the head.
func (c *checker) scopeStart(event record.ScopeEvent) string {
	if c.Base == "" || event.Commit == "" {
		return ""
	}
	start, err := c.Commit(c.ctx, event.Commit)
	if err != nil || !c.Git().IsAncestor(c.ctx, c.baseCommit, start) ||
		!c.Git().IsAncestor(c.ctx, start, cmp.Or(c.Head, "HEAD")) {
		return ""
	}
	return start
}

// isOwnChange keeps a header, or an installed hook, from counting as an edit.
func (c *checker) isOwnChange(before snapshot, name string) bool {
	l, old := c.working.inForce(name), before.inForce(name)
	if l.ID == "" && !install.Edits(name) {
		return false
	}
	was, wasErr := before.read(name)
	now, nowErr := c.current.read(name)
	if nowErr == nil && install.OnlyAdded(name, record.Plain(was), record.Plain(now)) {
		return true
	}
	return l.ID != "" && wasErr == nil && nowErr == nil && record.Digest(was) != record.Digest(now) &&
		record.Digest(old.Body(was)) == record.Digest(l.Body(now))
}

// checkScopeHistory reviews the scopes that format version 1 committed.
func (c *checker) checkScopeHistory() {
	old, now := c.base.Scopes, c.current.Scopes
	for _, commit := range c.merging {
		theirs, err := c.openEarlier(commit)
		if err == nil && !now.Extends(old) && now.Extends(theirs.Scopes) && !old.Extends(theirs.Scopes) {
			c.notice(ScopeCleared, checkout.StateFile, "the merge takes the other branch's scope")
			old = theirs.Scopes
		}
	}
	if !now.Extends(old) {
		c.finding(Unrecorded, checkout.StateFile, "the scope was removed or its history rewritten; restore it")
		return
	}
	for i := max(len(old), 1); i < len(now); i++ {
		was, e := now[i-1], now[i]
		if !was.InForce() {
			continue
		}
		c.notice(ScopeCleared, checkout.StateFile, "%s, %s",
			record.Describe(was), by(e.Actor, e.Timestamp, e.Confirmed, e.Reason))
		if e.Confirmed == "" {
			c.finding(Unrecorded, checkout.StateFile,
				"the scope was cleared or replaced with no person's confirmation; restore it")
		}
	}
}
