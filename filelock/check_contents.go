package filelock

import (
	"context"
	"errors"
	"fmt"

	"github.com/padlock-kit/padlock/internal/phrase"
)

// checkContents compares each locked file with its recorded hash.
func (c *checker) checkContents(ctx context.Context) error {
	unhashed := 0
	for name, r := range c.current.records {
		if r.State == Unlocked {
			continue
		}
		c.report.Locks++
		if c.current.legacy && c.base.get(name).State == Unlocked {
			unhashed++
		}
		if err := errors.Join(c.checkContent(ctx, r), ctx.Err()); err != nil {
			return err
		}
	}
	if unhashed > 0 {
		c.notice(KindUnverified, StateFile,
			fmt.Sprintf("%s from Locker-MCP can be compared with nothing yet; commit the state file",
				phrase.Count(unhashed, "lock")))
	}
	return nil
}

func (c *checker) checkContent(ctx context.Context, r Record) error {
	content, err := c.current.read(r.FilePath)
	switch {
	case isAbsent(err) && c.neverCommitted(ctx, r):
	case isAbsent(err) && c.Staged && exists(c.dir, r.FilePath):
		c.finding(KindMissing, r.FilePath, describe(r)+" but the commit would not hold it; 'git add' it")
	case isGone(err):
		c.finding(KindMissing, r.FilePath,
			describe(r)+" but was deleted, moved or replaced; put it back, or "+howToUnlock(r))
	case err != nil:
		return err
	case c.current.legacy || digest(content) == r.ContentHash:
	case c.Staged && c.onlyUnstaged(r, content):
		c.finding(KindChanged, r.FilePath,
			"the staged file and the staged lock do not match; 'git add' both the file and "+StateFile)
	case r.holds(content):
		c.finding(KindChanged, r.FilePath,
			describe(r)+" but its header was changed; 'padlock files update' on it puts that back")
	default:
		c.reportChanged(r)
	}
	return nil
}

// neverCommitted excuses a locked file, such as .env, that git was never given
// and that a commit or a fresh checkout therefore lacks.
func (c *checker) neverCommitted(ctx context.Context, r Record) bool {
	if _, committed := c.baseFiles[r.FilePath]; committed || c.CheckOptions == (CheckOptions{}) {
		return false
	}
	if _, err := c.git().Output(ctx, "check-ignore", "--quiet", "--", "./"+r.FilePath); err == nil {
		return true
	}
	// A file in a submodule is no part of this repository's commits either.
	for dir := range upwards(r.FilePath) {
		if c.stagedFiles[dir].mode == submoduleMode && dir != r.FilePath {
			return true
		}
	}
	return false
}

// onlyUnstaged reports whether the working tree is in order, and half of a
// recorded change was left out of the commit.
func (c *checker) onlyUnstaged(staged Record, stagedContent []byte) bool {
	r := c.working.get(staged.FilePath)
	content, err := c.read(r.FilePath)
	if err != nil {
		return false
	}
	if len(r.History) > len(staged.History) {
		return r.State == Unlocked || digest(content) == r.ContentHash
	}
	return digest(content) == r.ContentHash &&
		(r.holds(stagedContent) || c.stagedFiles[r.FilePath] == c.baseFiles[r.FilePath])
}

func (c *checker) reportChanged(r Record) {
	next := howToUnlock(r)
	if r.State == LockedContext {
		next = "get a grant with requestEdit and record the edit with updateFile ('padlock files request-edit', " +
			"then 'update')"
	}
	c.finding(KindChanged, r.FilePath, describe(r)+" but was changed; restore it, or "+next)
}

func describe(r Record) string { return fmt.Sprintf("it is %s (%q)", r.State, r.Context) }

func howToUnlock(r Record) string {
	if r.State == Locked {
		return "have a person run 'padlock files unlock'"
	}
	return "unlock it"
}
