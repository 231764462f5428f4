package mcp_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/internal/test/mcptest"
	"github.com/padlock-kit/padlock/internal/test/testdaemon"
	"github.com/padlock-kit/padlock/internal/test/testproxy"
	"github.com/padlock-kit/padlock/mcp"
)

func wireCall(id int, tool, arguments string) string {
	return wireRequest(id, "tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool, arguments))
}

func TestACancelledCallThatWaitsIsSkippedWithNoReply(t *testing.T) {
	t.Parallel()
	const stuckCalls = 64
	daemon, arrived := testdaemon.Start(t), make(chan struct{}, stuckCalls)
	proxy := testproxy.Start(t, daemon.URL,
		testproxy.On("/stuck/manifest", func(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
			arrived <- struct{}{}
			<-r.Context().Done()
		}))
	agent := padAgent(t, daemon.URL)
	created := agent.OK("locker_create", nil)

	in, host := io.Pipe()
	cancel := func(id int) {
		fmt.Fprintf(host, `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":%d}}`+"\n", id)
	}
	go func() {
		defer host.Close()
		for id := range stuckCalls {
			fmt.Fprintln(host, wireCall(id, "locker_manifest", `{"pad_id":"stuck"}`))
			<-arrived
		}
		fmt.Fprintln(host, wireCall(100, "locker_seal",
			fmt.Sprintf(`{"pad_id":%q,"write_key":%q}`, created.String("pad_id"), created.String("write_key"))))
		fmt.Fprintln(host, wireCall(101, "locker_create", "{}"))
		cancel(100)
		for id := range stuckCalls {
			cancel(id)
		}
	}()
	var out bytes.Buffer
	settings := mcp.Settings{Client: client.Config{URL: proxy.URL}}
	settings.Writer.StateDir = t.TempDir()
	if err := mcp.Serve(t.Context(), []string{"pads"}, settings, in, &out); err != nil {
		t.Fatal(err)
	}
	var reply wireReply
	if err := json.Unmarshal(out.Bytes(), &reply); err != nil || reply.ID != 101 || reply.Result.IsError {
		t.Errorf("only the call that was not cancelled should be answered: %.600s", &out)
	}
	agent.OK("locker_manifest", mcptest.Args{"pad_id": created.Get("pad_id")}).Expect(t, mcptest.Args{"state": "open"})
}

// This test is not parallel, because it counts the whole process's allocations.
func TestMillionsOfTinyValuesAreRefusedInBoundedMemory(t *testing.T) {
	list := "[" + strings.Repeat(`"",`, 1<<21) + `""]`
	for want, message := range map[string]string{
		"over 100000 items": wireCall(1, "locker_deposit", `{"envelope":`+padEnvelope+`,"artifacts":`+list+`}`),
		"envelope exceeds":  wireCall(1, "locker_deposit", `{"envelope":{"constraints":`+list+`}}`),
		"over 1 MiB":        wireRequest(1, "tools/list", `{"_meta":{"a":`+list+`}}`),
	} {
		var out bytes.Buffer
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		err := mcp.Serve(t.Context(), []string{"pads"}, mcp.Settings{}, strings.NewReader(message), &out)
		runtime.ReadMemStats(&after)
		times := int(after.TotalAlloc-before.TotalAlloc) / len(message)
		if err != nil || !strings.Contains(out.String(), want) || times > 30 {
			t.Errorf("%v after allocating %d times the message: %.300s", err, times, &out)
		}
	}
}
