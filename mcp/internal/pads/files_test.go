package pads_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/filelock"
	"github.com/padlock-kit/padlock/internal/test/mcptest"
	"github.com/padlock-kit/padlock/internal/test/testdaemon"
	"github.com/padlock-kit/padlock/internal/test/testproxy"
	"github.com/padlock-kit/padlock/pad"
)

func padTree(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path, mode := filepath.Join(dir, name), fs.FileMode(0o644)
		if strings.HasSuffix(name, ".sh") {
			mode = 0o755
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), mode); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func padContents(dir string) map[string]string {
	files := map[string]string{}
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, _ error) error {
		if content, err := os.ReadFile(filepath.Join(dir, name)); err == nil {
			files[name] = string(content)
		}
		return nil
	})
	return files
}

func sendOf(paths ...string) mcptest.Args {
	return mcptest.Args{"paths": paths, "task_id": "t", "from_agent": "planner", "to_agent": "worker"}
}

// receiveAll follows every cursor, and joins each name's text.
func receiveAll(t *testing.T, agent *mcptest.Session, args mcptest.Args) (texts map[string]string, pages int) {
	t.Helper()
	texts = map[string]string{}
	for {
		result := agent.OK("locker_receive", args)
		var page struct {
			Items []struct {
				Name, Text string
				Offset     int
			}
		}
		_ = json.Unmarshal([]byte(result.Text), &page)
		if len(result.Text) >= 40_000 || !strings.HasPrefix(result.Text, `{"verdict":"trusted_head_match"`) ||
			pages > 0 && result.Get("envelope") != nil {
			t.Fatalf("page %d has %d bytes: %.300s", pages, len(result.Text), result.Text)
		}
		for _, item := range page.Items {
			if earlier, seen := texts[item.Name]; item.Offset != len(earlier) || seen && item.Offset == 0 {
				t.Fatalf("%s goes on at %d, after %d bytes", item.Name, item.Offset, len(earlier))
			}
			texts[item.Name] += item.Text
		}
		if pages++; result.Get("next_cursor") == nil {
			return texts, pages
		}
		args = mcptest.Args{"link": args["link"], "cursor": result.Get("next_cursor")}
	}
}

func TestFilesOfAnyKindArriveUnchanged(t *testing.T) {
	t.Parallel()
	daemon := testdaemon.Start(t)
	files := map[string]string{
		"work/big.diff": strings.Repeat(realDiff(t), 20)[:155_000], "work/logo.png": "\x89PNG\r\n\x1a\n\x00\xff",
		"work/empty": "", "work/naïve 名.txt": "hello", "run.sh": "#!/bin/sh\n",
	}
	sent := padAgentIn(t, padTree(t, files), daemon.URL).OK("locker_send",
		argsWith(sendOf("work", "run.sh"), mcptest.Args{"note": "read me", "allowed_paths": []string{}}))
	sent.Expect(t, padWant{"file_count": 5, "status": "sealed"})

	dir := t.TempDir()
	receiver, save := padAgentIn(t, dir, daemon.URL), mcptest.Args{
		"link": " <" + sent.String("link") + ">\n", "save_to": "in",
	}
	receiver.OK("locker_receive", save).Expect(t, padWant{
		"saved.created": 6, "envelope.allowed_paths": []int{}, "next_cursor": nil,
		"items.0.text": "read me", "items.1.name": "work/big.diff", "items.1.text": nil, "items.3.binary": true,
		"items.5.executable": true,
	})
	files["text-1.txt"] = "read me"
	if info, err := os.Stat(filepath.Join(dir, "in", "run.sh")); err != nil || info.Mode()&0o100 == 0 ||
		!maps.Equal(padContents(filepath.Join(dir, "in")), files) {
		t.Errorf("the saved files differ: %v", err)
	}
	files["work/logo.png"] = ""
	if texts, _ := receiveAll(t, receiver, mcptest.Args{"link": sent.Get("link")}); !maps.Equal(texts, files) {
		t.Error("the paged texts differ")
	}
}

func TestPagesHoldEachTextOnceFromOneFetch(t *testing.T) {
	t.Parallel()
	proxy := testproxy.Start(t, testdaemon.Start(t, "LOCKER_MAX_PAD_BYTES=1000000").URL)
	agent := padAgent(t, proxy.URL)
	random, alphabet := rand.New(rand.NewPCG(3, 4)), []rune("a \n\"\\\x01\b<é日🔒\u2028")
	envelope := strings.Replace(padEnvelope, "[]", `["`+strings.Repeat("rule ", 12_000)+`"]`, 1)
	want := map[string]string{"envelope": envelope}
	var artifacts []any
	for i := range 700 {
		text := make([]rune, random.IntN([]int{20, 40_000}[min(i%100, 1)^1]))
		for j := range text {
			text[j] = alphabet[random.IntN(len(alphabet))]
		}
		artifacts, want[fmt.Sprintf("text-%d.txt", i+1)] = append(artifacts, string(text)), string(text)
	}
	link := agent.OK("locker_deposit",
		argsWith(depositOf(artifacts...), mcptest.Args{"envelope": envelope})).Get("link")
	texts, pages := receiveAll(t, agent, mcptest.Args{"link": link})
	if !maps.Equal(texts, want) || pages < 5 || len(proxy.Requests("/export")) != 1 {
		t.Errorf("%d texts in %d pages from %d fetches", len(texts), pages, len(proxy.Requests("/export")))
	}

	cursor := agent.OK("locker_receive", mcptest.Args{"link": link}).Get("next_cursor")
	padAgent(t, proxy.URL).OK("locker_receive", mcptest.Args{"link": link, "cursor": cursor}).Expect(t,
		padWant{"items.0.name": "envelope"})
	for _, bad := range []string{"2", "-1:0:false", "701:0:false", "0:99999:false"} {
		agent.Fail("locker_receive", mcptest.Args{"link": link, "cursor": bad}).Expect(t,
			padWant{"error.kind": "invalid_arguments"})
	}
	unparsable := strings.Replace(padEnvelope, "null", "1e999", 1)
	link = agent.OK("locker_deposit", mcptest.Args{"envelope": unparsable}).Get("link")
	agent.OK("locker_receive", mcptest.Args{"link": link}).Expect(t, padWant{"items.0.text": unparsable})
}

func TestSendingStaysInsideTheWorkingDirectory(t *testing.T) {
	t.Parallel()
	daemon := testdaemon.Start(t)
	top := padTree(t, map[string]string{"secret": "x", "project/a": "x", "project/state/pads": "x"})
	project := filepath.Join(top, "project")
	if err := os.Symlink("../secret", filepath.Join(project, "link")); err != nil {
		t.Fatal(err)
	}
	agent := padAgentIn(t, project, daemon.URL, "PADLOCK_STATE_DIR=state")
	for _, path := range []string{"../secret", filepath.Join(top, "secret"), "link", "state/pads", "missing"} {
		agent.Fail("locker_send", sendOf(path)).Expect(t, padWant{"partial.status": "not_created"})
	}
	agent.OK("locker_send", sendOf(".")).Expect(t, padWant{"files": []string{"a"}, "omitted_count": 2})

	expectText(t, padAgentIn(t, top, daemon.URL, "HOME="+top).Fail("locker_send", sendOf("secret")),
		"error.detail", "LOCKER_WORKDIR")
	padAgentIn(t, top, daemon.URL, "HOME="+top, "LOCKER_WORKDIR="+project).OK("locker_send", sendOf("a"))
}

func TestSavingReplacesOnlyWhatItMay(t *testing.T) {
	t.Parallel()
	daemon := testdaemon.Start(t)
	sender := padAgentIn(t, padTree(t, map[string]string{"a": "new", "final": "new", ".mcp.json": "new"}), daemon.URL)
	dir := padTree(t, map[string]string{"a": "old", "final": "old"})
	project, err := filelock.Open(dir)
	if err == nil {
		defer project.Close()
		_, err = project.Lock(t.Context(), filelock.Actor{Name: "test"},
			filelock.Change{State: filelock.Locked, Context: "done"}, "final")
	}
	if err != nil {
		t.Fatal(err)
	}
	before, receiver := padContents(dir), padAgentIn(t, dir, daemon.URL)
	saveOf := func(name, folder string, overwrite bool) mcptest.Args {
		return mcptest.Args{
			"link": sender.OK("locker_send", sendOf(name)).Get("link"), "save_to": folder, "overwrite": overwrite,
		}
	}
	for detail, args := range map[string]mcptest.Args{
		"set overwrite": saveOf("a", ".", false), "outside the working directory": saveOf("a", "../out", true),
		"is final": saveOf("final", ".", true), "an agent host": saveOf(".mcp.json", dir, false),
		"in/.mcp.json": saveOf(".mcp.json", "in", false),
	} {
		expectText(t, receiver.Fail("locker_receive", args), "error.detail", detail)
	}
	if !maps.Equal(padContents(dir), before) {
		t.Error("a refused save changed a file")
	}
	receiver.OK("locker_receive", saveOf("a", ".", true)).Expect(t, padWant{"saved.replaced": 1})

	if err := project.SetScope(t.Context(), filelock.Actor{Name: "test"}, "", []string{"src"}); err != nil {
		t.Fatal(err)
	}
	expectText(t, receiver.Fail("locker_receive", saveOf("a", "elsewhere", false)), "error.detail", "outside the scope")
	receiver.OK("locker_receive", saveOf("a", "src/in", false)).Expect(t, padWant{"saved.created": 1})
}

func TestLinksAreFollowedOnlyToListedDaemons(t *testing.T) {
	t.Parallel()
	daemon := testdaemon.Start(t)
	other := testproxy.Start(t, daemon.URL)
	link := padAgent(t, daemon.URL, "LOCKER_PUBLIC_URL="+other.URL).OK("locker_deposit", depositOf("x")).String("link")
	for _, hosts := range []string{"", strings.TrimPrefix(other.URL, "http://"), other.URL + "/team"} {
		padAgent(t, daemon.URL, "LOCKER_ALLOWED_HOSTS="+hosts).Fail("locker_receive",
			mcptest.Args{"link": link}).Expect(t, padWant{"error.cause": "host_not_allowed"})
	}
	agent := padAgent(t, daemon.URL, "LOCKER_ALLOWED_HOSTS=pads.example, "+other.URL+"/")
	expectText(t, agent.Fail("locker_receive", mcptest.Args{"link": link[:len(link)-1]}), "error.detail", "cut short")
	if len(other.Requests("")) > 0 {
		t.Error("a refused link was followed")
	}
	agent.OK("locker_receive", mcptest.Args{"link": link}).Expect(t, padWant{"items.0.text": "x"})
}

func TestALargeTextIsPagedAndARangeOfBlocksIsBounded(t *testing.T) {
	t.Parallel()
	text := strings.Repeat("€", 2<<20)
	agent := padAgentIn(t, padTree(t, map[string]string{"log": text}), testdaemon.Start(t).URL)
	sent := agent.OK("locker_send", argsWith(sendOf("log"), mcptest.Args{"expires": "1h"}))
	first := agent.OK("locker_receive", mcptest.Args{"link": sent.Get("link")})
	second := agent.OK("locker_receive", mcptest.Args{"link": sent.Get("link"), "cursor": first.Get("next_cursor")})
	if got := first.String("items.0.text") + second.String("items.0.text"); len(got) < 70_000 || len(got) > 78_000 ||
		!strings.HasPrefix(text, got) {
		t.Errorf("two pages hold %d bytes", len(got))
	}
	link, _ := pad.ParseLink(sent.String("link"))
	expectText(t, agent.Fail("locker_read_blocks", mcptest.Args{
		"pad_id": link.PadID, "ticket": link.Ticket, "to_block": 99,
	}),
		"error.detail", "set to_block to 31")
	if agent.OK("locker_manifest", mcptest.Args{"pad_id": link.PadID}).Get("delete_at") == nil {
		t.Error("the pad has no life")
	}
}

func TestAResultsStatusStandsBesideTheVerdict(t *testing.T) {
	t.Parallel()
	agent := padAgent(t, testdaemon.Start(t).URL)
	// It claims success, and shows none of the evidence.
	link := agent.OK("locker_deposit",
		depositOf(`{"schema":"padlock.attestation.v1","status":"completed",`+
			`"canonical_ref":{}}`)).Get("link")
	page := agent.OK("locker_receive", mcptest.Args{"link": link})
	page.Expect(t, padWant{"verdict": "trusted_head_match", "status": "failed"})
	expectText(t, page, "note", "did NOT pass")
}
