package main_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/internal/test/testbin"
	"github.com/padlock-kit/padlock/internal/test/testdaemon"
	"github.com/padlock-kit/padlock/pad"
)

const envelope = `{"schema":"locker.handoff.v1","task_id":"t","from_agent":"a","to_agent":"b",` +
	`"constraints":[],"artifacts":[],"budget_usd":null}`

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func lockerd(t *testing.T, settings []string, args ...string) *exec.Cmd {
	cmd := exec.Command(testbin.Path(t, "lockerd"), args...)
	cmd.Dir, cmd.Env = t.TempDir(), append([]string{"LOCKER_PORT=0"}, settings...)
	return cmd
}

func expect(t *testing.T, cmd *exec.Cmd, code int, text string) string {
	t.Helper()
	output, _ := cmd.CombinedOutput() // the code is checked below
	if cmd.ProcessState.ExitCode() != code || !bytes.Contains(output, []byte(text)) {
		t.Fatalf("%v: want exit %d and %q, got %s:\n%s", cmd.Args[1:], code, text, cmd.ProcessState, output)
	}
	return string(output)
}

func call(t *testing.T, status int, method, url string, body []byte, headers ...string) []byte {
	t.Helper()
	request, err := http.NewRequest(method, url, bytes.NewReader(body))
	must(t, err)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	request.Close = true // the daemon is often restarted
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != status {
		t.Fatalf("%s %s: want %d, got %s %.200s %v", method, url, status, response.Status, reply, err)
	}
	return reply
}

func deposit(t *testing.T, d *testdaemon.Daemon, payload string, headers ...string) (made pad.Created) {
	t.Helper()
	blocks := []pad.Block{{Payload: []byte(envelope)}}
	for part := range slices.Chunk([]byte(payload), pad.MaxBlockBytes) {
		blocks = append(blocks, pad.Block{Payload: part})
	}
	pad.Stamp(blocks)
	archive := pad.EncodeArchive(pad.DepositRequest{BlockCount: len(blocks)}, blocks)
	must(t, json.Unmarshal(call(t, 201, "POST", d.URL+"/v1/deposits", archive, headers...), &made))
	return made
}

func export(t *testing.T, status int, d *testdaemon.Daemon, p pad.Created) []byte {
	t.Helper()
	return call(t, status, "GET", d.URL+"/v1/pads/"+p.PadID+"/export?ticket="+p.ReadTicket, nil)
}

func TestBadSettingsStopStartUpByName(t *testing.T) {
	for _, setting := range []string{
		"LOCKER_PORT=x", "LOCKER_PORT=70000", "LOCKER_MODE=free", "LOCKER_READ_ONLY=maybe",
		"LOCKER_READ_LEASE_SECONDS=-1",
		"LOCKER_MAX_PAD_BYTES=268435457", "LOCKER_STORE_QUOTA_BYTES=0", "LOCKER_TRUSTED_PROXIES=edge",
		"LOCKER_LOG_LEVEL=loud", "LOCKER_MAX_DEPOSIT_BYTES=1GiB", "LOCKER_MAX_PAD_BYTES=0", "LOCKER_RETENTION=90",
		"LOCKER_METRICS_ADDR=nowhere", "LOCKER_DB_PATH=no/such/folder.db",
		"LOCKER_DATABASE_URL=mysql://u:hunter2@127.0.0.1/x",
		"REQUIRED_USDC_UNITS=0", "PAYMENT_PROOF=none", "PADLOCK_DOMAIN=pads.example",
	} {
		name, _, _ := strings.Cut(setting, "=")
		if strings.Contains(expect(t, lockerd(t, []string{setting}), 2, name), "hunter2") {
			t.Errorf("%s shows its password", name)
		}
	}
	expect(t, lockerd(t, []string{"LOCKER_MODE= X402 ", "BASE_RPC_URL=http://127.0.0.1:1"}), 2,
		"PAYMENT_WALLET_ADDRESS")
}

func TestSettingsAreReadAsPeopleWriteThem(t *testing.T) {
	d := testdaemon.Start(t, "LOCKER_READ_LEASE_SECONDS=0600", "LOCKER_MAX_PAD_BYTES=64MiB", "LOCKER_RETENTION=7d",
		"LOCKER_MAX_DEPOSIT_BYTES=1 MB")
	var health pad.Health
	must(t, json.Unmarshal(call(t, 200, "GET", d.URL+"/health", nil), &health))
	if health.Limits.MaxPadBytes != 64<<20 || health.Limits.MaxDepositBytes != 1e6 {
		t.Errorf("got %+v", health.Limits)
	}
	p := deposit(t, d, "x")
	manifest, _, err := pad.ParseArchive[pad.Manifest](export(t, 200, d, p))
	must(t, err)
	var list pad.TicketList
	must(t, json.Unmarshal(
		call(t, 200, "GET", d.URL+"/v1/pads/"+p.PadID+"/tickets", nil, "Authorization: Bearer "+p.WriteKey), &list))
	lease, life := *list.Tickets[0].LeaseExpiresAt-manifest.CreatedAt, manifest.DeleteAt-manifest.CreatedAt
	if lease < 600 || life != 7*24*3600 {
		t.Errorf("the lease lasts %d s and the pad %d s", lease, life)
	}
}

func TestADaemonNamesItsStoreAndMakesNoneIfItCannotListen(t *testing.T) {
	d := testdaemon.Start(t)
	if !strings.Contains(d.Log(), d.DBPath) {
		t.Errorf("the log does not name the store: %s", d.Log())
	}
	folder := t.TempDir()
	port := d.URL[strings.LastIndex(d.URL, ":")+1:]
	expect(t, d.Command("--port", port, "--db-path", filepath.Join(folder, "second.db")), 2, "address already in use")
	if left, err := os.ReadDir(folder); err != nil || len(left) > 0 {
		t.Errorf("the failed start left %v, %v", left, err)
	}
}

func TestOneDaemonOwnsAPrivateFileWithNoSecretInIt(t *testing.T) {
	d := testdaemon.Start(t, "LOCKER_LOG_LEVEL=debug")
	key := pad.NewSecret()
	p := deposit(t, d, "x", "Idempotency-Key: "+key)
	export(t, 200, d, p)
	link := filepath.Join(t.TempDir(), "link.db")
	must(t, os.Symlink(d.DBPath, link))
	expect(t, d.Command("--port=0", "--db-path", link), 2, "in use by another lockerd")
	expect(t, d.Command("health"), 0, "ok")

	files, err := filepath.Glob(d.DBPath + "*")
	must(t, err)
	kept := d.Log()
	for _, file := range files {
		if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
			t.Errorf("%s: %v, %v", file, info.Mode(), err)
		}
		kept += string(readFile(t, file))
	}
	if strings.Contains(kept, key) || strings.Contains(kept, p.WriteKey) || strings.Contains(kept, p.ReadTicket) {
		t.Error("a secret is in the store or the log")
	}
	d.Stop()
	expect(t, d.Command("health"), 1, "no daemon answers")
}

func TestStopAnswersWhatItAccepted(t *testing.T) {
	d := testdaemon.Start(t)
	address := strings.TrimPrefix(d.URL, "http://")
	conn, err := net.Dial("tcp", address)
	must(t, err)
	defer conn.Close()
	replies := bufio.NewReader(conn)
	expectStatus := func(status int) {
		reply, err := http.ReadResponse(replies, nil)
		must(t, err)
		if reply.Body.Close(); reply.StatusCode != status {
			t.Fatalf("got %s, want %d", reply.Status, status)
		}
	}
	fmt.Fprint(conn, "POST /v1/pads HTTP/1.1\r\nHost: x\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n")
	expectStatus(100)
	stopped := make(chan struct{})
	go func() { d.Stop(); close(stopped) }()
	for probe, err := net.Dial("tcp", address); err == nil; probe, err = net.Dial("tcp", address) {
		probe.Close()
	}
	fmt.Fprint(conn, "{}")
	expectStatus(201)
	<-stopped
	expect(t, d.Command("check"), 0, "checked 2 pads")
}

func TestMetricsHaveAListenerOfTheirOwn(t *testing.T) {
	d := testdaemon.Start(t, "LOCKER_METRICS_ADDR=127.0.0.1:0")
	call(t, 404, "GET", d.URL+"/metrics", nil)
	metrics := string(call(t, 200, "GET",
		regexp.MustCompile(`"metrics":"([^"]+)"`).FindStringSubmatch(d.Log())[1], nil))
	for _, line := range []string{"padlock_store_writable 1", "padlock_pads_sealed 1",
		`padlock_turned_away_total{reason="overloaded"} 0`,
		`padlock_requests_total{route="unknown",status="404"} 1`} {
		if !strings.Contains(metrics, line+"\n") {
			t.Errorf("no %q in:\n%s", line, metrics)
		}
	}
}
