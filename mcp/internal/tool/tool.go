// Package tool describes MCP tools: their parameters, how arguments are read, and the
// shape of results and failures. Each toolset is built from it.
package tool

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"

	mcpgo "github.com/mark3labs/mcp-go/mcp"
)

// Tool is one MCP tool.
type Tool struct {
	Name, Description string
	Params            []Param
	Run               Handler
	// Hints for the host. OpenWorld means that the tool reaches beyond this machine.
	ReadOnly, Destructive, Idempotent, OpenWorld bool
	// Ordered calls run one at a time, in the order in which they arrived.
	Ordered bool
	// MaxResultChars asks hosts that cut long results to allow this many characters.
	MaxResultChars int
	// TextMember, if set, names the member of a successful result that is its whole text content.
	TextMember string
	// Shows says that a successful result may have the member "image", an [Image].
	Shows bool
	// OnInvalid, if set, words the failure for arguments that do not fit Params.
	OnInvalid func(error) error
}

// Handler runs a tool on arguments that fit its parameters. See [Handle].
type Handler func(ctx context.Context, arguments json.RawMessage) (result json.RawMessage, err error)

// Handle adapts a typed function. A has a field, tagged with its JSON name, for
// each parameter: a pointer where absence matters, and a [json.RawMessage] for
// the caller's exact bytes. R must encode as a JSON object, and its fields keep
// their order, so put the verdict first. An error is reported as
// {"error": {"status": 0, "detail": …}} unless it comes from [Failure].
func Handle[A, R any](run func(context.Context, A) (R, error)) Handler {
	return func(ctx context.Context, raw json.RawMessage) (json.RawMessage, error) {
		var arguments A
		decoder := json.NewDecoder(bytes.NewReader(raw))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&arguments); err != nil {
			return nil, InvalidArguments(err)
		}
		result, err := run(ctx, arguments)
		if err != nil {
			return nil, err
		}
		return Encode(result)
	}
}

// Failure returns an error that is reported as body, a JSON object, with isError set.
func Failure[T any](body T) error {
	encoded, err := Encode(body)
	if err != nil {
		return err
	}
	return failure(encoded)
}

type failure json.RawMessage

func (f failure) Error() string { return string(f) }

// Encode returns compact JSON in which <, > and & stay as they are.
func Encode[T any](value T) (json.RawMessage, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSpace(out.Bytes()), err
}

// Definition returns the tool as tools/list publishes it.
func (t Tool) Definition() mcpgo.Tool {
	schema := Object("", "", t.Params...).schema()
	inputSchema, _ := Encode(schema) // a schema always encodes
	tool := mcpgo.NewToolWithRawSchema(t.Name, t.Description, inputSchema)
	tool.Annotations = mcpgo.ToolAnnotation{
		ReadOnlyHint: &t.ReadOnly, DestructiveHint: &t.Destructive, IdempotentHint: &t.Idempotent,
		OpenWorldHint: &t.OpenWorld,
	}
	if t.MaxResultChars > 0 {
		tool.Meta = mcpgo.NewMetaFromMap(map[string]any{"anthropic/maxResultSizeChars": t.MaxResultChars})
	}
	return tool
}

// Serve answers a call. It gives the same JSON as text and as structured content, because each
// host shows its model only one of them.
func (t Tool) Serve(ctx context.Context, request mcpgo.CallToolRequest) (*mcpgo.CallToolResult, error) {
	body, err := t.call(ctx, request.Params.RawArguments)
	if err != nil {
		var reported failure
		if !errors.As(err, &reported) {
			errors.As(Problem{Detail: err.Error()}.Err(), &reported)
		}
		body = json.RawMessage(reported)
	}
	if err == nil && t.Shows {
		if shown := withImage(body); shown != nil {
			return shown, nil
		}
	}
	text := body
	var members map[string]json.RawMessage
	if err == nil && t.TextMember != "" && json.Unmarshal(body, &members) == nil {
		text = members[t.TextMember]
	}
	return &mcpgo.CallToolResult{
		Content: []mcpgo.Content{mcpgo.NewTextContent(string(text))}, StructuredContent: body, IsError: err != nil,
	}, nil
}

// Image is a picture in a result. Data is in base64.
type Image struct {
	MIMEType string `json:"mime_type"`
	Data     string `json:"data"`
}

// withImage moves a result's image into content of its own, or returns nil if there is none. Such a
// result has no structured content, because some hosts would show that in place of the image.
func withImage(body json.RawMessage) *mcpgo.CallToolResult {
	var members map[string]json.RawMessage
	var image Image
	if json.Unmarshal(body, &members) != nil || json.Unmarshal(members["image"], &image) != nil {
		return nil
	}
	delete(members, "image")
	text, _ := Encode(members) // It has just been decoded.
	return mcpgo.NewToolResultImage(string(text), image.Data, image.MIMEType)
}

func (t Tool) call(ctx context.Context, raw json.RawMessage) (json.RawMessage, error) {
	arguments, err := normalizeArguments(t.Params, raw)
	switch {
	case err == nil:
		return t.Run(ctx, arguments)
	case t.OnInvalid != nil:
		return nil, t.OnInvalid(err)
	}
	return nil, InvalidArguments(err)
}
