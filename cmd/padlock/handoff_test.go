package main_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"image"
	"image/png"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ethereum/go-ethereum/common"
	"github.com/pelletier/go-toml/v2"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/state"
	"github.com/padlock-kit/padlock/internal/test/paytest"
	"github.com/padlock-kit/padlock/internal/test/testbin"
	"github.com/padlock-kit/padlock/internal/test/testdaemon"
	"github.com/padlock-kit/padlock/pad"
)

// handoffUser runs padlock in a folder and with a state of their own.
type handoffUser struct {
	t   *testing.T
	dir string
	env []string
}

func newHandoffUser(t *testing.T, daemonURL string, settings ...string) handoffUser {
	dir := t.TempDir()
	return handoffUser{
		t, dir, append(settings, "LOCKER_URL="+daemonURL, "PADLOCK_STATE_DIR="+filepath.Join(dir, "state"),
			"PATH="+os.Getenv("PATH")),
	}
}

func (u handoffUser) try(args ...string) (stdout, stderr string, err error) {
	var out, notes strings.Builder
	cmd := exec.Command(testbin.Path(u.t, "padlock"), args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = u.dir, u.env, &out, &notes
	err = cmd.Run()
	return out.String(), notes.String(), err
}

func (u handoffUser) run(args ...string) string {
	u.t.Helper()
	stdout, stderr, err := u.try(args...)
	if err != nil {
		u.t.Fatalf("padlock %q: %v\n%s", args, err, stderr)
	}
	return stdout
}

func (u handoffUser) fails(want string, args ...string) string {
	u.t.Helper()
	stdout, stderr, err := u.try(args...)
	if err == nil || stdout != "" || !strings.Contains(stderr, want) {
		u.t.Fatalf("padlock %q: want a failure with %q, got %v\n%s%s", args, want, err, stdout, stderr)
	}
	return stderr
}

func (u handoffUser) write(name string, data []byte) {
	if err := os.WriteFile(filepath.Join(u.dir, name), data, 0o600); err != nil {
		u.t.Fatal(err)
	}
}

func (u handoffUser) expectFile(name string, want []byte) {
	u.t.Helper()
	if got, err := os.ReadFile(filepath.Join(u.dir, name)); err != nil || !bytes.Equal(got, want) {
		u.t.Errorf("%s: %d bytes, want %d others: %v", name, len(got), len(want), err)
	}
}

// padsMade leaves out the demo pad.
func padsMade(t *testing.T, daemon *testdaemon.Daemon) pad.PadCounts {
	c, _ := client.New(client.Config{URL: daemon.URL})
	health, err := c.Health(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return pad.PadCounts{Total: health.Pads.Total - 1, Sealed: health.Pads.Sealed - 1, Unsealed: health.Pads.Unsealed}
}

// lossyProxy forwards every request, and hangs up in place of the replies that
// drops picks. It hangs up in the middle of every second one.
func lossyProxy(t *testing.T, daemon *testdaemon.Daemon, drops func(*http.Request) bool) string {
	target, _ := url.Parse(daemon.URL)
	forward := httputil.NewSingleHostReverseProxy(target)
	var dropped atomic.Int32
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !drops(r) {
			forward.ServeHTTP(w, r)
			return
		}
		lost := httptest.NewRecorder()
		forward.ServeHTTP(lost, r)
		if dropped.Add(1)%2 == 0 {
			w.WriteHeader(lost.Code)
			_, _ = io.CopyN(w, lost.Body, int64(lost.Body.Len()/2))
			w.(http.Flusher).Flush()
		}
		panic(http.ErrAbortHandler)
	}))
	t.Cleanup(proxy.Close)
	return proxy.URL
}

func TestEachReplyDroppedInTurn(t *testing.T) {
	t.Parallel()
	daemon := testdaemon.Start(t)
	var untilDrop atomic.Int64
	user := newHandoffUser(t, lossyProxy(t, daemon, func(*http.Request) bool { return untilDrop.Add(-1) == 0 }))
	user.write("plan", []byte("the plan"))
	for round := int64(1); untilDrop.Load() <= 0; round++ { // until a round has too few replies to drop one
		untilDrop.Store(round)
		first := user.run("send", "--task", "t", "--to", "w", "--encrypt", "plan")
		second := user.run("tickets", "mint", first)
		user.run("tickets", "revoke", first)
		if got := user.run("receive", second, "--out", "-"); got != "the plan" {
			t.Errorf("round %d: received %q", round, got)
		}
		if tickets := user.run("tickets", "list", second); strings.Count(tickets, "works") != 1 ||
			strings.Count(tickets, "revoked") != 1 {
			t.Errorf("round %d: tickets:\n%s", round, tickets)
		}
		if made := padsMade(t, daemon); made != (pad.PadCounts{Total: round, Sealed: round}) {
			t.Fatalf("round %d: %+v", round, made)
		}
	}
}

func TestPaidPadSurvivesLostReplies(t *testing.T) {
	t.Parallel()
	node := paytest.Start(t)
	daemon := testdaemon.Start(t, "LOCKER_MAX_PAD_BYTES=8MiB", "LOCKER_MODE=txid",
		"PAYMENT_WALLET_ADDRESS="+paytest.Wallet,
		"BASE_RPC_URL="+node.URL)
	var losing atomic.Bool
	proxy := lossyProxy(t, daemon, func(r *http.Request) bool { return losing.Load() && r.Method == http.MethodPost })
	user := newHandoffUser(t, proxy, "LOCKER_RETRY_SECONDS=0")
	if exec.Command("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", filepath.Join(user.dir, "key")).Run() != nil {
		testbin.Missing(t, "ssh-keygen")
	}
	send := func(more ...string) []string {
		return append([]string{"send", "--task", "t", "--to", "w", "--sign", "key", "--encrypt", "plan"}, more...)
	}
	loseReply := func() (proof string) {
		proof = node.Pay(common.Address{1}, 2000).Hex()
		losing.Store(true)
		defer losing.Store(false)
		user.fails("do not pay again", send("--payment", proof)...)
		return proof
	}
	user.write("plan", []byte("unpaid"))
	user.fails("costs 0.002 USDC on base, paid to "+paytest.Wallet, send()...)
	user.fails("underpaid", send("--payment", node.Pay(common.Address{1}, 1).Hex())...)

	first := strings.Repeat("first", 1<<20) // This is too large for memory, so the saved request is streamed.
	user.write("plan", []byte(first))
	proof := loseReply()
	daemon.Restart()
	link := user.run(send("--payment", "0x"+strings.ToUpper(proof[2:]))...)
	if again := user.run(send("--payment", proof)...); again != link ||
		user.run("receive", link, "--out", "-") != first {
		t.Errorf("recovered %s and then %s", link, again)
	}
	stranger := newHandoffUser(t, proxy)
	stranger.write("plan", []byte("other"))
	stranger.fails("already redeemed", "send", "--task", "t", "--to", "w", "--payment", proof, "plan")

	// If the files change before the second run, the old pad is not passed off as the new.
	proof = loseReply()
	user.write("plan", []byte("second"))
	_, advice, _ := strings.Cut(user.fails("other content", send("--payment", proof)...), "'padlock ")
	advice, _, _ = strings.Cut(advice, "'")
	if got := user.run("receive", user.run(strings.Fields(advice)...), "--out", "-"); got != first {
		t.Errorf("the recovered pad holds %.20q", got)
	}

	// An open pad, as the MCP server creates one, is recovered in the same way.
	c, _ := client.New(client.Config{URL: proxy, RetryFor: -1})
	sender := handoff.Sender{Client: c, State: state.Open(filepath.Join(user.dir, "state"))}
	options := client.CreateOptions{PaymentProof: node.Pay(common.Address{1}, 2000).Hex()}
	losing.Store(true)
	if _, err := sender.Create(t.Context(), options); !errors.Is(err, client.ErrOutcomeUnknown) {
		t.Fatalf("Create() = %v", err)
	}
	losing.Store(false)
	if created, err := sender.Create(t.Context(), options); err != nil || created.WriteKey == "" ||
		created.ReadTicket == "" {
		t.Errorf("Create() again = %v", err)
	}
	left, _ := filepath.Glob(filepath.Join(user.dir, "state", "purchases", "*", "*.request"))
	if made := padsMade(t, daemon); made.Total != 3 || len(left) > 0 {
		t.Errorf("%+v, with saved requests %q", made, left)
	}
}

func TestRealWorkArrivesUnchanged(t *testing.T) {
	t.Parallel()
	var picture, diff bytes.Buffer
	source, err := os.ReadFile(filepath.Join(testbin.Root(), "go.sum"))
	if err := errors.Join(err, png.Encode(&picture, image.NewRGBA(image.Rect(0, 0, 64, 64)))); err != nil {
		t.Fatal(err)
	}
	for diff.Len() < 250_000 {
		fmt.Fprintf(&diff, "+%s ünï\r\n", source[diff.Len()%1000:][:100])
	}
	files := map[string][]byte{
		"change.diff": diff.Bytes(), "picture.png": picture.Bytes(), "empty": {}, "naïve 名前.txt": []byte("\ufeffBOM"),
	}
	user := newHandoffUser(t, testdaemon.Start(t).URL)
	for name, data := range files {
		user.write(name, data)
	}
	user.run("receive", user.run("send", "--task", "t", "--to", "w", "."), "--out", "in")
	for name, data := range files {
		user.expectFile("in/"+name, data)
	}
}

// A daemon that advertises nothing, as the Python package's, gets only the base routes.
func TestHandoffOverTheBaseRoutes(t *testing.T) {
	t.Parallel()
	target, _ := url.Parse(testdaemon.Start(t).URL)
	routes := http.NewServeMux()
	routes.HandleFunc("GET /health", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"status":"ok"}`) })
	for _, route := range []string{"POST /v1/pads", "POST /v1/pads/{id}/{verb}", "GET /v1/pads/{id}/manifest",
		"GET /v1/pads/{id}/blocks"} {
		routes.Handle(route, httputil.NewSingleHostReverseProxy(target))
	}
	old := httptest.NewServer(routes)
	defer old.Close()
	user, data := newHandoffUser(t, old.URL), bytes.Repeat([]byte("plan\n"), 40_000)
	user.write("plan", data)
	link := user.run("send", "--task", "t", "--to", "w", "--encrypt", "plan")
	user.run("inspect", link)
	user.run("receive", user.run("tickets", "mint", link), "--out", "in")
	user.expectFile("in/plan", data)
	user.fails("cannot list or revoke", "tickets", "revoke", link)
}

func TestFiftyMiBPad(t *testing.T) {
	t.Parallel()
	user := newHandoffUser(t, testdaemon.Start(t, "LOCKER_MAX_PAD_BYTES=67108864").URL)
	data := make([]byte, 50<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	user.write("big", data)
	link, progress, err := user.try("send", "--task", "t", "--to", "w", "--encrypt", "big")
	if err != nil || !strings.Contains(progress, "MiB of 50.") {
		t.Fatalf("%v\n%s", err, progress)
	}
	user.run("receive", link, "--out", "in")
	user.expectFile("in/big", data)
	user.fails("LOCKER_MAX_PAD_BYTES", "send", "--task", "t", "--to", "w", "big", "in")
}

func TestMCPConfigParses(t *testing.T) {
	type server struct {
		Command string
		Args    []string
		Env     map[string]string
	}
	user := newHandoffUser(t, "https://pads.example/", "LOCKER_CREATE_TOKEN=secret-token")
	for host, key := range map[string]string{"claude-code": "mcpServers", "codex": "mcp_servers",
		"cursor": "mcpServers", "vscode": "servers"} {
		text, decode := user.run("mcp", "config", host, "--tools", "pads,files"), json.Unmarshal
		if host == "codex" {
			decode = toml.Unmarshal
		}
		var config map[string]map[string]server
		err := decode([]byte(text), &config)
		got := config[key]["padlock"]
		if err != nil || !strings.HasSuffix(got.Command, "lockermcp") || len(got.Args) != 2 ||
			got.Env["LOCKER_URL"] != "https://pads.example" || strings.Contains(text, "secret-token") {
			t.Errorf("%s: %v\n%s", host, err, text)
		}
	}
}

// lockerd keeps its store in the folder where it starts, so a restart elsewhere meets an empty one.
func TestJoiningAgainGoesBackToTheMembershipThatTheDaemonKnows(t *testing.T) {
	t.Parallel()
	daemon, home := testdaemon.Start(t), t.TempDir()
	padlock := func(args ...string) (string, error) {
		cmd := exec.Command(testbin.Path(t, "padlock"), args...)
		cmd.Dir, cmd.Env = home, []string{"HOME=" + home, "LOCKER_URL=" + daemon.URL, "PATH=" + os.Getenv("PATH")}
		output, err := cmd.CombinedOutput()
		return string(output), err
	}
	var joined []string
	for _, store := range []string{daemon.DBPath, filepath.Join(home, "elsewhere.db"), daemon.DBPath} {
		daemon.Stop()
		daemon.Restart("LOCKER_DB_PATH=" + store)
		if report, _ := padlock("doctor"); strings.Contains(report, "beside its old locker.db") != (joined != nil) {
			t.Errorf("on %s, the doctor says:\n%s", store, report)
		}
		output, err := padlock("join", "worker")
		if _, listErr := padlock("members"); err != nil || listErr != nil {
			t.Fatalf("on %s: %v, %v: %s", store, err, listErr, output)
		}
		joined = append(joined, output)
	}
	if joined[0] != joined[2] || joined[0] == joined[1] {
		t.Errorf("want the first key again at the end, and another in between: %q", joined)
	}
}
