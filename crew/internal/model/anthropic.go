package model

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
)

const (
	anthropicImageTokens = 8192
	leastThinking        = 1024 // the API refuses a smaller budget_tokens
)

var anthropicMessages = dialect{
	opaque:  []string{"input", "inputschema", "inputexamples", "schema"},
	inspect: inspectAnthropic,
	limit:   limitAnthropic,
	meter:   meterAnthropic,
}

func inspectAnthropic(c *call, parent string, o object) error {
	kind := o.text("type")
	switch parent {
	case topLevel:
		c.noteBypassFields(o, "mcp_servers", "container")
		c.noteSurcharge(o, "speed", "standard")
		c.noteSurcharge(o, "inference_geo", "global")
		c.noteSurcharge(o, "fallbacks")
		c.noteSurcharge(o, "compaction")
		return c.noteLimit(o, "max_tokens")
	case "thinking":
		if o.uses("budget_tokens") {
			c.leastOutput = leastThinking + leastOutput
		}
	case "edits":
		// Compaction samples the model a second time, outside max_tokens.
		if !strings.HasPrefix(kind, "clear_") {
			c.noteSurcharge(o, "type")
		}
	case "tools", "definition": // a message can add a tool, by its definition
		agentRuns := func(prefix string) bool { return strings.HasPrefix(kind, prefix) }
		switch {
		case kind == "" || kind == "custom":
		case slices.ContainsFunc([]string{"bash_2", "text_editor_2", "computer_", "memory_2"}, agentRuns):
			c.worst.input += toolTokens
		default:
			c.noteBypass("the tool", kind)
		}
	case "source":
		c.noteBypassFields(o, "url")
		switch {
		case kind == "text" || kind == "content":
		case kind != "base64":
			c.noteBypass("a source of type", kind)
		case strings.HasPrefix(o.text("media_type"), "image/"):
			c.noteImage(o.get("data"), anthropicImageTokens)
		default:
			c.unsized = attachment
		}
	}
	c.noteBypassFields(o, "file_id")
	return nil
}

func limitAnthropic(request object, tokens int64) object {
	// The API wants the tokens for thinking to be fewer than max_tokens.
	thinking, _ := parseObject(request.get("thinking"))
	asked, _ := thinking.count("budget_tokens")
	if asked >= tokens {
		thinking = thinking.with("budget_tokens", number(max(leastThinking, tokens/2)))
		request = request.with("thinking", thinking.encode())
	}
	return request.with("max_tokens", number(tokens))
}

func meterAnthropic(m *meter, event []byte) {
	type counts struct {
		Input      int64 `json:"input_tokens"`
		Output     int64 `json:"output_tokens"`
		CacheRead  int64 `json:"cache_read_input_tokens"`
		CacheWrite int64 `json:"cache_creation_input_tokens"`
	}
	var reply struct {
		Usage   *counts `json:"usage"`
		Message struct {
			Usage *counts `json:"usage"`
		} `json:"message"`
	}
	if json.Unmarshal(event, &reply, lenient) != nil {
		return
	}
	// A stream gives the input in message_start, and running totals in message_delta.
	for _, seen := range []*counts{reply.Message.Usage, reply.Usage} {
		if seen != nil {
			m.raise(usage{seen.Input, seen.Output, seen.CacheRead, seen.CacheWrite})
		}
	}
	m.complete = m.complete || reply.Usage != nil && m.used != usage{}
}
