package task_test

import (
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/internal/test/testdaemon"
	"github.com/padlock-kit/padlock/internal/test/testmember"
)

func TestDeletingFinishedTasksGivesTheQuotaBack(t *testing.T) {
	t.Parallel()
	daemon := testdaemon.Start(t, "LOCKER_MEMBER_QUOTA_BYTES=350000")
	planner, worker := testmember.Join(t, daemon.URL, "planner"), testmember.Join(t, daemon.URL, "worker")
	send := func(exitCode int, id string) string {
		text := strings.Repeat("x", 100_000)
		_, notes := planner.Padlock(exitCode, "send", "--to", "worker", "--task", id, "-m", text)
		return notes
	}
	for _, id := range []string{"unread", "cancelled", "named"} {
		send(0, id)
	}
	worker.Padlock(0, "take")
	worker.Padlock(0, "reply", "unread", "--done", "-m", "Done.")
	planner.Padlock(0, "cancel", "cancelled")
	expectText(t, send(2, "more"), "padlock delete --finished")
	planner.Padlock(0, "delete", "--finished")
	send(0, "more")
	planner.Padlock(0, "delete", "named", "--force")
	send(0, "last")
	_, refusal := planner.Padlock(2, "status", "named")
	expectText(t, refusal, "has deleted it")
	planner.Padlock(0, "status", "unread")
}
