package code

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/padlock-kit/padlock/internal/git"
	"github.com/padlock-kit/padlock/internal/phrase"
)

// checkCommits bounds what the new commits expand to, before any command of git's expands them.
// What the base has already does not count, so a repository of any size can take a result.
func checkCommits(ctx context.Context, quarantine git.Repo, tip, base string) (contents Contents, _ error) {
	commits, trees, err := newCommits(ctx, quarantine, tip, base)
	if err != nil {
		return Contents{}, err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return checkNoStrays(ctx, quarantine, commits, base) })
	group.Go(func() (err error) {
		if err = checkTrees(ctx, quarantine, trees, base); err == nil {
			contents, err = checkBytes(ctx, quarantine, tip, base)
		}
		return err
	})
	err = group.Wait()
	return contents, err
}

// newCommits lists the commits that tip has and base lacks, starting with tip, and the tree of each.
func newCommits(ctx context.Context, repo git.Repo, tip, base string) (commits, trees []string, _ error) {
	args := []string{"rev-list", "--max-count=" + strconv.Itoa(MaxCommits+1), "--format=%T", tip}
	if base != "" {
		args = append(args, "^"+base)
	}
	listed, err := repo.Output(ctx, append(args, "--")...)
	if err != nil {
		return nil, nil, blamePack(err)
	}
	for words := range slices.Chunk(strings.Fields(listed), 3) { // Git prints "commit", its id and its tree.
		commits, trees = append(commits, words[1]), append(trees, words[2])
	}
	switch {
	case len(commits) > MaxCommits:
		return nil, nil, refuse("it has more than %d commits", MaxCommits)
	case len(commits) == 0 || commits[0] != tip:
		return nil, nil, refuse("%.12s is not a new commit", tip)
	}
	return commits, trees, nil
}

// checkNoStrays refuses a pack with a new commit that is not among the checked ones. A later
// result could name such a commit, which would then seem to be the repository's own.
func checkNoStrays(ctx context.Context, quarantine git.Repo, checked []string, base string) error {
	packOnly := quarantine
	packOnly.Env = append(slices.Clip(quarantine.Env), "GIT_ALTERNATE_OBJECT_DIRECTORIES=")
	objects, err := packOnly.Output(ctx,
		"cat-file", "--batch-all-objects", "--unordered", "--batch-check=%(objecttype) %(objectname)")
	if err != nil {
		return err
	}
	checked = slices.Sorted(slices.Values(checked))
	var strays strings.Builder
	for line := range strings.Lines(objects) {
		if id, isCommit := strings.CutPrefix(line, "commit "); isCommit {
			if _, found := slices.BinarySearch(checked, strings.TrimSpace(id)); !found {
				strays.WriteString(id)
			}
		}
	}
	if strays.Len() == 0 {
		return nil
	}
	if base != "" { // A worker with a shallow clone may send commits that lie in the base's history.
		strays.WriteString("^" + base + "\n")
	}
	var first strings.Builder
	_, err = quarantine.Stream(ctx, strings.NewReader(strays.String()), &first, "rev-list", "--max-count=1", "--stdin")
	if first.Len() > 0 {
		return refuse("it holds the commit %.12s, which is no part of the work", first.String())
	}
	return blamePack(err)
}

func checkBytes(ctx context.Context, repo git.Repo, tip, base string) (Contents, error) {
	contents, err := List(ctx, repo, tip)
	var before Contents
	if err == nil && contents.Bytes > MaxUnpackedBytes && base != "" {
		before, err = List(ctx, repo, base)
	}
	if err == nil && contents.Bytes-before.Bytes > MaxUnpackedBytes {
		return Contents{}, refuse("it adds more than %s of files", phrase.Size(MaxUnpackedBytes))
	}
	return contents, err
}
