package model

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const (
	openAIImageTokens = 50000
	// defaultChatOutput is lower than defaultOutput, because this API refuses a limit above the model's own.
	defaultChatOutput = 16384
)

var openAIOpaque = []string{"parameters", "schema", "outputschema", "arguments", "metadata", "clientmetadata",
	"logitbias", "env"}

var openAIResponses = dialect{
	opaque: openAIOpaque,
	inspect: func(c *call, parent string, o object) error {
		inspectOpenAI(c, parent, o)
		if parent != topLevel {
			return nil
		}
		c.noteBypassFields(o, "previous_response_id", "conversation", "prompt", "background")
		c.noteSurcharge(o, "context_management")
		return c.noteLimit(o, "max_output_tokens")
	},
	limit: func(request object, tokens int64) object { return request.with("max_output_tokens", number(tokens)) },
	meter: meterOpenAI,
}

var openAIChat = dialect{opaque: openAIOpaque, inspect: inspectChat, limit: limitChat, meter: meterOpenAI}

// inspectOpenAI holds the rules that both of OpenAI's APIs share.
func inspectOpenAI(c *call, parent string, o object) {
	kind := o.text("type")
	switch parent {
	case topLevel:
		c.noteSurcharge(o, "service_tier", "auto", "default", "flex")
		// These models search the web with no tool in the request.
		name := strings.ToLower(c.model)
		if strings.Contains(name, "search") || strings.HasSuffix(name, ":online") {
			c.noteBypass("the searching model", c.model)
		}
	case "tools":
		environment, _ := parseObject(o.get("environment"))
		switch {
		case kind == "function" || kind == "custom" || kind == "namespace":
		case kind == "local_shell" || kind == "apply_patch" || kind == "computer" || kind == "computer_use_preview",
			kind == "shell" && environment.text("type") == "local",
			kind == "tool_search" && o.text("execution") == "client":
			c.worst.input += toolTokens
		default:
			c.noteBypass("the tool", kind)
		}
	case "reasoning":
		c.noteSurcharge(o, "mode", "standard")
	case "input":
		if kind == "compaction_trigger" {
			c.noteSurcharge(o, "type")
		}
		if kind == "reasoning" && o.uses("id") && !o.uses("encrypted_content") {
			c.unsized = "reasoning that has no encrypted_content"
		}
		if kind == "item_reference" || kind == "" && o.uses("id") && !o.uses("role") {
			c.noteBypass("the stored item", o.text("id"))
		}
	}
	c.noteBypassFields(o, "file_id", "file_url", "video_url", "audio_url")
	if o.uses("file_data") || o.uses("input_audio") {
		c.unsized = attachment
	}
	link := "image_url"
	if parent == "imageurl" {
		link = "url"
	}
	switch {
	case o.get(link).Kind() != '"':
	case strings.HasPrefix(o.text(link), "data:image/"):
		c.noteImage(o.get(link), openAIImageTokens)
	default:
		c.noteBypass("the image at", o.text(link))
	}
}

func inspectChat(c *call, parent string, o object) error {
	inspectOpenAI(c, parent, o)
	if parent == "messages" {
		c.noteBypassFields(o, "audio")
	}
	if parent != topLevel {
		return nil
	}
	c.noteBypassFields(o, "web_search_options", "plugins")
	c.noteSurcharge(o, "n", "1")
	c.noteSurcharge(o, "audio")
	c.noteSurcharge(o, "prediction")
	err := cmp.Or(c.noteLimit(o, "max_tokens"), c.noteLimit(o, "max_completion_tokens"))
	c.worst.output = cmp.Or(c.worst.output, defaultChatOutput)
	return err
}

func limitChat(request object, tokens int64) object {
	// A stream reports its tokens only when it is asked to.
	if request.uses("stream") {
		options, _ := parseObject(request.get("stream_options"))
		request = request.with("stream_options", options.with("include_usage", jsontext.Value("true")).encode())
	}
	if request.uses("max_tokens") {
		request = request.with("max_tokens", number(tokens))
		if !request.uses("max_completion_tokens") {
			return request
		}
	}
	return request.with("max_completion_tokens", number(tokens))
}

func meterOpenAI(m *meter, event []byte) {
	type details struct {
		Read  int64 `json:"cached_tokens"`
		Write int64 `json:"cache_write_tokens"`
	}
	type counts struct {
		Input         int64   `json:"input_tokens"`
		Output        int64   `json:"output_tokens"`
		InputDetails  details `json:"input_tokens_details"`
		Prompt        int64   `json:"prompt_tokens"`
		Completion    int64   `json:"completion_tokens"`
		PromptDetails details `json:"prompt_tokens_details"`
	}
	var reply struct {
		Usage    *counts `json:"usage"`
		Response struct {
			Usage *counts `json:"usage"`
		} `json:"response"`
		Choices []struct {
			Delta        *struct{} `json:"delta"`
			FinishReason string    `json:"finish_reason"`
		} `json:"choices"`
	}
	if json.Unmarshal(event, &reply, lenient) != nil {
		return
	}
	seen := cmp.Or(reply.Usage, reply.Response.Usage)
	if seen == nil {
		return
	}
	// The input count includes the cached tokens, and the output count includes reasoning.
	cached := cmp.Or(seen.InputDetails, seen.PromptDetails)
	input := max(seen.Input, seen.Prompt) - cached.Read - cached.Write
	m.raise(usage{input, max(seen.Output, seen.Completion), cached.Read, cached.Write})
	// Some compatible servers put running totals in every chunk.
	running := len(reply.Choices) > 0 && reply.Choices[0].Delta != nil && reply.Choices[0].FinishReason == ""
	m.complete = !running && m.used != usage{}
}
