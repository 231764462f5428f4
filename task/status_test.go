package task_test

import (
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/task"
)

func TestAFailedRunNeverReadsAsAPass(t *testing.T) {
	passing := `{"schema": "padlock.attestation.v1", "status": "completed", "verification": {"exit_code": 0},
		"canonical_ref": {"commit_sha": "` + strings.Repeat("1", 40) + `"}}`
	for payload, want := range map[string]task.Status{
		passing: task.Completed,
		strings.Replace(passing, "completed", "failed", 1):                      task.Failed,
		strings.Replace(passing, "completed", "failed_dirty", 1):                task.FailedDirty,
		strings.Replace(passing, "completed", "fine", 1):                        task.Failed,
		strings.Replace(passing, `: 0`, `: 1`, 1):                               task.Failed,
		strings.Replace(passing, `: 0`, `: 1, "exit_code": 0`, 1):               task.Failed,
		strings.Replace(passing, `: 0`, `: 0, "tests_failed": 2`, 1):            task.Failed,
		strings.Replace(passing, `"exit_code": 0`, `"test_command": "true"`, 1): task.Failed,
		`{"status": "completed"}`:                                               "",
		"Mend the login page.":                                                  "",
	} {
		status, isResult := task.StatusOf(&handoff.Received{Items: []handoff.Item{{Data: []byte(payload)}}})
		if status != want || isResult != (want != "") {
			t.Errorf("got %q, %t; want %q for %s", status, isResult, want, payload)
		}
	}
}
