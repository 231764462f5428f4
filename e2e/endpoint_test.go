package e2e

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/internal/test/testbin"
	"github.com/padlock-kit/padlock/pad"
)

const (
	demo     = "/v1/pads/" + pad.DemoID
	envelope = `{"schema":"locker.handoff.v1","task_id":"e2e","from_agent":"planner","to_agent":"worker",` +
		`"constraints":[],"artifacts":[],"budget_usd":null}`
)

// An endpoint is a published port of an edge.
type endpoint struct {
	url       string
	address   string
	tls       *tls.Config
	transport http.RoundTripper
}

func plainEndpoint(port string) endpoint {
	address := "127.0.0.1:" + port
	return endpoint{url: "http://" + address, address: address, transport: &http.Transport{}}
}

func tlsEndpoint(port string, config *tls.Config) endpoint {
	address := "127.0.0.1:" + port
	return endpoint{url: "https://" + config.ServerName + ":" + port, address: address, tls: config,
		transport: &http.Transport{
			TLSClientConfig: config.Clone(), ForceAttemptHTTP2: true,
			DialContext: func(context.Context, string, string) (net.Conn, error) { return net.Dial("tcp", address) },
		}}
}

type reply struct {
	status int
	proto  string
	header http.Header
	tls    *tls.ConnectionState
	body   string
}

// try sends target byte for byte. Each header is a line, such as "Host: example.test".
func (e endpoint) try(method, target, body string, headers ...string) (reply, error) {
	request, err := http.NewRequest(method, e.url, strings.NewReader(body))
	if err != nil {
		return reply{}, err
	}
	request.URL.Path = target
	if !strings.HasPrefix(target, "//") {
		request.URL.Opaque = target
	}
	for _, line := range headers {
		name, value, _ := strings.Cut(line, ": ")
		if name == "Host" {
			request.Host = value
		} else {
			request.Header.Add(name, value)
		}
	}
	response, err := e.transport.RoundTrip(request)
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return reply{response.StatusCode, response.Proto, response.Header, response.TLS, string(text)}, err
}

func (e endpoint) expect(t *testing.T, status int, method, target, body string, headers ...string) reply {
	t.Helper()
	got, err := e.try(method, target, body, headers...)
	if err != nil || got.status != status {
		t.Fatalf("%s %.100q: got %d %.300s, %v; want %d", method, target, got.status, got.body, err, status)
	}
	return got
}

func (e endpoint) status(target string) int {
	got, _ := e.try(http.MethodGet, target, "")
	return got.status
}

func (e endpoint) awaitHealth(t *testing.T) {
	t.Helper()
	eventually(t, e.url+"/health", func() bool { return e.status("/health") == http.StatusOK })
}

func (e endpoint) client(t *testing.T, createToken string) *client.Client {
	t.Helper()
	c, err := client.New(client.Config{URL: e.url, Transport: e.transport, CreateToken: createToken})
	must(t, err)
	return c
}

// probe runs padlock probe and checks its exit code.
func (e endpoint) probe(t *testing.T, wantExit int) string {
	t.Helper()
	cmd := exec.Command(testbin.Path(t, "padlock"), "probe", "--timeout=1m", e.url)
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != wantExit {
		t.Fatalf("padlock probe: %v; want exit %d\n%s", err, wantExit, output)
	}
	return string(output)
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %.300s", err, text)
	}
	return value
}

func bearer(secret string) string { return "Authorization: Bearer " + secret }

// blocksOf returns the envelope followed by payload, in as many blocks as it needs.
func blocksOf(payload []byte) []pad.Block {
	blocks := []pad.Block{{Payload: []byte(envelope)}}
	for len(payload) > 0 {
		size := min(len(payload), pad.MaxBlockBytes)
		blocks, payload = append(blocks, pad.Block{Payload: payload[:size], ContentType: "text/plain"}), payload[size:]
	}
	return blocks
}

func deposit(t *testing.T, c *client.Client, payload []byte) pad.Link {
	t.Helper()
	receipt, err := c.Deposit(t.Context(), blocksOf(payload), client.DepositOptions{})
	must(t, err)
	return receipt.Link
}

// verify reads a pad whose link holds the head that its writer computed.
func verify(t *testing.T, c *client.Client, link pad.Link) {
	t.Helper()
	_, err := c.ReadLink(t.Context(), link, nil)
	must(t, err)
}
