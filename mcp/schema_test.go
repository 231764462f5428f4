package mcp_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/padlock-kit/padlock/internal/test/mcptest"
	"github.com/padlock-kit/padlock/mcp"
)

// publishedSchema admits only the keywords that every model provider takes, so
// a union type, a combinator or the schema "true" fails to decode.
type publishedSchema struct {
	Type, Description string
	Enum, Required    []string
	Minimum, Maximum  *float64
	Default           json.RawMessage
	Items             *publishedSchema
	Properties        map[string]publishedSchema
}

func TestEverySchemaSuitsStrictHosts(t *testing.T) {
	t.Parallel()
	session := mcptest.Start(t, mcptest.Options{Args: []string{"--tools", strings.Join(mcp.ToolsetNames(), ",")}})
	listed, err := session.ListTools(t.Context(), nil)
	if err != nil || len(listed.Tools) == 0 {
		t.Fatalf("no tools: %v", err)
	}
	for _, tool := range listed.Tools {
		raw, _ := json.Marshal(tool.InputSchema)
		decoder := json.NewDecoder(strings.NewReader(string(raw)))
		decoder.DisallowUnknownFields()
		var schema publishedSchema
		if err := decoder.Decode(&schema); err != nil || schema.Type != "object" {
			t.Errorf("%s: %v in %s", tool.Name, err, raw)
		}
		if tool.Description == "" || len(tool.Description) > 1024 {
			t.Errorf("%s: a description needs 1 to 1024 bytes, and has %d", tool.Name, len(tool.Description))
		}
		lintSchema(t, tool.Name, schema)
		session.Fail(tool.Name, mcptest.Args{"no_such_argument": 1}).Expect(t,
			map[string]any{"error.kind": "invalid_arguments"})
	}
}

func lintSchema(t *testing.T, path string, schema publishedSchema) {
	t.Helper()
	if !slices.Contains([]string{"string", "integer", "number", "boolean", "array", "object"}, schema.Type) ||
		(schema.Type == "object") != (schema.Properties != nil) || (schema.Type == "array") != (schema.Items != nil) {
		t.Errorf("%s: type %q lacks its properties or items", path, schema.Type)
	}
	if schema.Items != nil {
		lintSchema(t, path+"[]", *schema.Items)
	}
	for name, property := range schema.Properties {
		if property.Description == "" {
			t.Errorf("%s.%s has no description", path, name)
		}
		lintSchema(t, path+"."+name, property)
	}
}
