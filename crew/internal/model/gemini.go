package model

import (
	"strings"

	"github.com/go-json-experiment/json"
)

const geminiImageTokens = 50000

var geminiContent = dialect{
	opaque: []string{"args", "response", "parameters", "parametersjsonschema", "responseschema", "responsejsonschema",
		"schema", "labels", "partmetadata"},
	inspect: inspectGemini,
	limit: func(request object, tokens int64) object {
		config, _ := parseObject(request.get("generationConfig"))
		return request.with("generationConfig", config.with("maxOutputTokens", number(tokens)).encode())
	},
	meter: meterGemini,
}

func inspectGemini(c *call, parent string, o object) error {
	c.noteBypassFields(o, "fileData", "fileUri", "cachedContent", "generationOutputConfig")
	switch parent {
	case topLevel:
		c.noteSurcharge(o, "serviceTier", "unspecified", "standard", "flex")
		if o.uses("continuationToken") {
			c.unsized = "a continuation"
		}
		if named := o.text("model"); named != "" && strings.TrimPrefix(named, "models/") != c.model {
			c.noteSurcharge(o, "model")
		}
	case "tools":
		for _, f := range o {
			if f.folded != "functiondeclarations" && f.value.Kind() != 'n' {
				c.noteBypass("the tool", f.name)
			}
		}
	case "generationconfig":
		c.noteSurcharge(o, "candidateCount", "1")
		return c.noteLimit(o, "maxOutputTokens")
	case "inlinedata":
		if strings.HasPrefix(o.text("mimeType"), "image/") {
			c.noteImage(o.get("data"), geminiImageTokens)
		} else {
			c.unsized = attachment
		}
	}
	return nil
}

func meterGemini(m *meter, event []byte) {
	var reply struct {
		Usage struct {
			Prompt   int64 `json:"promptTokenCount"`
			Cached   int64 `json:"cachedContentTokenCount"`
			ToolUse  int64 `json:"toolUsePromptTokenCount"`
			Answer   int64 `json:"candidatesTokenCount"`
			Thoughts int64 `json:"thoughtsTokenCount"`
		} `json:"usageMetadata"`
		Candidates []struct {
			FinishReason string `json:"finishReason"`
		} `json:"candidates"`
		Feedback struct {
			BlockReason string `json:"blockReason"`
		} `json:"promptFeedback"`
	}
	if json.Unmarshal(event, &reply, lenient) != nil || reply.Usage.Prompt == 0 {
		return
	}
	// Each chunk has running totals, and only the last may say how much of the prompt was cached.
	seen := reply.Usage
	m.used.input = 0
	m.raise(usage{input: seen.Prompt - seen.Cached + seen.ToolUse, output: seen.Answer + seen.Thoughts,
		cacheRead: seen.Cached})
	finished := len(reply.Candidates) > 0 && reply.Candidates[0].FinishReason != ""
	m.complete = m.complete || finished || reply.Feedback.BlockReason != ""
}
