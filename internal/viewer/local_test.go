package viewer_test

import (
	"archive/zip"
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/crypto/ssh"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/test/testdaemon"
	"github.com/padlock-kit/padlock/pad"
)

const threadCard = `[aria-label="Thread"]`

func TestOpenDecrypts(t *testing.T) {
	b, h := useTab(t), newHost(t)
	link := h.user().send("The **launch** is on Tuesday.", "--encrypt", "--task", "launch", "--to", "worker")
	b.open(h.user().open(link), "verified", "decrypted on this machine")
	b.see(".markdown", "The launch is on Tuesday.")
	b.checkLayouts("open-encrypted")

	m := newTeam(h, "--encrypt")
	m.mend()
	m.attest("Mended.")
	b.open(m.planner.open("fix-login"), "verified", "decrypted")
	b.see(changesCard, "now.Before")

	var exit *exec.ExitError
	out, err := h.user().command("open", link[:len(link)-1]).Output()
	if !errors.As(err, &exit) || len(out) > 0 {
		t.Errorf("with a damaged key, padlock open printed %q and ended with %v", out, err)
	}
}

func TestOpenKnowsThePinnedSigners(t *testing.T) {
	b, h := useTab(t), newHost(t)
	planner, worker := h.member("planner"), h.member("worker")
	link := planner.send("Hello.", "--to", "worker")
	b.open(worker.open(link), "verified", "not vouched for")
	worker.run("take")
	b.open(worker.open(link), "verified", "Signed by planner")

	key := must(ssh.NewSignerFromKey(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))))(t)
	b.open(worker.open(h.linkTo(pack(t, handoff.Protection{Signer: key}, note)).String()),
		"unchecked", "Not signed by the key that you pinned for planner")
}

func TestTheBoardIsLive(t *testing.T) {
	b, h := useTab(t), newHost(t)
	planner, worker := h.member("planner"), h.member("worker")
	board := planner.open()
	b.open(board, "board", "")
	b.see("#content", "no tasks yet")

	planner.send("Write the notes for release 2.4.", "--to", "worker", "--task", "release-notes")
	b.see(".task", "waiting", "release-notes", "to worker", "planner sent the task: Write the notes")
	worker.run("take")
	b.see(".task", "taken", "held by")
	worker.run("reply", "release-notes", "-m", "Should the <b>old flag</b> stay?")
	b.see(`[aria-label="New for you"]`, "worker wrote: Should the <b>old flag</b> stay?")
	worker.send("Which port does staging use?", "--to", "planner", "--task", "staging-port")
	planner.send("Drop the unused indexes.", "--to", "worker", "--task", "drop-indexes")
	planner.run("cancel", "drop-indexes")
	b.see("#content", "from worker", "Which port", "cancelled", "Drop the unused")
	b.checkLayouts("board")

	b.write("#title input", "notes")
	b.until(`document.querySelectorAll(".task").length === 1`)
	b.open(evaluate[string](b, `document.querySelector(".task").href`), "verified", "")
	b.see(threadCard, "old flag", "Mark as read")
	if inbox := planner.run("inbox"); !strings.Contains(inbox, "release-notes") {
		t.Errorf("looking at a message took it from the inbox, where an agent may wait for it: %s", inbox)
	}
	b.write("textarea", "Yes, *keep* it.")
	b.click(".send")
	b.see(threadCard+" li:nth-child(3) em", "keep")
	b.write("textarea", "Please add")
	worker.run("reply", "release-notes", "--done", "-m", "Here they are:\n\n- Faster sign-in\n- Fewer prompts")
	b.see("#claim", "Claims: done")
	b.see(".state", "done")
	b.checkLayouts("thread")

	b.write("textarea", " the date.")
	b.click(".reopen")
	b.see(".state", "waiting")
	if status := worker.run("status", "release-notes"); !strings.Contains(status, "Please add the date.") ||
		!strings.Contains(status, "Yes, *keep* it.") || b.text("#claim") != "" {
		t.Errorf("the page claims %q, and the worker sees %s", b.text("#claim"), status)
	}
	evaluate[bool](b, "(window.confirm = () => true)()")
	b.click(".cancel")
	b.see(".state", "cancelled")
}

func TestHostileMarkdownStaysText(t *testing.T) {
	b, h := useTab(t), newHost(t)
	fetched := make(chan string, 10)
	other := serve(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { fetched <- r.URL.Path }))
	const markup = `<img src=x onerror="window.ran=true"><script>window.ran=true</script>`
	text := "# Plan\n\n" + markup + "\n\n<!-- a hidden order -->\n\n![chart](" + other + "/pixel.png) " +
		"[run](javascript:window.ran=true) [cancel](../api/tasks) [docs](" + other + "/docs) &#x202e;txt.exe\n\n" +
		"| a | b |\n|---|---|\n| 1 | " + strings.Repeat("W", 200) +
		" |\n\n- [x] done\n\n```html\n</pre><h1>x</h1>\n```\n"
	envelope := must(handoff.Envelope{TaskID: markup, FromAgent: "\u202e" + markup, ToAgent: markup}.Encode())(t)
	packed := must(handoff.Pack(handoff.Draft{Envelope: envelope, Items: []handoff.Item{
		{Data: []byte(text)},
		{Path: "deep.md", Data: []byte(strings.Repeat(">", 5000) + " deep")},
		{Path: markup + ".md", Data: []byte("\ufeff# Saved on Windows\r\n")},
	}}, handoff.Protection{}))(t)
	b.open(h.user().open(h.linkTo(packed.Blocks).String()), "verified", "Not signed")

	b.see(".markdown", markup, "<!-- a hidden order -->", "picture not loaded: chart", "⟨U+202E⟩txt.exe", "</pre><h1>")
	b.see(".items", ">>> deep")
	b.see(".items h3", "Saved on Windows")
	b.see("title", markup)
	links := evaluate[[]string](b, `[...document.querySelectorAll("main a")].map((a) => a.href + " " + a.rel)`)
	if len(links) != 1 || links[0] != other+"/docs noreferrer" || b.count(".markdown table") != 1 {
		t.Errorf("the page has the links %q, and %d tables", links, b.count(".markdown table"))
	}
	b.checkLayouts("open-hostile")
	if b.count("main :is(img, script, svg)") > 0 || evaluate[bool](b, `"ran" in window`) || len(fetched) > 0 {
		t.Error("the pad's markup became part of the page")
	}
	b.click(".source")
	b.see(".prose pre", "[run](javascript:")
}

func TestOpenAnswersOnlyItsOwnPage(t *testing.T) {
	h := newHost(t)
	planner := h.member("planner")
	link := must(pad.ParseLink(planner.send("Private words.", "--to", "planner", "--task", "mine")))(t)
	root := strings.TrimSuffix(planner.open(), "/board/")
	origin, cancel := root[:strings.LastIndex(root, "/")], root+"/api/work/"+link.PadID+"/cancel"
	for _, test := range []struct {
		method, url string
		header      map[string]string
		want        int
	}{
		{"GET", root + "/api/tasks", map[string]string{"Origin": origin}, 200},
		{"GET", root + "/board/", map[string]string{"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200},
		{"GET", origin + "/api/tasks", nil, 403},
		{"GET", origin + "//api/tasks", nil, 403},
		{"GET", root[:len(root)-1] + "/api/tasks", nil, 403},
		{"GET", root + "/api/tasks", map[string]string{"Host": "pads.test"}, 403},
		{"GET", root + "/api/tasks", map[string]string{"Sec-Fetch-Site": "same-site"}, 403},
		{
			"GET", root + "/api/tasks", map[string]string{
				"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document",
			}, 403,
		},
		{"POST", cancel, map[string]string{"Origin": "http://127.0.0.1:1"}, 403},
		{"POST", cancel, map[string]string{"Origin": "null"}, 403},
		{"GET", cancel, nil, 405},
		{"GET", root + "/api/work/" + link.PadID + "/pads/-1", nil, 422},
		{"GET", root + "/api/work/no%2Fsuch", nil, 422},
	} {
		request := must(http.NewRequest(test.method, test.url, nil))(t)
		for name, value := range test.header {
			request.Header.Set(name, value)
		}
		request.Host = test.header["Host"]
		reply, err := http.DefaultClient.Do(request)
		check(t, err)
		reply.Body.Close()
		if reply.StatusCode != test.want {
			t.Errorf("%s %s with %v: %d, want %d", test.method, test.url, test.header, reply.StatusCode, test.want)
		}
	}
	if status := planner.run("status"); !strings.Contains(status, "waiting") {
		t.Errorf("a refused request changed the task: %s", status)
	}
}

func TestAllFilesAreSavedAtOnce(t *testing.T) {
	b, h := useTab(t), newHost(t)
	items := []handoff.Item{
		{Data: []byte("a text")}, {Path: "text-1.txt"}, {Path: `..\up`, Data: []byte("x")},
		{Path: "bin/日本語.sh", Executable: true, Data: bytes.Repeat([]byte{0, 255, 7}, 50_000)},
	}
	want := []string{"text-2.txt -rw-r--r--", "text-1.txt -rw-r--r--", "..%5Cup -rw-r--r--", "bin/日本語.sh -rwxr-xr-x"}
	link := h.linkTo(pack(t, handoff.Protection{}, items...)).String()
	for _, address := range []string{link, h.user().open(link)} {
		b.open(address, "verified", "")
		files := b.saveAll("fix-login.zip")
		if len(files) != len(items) {
			t.Fatalf("the archive has %d files", len(files))
		}
		for i, file := range files {
			data := must(io.ReadAll(must(file.Open())(t)))(t)
			if got := fmt.Sprint(file.Name, " ", file.Mode()); got != "fix-login/"+want[i] ||
				!bytes.Equal(data, items[i].Data) {
				t.Errorf("%s has %d bytes, want %s with %d", got, len(data), want[i], len(items[i].Data))
			}
		}
	}
	b.open(h.linkTo(pack(t, handoff.Protection{}, note, handoff.Item{Path: "a/.GIT/config"})).String(), "verified", "")
	b.click(".save-all")
	b.see(".problem", "holds a .git folder")
}

func TestMoreFilesThanAPlainZIPHolds(t *testing.T) {
	b, h := useTab(t), newHost(t)
	items := make([]handoff.Item, 1<<16)
	for i := range items {
		items[i].Path = fmt.Sprint(i)
	}
	b.open(h.linkTo(pack(t, handoff.Protection{}, items...)).String(), "verified", "")
	if files := b.saveAll("fix-login.zip"); len(files) != len(items) {
		t.Errorf("the archive has %d files", len(files))
	}
}

func TestTheBoardOutlastsARestartAndSaysWhenItIsStale(t *testing.T) {
	b, daemon := useTab(t), testdaemon.Start(t)
	t.Run("while padlock open runs", func(t *testing.T) {
		b, planner := tab{t, b.ctx}, host{must(client.New(client.Config{URL: daemon.URL}))(t), t}.member("planner")
		b.open(planner.open(), "board", "")
		daemon.Restart()
		planner.send("Are you back?", "--to", "planner")
		b.see(".task", "Are you back?")
		b.see("#host", "planner · live")
	})
	b.see("#stale", "may be out of date", "padlock open has stopped")
}

func TestTheBrowserIsOpenedWithoutTheSecretAsAnArgument(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the stand-in is for xdg-open")
	}
	b, bin := useTab(t), t.TempDir()
	told := filepath.Join(bin, "told")
	check(t, exec.Command("mkfifo", told).Run())
	check(t, os.WriteFile(filepath.Join(bin, "xdg-open"), []byte("#!/bin/sh\nprintf %s \"$1\" >"+told), 0o755))
	cmd := newHost(t).member("planner").command("open")
	cmd.Env = append(cmd.Env, "PATH="+bin)
	defer must(pty.Start(cmd))(t).Close()
	file := string(must(os.ReadFile(told))(t))
	if mode := must(os.Stat(file))(t).Mode(); mode != 0o600 {
		t.Errorf("the file that holds the address has the mode %v", mode)
	}
	b.open("file://"+file, "board", "")
	check(t, errors.Join(cmd.Process.Signal(os.Interrupt), cmd.Wait()))
	if _, err := os.Stat(file); err == nil {
		t.Error("the file that holds the address was left behind")
	}
}

func (b tab) saveAll(name string) []*zip.File {
	b.t.Helper()
	archive := b.download(".save-all", name)
	return must(zip.NewReader(bytes.NewReader(archive), int64(len(archive))))(b.t).File
}
