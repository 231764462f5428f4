package check

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/padlock-kit/padlock/filelock/internal/checkout"
	"github.com/padlock-kit/padlock/filelock/internal/record"
	"github.com/padlock-kit/padlock/filelock/internal/state"
	"github.com/padlock-kit/padlock/internal/git"
	"github.com/padlock-kit/padlock/internal/phrase"
)

// checkDamage reports damaged locks. Damage that is already committed stops a commit
// only if that commit changes the file which the lock is for.
func (c *checker) checkDamage() error {
	for _, d := range c.base.damaged {
		c.notice(Unverified, cmp.Or(d.Name, d.File),
			"it is damaged in commit %.12s, so locks removed since then cannot be found", c.baseCommit)
	}
	for _, d := range c.current.damaged {
		if !c.Staged && c.Head == "" || c.changed[d.File] {
			c.finding(Damaged, cmp.Or(d.Name, d.File), "%v", d)
		}
	}
	for name := range c.changed {
		for _, s := range []snapshot{c.current, c.working} {
			if len(s.damaged) == 0 {
				continue
			}
			if _, err := s.InForce(name); errors.Is(err, record.ErrDamaged) {
				c.finding(Damaged, name, "%v", err)
			}
		}
	}
	files, err := c.current.LockFiles()
	if len(files) > 0 && c.current.Version < state.Version {
		c.finding(Unrecorded, checkout.StateFile, "it is missing or has an older version than the locks beside it, "+
			"which older releases would overlook; run 'padlock files repair'")
	}
	return err
}

// checkContents compares each locked file with its recorded hash.
func (c *checker) checkContents() error {
	unhashed := 0
	for _, l := range c.current.locks {
		if l.State == record.Unlocked || l.Kind != "" {
			continue
		}
		c.report.Locks++
		if l.Legacy && c.base.inForce(l.Name).State == record.Unlocked {
			unhashed++
		}
		if err := cmp.Or(c.checkContent(l), c.ctx.Err()); err != nil {
			return err
		}
	}
	if unhashed > 0 {
		c.notice(Unverified, checkout.StateFile,
			"%s from Locker-MCP can be compared with nothing yet; commit the state file",
			phrase.Count(unhashed, "lock"))
	}
	return nil
}

func (c *checker) checkContent(l record.Lock) error {
	if old := c.base.inForce(l.Name); c.Head != "" && !c.changed[l.Name] && old.ContentHash == l.ContentHash &&
		old.State != record.Unlocked {
		return nil // The commits touched neither the file nor its hash.
	}
	content, err := c.current.read(l.Name)
	switch {
	case checkout.IsAbsent(err) && (l.Awaited() || c.neverCommitted(l.Name)):
	case checkout.IsAbsent(err) && c.Staged && checkout.Exists(c.Dir, l.Name):
		c.finding(Missing, l.Name, "%s but the commit would not hold it; 'git add' it", describe(l))
	case checkout.IsGone(err):
		c.finding(Missing, l.Name, "%s but was deleted, moved or replaced; put it back, "+
			"record a move with 'padlock files move', or %s", describe(l), howToUnlock(l))
	case err != nil:
		return err
	case l.Legacy || record.Digest(content) == l.ContentHash:
	case c.Head != "" && c.filtered[l.Name] && c.base.inForce(l.Name).ContentHash != l.ContentHash:
		c.notice(Unverified, l.Name, "git stores it through a filter, so only a checkout can be compared with its lock")
	case c.Staged && c.onlyUnstaged(l, content):
		c.finding(Changed, l.Name,
			"the staged file and the staged lock do not match; 'git add' both the file and %s", checkout.StateDir)
	case l.Holds(content):
		c.finding(Changed, l.Name,
			"%s but its header was changed; 'padlock files update' on it puts that back", describe(l))
	default:
		c.reportChanged(l)
	}
	return nil
}

// checkFolders finds files that were added to a locked folder, or under a locked glob, with no grant.
func (c *checker) checkFolders() error {
	for _, folder := range c.current.locks {
		if folder.Kind == "" || folder.State == record.Unlocked {
			continue
		}
		names, err := c.namesUnder(folder.Base())
		if err != nil {
			return err
		}
		for _, name := range names {
			l := c.current.inForce(name)
			if !l.Inherited() || c.Head != "" && !c.changed[name] {
				continue
			}
			// Links and submodules get no lock of their own, so only a change to one counts.
			_, err := c.current.read(name)
			if err == nil || !checkout.IsAbsent(err) && c.changed[name] && c.base.inForce(name).Inherited() {
				c.reportChanged(l)
			}
		}
	}
	return nil
}

func (c *checker) namesUnder(dir string) ([]string, error) {
	if c.current.tree != nil {
		return c.current.tree.List(dir)
	}
	return c.Visible(c.ctx, dir)
}

// neverCommitted excuses a locked file, such as .env, that git was never given
// and that a commit or a fresh checkout therefore lacks.
func (c *checker) neverCommitted(name string) bool {
	if _, committed := c.base.tree.Entries[name]; committed || c.Options == (Options{}) {
		return false
	}
	if _, err := c.Git().Output(c.ctx, "check-ignore", "--quiet", "--", "./"+name); err == nil {
		return true
	}
	// A file in a submodule is no part of this repository's commits either.
	for dir := range checkout.Upwards(name) {
		if c.staged.Entries[dir].Mode == git.Submodule && dir != name {
			return true
		}
	}
	return false
}

// onlyUnstaged reports whether the working tree is in order, and half of a
// recorded change was left out of the commit.
func (c *checker) onlyUnstaged(staged record.Lock, stagedContent []byte) bool {
	l := c.working.inForce(staged.Name)
	content, err := c.working.read(l.Name)
	if err != nil {
		return false
	}
	if len(l.Steps) > len(staged.Steps) {
		return l.State == record.Unlocked || record.Digest(content) == l.ContentHash
	}
	return record.Digest(content) == l.ContentHash && (l.Holds(stagedContent) || !c.changed[l.Name])
}

func (c *checker) reportChanged(l record.Lock) {
	what, next := describe(l)+" but was changed; restore it", howToUnlock(l)
	if l.Awaited() {
		what = fmt.Sprintf("it was added under %q, which is %s (%q); remove it", l.Folder, l.State, l.Context)
	}
	if l.State == record.LockedContext {
		next = "get a grant with requestEdit and record the edit with updateFile ('padlock files request-edit', " +
			"then 'update')"
	}
	if _, forked := l.Branches(); forked {
		next = "run 'padlock files repair' if two branches changed it"
	}
	c.finding(Changed, l.Name, "%s, or %s", what, next)
}

func describe(l record.Lock) string { return fmt.Sprintf("it is %s (%q)", l.State, l.Context) }

func howToUnlock(l record.Lock) string {
	if l.State == record.Locked {
		return "have a person run 'padlock files unlock'"
	}
	return "unlock it"
}
