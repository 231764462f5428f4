package review_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/task/internal/attest"
	"github.com/padlock-kit/padlock/task/internal/review"
)

func TestFalseClaimsFail(t *testing.T) {
	j := newJob(t)
	commit := j.Commit(files{"src/app.txt": "fixed\n"})
	j.Git("tag", "--annotate", "--message=release", "v1")
	for _, test := range []struct {
		fails review.Name
		edit  func(*attest.Attestation)
	}{
		{review.CheckTask, func(a *attest.Attestation) { a.FromAgent = "another-worker" }},
		{review.CheckAttestation, func(a *attest.Attestation) { a.CanonicalRef.CommitSHA = "main" }},
		{review.CheckStatus, func(a *attest.Attestation) { a.Status = attest.Failed }},
		{review.CheckStatus, func(a *attest.Attestation) { a.Status = attest.FailedDirty }},
		{review.CheckStatus, func(a *attest.Attestation) { a.Verification.ExitCode = 1 }},
		{review.CheckStatus, func(a *attest.Attestation) { a.Verification.TestsFailed = new(1) }},
		{review.CheckCommit, func(a *attest.Attestation) { a.CanonicalRef.CommitSHA = j.Git("rev-parse", "v1") }},
		{review.CheckCommit, func(a *attest.Attestation) {
			a.CanonicalRef.CommitSHA = j.Git("rev-parse", "HEAD^{tree}")
		}},
		{review.CheckDependencies, func(a *attest.Attestation) {
			a.Environment.DependencyHash = new(attest.Digest(nil))
		}},
		{review.CheckDependencies, func(a *attest.Attestation) { a.Environment.DependencyManifest = new("*.sum") }},
		{review.CheckDependencies, func(a *attest.Attestation) { a.Environment = attest.Environment{} }},
	} {
		j.editClaim = test.edit
		j.expect(commit, test.fails)
	}
}

func TestAResultMustBeWholeAndForThisTask(t *testing.T) {
	j := newJob(t)
	commit := j.Commit(files{"src/app.txt": "fixed\n"})
	replace := func(data *[]byte, old, replacement string) {
		*data = bytes.Replace(*data, []byte(old), []byte(replacement), 1)
	}
	for _, test := range []struct {
		fails review.Name
		edit  func(*handoff.Draft)
	}{
		{review.CheckTask, func(d *handoff.Draft) { replace(&d.Envelope, attest.ReplyKey, "other") }},
		{review.CheckTask, func(d *handoff.Draft) {
			replace(&d.Envelope, attest.ReplyKey+`":`, attest.ReplyKey+`":"`+strings.Repeat("1", 64)+`","other":`)
		}},
		{review.CheckAttestation, func(d *handoff.Draft) { replace(&d.Items[0].Data, `"worker"`, `"planner"`) }},
		{review.CheckAttestation, func(d *handoff.Draft) { replace(&d.Items[1].Data, "done", "gone") }},
		{review.CheckAttestation, func(d *handoff.Draft) { d.Items = d.Items[1:] }},
		{review.CheckAttestation, func(d *handoff.Draft) { d.Items = nil }},
	} {
		j.editDraft = test.edit
		j.expect(commit, test.fails)
	}
}

func rerun(script string) *attest.Command { return &attest.Command{Args: []string{"sh", "-c", script}} }

func TestRerunSeesOnlyTheCommit(t *testing.T) {
	j := newJob(t)
	fixed := j.Commit(files{"src/app.txt": "fixed\n"})
	broken := j.Commit(files{"src/app.txt": "still broken\n"})
	j.Write("src/app.txt", "fixed\n")
	j.options.Dir += "/src"
	j.options.Rerun = rerun("grep -qx fixed app.txt && touch litter && rm ../.git")
	j.expect(fixed)
	if report := j.expect(broken, review.CheckRerun); report.Rerun.ExitCode != 1 {
		t.Errorf("the rerun gave %s, want exit 1", report.Rerun)
	}
	if worktrees, status := j.Git("worktree", "list"), j.Git("status", "--short"); strings.Contains(worktrees, "\n") ||
		status != "M src/app.txt" {
		t.Errorf("review left a trace:\n%s\n%s", worktrees, status)
	}
}

func TestRerunComparesCounts(t *testing.T) {
	j := newJob(t)
	commit := j.Commit(files{
		"src/good.xml": "<testsuite><testcase/><testcase/></testsuite>",
		"src/bad.xml":  "<testsuite><testcase><failure/></testcase></testsuite>",
	})
	j.options.Rerun = rerun("cp src/bad.xml report.xml")
	j.options.Rerun.JUnit = "report.xml"
	j.expect(commit, review.CheckRerun)

	j.options.Rerun.Args[2] = "cp src/good.xml report.xml"
	j.editClaim = func(a *attest.Attestation) {
		a.Verification.TestsPassed, a.Verification.TestsFailed = new(2), new(0)
	}
	j.expect(commit)
	j.editClaim = func(a *attest.Attestation) {
		a.Verification.TestsPassed, a.Verification.TestsFailed = new(200), new(0)
	}
	j.expect(commit, review.CheckRerun)
}

func TestOnlyTheReviewersCommandRuns(t *testing.T) {
	j := newJob(t)
	marker := filepath.Join(t.TempDir(), "ran")
	commit := j.Commit(files{"src/hooks/post-checkout": "#!/bin/sh\ntouch " + marker})
	outOfScope := j.Commit(files{"ci/deploy.txt": "reckless\n"})
	j.Git("config", "core.hooksPath", "src/hooks")
	j.editClaim = func(a *attest.Attestation) { a.Verification.TestCommand = "touch " + marker }
	j.expect(commit)
	j.options.Rerun = rerun("true")
	j.expect(commit)
	j.options.Rerun = rerun("touch " + marker)
	j.expect(outOfScope, review.CheckScope)
	if _, err := os.Stat(marker); err == nil {
		t.Error("review ran the pad's command, the commit's hook, or code that is out of scope")
	}
}

func TestAnAttestationWrittenByHand(t *testing.T) {
	j := newJob(t)
	commit := j.Commit(files{"src/app.txt": "fixed\n"})
	written := `{"task_id": "fix", "status": "completed", "canonical_ref": {"commit_sha": "` + commit + `"},
		"verification": {"test_command": "pytest", "exit_code": 0}, "artifacts": ["notes"],
		"environment": {"dependency_manifest": "go.sum", "dependency_hash": "` + attest.Digest([]byte(lockFile)) + `"}}`
	send := func(taskID, attestation string) {
		j.editDraft = func(d *handoff.Draft) {
			envelope, err := handoff.Envelope{TaskID: taskID, FromAgent: "worker", ToAgent: "planner"}.Encode()
			j.must(err)
			d.Envelope, d.Items = envelope, []handoff.Item{{Data: []byte(attestation)}, {Data: []byte("x")}}
		}
	}
	send("fix", written)
	j.expect(commit)
	send("fix", strings.Replace(written, `"exit_code": 0`, `"exit_code": 1`, 1))
	j.expect(commit, review.CheckStatus)
	send("other", written)
	j.expect(commit, review.CheckTask, review.CheckAttestation)
}
