package check

import (
	"cmp"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/padlock-kit/padlock/filelock/internal/checkout"
	"github.com/padlock-kit/padlock/filelock/internal/header"
	"github.com/padlock-kit/padlock/filelock/internal/record"
	"github.com/padlock-kit/padlock/filelock/internal/state"
)

// changedSince lists the files that differ from a commit.
func (c *checker) changedSince(commit string) (map[string]bool, error) {
	var names []string
	var err error
	args := []string{"diff", "--name-only", "--no-renames", "--relative", "-z"}
	switch {
	case commit == "":
		names = slices.Collect(maps.Keys(c.staged.Entries))
	case c.Head != "":
		names, err = c.Git().List(c.ctx, "diff-tree", "-r", "--name-only", "--relative", "-z", commit, c.Head)
	case c.Staged:
		names, err = c.Git().List(c.ctx, append(args, "--cached", commit, "--")...)
	default:
		names, err = c.Git().List(c.ctx, append(args, commit, "--")...)
	}
	if err == nil && c.current.tree == nil {
		var added []string
		added, err = c.Git().List(c.ctx, "ls-files", "--others", "--exclude-standard", "-z")
		names = append(names, slices.DeleteFunc(added, c.isWorktree)...)
	}
	changed := make(map[string]bool, len(names))
	for _, name := range names {
		changed[name] = true
	}
	return changed, err
}

// isWorktree reports whether an untracked name is another checkout of this repository.
func (c *checker) isWorktree(name string) bool {
	if !strings.HasSuffix(name, "/") {
		return false
	}
	_, nested := checkout.Folder{Dir: filepath.Join(c.Dir, name)}.Enclosing()
	return nested
}

// checkChangedFiles finds locks that were left out of a commit, or dropped before they were ever committed.
func (c *checker) checkChangedFiles() error {
	ids := func(snapshots ...snapshot) map[string]bool {
		known := map[string]bool{"": true}
		for _, s := range snapshots {
			for _, l := range s.locks {
				known[l.ID] = true
			}
		}
		return known
	}
	committed, onDisk := ids(c.base, c.current), ids(c.working)
	for name := range c.changed {
		if err := cmp.Or(c.checkUnstagedLock(name), c.ctx.Err()); err != nil {
			return err
		}
		if _, err := c.current.Get(name, ""); err != nil || !header.Possible(name) {
			continue
		}
		content, err := c.current.read(name)
		if err != nil && !checkout.IsGone(err) {
			return err
		}
		switch id := header.ID(name, content); {
		case committed[id] || c.inNestedProject(name):
		case !onDisk[id]:
			c.finding(Unrecorded, name, "it has a LOCKED header but no lock in %s; restore the lock, "+
				"or delete the header if the file came from another project", checkout.StateDir)
		case record.Digest(content) == c.working.inForce(name).ContentHash:
			c.finding(Unrecorded, name, "its header is staged but its lock is not; 'git add %s'", checkout.StateDir)
		}
	}
	return nil
}

// checkUnstagedLock holds a staged change to a lock that is not itself staged.
func (c *checker) checkUnstagedLock(name string) error {
	if !c.Staged {
		return nil
	}
	l := c.working.inForce(name)
	if l.State == record.Unlocked || c.current.inForce(name).State != record.Unlocked {
		return nil
	}
	content, err := c.current.read(name)
	switch {
	case checkout.IsGone(err) && l.Awaited():
	case checkout.IsGone(err):
		c.finding(Missing, name, "%s but the commit removes it; put it back, or %s", describe(l), howToUnlock(l))
	case err != nil:
		return err
	case !l.Legacy && !l.Holds(content):
		c.reportChanged(l)
	}
	return nil
}

func (c *checker) inNestedProject(name string) bool {
	for dir := range checkout.Upwards(path.Dir(name)) {
		marker := path.Join(dir, checkout.StateFile)
		if _, staged := c.staged.Entries[marker]; dir != "." && (staged || checkout.Exists(c.Dir, marker)) {
			return true
		}
	}
	return false
}

// checkNestedProjects covers a project in a subfolder whose state was deleted:
// with it went the mark of its root, so its check ends up here.
func (c *checker) checkNestedProjects() error {
	for name := range c.base.tree.Entries {
		dir, nested := strings.CutSuffix(name, "/"+checkout.StateFile)
		if !nested {
			continue
		}
		if entry, staged := c.staged.Entries[name]; staged &&
			(c.Head != "" || entry.LeftOut || checkout.Exists(c.Dir, name)) {
			if !c.Staged {
				c.notice(Unverified, name, "%q is another project, which needs a check of its own", dir)
			}
			continue
		}
		if !holdsNothing(checkout.Folder{Dir: filepath.Join(c.Dir, dir)}, c.base.tree.Sub(dir)) {
			c.finding(Unrecorded, name, "it was deleted while it held locks or a scope; restore it")
		}
	}
	return nil
}

func holdsNothing(folder checkout.Folder, files checkout.Files) bool {
	nested, err := state.Read(folder, files)
	if err != nil {
		return false
	}
	locks, damaged, err := nested.All()
	return err == nil && len(damaged) == 0 && !nested.Scopes.Last().InForce() &&
		!slices.ContainsFunc(locks, func(l record.Lock) bool { return l.State != record.Unlocked })
}
