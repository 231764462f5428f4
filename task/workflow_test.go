package task_test

import (
	"path/filepath"
	"strings"
	"testing"
)

const (
	taskText    = "Make add.sh add its arguments.\n"
	subtracting = "#!/bin/sh\necho $(($1 - $2))\n"
	adding      = "#!/bin/sh\necho $(($1 + $2))\n"
	testScript  = `#!/bin/sh
[ -z "$IN_REVIEW" ] || [ -z "$PADLOCK_SIGN_KEY$LOCKER_URL" ] || exit 9
[ "$(src/add.sh 2 3)" = 5 ] || failure='<failure/>'
echo "<testsuite><testcase name='adds'>$failure</testcase></testsuite>" | tee report.xml
[ -z "$failure" ]
`
)

// TestPlannerWorkerAndReviewer passes a change through the real programs and
// real clones, signed and encrypted, and then tries each way to cheat.
func TestPlannerWorkerAndReviewer(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	planner, worker, reviewer := team.hire("the-planner"), team.hire("the-worker"), team.hire("the-reviewer")
	reviewer.env = append(reviewer.env, "IN_REVIEW=yes")
	planner.Commit(files{
		"src/add.sh": subtracting, "test.sh": testScript, "Gemfile.lock": lockFile, ".gitignore": "report.xml\n",
	})
	planner.Git("push", "origin", "main")
	planner.Write("instructions.md", taskText)
	task, _ := planner.padlock(0, "send", "--task", "mend-addition", "--from", "the-planner", "--to", "the-worker",
		"--base", "HEAD", "--allow-path", "src", "--encrypt", "instructions.md")

	attest := func(who agent, exitCode int, command ...string) string {
		link, _ := who.padlock(exitCode, append([]string{"attest", "--reply-to", task}, command...)...)
		return link
	}
	review := func(exitCode int, result string, flags ...string) string {
		reviewer.Git("fetch", "origin")
		stdout, stderr := reviewer.padlock(exitCode, append([]string{"review", task, result}, flags...)...)
		return stdout + "\n" + stderr
	}

	inbox := t.TempDir()
	worker.padlock(0, "receive", task, "--as", "the-worker", "--out", inbox)
	expectText(t, read(t, filepath.Join(inbox, "instructions.md")), taskText)
	commit := worker.push("honest", files{"src/add.sh": adding})
	result := attest(worker, 0, "--junit", "report.xml", "--artifact", "report.xml", "--", "./test.sh")
	expectText(t, review(0, result, "--junit", "report.xml", "--rerun", "--", "./test.sh"),
		"PASSED\n", "signed by the-planner", "signed by the-worker", "1 file changed",
		"exit 0, 1 passed, 0 failed, as claimed")
	planner.padlock(0, "receive", result, "--as", "the-planner", "--out", inbox)
	expectText(t, read(t, filepath.Join(inbox, "attestation.json")), commit, `"repo": "https://example.com/app.git"`,
		`"branch": "honest"`)

	// A colleague whom the allowed signers list, but not as the worker.
	impostor := team.hire("the-intern")
	impostor.push("forged", files{"src/add.sh": adding})
	forged := review(1, attest(impostor, 0, "--", "./test.sh"), "--json")
	if expectText(t, forged, `"cause": "signer_not_allowed"`); strings.Contains(forged, "commit") {
		t.Errorf("a forged result's content was shown:\n%s", forged)
	}
	expectText(t, review(1, attest(impostor, 0, "--from", "the-intern", "--", "./test.sh")), `failed  task`)

	worker.push("out-of-scope", files{"test.sh": "#!/bin/sh\n"})
	expectText(t, review(1, attest(worker, 0, "--", "./test.sh")), "failed  scope", ": test.sh\n")

	worker.push("false-exit-code", files{"src/add.sh": subtracting + "# fixed\n"})
	lie := attest(worker, 0, "--", "sh", "-c", "./test.sh; true")
	expectText(t, review(0, lie), "PASSED, without a rerun")
	expectText(t, review(1, lie, "--rerun", "--", "./test.sh"), "failed  rerun",
		"claims exit 0, but ./test.sh gave exit 1")
	expectText(t, review(1, attest(worker, 1, "--junit", "report.xml", "--", "./test.sh")),
		"failed: ./test.sh gave exit 1, 0 passed, 1 failed")

	worker.Write("src/add.sh", adding)
	expectText(t, review(1, attest(worker, 1, "--junit", "report.xml", "--", "./test.sh")),
		"failed_dirty", "src/add.sh")

	team.expectStoreLacks("mend-addition", "the-planner", "the-worker", "the-intern", "instructions.md", taskText,
		"add.sh", "test.sh", "testcase", "attestation", commit, "example.com", "SSH SIGNATURE", "AGE-SECRET-KEY")
}

func TestAgentsThatShareOneCheckoutNeedNoBase(t *testing.T) {
	t.Parallel()
	agent := newTeam(t).hire("solo")
	agent.Commit(files{"src/add.sh": subtracting, "README": taskText})
	task, _ := agent.padlock(0, "send", "--task", "mend-addition", "--from", "solo", "--to", "solo",
		"--allow-path", "src", "README")
	for exitCode, change := range []files{{"src/add.sh": adding}, {"README": "Done.\n"}} {
		agent.Commit(change)
		result, _ := agent.padlock(0, "attest", "--reply-to", task, "--", "true")
		report, _ := agent.padlock(exitCode, "review", task, result)
		expectText(t, report, "(sent_at_commit)")
		report, _ = agent.padlock(2, "review", task, result, "--base", "HEAD")
		expectText(t, report, "UNDECIDED")
	}
}

// expectStoreLacks searches every byte that the daemon wrote: its database, its journal and its log.
func (m team) expectStoreLacks(secrets ...string) {
	m.daemon.Kill()
	names, _ := filepath.Glob(m.daemon.DBPath + "*")
	written := m.daemon.Log()
	for _, name := range names {
		written += read(m.t, name)
	}
	if !strings.Contains(written, "age-encryption.org/v1") {
		m.t.Fatalf("the pads are not in %q", names)
	}
	for _, secret := range secrets {
		if strings.Contains(written, secret) {
			m.t.Errorf("the daemon holds %q", secret)
		}
	}
}
