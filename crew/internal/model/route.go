package model

import "strings"

// route is one of the few paths that the proxy passes on.
type route struct {
	dialect
	path  string
	model string // set where the path names the model
	free  bool   // whether the route only counts tokens
}

func findRoute(provider Provider, path string) (found route, ok bool) {
	switch {
	case provider == Anthropic && path == "/v1/messages":
		return route{dialect: anthropicMessages, path: path}, true
	case provider == Anthropic && path == "/v1/messages/count_tokens":
		return route{dialect: anthropicMessages, path: path, free: true}, true
	case provider == OpenAI && path == "/v1/responses":
		return route{dialect: openAIResponses, path: path}, true
	case provider == OpenAI && path == "/v1/chat/completions":
		return route{dialect: openAIChat, path: path}, true
	case provider != Gemini:
		return route{}, false
	}
	version, rest, _ := strings.Cut(path, "/models/")
	model, method, _ := strings.Cut(rest, ":")
	ok = (version == "/v1" || version == "/v1beta" || version == "/v1alpha") &&
		(method == "generateContent" || method == "streamGenerateContent" || method == "countTokens") &&
		model != "" && strings.Trim(model, "abcdefghijklmnopqrstuvwxyz0123456789.-_") == ""
	return route{geminiContent, path, model, method == "countTokens"}, ok
}
