package model

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/internal/test/testmodel"
)

type verdict int

const (
	passes     verdict = iota
	bypasses           // passes only with ProviderTools and no budget
	surcharged         // passes only with no budget
	malformed
)

// requests holds the fields of a request, which gets a model added.
var requests = []struct {
	want         verdict
	path, fields string
}{
	{passes, messagesPath, `"tools":[{"name":"web_fetch","input_schema":{"A":1,"a":{"source":{"type":"url"}}}}]`},
	{passes, messagesPath, `"tools":[{"type":"bash_20250124"}],"mcp_servers":[],"container":null`},
	{passes, messagesPath, `"messages":[{"content":[{"type":"tool_use","input":{"file_id":1,"Type":2}}]}]`},
	{passes, messagesPath, `"context_management":{"edits":[{"type":"clear_thinking_20251015"}]}`},
	{passes, responsesPath, `"tools":[{"type":"function"},{"type":"shell","environment":{"type":"local"}}]`},
	{passes, responsesPath, `"input":[{"role":"user","content":[{"image_url":"data:image/png;base64,AA"}]}]`},
	{passes, chatPath, `"n":1,"messages":[{"content":[{"image_url":{"url":"data:image/png;base64,AA"}}]}]`},
	{passes, geminiPath, `"tools":[{"function_declarations":[{"parameters":{"fileData":1}}]}]`},

	{bypasses, messagesPath, `"tools":[{"type":"web_search_20250305"}]`},
	{bypasses, messagesPath, `"TOOLS":[{"type":"not_invented_yet"}]`},
	{bypasses, messagesPath, `"tool\u017f":[{"type":"code_execution_20250825"}]`},
	{bypasses, messagesPath, `"mcp_servers":[{"url":"https://a.test"}]`},
	{bypasses, messagesPath, `"messages":[{"content":[{"tool":{"definition":{"type":"web_fetch_20250910"}}}]}]`},
	{bypasses, messagesPath + "/count_tokens", `"messages":[{"content":[{"content":[{"source":{"type":"url"}}]}]}]`},
	{bypasses, messagesPath, `"messages":[{"content":[{"type":"container_upload","file_id":"f"}]}]`},
	{bypasses, responsesPath, `"tools":[{"type":"namespace","tools":[{"type":"mcp"}]}]`},
	{bypasses, responsesPath, `"tools":[{"type":"shell"}]`},
	{bypasses, responsesPath, `"input":[{"type":"additional_tools","tools":[{"type":"web_search"}]}]`},
	{bypasses, responsesPath, `"input":[{"output":[{"image_url":"https://a.test"}]}]`},
	{bypasses, responsesPath, `"input":[{"content":[{"file_url":"https://a.test"}]}]`},
	{bypasses, responsesPath, `"input":[{"id":"msg_1"}]`},
	{bypasses, responsesPath, `"previous_response_id":"resp_1"`},
	{bypasses, chatPath, `"web_search_options":{}`},
	{bypasses, chatPath, `"messages":[{"content":[{"image_url":{"url":"https://a.test"}}]}]`},
	{bypasses, geminiPath, `"tools":{"url_context":{}}`},
	{bypasses, geminiPath, `"contents":[{"parts":[{"file_data":{"file_uri":"https://a.test"}}]}]`},

	{surcharged, messagesPath, `"speed":"fast"`},
	{surcharged, messagesPath, `"fallbacks":[{"model":"dearer"}]`},
	{surcharged, messagesPath, `"context_management":{"edits":[{"type":"compact_20260112"}]}`},
	{surcharged, responsesPath, `"service_tier":"priority"`},
	{surcharged, chatPath, `"n":8`},
	{surcharged, geminiPath, `"generationConfig":{"candidate_count":8}`},

	{malformed, messagesPath, `"max_tokens":1,"max_tokens":9999`},
	{malformed, messagesPath, `"max_tokens":1,"Max_Tokens":9999`},
	{malformed, messagesPath, `"mod\u0065l":"dearer"`},
	{malformed, messagesPath, `"max_tokens":-1`},
	{malformed, messagesPath, `"max_tokens":"9999"`},
	{malformed, messagesPath, `"max_tokens":1e30`},
	{malformed, messagesPath, `"a":1}{"b":2`},
	{malformed, messagesPath, `"a":` + strings.Repeat("[", 99) + strings.Repeat("]", 99)},
	{malformed, responsesPath, `"tools":[{"type":"tool_search","Execution":"client"}]`},
	{malformed, geminiPath, `"generationConfig":{},"generation_config":{}`},
}

func TestWhatARequestMayHold(t *testing.T) {
	model := answering(t, testmodel.Reply{Input: 1})
	strict, open := priced(t, "m=1,1"), priced(t, "m=1,1")
	open.ProviderTools = true
	for _, setup := range []struct {
		settings Settings
		limit    *float64
		also     []verdict
	}{
		{strict, new(9.0), nil},
		{open, new(9.0), nil},
		{strict, nil, []verdict{surcharged}},
		{open, nil, []verdict{surcharged, bypasses}},
	} {
		g := startGateway(t, setup.settings, model.Variables(), setup.limit)
		for _, c := range requests {
			before := len(model.Calls())
			status, seen := g.post(c.path, `{"model":"m",`+c.fields+`}`)
			want := c.want == passes || slices.Contains(setup.also, c.want)
			if (len(model.Calls()) > before) != want || (status == http.StatusOK) != want {
				t.Errorf("%s, allowing %v: %d %s", c.fields, setup.also, status, seen)
			}
		}
	}
}

func TestRequestOfCountlessPartsIsRefused(t *testing.T) {
	body := `{"model":"m","messages":[` + strings.Repeat("0,", maxValues) + `0]}`
	if _, err := anthropicMessages.parse([]byte(body), ""); err == nil || !strings.Contains(err.Error(), "parts") {
		t.Error(err)
	}
}

// FuzzRequest checks that a request whose limit was rewritten reads the same again, with that limit.
func FuzzRequest(f *testing.F) {
	for _, c := range requests {
		f.Add([]byte(`{"model":"m",` + c.fields + `}`))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, d := range []dialect{anthropicMessages, openAIResponses, openAIChat, geminiContent} {
			first, err := d.parse(body, "")
			if err != nil || len(first.request) > maxFields-2 {
				continue
			}
			limited := d.limit(first.request, 2000).encode()
			second, err := d.parse(limited, "")
			if err != nil || second.worst.output != 2000 || second.model != first.model || first.worst.input <= 0 ||
				first.bypass == "" && second.bypass != "" {
				t.Fatalf("%s became %s: %+v, %v", body, limited, second, err)
			}
		}
	})
}

func FuzzMeter(f *testing.F) {
	f.Add([]byte(`{"usage":{"input_tokens":-5,"output_tokens":9223372036854775807}}`))
	f.Add([]byte(`{"usageMetadata":{"promptTokenCount":1,"cachedContentTokenCount":7}}`))
	price := priced(f, "m=1000000,1000000").Prices[0]
	f.Fuzz(func(t *testing.T, event []byte) {
		for _, count := range []func(*meter, []byte){meterAnthropic, meterOpenAI, meterGemini} {
			var m meter
			count(&m, event)
			if price.cost(m.used) < 0 {
				t.Fatalf("%s earns money: %+v", event, m)
			}
		}
	})
}

func BenchmarkParse(b *testing.B) {
	turn := `{"role":"user","content":[{"type":"text","text":"` + strings.Repeat("word ", 400) + `"}]}`
	body := []byte(`{"model":"m","messages":[` + strings.Repeat(turn+",", 400) + turn + `]}`)
	b.SetBytes(int64(len(body)))
	b.ReportAllocs()
	for b.Loop() {
		_, err := anthropicMessages.parse(body, "")
		must(b, err)
	}
}
