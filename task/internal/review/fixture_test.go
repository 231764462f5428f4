package review_test

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/test/gittest"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task/internal/attest"
	"github.com/padlock-kit/padlock/task/internal/review"
)

const lockFile = "pinned 1\n"

type files = map[string]string

// job is a task that allows src/, in a repository that is on the worker's branch.
type job struct {
	gittest.Repo
	t       *testing.T
	start   string // the tip of main
	task    handoff.Envelope
	options review.Options
	// These alter an honest result before it is sent.
	editClaim func(*attest.Attestation)
	editDraft func(*handoff.Draft)
}

func newJob(t *testing.T, initOptions ...string) *job {
	t.Parallel()
	j := &job{Repo: gittest.New(t, initOptions...), t: t}
	j.start = j.Commit(files{"src/app.txt": "broken\n", "ci/deploy.txt": "careful\n", "go.sum": lockFile})
	j.Git("switch", "--create", "work")
	j.task = handoff.Envelope{TaskID: "fix", FromAgent: "planner", ToAgent: "worker", AllowedPaths: []string{"src"}}
	j.options.Dir = j.Dir
	return j
}

func (j *job) must(err error) {
	j.t.Helper()
	if err != nil {
		j.t.Fatal(err)
	}
}

func (j *job) nameHead(key string) {
	if j.task.Extra == nil {
		j.task.Extra = map[string]json.RawMessage{}
	}
	j.task.Extra[key] = json.RawMessage(strconv.Quote(j.Git("rev-parse", "HEAD")))
}

func (j *job) deliver(draft handoff.Draft) *handoff.Received {
	packed, err := handoff.Pack(draft, handoff.Protection{})
	j.must(err)
	manifest := pad.Manifest{
		PadID: "local", BlockCount: packed.Chain.Blocks, TotalBytes: packed.Chain.Bytes, HeadHash: packed.Chain.Head,
		State: pad.Sealed,
	}
	verified, err := client.VerifyArchive(pad.EncodeArchive(manifest, packed.Blocks), &packed.Chain.Head)
	j.must(err)
	received, err := handoff.Open(verified, "", handoff.Policy{})
	j.must(err)
	return received
}

// review reviews a claim that the commit passed its tests.
func (j *job) review(commit string) review.Report {
	envelope, err := j.task.Encode()
	j.must(err)
	task := j.deliver(handoff.Draft{Envelope: envelope})
	claim := attest.Attestation{
		Schema: attest.Schema, Status: attest.Completed, CanonicalRef: attest.Ref{CommitSHA: commit},
		Environment: attest.Environment{
			DependencyManifest: new("go.sum"), DependencyHash: new(attest.Digest([]byte(lockFile))),
		},
	}
	if j.editClaim != nil {
		j.editClaim(&claim)
	}
	draft, err := claim.Reply(attest.AssignmentOf(task), []handoff.Item{{Path: "notes.txt", Data: []byte("done")}})
	j.must(err)
	if j.editDraft != nil {
		j.editDraft(&draft)
	}
	report, err := review.Review(j.t.Context(), task, j.deliver(draft), j.options)
	j.must(err)
	return report
}

// expect reviews the commit and wants exactly these checks to fail.
func (j *job) expect(commit string, failures ...review.Name) review.Report {
	j.t.Helper()
	report := j.review(commit)
	if !slices.Equal(report.With(review.Failed), failures) || report.Passed != (len(failures) == 0) {
		j.t.Fatalf("want %v to fail, got %+v", failures, report.Checks)
	}
	return report
}

func (j *job) expectOutOfScope(commit string, paths ...string) {
	j.t.Helper()
	if report := j.expect(commit, review.CheckScope); !slices.Equal(report.OutOfScope, paths) {
		j.t.Errorf("out of scope: %q, want %q", report.OutOfScope, paths)
	}
}

func (j *job) expectUnknown(commit, cause string) {
	j.t.Helper()
	report := j.review(commit)
	if report.Passed || !slices.ContainsFunc(report.Checks,
		func(c review.Check) bool { return c.Outcome == review.Unknown && strings.Contains(c.Detail, cause) }) {
		j.t.Errorf("got %+v, want a check that is unknown because of %q", report.Checks, cause)
	}
}

func expectText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}
