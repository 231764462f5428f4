package task_test

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/test/gittest"
	"github.com/padlock-kit/padlock/internal/test/testproxy"
	"github.com/padlock-kit/padlock/task"
)

func TestMistakesAreMetBeforeTheRun(t *testing.T) {
	t.Parallel()
	const token = "LOCKER_CREATE_TOKEN=0123456789abcdef0123456789abcdef"
	agent := newTeam(t, "LOCKER_MAX_PAD_BYTES=300000", token).hire("solo").with(token)
	link := agent.assignSelf()
	_, notes := agent.with("LOCKER_CREATE_TOKEN=").padlock(2, "attest", "--reply-to", link, "--", "touch", "ran.log")
	expectText(t, notes, "create token")
	agent.Write("big.log", strings.Repeat("x", 300_001))
	agent.Write("attestation.json", "{}")
	for cause, flags := range map[string][]string{
		"big.log":          {"--artifact", "big.log"},
		"rename it":        {"--artifact", "attestation.json"},
		"never sent":       {"--artifact", ".git/config"},
		"is empty":         {"--artifact", ""},
		"no-such-key":      {"--sign", "no-such-key"},
		"not a valid path": {"--junit", "[a"},
	} {
		_, notes := agent.padlock(2, slices.Concat([]string{"attest", "--reply-to", link}, flags,
			[]string{"--", "touch", "ran.log"})...)
		expectText(t, notes, cause)
	}
	if _, err := os.Stat(filepath.Join(agent.Dir, "ran.log")); err == nil {
		t.Error("the command ran")
	}
}

func TestAResultOutlastsAMistypedArtifact(t *testing.T) {
	t.Parallel()
	agent := newTeam(t).hire("solo")
	link := agent.assignSelf()
	_, notes := agent.padlock(2, "attest", "--reply-to", link, "--artifact", "rnus.log", "--",
		"sh", "-c", "echo ran >>runs.log")
	expectText(t, notes, "rnus.log", "--resend")
	result, _ := agent.padlock(0, "attest", "--resend", "--artifact", "runs.log")
	agent.padlock(0, "review", link, result)
	inbox := t.TempDir()
	agent.padlock(0, "receive", result, "--out", inbox)
	if runs := read(t, filepath.Join(inbox, "runs.log")); runs != "ran\n" {
		t.Errorf("the command's log is %q, want one run", runs)
	}
	_, notes = agent.padlock(2, "attest", "--resend")
	expectText(t, notes, "no unsent result")
}

func TestAResultOutlastsAMistypedReport(t *testing.T) {
	t.Parallel()
	agent := newTeam(t).hire("solo")
	_, notes := agent.padlock(2, "attest", "--reply-to", agent.assignSelf(), "--junit", "reprot.xml", "--", "true")
	expectText(t, notes, "reprot.xml", "--resend")
	result, _ := agent.padlock(0, "attest", "--resend", "--json")
	expectText(t, result, `"tests_passed": null`)
}

func TestAResultIsResentAsItWasToBeSent(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	agent := team.hire("solo")
	link := agent.assignSelf("--encrypt")
	full := testproxy.Start(t, team.daemon.URL,
		testproxy.Answer("/v1/deposits", http.StatusInsufficientStorage, `{"detail": "full"}`))
	_, notes := agent.with("LOCKER_URL="+full.URL).padlock(2, "attest", "--reply-to", link,
		"--artifact", "out.log", "--",
		"sh", "-c", "echo first >out.log; exit 3")
	expectText(t, notes, "failed, exit 3", "--resend")
	agent.Write("out.log", "later")

	_, notes = agent.with("PADLOCK_SIGN_KEY=").padlock(2, "attest", "--resend")
	expectText(t, notes, "--sign")
	result, _ := agent.padlock(1, "attest", "--resend", "--reply-to", link)
	inbox := t.TempDir()
	agent.padlock(0, "receive", result, "--out", inbox)
	expectText(t, read(t, filepath.Join(inbox, "out.log")), "first")
	team.expectStoreLacks("mend-addition", "out.log")
}

func TestASourceFolderIsNoOutput(t *testing.T) {
	t.Parallel()
	agent := newTeam(t).hire("solo")
	link := agent.assignSelf()
	agent.Write("src/.env", "PASSWORD=1")
	agent.Write("src/never-added.sh", adding)
	_, notes := agent.padlock(1, "attest", "--reply-to", link, "--artifact", "src", "--", "true")
	expectText(t, notes, "left out src/.env", "failed_dirty", "src/never-added.sh")
}

func TestATaskOutlastsItsLease(t *testing.T) {
	t.Parallel()
	team := newTeam(t, "LOCKER_READ_LEASE_SECONDS=2")
	planner := team.hire("solo")
	link := planner.assignSelf("--once", "--encrypt")
	others := team
	others.signers = filepath.Join(t.TempDir(), "allowed_signers")
	others.hire("solo")
	state := t.TempDir()
	worker := planner.with("PADLOCK_STATE_DIR=" + state)
	worker.padlock(0, "receive", link)
	stranger := planner.with("PADLOCK_STATE_DIR=" + t.TempDir())
	for deadline := time.Now().Add(time.Minute); stranger.command("inspect", link).Run() == nil; {
		if time.Now().After(deadline) {
			t.Fatal("the lease did not end")
		}
		time.Sleep(200 * time.Millisecond)
	}
	stranger.padlock(2, "attest", "--reply-to", link, "--", "true")
	worker.padlock(1, "attest", "--reply-to", link, "--as", "someone-else", "--", "true")
	worker.padlock(1, "attest", "--reply-to", link, "--allowed-signers", others.signers, "--", "true")
	worker.Commit(files{"src/add.sh": adding})
	result, _ := worker.padlock(0, "attest", "--reply-to", link, "--", "true")
	expectText(t, result, "&k=")
	planner.padlock(0, "review", link, result)

	kept, _ := filepath.Glob(filepath.Join(state, "tasks", "*"))
	if _, key, _ := strings.Cut(link, "&k="); len(kept) != 1 || strings.Contains(read(t, kept[0]), key) ||
		strings.Contains(read(t, kept[0]), "add.sh") {
		t.Errorf("the state folder has %q, want one record with no key and no content", kept)
	}
}

func TestASignalEndsTheCommandsChildren(t *testing.T) {
	t.Parallel()
	agent := newTeam(t).hire("solo")
	link := agent.assignSelf()
	agent.Commit(files{"src/add.sh": adding})
	result, _ := agent.padlock(0, "attest", "--reply-to", link, "--", "true")
	for name, test := range map[string]struct {
		signal syscall.Signal
		args   []string
	}{
		"attest, SIGTERM": {syscall.SIGTERM, []string{"attest", "--reply-to", link}},
		"attest, Ctrl-C":  {syscall.SIGINT, []string{"attest", "--reply-to", link}},
		"review, SIGHUP":  {syscall.SIGHUP, []string{"review", link, result, "--rerun"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// Each child holds the pipe open, so the pipe ends only when the last of them has.
			// With set -m, the second child has a process group of its own.
			output, input, err := os.Pipe()
			if err != nil {
				t.Fatal(err)
			}
			defer output.Close()
			script := "sleep 60 & set -m; sleep 60 & echo started; wait"
			cmd := agent.command(append(test.args, "--", "bash", "-c", script)...)
			cmd.Stderr = input
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			input.Close()
			if line, _ := bufio.NewReader(output).ReadString('\n'); line != "started\n" {
				t.Errorf("the command printed %q", line)
			}
			_ = cmd.Process.Signal(test.signal)
			_ = cmd.Wait()
			_ = output.SetReadDeadline(time.Now().Add(20 * time.Second))
			if _, err := io.ReadAll(output); err != nil || cmd.ProcessState.ExitCode() != 2 {
				t.Errorf("padlock ended with %s, and its pipe with %v", cmd.ProcessState, err)
			}
		})
	}
}

func TestWorkHeldToAScopePasses(t *testing.T) {
	t.Parallel()
	agent := newTeam(t).hire("solo")
	link := agent.assignSelf()
	agent.padlock(0, "receive", link, "--scope", "--out", t.TempDir())
	agent.Write("src/add.sh", adding)
	agent.Git("commit", "--message=mend", "src/add.sh")
	result, _ := agent.padlock(0, "attest", "--reply-to", link, "--", "true")
	agent.padlock(0, "review", link, result)
}

func TestReviewSaysWhatToFetch(t *testing.T) {
	t.Parallel()
	worker := newTeam(t).hire("solo")
	link := worker.assignSelf()
	reviewer := worker
	reviewer.Repo = worker.Clone()
	commit := worker.Commit(files{"src/add.sh": adding})
	result, _ := worker.padlock(0, "attest", "--reply-to", link, "--", "true")
	report, notes := reviewer.padlock(2, "review", link, result, "--json")
	expectText(t, report, `"reason": "commit_missing"`)
	expectText(t, notes, commit, "git fetch")
}

func TestPathsThatMatchNothingArePointedOut(t *testing.T) {
	t.Parallel()
	repo := gittest.New(t)
	repo.Commit(files{"doc/a": "", "src/b.go": ""})
	spec := task.Spec{Dir: filepath.Join(repo.Dir, "doc"), Brief: handoff.Brief{
		TaskID: "t", From: "planner", To: "worker",
		AllowedPaths: []string{"a", "new.md", "src", "src/", "**/*.go", "{doc,x}/a", "doc/a/**"},
	}}
	notes := spec.Notes(t.Context())
	if len(notes) != 2 {
		t.Fatalf("got %q, want notes on a and new.md", notes)
	}
	expectText(t, notes[0], `"a"`, `you may mean "doc/a"`)
	expectText(t, notes[1], `"new.md"`)
}
