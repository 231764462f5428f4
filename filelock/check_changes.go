package filelock

import (
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/padlock-kit/padlock/filelock/internal/header"
	"github.com/padlock-kit/padlock/internal/shell"
)

// checkChangedFiles looks at what git says has changed since the base.
func (c *checker) checkChangedFiles(ctx context.Context) error {
	changed, err := c.changedFiles(ctx, c.baseCommit)
	if err != nil {
		return err
	}
	knownIDs := map[string]bool{"": true}
	for _, s := range []snapshot{c.base, c.current, c.working} {
		for _, r := range s.records {
			knownIDs[r.ID] = true
		}
	}
	for name := range changed {
		if err := errors.Join(c.checkUnstagedLock(name), c.checkOrphanHeader(name, knownIDs), ctx.Err()); err != nil {
			return err
		}
	}
	return c.checkScope(ctx, changed)
}

// changedFiles lists what differs from a commit, without what a merge brings in.
func (c *checker) changedFiles(ctx context.Context, since string) (map[string]bool, error) {
	changed, err := c.diff(ctx, since)
	if err != nil || c.mergeCommit == "" {
		return changed, err
	}
	ours, err := c.diff(ctx, c.mergeCommit)
	maps.DeleteFunc(changed, func(name string, _ bool) bool { return !ours[name] })
	return changed, err
}

func (c *checker) diff(ctx context.Context, commit string) (map[string]bool, error) {
	var names []string
	var err error
	args := []string{"diff", "--name-only", "--no-renames", "--relative", "-z"}
	switch {
	case commit == "":
		names = slices.Collect(maps.Keys(c.stagedFiles))
	case c.Head != "":
		return c.diffCommits(ctx, commit)
	case c.Staged:
		names, err = c.git().List(ctx, append(args, "--cached", commit, "--")...)
	default:
		names, err = c.git().List(ctx, append(args, commit, "--")...)
	}
	if err == nil && !c.Staged {
		var added []string
		added, err = c.git().List(ctx, "ls-files", "--others", "--exclude-standard", "-z")
		names = append(names, added...)
	}
	changed := make(map[string]bool, len(names))
	for _, name := range names {
		changed[name] = true
	}
	return changed, err
}

func (c *checker) diffCommits(ctx context.Context, since string) (map[string]bool, error) {
	names, err := c.git().List(ctx, "diff-tree", "-r", "--name-only", "--relative", "-z", since, c.Head)
	changed := map[string]bool{}
	for _, name := range names {
		changed[name] = true
	}
	return changed, err
}

// checkUnstagedLock holds a staged change to a lock that is not itself staged.
func (c *checker) checkUnstagedLock(name string) error {
	r := c.working.get(name)
	if r.State == Unlocked || c.current.get(name).State != Unlocked {
		return nil
	}
	content, err := c.current.read(name)
	switch {
	case isGone(err):
		c.finding(KindMissing, name, describe(r)+" but the commit removes it; put it back, or "+howToUnlock(r))
	case err != nil:
		return err
	case !c.working.legacy && !r.holds(content):
		c.reportChanged(r)
	}
	return nil
}

// checkOrphanHeader finds a lock that was dropped before it was ever committed.
func (c *checker) checkOrphanHeader(name string, knownIDs map[string]bool) error {
	if !header.Possible(name) {
		return nil
	}
	content, err := c.current.read(name)
	if err != nil && !isGone(err) {
		return err
	}
	if !knownIDs[header.ID(name, content)] && !c.inNestedProject(name) {
		c.finding(KindUnrecorded, name, "it has a LOCKED header but no entry in "+StateFile+
			"; restore the entry, or delete the header if the file came from another project")
	}
	return nil
}

func (c *checker) inNestedProject(name string) bool {
	return slices.ContainsFunc(slices.Collect(upwards(path.Dir(name))), func(dir string) bool {
		return dir != "." && exists(c.dir, path.Join(dir, StateFile))
	})
}

// checkNestedProjects covers a project in a subfolder whose state was deleted:
// with it went the mark of its root, so its check ends up here.
func (c *checker) checkNestedProjects(context.Context) error {
	for name := range c.baseFiles {
		dir, nested := strings.CutSuffix(name, "/"+StateFile)
		if !nested {
			continue
		}
		if _, staged := c.stagedFiles[name]; staged && exists(c.dir, name) {
			if !c.Staged {
				c.notice(KindUnverified, name, "this is another project; check it with --project "+shell.Quote(dir))
			}
			continue
		}
		doc, err := c.parseRead(c.base.read(name))
		if err != nil || scopeInForce(doc.scopes).InForce() ||
			slices.ContainsFunc(doc.sorted(), func(r Record) bool { return r.State != Unlocked }) {
			c.finding(KindUnrecorded, name, "it was deleted while it held locks or a scope; restore it")
		}
	}
	return nil
}

func (c *checker) checkScope(ctx context.Context, changed map[string]bool) error {
	history := c.current.scopes
	if scopesExtend(c.working.scopes, history) {
		history = c.working.scopes // a scope counts from when it is set, staged or not
	}
	inForce := scopeInForce(history)
	if c.Head == "" {
		own, err := c.scopeOver(ScopeEvent{})
		if err != nil {
			return err
		}
		if own.InForce() {
			inForce, history = own, append(slices.Clone(c.base.scopes), own)
		}
	}
	allowed, err := inForce.allows()
	if err != nil || !inForce.InForce() {
		return err
	}
	before := c.base
	if start := c.scopeStart(ctx, history); start != "" {
		if changed, err = c.changedFiles(ctx, start); err != nil {
			return err
		}
		if before, _, err = c.readCommit(ctx, start); err != nil {
			return err
		}
	}
	for name := range changed {
		if name != StateFile && !allowed.Allows(name) && !c.isOwnChange(before, name) {
			c.finding(KindOutOfScope, name,
				"it is "+inForce.outside()+"; undo the change, or have a person run 'padlock files scope clear'")
		}
	}
	return nil
}

// scopeStart returns the commit at which the scope was set, if that lies
// between the base and HEAD.
func (c *checker) scopeStart(ctx context.Context, history []ScopeEvent) string {
	if c.Base == "" || len(history) <= len(c.base.scopes) {
		return ""
	}
	start, err := c.commit(ctx, scopeInForce(history).Commit)
	if err != nil || !c.isAncestor(ctx, c.baseCommit, start) || !c.isAncestor(ctx, start, "HEAD") {
		return ""
	}
	return start
}

// isOwnChange keeps a header, or the installed hook, from counting as an edit.
func (c *checker) isOwnChange(before snapshot, name string) bool {
	r, old := c.working.get(name), before.get(name)
	if r.ID == "" && name != claudeSettings {
		return false
	}
	was, wasErr := before.read(name)
	now, nowErr := c.current.read(name)
	if name == claudeSettings {
		installed, err := addHook(was, "padlock")
		return err == nil && digest(installed) == digest(now)
	}
	return wasErr == nil && nowErr == nil && digest(was) != digest(now) && digest(old.body(was)) == digest(r.body(now))
}
