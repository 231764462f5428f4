package mcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/internal/test/mcptest"
	"github.com/padlock-kit/padlock/internal/test/testdaemon"
	"github.com/padlock-kit/padlock/internal/test/testproxy"
	"github.com/padlock-kit/padlock/pad"
)

type wireReply struct {
	ID     int
	Error  struct{ Message string }
	Result struct {
		ProtocolVersion   string
		ServerInfo        struct{ Name string }
		Tools             []struct{ Name string }
		StructuredContent struct{ Seq int }
		IsError           bool
	}
}

// pipeThrough writes all the lines at once, closes the input and returns the replies by id.
func pipeThrough(t testing.TB, env []string, lines ...string) map[int]wireReply {
	t.Helper()
	cmd := mcptest.Command(t, mcptest.Options{Env: env})
	cmd.Stdin = strings.NewReader(strings.Join(lines, "\r\n"))
	output, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	replies := map[int]wireReply{}
	for line := range strings.Lines(string(output)) {
		var reply wireReply
		if err := json.Unmarshal([]byte(line), &reply); err != nil {
			t.Fatalf("%v in %.200s", err, line)
		}
		replies[reply.ID] = reply
	}
	return replies
}

func wireRequest(id int, method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`, id, method, params)
}

func wireHello(version string) string {
	return wireRequest(1, "initialize",
		`{"protocolVersion":"`+version+`","capabilities":{},"clientInfo":{"name":"test","version":"1"}}`)
}

func TestBothProtocolStylesAreServed(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"} {
		replies := pipeThrough(t, nil, "\ufeff"+wireHello(version), "",
			`{"jsonrpc":"2.0","method":"notifications/initialized"}`, wireRequest(2, "tools/list", "{}"))
		if hello := replies[1].Result; hello.ProtocolVersion != version || hello.ServerInfo.Name != "lockermcp" ||
			len(replies[2].Result.Tools) != 8 {
			t.Errorf("%s: %+v", version, replies)
		}
	}
	const stateless = `{"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28",` +
		`"io.modelcontextprotocol/clientCapabilities":{},` +
		`"io.modelcontextprotocol/clientInfo":{"name":"test","version":"1"}}}`
	if reply := pipeThrough(t, nil, wireRequest(1, "tools/list", stateless))[1]; len(reply.Result.Tools) != 8 {
		t.Errorf("%+v", reply)
	}
}

func TestPipelinedAppendsKeepTheirOrderAndOutliveTheInput(t *testing.T) {
	t.Parallel()
	url := testdaemon.Start(t).URL
	created := padAgent(t, url).OK("locker_create", mcptest.Args{"max_blocks": 100})
	lines := []string{wireHello("2025-06-18")}
	for seq := range 100 {
		lines = append(lines, wireRequest(100+seq, "tools/call",
			fmt.Sprintf(`{"name":"locker_append","arguments":{"pad_id":%q,"write_key":%q,"payload":%s}}`,
				created.String("pad_id"), created.String("write_key"), padEnvelope)))
	}
	replies := pipeThrough(t, []string{"LOCKER_URL=" + url}, lines...)
	for seq := range 100 {
		if reply, answered := replies[100+seq]; !answered || reply.Result.IsError ||
			reply.Result.StructuredContent.Seq != seq {
			t.Fatalf("append %d: %+v", seq, reply)
		}
	}
}

func TestAStuckCallBlocksNoOtherAndCanBeCancelled(t *testing.T) {
	t.Parallel()
	arrived, abandoned := make(chan struct{}), make(chan struct{})
	proxy := testproxy.Start(t, testdaemon.Start(t).URL,
		testproxy.On("/stuck/manifest", func(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
			close(arrived)
			<-r.Context().Done()
			close(abandoned)
		}))
	agent := padAgent(t, proxy.URL)
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		_, _ = agent.CallTool(ctx, &sdk.CallToolParams{
			Name: "locker_manifest", Arguments: mcptest.Args{"pad_id": "stuck"},
		})
	}()
	<-arrived
	agent.OK("locker_manifest", mcptest.Args{"pad_id": pad.DemoID})
	cancel()
	select {
	case <-abandoned:
	case <-time.After(client.DefaultTimeout / 2):
		t.Error("the request outlived its call")
	}
}

func TestABadMessageDoesNotEndTheSession(t *testing.T) {
	t.Parallel()
	replies := pipeThrough(t, nil, wireRequest(1, "tools/call", `{"name":"`+strings.Repeat("x", 33<<20)+`"}`),
		"not JSON", wireRequest(2, "tools/list", "{}"))
	if !strings.Contains(replies[1].Error.Message, "32 MiB") || replies[0].Error.Message == "" ||
		len(replies[2].Result.Tools) == 0 {
		t.Errorf("%+v", replies)
	}
}

const padEnvelope = `{"schema":"locker.handoff.v1","task_id":"t","from_agent":"planner","to_agent":"worker",` +
	`"constraints":[],"artifacts":[],"budget_usd":null}`

func padAgent(t *testing.T, url string) *mcptest.Session {
	t.Helper()
	return mcptest.Start(t, mcptest.Options{Env: []string{"LOCKER_URL=" + url}})
}
