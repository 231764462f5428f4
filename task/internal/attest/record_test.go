package attest_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/padlock-kit/padlock/internal/test/gittest"
	"github.com/padlock-kit/padlock/task/internal/attest"
	"github.com/padlock-kit/padlock/task/internal/checkout"
)

const (
	writePassing = `echo '<testsuite><testcase/><testcase/></testsuite>' > report.xml`
	writeFailing = `echo '<testsuite><testcase/><testcase><failure/></testcase></testsuite>' > report.xml`
)

func shell(script string) attest.Command { return attest.Command{Args: []string{"sh", "-c", script}} }

func project(t *testing.T) (gittest.Repo, string) {
	repo := gittest.New(t)
	return repo, repo.Commit(map[string]string{
		"app.txt": "one\n", "deps.lock": "left-pad 1\n", ".gitignore": "cache/\n",
	})
}

func recordIn(ctx context.Context, options attest.Options) (attest.Attestation, error) {
	repo, err := checkout.Open(ctx, options.Dir)
	if err != nil {
		return attest.Attestation{}, err
	}
	return attest.Record(ctx, repo, options)
}

func record(t *testing.T, options attest.Options) attest.Attestation {
	t.Helper()
	a, err := recordIn(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func TestRecordDescribesTheRun(t *testing.T) {
	t.Parallel()
	repo, commit := project(t)
	repo.Git("remote", "add", "origin", "https://bot:SECRET@example.com/app.git")
	command := shell(writePassing)
	command.JUnit = "*.xml"
	got := record(t, attest.Options{Dir: repo.Dir, Command: command, Manifest: "deps.lock", Runtime: "test rig"})
	want := attest.Attestation{
		Schema: attest.Schema, Status: attest.Completed,
		CanonicalRef: attest.Ref{Repo: "https://example.com/app.git", Branch: new("main"), CommitSHA: commit},
		Verification: attest.Verification{
			TestCommand: `sh -c 'echo '\''<testsuite><testcase/><testcase/></testsuite>'\'' > report.xml'`,
			TestsPassed: new(2), TestsFailed: new(0),
		},
		Environment: attest.Environment{
			Runtime: "test rig", DependencyManifest: new("deps.lock"),
			DependencyHash: new(attest.Digest([]byte("left-pad 1\n"))),
		},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestStatus(t *testing.T) {
	for name, test := range map[string]struct {
		before, script, junit string
		status                attest.Status
		outcome               string
		dirty                 []string
	}{
		"passes":    {script: "true", status: attest.Completed, outcome: "exit 0"},
		"fails":     {script: "exit 3", status: attest.Failed, outcome: "exit 3"},
		"is killed": {script: "kill -KILL $$", status: attest.Failed, outcome: "exit 137"},
		"hides a failed test": {
			script: writeFailing, junit: "report.xml", status: attest.Failed, outcome: "exit 0, 1 passed, 1 failed",
		},
		"fails before its report": {
			before: "report.xml", script: "exit 2", junit: "report.xml", status: attest.Failed, outcome: "exit 2",
		},
		"has an edited file": {
			before: "app.txt", script: "true", status: attest.FailedDirty, outcome: "exit 0",
			dirty: []string{"app.txt"},
		},
		"has a file never added": {
			before: "new/naïve.txt", script: "true", status: attest.FailedDirty, outcome: "exit 0",
			dirty: []string{"new/naïve.txt"},
		},
		"undoes an edit as it ran": {
			before: "app.txt", script: "git checkout -q app.txt", status: attest.FailedDirty, outcome: "exit 0",
			dirty: []string{"app.txt"},
		},
		"edits a file": {
			script: "echo two > app.txt; false", status: attest.FailedDirty, outcome: "exit 1",
			dirty: []string{"app.txt"},
		},
		"commits an edit": {
			script: "echo two > app.txt; git -c user.name=t -c user.email=t@example.com -c commit.gpgSign=false " +
				"commit -qam x",
			status: attest.FailedDirty, outcome: "exit 0", dirty: []string{"app.txt"},
		},
		"has an ignored file": {before: "cache/x", script: "true", status: attest.Completed, outcome: "exit 0"},
		"has an earlier output": {
			before: "out/coverage.txt", script: "true", status: attest.Completed, outcome: "exit 0",
		},
		"leaves new files about": {script: "touch core", status: attest.Completed, outcome: "exit 0"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			repo, _ := project(t)
			repo.Git("config", "status.showUntrackedFiles", "no")
			if test.before != "" {
				repo.Write(test.before, "<testsuite><testcase/></testsuite>")
			}
			command := shell(test.script)
			command.JUnit = test.junit
			a := record(t, attest.Options{Dir: repo.Dir, Command: command, Outputs: []string{"out"}})
			if a.Status != test.status || a.Verification.String() != test.outcome ||
				!slices.Equal(a.DirtyPaths, test.dirty) {
				t.Errorf("got %s, %s, %q; want %s, %s, %q",
					a.Status, a.Verification, a.DirtyPaths, test.status, test.outcome, test.dirty)
			}
		})
	}
}

func TestNearestManifestIsHashedAsCommitted(t *testing.T) {
	t.Parallel()
	repo := gittest.New(t)
	repo.Commit(map[string]string{
		".gitattributes": "*.sum text eol=crlf\n", "package.json": "{}",
		"api/go.mod": "module api\n", "api/go.sum": "pinned\n", "api/auth/x": "",
	})
	if err := os.Remove(filepath.Join(repo.Dir, "api/go.sum")); err != nil {
		t.Fatal(err)
	}
	repo.Git("checkout", "--detach", "--force")
	a := record(t, attest.Options{
		Dir: filepath.Join(repo.Dir, "api/auth"), Command: shell(`test -f x && grep -q "$(printf '\r')" ../go.sum`),
	})
	if a.Status != attest.Completed || a.CanonicalRef.Branch != nil || a.CanonicalRef.Repo != "project" {
		t.Errorf("got %s at %+v", a.Status, a.CanonicalRef)
	}
	if e := a.Environment; *e.DependencyManifest != "api/go.sum" ||
		*e.DependencyHash != attest.Digest([]byte("pinned\n")) || !strings.Contains(e.Runtime, "go version") {
		t.Errorf("got %s, %s, %s", *e.DependencyManifest, *e.DependencyHash, e.Runtime)
	}
}

func TestRecordRefusesWhatItCannotAttest(t *testing.T) {
	t.Parallel()
	repo, _ := project(t)
	repo.Write("report.xml", "<testsuite><testcase/></testsuite>")
	for cause, options := range map[string]attest.Options{
		"inside a git checkout":    {Dir: t.TempDir(), Command: shell("true")},
		"commit your work first":   {Dir: gittest.New(t).Dir, Command: shell("true")},
		"cannot start the command": {Dir: repo.Dir, Command: attest.Command{Args: []string{"go test ./..."}}},
		"wrote no JUnit report": {
			Dir: repo.Dir, Command: attest.Command{Args: []string{"true"}, JUnit: "report.xml"},
		},
		"is not in the commit":   {Dir: repo.Dir, Command: shell("true"), Manifest: "report.xml"},
		"outside the repository": {Dir: repo.Dir, Command: shell("true"), Manifest: "../go.sum"},
	} {
		if _, err := recordIn(t.Context(), options); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("error %v, want one with %q", err, cause)
		}
	}
}

type cancelOnWrite context.CancelFunc

func (cancel cancelOnWrite) Write(p []byte) (int, error) {
	cancel()
	return len(p), nil
}

func TestAnInterruptedRunIsNotAttested(t *testing.T) {
	t.Parallel()
	repo, _ := project(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	command := shell("echo started; exec sleep 600")
	command.Output = cancelOnWrite(cancel)
	if _, err := recordIn(ctx, attest.Options{Dir: repo.Dir, Command: command}); !errors.Is(err,
		context.Canceled) {
		t.Errorf("error %v, want an interruption", err)
	}
}

func TestSecretsInTheCommandAreNotRecorded(t *testing.T) {
	t.Setenv("DEPLOY_API_TOKEN", "s3cr3t-value")
	repo, _ := project(t)
	command := attest.Command{Args: []string{"test", "key=s3cr3t-value", "=", "key=s3cr3t-value"}}
	got := record(t, attest.Options{Dir: repo.Dir, Command: command}).Verification
	if got.ExitCode != 0 || strings.Contains(got.TestCommand, "s3cr3t") ||
		!strings.Contains(got.TestCommand, "key=$DEPLOY_API_TOKEN") {
		t.Errorf("recorded %s, %s", got.TestCommand, got)
	}
}
