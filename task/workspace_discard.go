package task

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/padlock-kit/padlock/task/internal/attest"
	"github.com/padlock-kit/padlock/task/internal/checkout"
)

// keepEnded is how long a checkout outlasts a task whose result nobody has accepted. Its worker may
// still be at work in it, or mend the result.
const keepEnded = 24 * time.Hour

// DiscardSpent removes a checkout that Padlock placed, if its task is over and nothing would be lost: every
// edit is committed, and every commit came with the task or has been sent. Ignored files go with it. It
// reports whether the checkout is gone. Any doubt keeps it.
func (m *Mailbox) DiscardSpent(ctx context.Context, folder string) bool {
	if !isCheckout(folder) {
		return false
	}
	gitDir, err := gitDirOf(ctx, folder)
	if err != nil {
		return false
	}
	r, err := readRecord(gitDir)
	if err != nil || r.To != m.Name() || !m.isSpent(ctx, r.Held) {
		return false
	}
	repo, held := checkout.Checkout{Root: folder}, "HEAD" // A worktree's branches stay in its clone.
	if isOurs(gitDir) {
		held = "--all"
		if repo, err = repo.WithoutFilters(ctx); err != nil {
			return false
		}
	}
	unsent, err := repo.Git().Output(ctx,
		slices.Concat([]string{"rev-list", "--max-count=1", held, "--not"}, r.Shared, []string{"--"})...)
	if err != nil || unsent != "" {
		return false
	}
	if edited, untracked, err := repo.Status(ctx); err != nil || len(edited)+len(untracked) > 0 {
		return false
	}
	if isOurs(gitDir) {
		return os.RemoveAll(folder) == nil
	}
	_, err = repo.Git().Output(ctx, "worktree", "remove", folder)
	return err == nil
}

// isSpent reports whether a task's result has been accepted, or the task ended long ago. If the daemon
// has lost the task, the checkout may hold the only copy of its result.
func (m *Mailbox) isSpent(ctx context.Context, held attest.Holding) bool {
	if held.PadID == "" || held.Daemon != m.me.Daemon {
		return false
	}
	status, err := m.daemon.Task(ctx, held.PadID, "", 0)
	old := time.Since(time.Unix(status.UpdatedAt, 0)) > keepEnded
	return err == nil && (status.Closed || status.State.Ended() && old)
}
