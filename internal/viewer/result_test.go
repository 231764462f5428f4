package viewer_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"golang.org/x/text/encoding/unicode"

	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task"
)

const (
	changesCard = `[aria-label="Changes"]`
	testCard    = `[aria-label="Test"]`
	checksCard  = `[aria-label="Checks"]`
)

func attestation(status, verification string) handoff.Item {
	return handoff.Item{Path: task.AttestationFile, Data: fmt.Appendf(nil,
		`{"schema":"padlock.attestation.v1","status":%q,"canonical_ref":{"commit_sha":%q},"verification":{%s}}`,
		status, strings.Repeat("a", 40), verification)}
}

func TestAPassedResult(t *testing.T) {
	b, m := useTab(t), newTeam(newHost(t))
	m.mend()
	link := m.attest("The comparison was the wrong way round. `TestExpiry` now covers it.")

	b.open(link, "verified", "not vouched for")
	b.see("#claim .good", "Claims: passed", "./test.sh", "exit 0")
	b.see(changesCard, "The worker supplied this diff", "3 changed files", "auth/NOTES → auth/README")
	b.see("title", "fix-login")
	b.checkLayouts("passed")

	b.open(m.planner.open("fix-login"), "verified", "Signed by planner and worker")
	b.see("#claim", "Claims: passed", "checks passed")
	b.see(changesCard, "from the real commits", "3 changed files")
	b.see(changesCard+" .added", "13\treturn now.Before(s.ExpiresAt)")
	b.see(`[aria-label="Task"] .markdown strong`, "still sign in")
	b.checkLayouts("open-passed")
	if head := m.work.At(m.planner.dir).Git("log", "--oneline"); strings.Contains(head, "\n") {
		t.Errorf("looking at a result changed the planner's branch: %s", head)
	}
	if !strings.Contains(m.planner.run("inbox"), "fix-login") {
		t.Error("looking at a result took it from the inbox")
	}
	b.click(".seen")
	b.until(`!document.querySelector(".seen")`)
	if inbox, _ := m.planner.command("inbox").Output(); strings.Contains(string(inbox), "fix-login") {
		t.Errorf("the result is still in the inbox: %s", inbox)
	}

	b.open(m.planner.in(t.TempDir()).open("fix-login"), "verified", "")
	b.see("#claim", "Not reviewed")
	b.see(changesCard, "The worker supplied this diff")
}

func TestAFailedResult(t *testing.T) {
	b, m := useTab(t), newTeam(newHost(t))
	m.work.Commit(map[string]string{
		"auth/session.go": sessionSource + "\n// Revoke is to come.\n", "Makefile": "all:\n",
	})
	link := m.attest("I could not find the cause.")

	b.open(link, "verified", "Intact")
	b.see("#claim .bad", "Claims: failed", "exit 1")
	atEnd := evaluate[bool](b, `((log) => log.scrollHeight > log.clientHeight &&
		log.firstChild.getBoundingClientRect().bottom < log.getBoundingClientRect().bottom + 2
	)(document.querySelector(".log"))`)
	if log := b.text(".log"); !atEnd || !strings.Contains(log, "--- PASS: TestLogin/case_1\n") {
		t.Errorf("the log is at its end: %v; it holds %.80q", atEnd, log)
	}
	b.checkLayouts("failed")
	b.write(testCard+" input", "fail: (")
	b.see(testCard, "0 matching lines")
	b.write(testCard+" input", kb.Backspace)
	b.see(testCard, "1 matching line", "121--- FAIL: TestExpiry", "122    session_test.go:31")

	b.open(m.planner.open("fix-login"), "verified", "")
	b.see("#claim", "Claims: failed", "2 checks failed")
	b.see(checksCard, "Makefile")
	b.see(changesCard+" .file summary", "Makefile", "out of scope")
	b.checkLayouts("open-failed")
}

func TestThePageAndTheClientReadTheSameClaim(t *testing.T) {
	b, h := useTab(t), newHost(t)
	titles := map[task.Status]string{task.Completed: "passed", task.Failed: "failed", task.FailedDirty: "dirty"}
	for _, item := range []handoff.Item{
		attestation("completed", `"exit_code":0,"tests_passed":4,"tests_failed":0`),
		attestation("completed", `"exit_code":1`),
		attestation("completed", `"exit_code":0,"tests_passed":4,"tests_failed":1`),
		attestation("completed", `"exit_code":"0"`),
		attestation("completed", ``),
		attestation("Completed", `"exit_code":0`),
		attestation("failed", `"exit_code":0`),
		attestation("failed_dirty", `"exit_code":0`),
		{Data: []byte(`{"status":"completed","canonical_ref":null}`)},
		{Data: []byte(`{"status":"completed"}`)},
	} {
		b.open(h.linkTo(pack(t, handoff.Protection{}, item)).String(), "verified", "")
		status, isResult := task.StatusOf(&handoff.Received{Items: []handoff.Item{item}})
		shown := b.text("#claim")
		if isResult && !strings.HasPrefix(shown, "Claims: "+titles[status]) || !isResult && shown != "" {
			t.Errorf("the client reads %q, and the page %q, in %s", status, shown, item.Data)
		}
	}
}

func TestTheRealCommitsOutrankTheWorkersDiff(t *testing.T) {
	b, h := useTab(t), newHost(t)
	m := newTeam(h)
	m.mend()
	taskLink := m.planner.send("Mend it.", "--link-only", "--task", "mend", "--to", "worker", "--allow-path", "auth")
	resultLink := m.worker.run("attest", "--reply-to", taskLink, "--commits", "--", "true")
	link := must(pad.ParseLink(resultLink))(t)
	honest := must(handoff.Receive(t.Context(), h.Client, link, handoff.Policy{}, nil))(t)
	for i, item := range honest.Items {
		if item.Path == task.DiffFile {
			honest.Items[i] = handoff.Item{
				Path: task.DiffFile, Data: []byte("--- a/x\n+++ b/x\n@@ -1 +1 @@\n-a\n+harmless\n"),
			}
		}
	}
	var forged map[string]any
	check(t, json.Unmarshal(must(honest.Items[0].Bytes(pad.MaxBlockBytes))(t), &forged))
	for i, artifact := range forged["artifacts"].([]any) {
		data := must(honest.Items[i+1].Bytes(1 << 20))(t)
		maps.Copy(artifact.(map[string]any),
			map[string]any{"size": len(data), "hash": fmt.Sprintf("sha256:%x", sha256.Sum256(data))})
	}
	honest.Items[0] = handoff.Item{Path: task.AttestationFile, Data: must(json.Marshal(forged))(t)}
	packed := must(handoff.Pack(handoff.Draft{Envelope: honest.RawEnvelope, Items: honest.Items},
		handoff.Protection{}))(t)

	b.open(m.planner.open(taskLink, h.linkTo(packed.Blocks).String()), "verified", "")
	b.see(changesCard, "from the real commits", "now.Before")
	if strings.Contains(b.text(changesCard), "harmless") {
		t.Error("the worker's diff is shown as the real one")
	}
}

func TestALargeDiff(t *testing.T) {
	b, m := useTab(t), newTeam(newHost(t))
	files := map[string]string{
		"auth/generated.go": numbered("var value%d = 0", 5000), "auth/one line.min.js": strings.Repeat("x=1;", 5000),
		"auth/naïve \"name\".sql": "-- a comment\r\n++ b/other\r\n", "auth/logo.png": string(samplePNG(t)),
		"auth/a.lock": strings.Repeat("\n", 150_000),
	}
	for i := range 300 {
		files[fmt.Sprintf("auth/roles/role%03d.go", i)] = "package roles\n\n" + numbered("const limit%d = 1", 2)
	}
	m.work.Commit(files)
	m.attest("Generated the roles.")
	b.open(m.planner.open("fix-login"), "verified", "")
	b.see(changesCard, "305 changed files", "+156,203", "1 file at the end of the list", `auth/naïve "name".sql`,
		"logo.pngnewbinary",
		"19,000 more characters")
	if drawn := b.count(".lines > div"); drawn > 3000 || b.count(".file[open]") < 90 {
		t.Errorf("%d lines are drawn at first, in %d open files", drawn, b.count(".file[open]"))
	}

	b.write(changesCard+" input", "GENERATED")
	b.see(changesCard+" .file", "value999 ", "4,001 left")
	b.write(changesCard+" .file summary", kb.Enter)
	b.until(`!document.querySelector(".file[open]")`)

	b.write(changesCard+" input", strings.Repeat(kb.Backspace, len("GENERATED")))
	b.write(changesCard+" .diff summary", kb.Enter)
	b.write(changesCard+" .index + .more", kb.Enter)
	b.write(changesCard+" .index li:nth-child(150) button", kb.Enter)
	if focused := evaluate[string](b, "document.activeElement.textContent"); !strings.Contains(focused, "role145.go") ||
		!evaluate[bool](b, `document.activeElement.matches(".file[open] > summary")`) {
		t.Errorf("the list of files led to %q", focused)
	}
	b.write(changesCard+" input", "e00")
	b.checkLayouts("large-diff")
}

func TestAForwardedResult(t *testing.T) {
	b, h := useTab(t), newHost(t)
	m, reviewer := newTeam(h), h.member("reviewer")
	m.mend()
	m.attest("Mended.")
	m.planner.send("Please look.", "--review", "fix-login", "--to", "reviewer")
	reviewer.run("take", "--out", "work")
	b.open(reviewer.in(filepath.Join(reviewer.dir, "work")).open("review-fix-login"), "verified", "Signed by planner")
	b.see(changesCard, "from the real commits", "now.Before")
	b.see(checksCard, "The worker's note")
}

func TestDiffsAsPeopleSaveThem(t *testing.T) {
	b, h := useTab(t), newHost(t)
	const diff = "Subject: hello\n--- a/q.sql\t2027-01-01\n+++ b/q.sql\n@@ -7,3 +7,3 @@\n--- old\n+++ new\n\n é\n" +
		"after\n"
	const want = "Text before the changesSubject: helloq.sql+1 −1@@ -7,3 +7,3 @@7-- old7++ new8899éafter"
	utf16 := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()
	for name, saved := range map[string]string{
		"plain.diff": diff, "crlf.diff": strings.ReplaceAll(diff, "\n", "\r\n"), "bom.PATCH": "\ufeff" + diff,
		"utf16.diff": must(utf16.String(diff))(t), "unended.diff": strings.TrimSpace(diff),
	} {
		b.open(h.linkTo(pack(t, handoff.Protection{}, handoff.Item{Path: name, Data: []byte(saved)})).String(),
			"verified", "")
		if shown := b.text(".files"); shown != want {
			t.Errorf("%s is shown as %q", name, shown)
		}
	}
}
