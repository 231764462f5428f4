package testmodel

import "encoding/json"

type object = map[string]any

// apis holds each API by the last word of its path. render returns a reply both whole and as a stream's events.
var apis = map[string]struct {
	keyHeader, keyPrefix string
	render               func(r Reply, model, id string) (whole object, events []object)
}{
	"messages":              {"X-Api-Key", "", messages},
	"count_tokens":          {"X-Api-Key", "", count},
	"responses":             {"Authorization", "Bearer ", responses},
	"completions":           {"Authorization", "Bearer ", chat},
	"generateContent":       {"X-Goog-Api-Key", "", gemini},
	"streamGenerateContent": {"X-Goog-Api-Key", "", gemini},
	"countTokens":           {"X-Goog-Api-Key", "", count},
}

func count(r Reply, _, _ string) (object, []object) {
	return object{"input_tokens": r.Input, "totalTokens": r.Input}, nil
}

func messages(r Reply, model, id string) (object, []object) {
	stop := "end_turn"
	block, start := object{"type": "text", "text": r.Text}, object{"type": "text", "text": ""}
	delta := object{"type": "text_delta", "text": r.Text}
	if r.Tool != "" {
		input, _ := json.Marshal(r.ToolInput)
		stop = "tool_use"
		block = object{"type": "tool_use", "id": "toolu_" + id, "name": r.Tool, "input": r.ToolInput}
		start = object{"type": "tool_use", "id": "toolu_" + id, "name": r.Tool, "input": object{}}
		delta = object{"type": "input_json_delta", "partial_json": string(input)}
	}
	message := func(content []object, stop any, output int) object {
		return object{"type": "message", "id": "msg_" + id, "role": "assistant", "model": model, "content": content,
			"stop_reason": stop, "usage": object{"input_tokens": r.Input, "output_tokens": output,
				"cache_read_input_tokens": r.CacheRead, "cache_creation_input_tokens": r.CacheWrite}}
	}
	return message([]object{block}, stop, r.Output), []object{
		{"type": "message_start", "message": message([]object{}, nil, min(1, r.Output))},
		{"type": "content_block_start", "index": 0, "content_block": start},
		{"type": "content_block_delta", "index": 0, "delta": delta},
		{"type": "content_block_stop", "index": 0},
		{"type": "message_delta", "delta": object{"stop_reason": stop}, "usage": object{"output_tokens": r.Output}},
		{"type": "message_stop"},
	}
}

func openAIUsage(r Reply, input, output string) object {
	return object{input: r.Input + r.CacheRead + r.CacheWrite, output: r.Output,
		input + "_details": object{"cached_tokens": r.CacheRead, "cache_write_tokens": r.CacheWrite}}
}

func responses(r Reply, model, id string) (object, []object) {
	item := object{"type": "message", "role": "assistant", "content": []object{{"type": "output_text", "text": r.Text}}}
	whole := object{"object": "response", "id": "resp_" + id, "model": model, "status": "completed",
		"output": []object{item}, "usage": openAIUsage(r, "input_tokens", "output_tokens")}
	return whole, []object{
		{"type": "response.created", "response": object{"id": "resp_" + id, "status": "in_progress", "usage": nil}},
		{"type": "response.output_text.delta", "delta": r.Text},
		{"type": "response.output_item.done", "item": item},
		{"type": "response.completed", "response": whole},
	}
}

func chat(r Reply, model, id string) (object, []object) {
	message := object{"role": "assistant", "content": r.Text}
	usage := openAIUsage(r, "prompt_tokens", "completion_tokens")
	whole := object{"id": id, "model": model, "usage": usage,
		"choices": []object{{"message": message, "finish_reason": "stop"}}}
	return whole, []object{
		{"id": id, "choices": []object{{"delta": message, "finish_reason": "stop"}}, "usage": nil},
		{"id": id, "choices": []object{}, "usage": usage},
	}
}

func gemini(r Reply, _, _ string) (object, []object) {
	prompt, thoughts := r.Input+r.CacheRead, r.Output/2
	content := func(text string) object { return object{"role": "model", "parts": []object{{"text": text}}} }
	last := func(text string) object {
		return object{"candidates": []object{{"content": content(text), "finishReason": "STOP"}},
			"usageMetadata": object{"promptTokenCount": prompt, "cachedContentTokenCount": r.CacheRead,
				"candidatesTokenCount": r.Output - thoughts, "thoughtsTokenCount": thoughts}}
	}
	return last(r.Text), []object{
		{"candidates": []object{{"content": content(r.Text)}}, "usageMetadata": object{"promptTokenCount": prompt}},
		last(""),
	}
}
