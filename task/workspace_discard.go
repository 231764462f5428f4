package task

import (
	"context"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task/internal/attest"
	"github.com/padlock-kit/padlock/task/internal/checkout"
)

// keepEnded is how long a checkout outlasts a task whose result was not merged. Its worker may
// still be at work in it, mend the result, or have a last message to read.
const keepEnded = 24 * time.Hour

// DiscardSpent removes a checkout that Padlock placed, if its task is over and nothing would be lost: every
// edit is committed, and every commit came with the task or has been sent. Ignored files go with it, unless they
// hold a repository. It reports whether the checkout stays only because it may hold unsent work.
func (m *Mailbox) DiscardSpent(ctx context.Context, folder string) (keptForWork bool) {
	if !isCheckout(folder) {
		return false
	}
	repo, err := checkout.Open(ctx, folder)
	if err != nil {
		return false
	}
	r, err := readRecord(repo.GitDir)
	switch {
	case err != nil || r.To != m.Name() || !m.isSpent(ctx, r.Held):
		return false
	case !holdsOnly(ctx, repo, r.Shared):
		return true
	case isOurs(repo.GitDir):
		_ = os.RemoveAll(folder) // What stays only takes room.
	default:
		_, _ = repo.Git().Output(ctx, "worktree", "remove", folder)
	}
	return false
}

// holdsOnly reports whether a checkout is certain to hold nothing beyond these commits and their history.
func holdsOnly(ctx context.Context, repo checkout.Checkout, shared []string) bool {
	// A worktree's branches stay in its clone, but the commits that it has left behind are on record only here.
	visited, err := repo.Git().Output(ctx, "rev-list", "--walk-reflogs", "HEAD", "--")
	query := []string{"rev-list", "--max-count=1", "--stdin", "HEAD"}
	if err == nil && isOurs(repo.GitDir) {
		query = append(query, "--all")
		repo, err = repo.WithoutFilters(ctx)
	}
	if err != nil {
		return false
	}
	var unsent strings.Builder
	_, err = repo.Git().Stream(ctx, strings.NewReader(visited), &unsent,
		slices.Concat(query, []string{"--not"}, shared, []string{"--"})...)
	if err != nil || unsent.Len() > 0 {
		return false
	}
	found, err := repo.Git().Uncommitted(ctx)
	if err != nil || len(found.Modified)+len(found.Untracked) > 0 {
		return false
	}
	// Git lists a repository in an ignored folder by its name and a slash, and does not look inside.
	ignored, err := repo.Git().List(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard")
	return err == nil && !slices.ContainsFunc(ignored, func(path string) bool { return strings.HasSuffix(path, "/") })
}

// isSpent reports whether a task's result has been merged, or the task ended long ago. If the daemon
// has lost the task, the checkout may hold the only copy of its result.
func (m *Mailbox) isSpent(ctx context.Context, held attest.Holding) bool {
	if held.PadID == "" || held.Daemon != m.me.Daemon {
		return false
	}
	status, err := m.daemon.Task(ctx, held.PadID, "", 0)
	old := time.Since(time.Unix(status.UpdatedAt, 0)) > keepEnded
	return err == nil && (status.Ending == pad.EndedByMerge || status.State.Ended() && old)
}
