package attest_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/padlock-kit/padlock/task/internal/attest"
)

// firstVersion must stay readable by every release.
const firstVersion = `{"schema": "padlock.attestation.v1", "task_id": "t",
 "from_agent": "worker", "to_agent": "planner", "status": "completed",
 "canonical_ref": {"repo": "app", "branch": null, "commit_sha": "0123456789abcdef0123456789abcdef01234567"},
 "verification": {"test_command": "make test", "exit_code": 0, "tests_passed": null, "tests_failed": null},
 "environment": {"runtime": "linux/amd64", "dependency_manifest": "go.sum", "dependency_hash": "sha256:00"},
 "artifacts": [{"name": "a", "size": 1, "hash": "sha256:00"}]}`

func TestParseRefusesWhatReviewCouldMisread(t *testing.T) {
	if _, err := attest.Parse([]byte(firstVersion)); err != nil {
		t.Fatal(err)
	}
	for _, test := range []struct{ old, replacement, cause string }{
		{".v1", ".v2", "schema"},
		{`"completed"`, `"Completed"`, "status"},
		{"0123456789abcdef0123456789abcdef01234567", "main", "commit_sha"},
		{"0123456789", "--output=x", "commit_sha"},
		{`"exit_code": 0,`, `"Exit_Code": 0,`, "exit_code"},
		{`"exit_code": 0,`, `"exit_code": 1, "exit_code": 0,`, "duplicate"},
		{`"go.sum"`, `"../go.sum"`, "dependency_manifest"},
		{`"go.sum"`, `null`, "or neither"},
		{"make test", strings.Repeat("x", 70_000), "larger than a block"},
	} {
		_, err := attest.Parse([]byte(strings.Replace(firstVersion, test.old, test.replacement, 1)))
		if err == nil || !strings.Contains(err.Error(), test.cause) {
			t.Errorf("with %.40s: error %v, want one with %q", test.replacement, err, test.cause)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(firstVersion))
	f.Fuzz(func(t *testing.T, payload []byte) {
		parsed, err := attest.Parse(payload)
		if err != nil {
			return
		}
		encoded, err := parsed.Encode()
		if err != nil {
			return
		}
		again, err := attest.Parse(encoded)
		if diff := cmp.Diff(parsed, again, cmpopts.EquateEmpty()); err != nil || diff != "" {
			t.Errorf("a round trip gave %v\n%s", err, diff)
		}
	})
}
