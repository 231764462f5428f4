package filelock

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

func (c *checker) readRepository(ctx context.Context) (err error) {
	if c.Head != "" {
		return c.readCommits(ctx)
	}
	if c.stagedFiles, err = c.listStaged(ctx); err != nil {
		return err
	}
	if c.filtered, err = c.filteredFiles(ctx); err != nil {
		return err
	}
	if c.Staged {
		if c.current, err = c.snapshotOf(ctx, "", c.stagedFiles); err != nil {
			return fmt.Errorf("as staged, %w", err)
		}
	}
	if c.baseCommit, err = c.findBase(ctx); err != nil {
		return err
	}
	if c.base, c.baseFiles, err = c.readCommit(ctx, c.baseCommit); err != nil {
		return err
	}
	c.mergeCommit, _ = c.commit(ctx, "MERGE_HEAD") // there is one only during a merge
	c.incoming, _, err = c.readCommit(ctx, c.mergeCommit)
	return err
}

func (c *checker) readCommits(ctx context.Context) (err error) {
	if c.Base == "" || c.Staged {
		return errors.New("a commit is checked against a base, and never with what is staged")
	}
	if c.Head, err = c.commit(ctx, c.Head); err != nil {
		return err
	}
	if c.stagedFiles, err = c.listTree(ctx, c.Head); err != nil {
		return err
	}
	if c.current, err = c.snapshotOf(ctx, c.Head, c.stagedFiles); err != nil {
		return err
	}
	c.working = c.current
	if c.baseCommit, err = c.findBase(ctx); err != nil {
		return err
	}
	c.base, c.baseFiles, err = c.readCommit(ctx, c.baseCommit)
	return err
}

func (c *checker) findBase(ctx context.Context) (string, error) {
	if c.Base == "" {
		head, _ := c.commit(ctx, "HEAD") // there is none before the first commit
		return head, nil
	}
	base, err := c.commit(ctx, c.Base)
	if err == nil {
		base, err = c.git().Line(ctx, "merge-base", base, cmp.Or(c.Head, "HEAD"))
	}
	if err != nil {
		return "", fmt.Errorf("found no commit that HEAD shares with %q; check the name and, in a shallow clone, "+
			"run 'git fetch --unshallow' (%w)", c.Base, err)
	}
	return base, nil
}

// readCommit passes over a damaged state, or its repair could never be committed.
func (c *checker) readCommit(ctx context.Context, commit string) (snapshot, tree, error) {
	files, err := c.listTree(ctx, commit)
	if err != nil {
		return snapshot{}, nil, err
	}
	s, err := c.snapshotOf(ctx, commit, files)
	if errors.Is(err, ErrDamaged) {
		c.notice(KindUnverified, StateFile,
			fmt.Sprintf("it is damaged in commit %.12s, so locks removed since then cannot be found", commit))
		s.document, err = newDocument(), nil
	}
	return s, files, err
}

// snapshotOf reads a commit or, given none, git's index.
func (c *checker) snapshotOf(ctx context.Context, commit string, files tree) (snapshot, error) {
	read := func(name string) ([]byte, error) {
		content, err := c.blobs.read(files, name)
		if err == nil && c.filtered[name] {
			checkedOut, err := c.git().Output(ctx, "cat-file", "--filters", cmp.Or(commit, ":0")+":./"+name)
			return []byte(checkedOut), err
		}
		return content, err
	}
	doc, err := c.parseRead(read(StateFile))
	return snapshot{doc, read}, err
}

// filteredFiles finds the locked files that git stores in another form than it
// checks them out in, as it does for Git LFS.
func (c *checker) filteredFiles(ctx context.Context) (map[string]bool, error) {
	var names strings.Builder
	for name := range c.working.records {
		if _, tracked := c.stagedFiles[name]; tracked {
			names.WriteString(name + "\x00")
		}
	}
	cmd := c.git().Command(ctx, "check-attr", "--stdin", "-z", "filter", "ident", "working-tree-encoding")
	cmd.Stdin = strings.NewReader(names.String())
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("git check-attr: %w", err)
	}
	filtered := map[string]bool{}
	for answer := range slices.Chunk(strings.Split(string(out), "\x00"), 3) {
		if len(answer) == 3 && answer[2] != "unspecified" && answer[2] != "unset" {
			filtered[answer[0]] = true
		}
	}
	return filtered, nil
}
