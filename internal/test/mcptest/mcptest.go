// Package mcptest drives the real lockermcp program with the official MCP SDK,
// which shares no code with the server.
package mcptest

import (
	"encoding/json"
	"os"
	"os/exec"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/padlock-kit/padlock/internal/test/testbin"
)

// Options say how to start lockermcp.
type Options struct {
	Args []string
	Env  []string // "NAME=value"
	Dir  string   // a fresh folder if empty
}

// Command returns lockermcp, not yet started, with a home of its own and none
// of the developer's Padlock settings.
func Command(t testing.TB, options Options) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(testbin.Path(t, "lockermcp"), options.Args...)
	cmd.Dir = options.Dir
	if cmd.Dir == "" {
		cmd.Dir = t.TempDir()
	}
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "LOCKER_") || strings.HasPrefix(entry, "PADLOCK_") ||
			strings.HasPrefix(entry, "XDG_") || strings.HasPrefix(entry, "CLAUDE_PROJECT_DIR=")
	})
	cmd.Env = slices.Concat(inherited, []string{"HOME=" + t.TempDir(), "GORACE=halt_on_error=1"}, options.Env)
	return cmd
}

// Session is a running lockermcp. It stops when the test ends.
type Session struct {
	*sdk.ClientSession
	t testing.TB
}

// Start runs lockermcp and connects to it.
func Start(t testing.TB, options Options) *Session {
	t.Helper()
	cmd := Command(t, options)
	cmd.Stderr = os.Stderr
	client := sdk.NewClient(&sdk.Implementation{Name: "mcptest", Version: "1"}, nil)
	session, err := client.Connect(t.Context(), &sdk.CommandTransport{Command: cmd}, nil)
	if err != nil {
		t.Fatalf("connect to lockermcp: %v", err)
	}
	t.Cleanup(func() { session.Close() })
	return &Session{session, t}
}

// Args are a tool's arguments.
type Args = map[string]any

// Result is a tool's answer.
type Result struct {
	IsError bool
	Text    string // the JSON that a model sees
	value   any
}

// Call runs a tool. It fails the test unless the answer is one JSON object,
// the same as text and as structured content.
func (s *Session) Call(tool string, arguments Args) Result {
	s.t.Helper()
	answer, err := s.CallTool(s.t.Context(), &sdk.CallToolParams{Name: tool, Arguments: arguments})
	if err != nil {
		s.t.Fatalf("%s: %v", tool, err)
	}
	result := Result{IsError: answer.IsError, Text: answer.Content[0].(*sdk.TextContent).Text}
	err = json.Unmarshal([]byte(result.Text), &result.value)
	if err != nil || result.Text[0] != '{' || !reflect.DeepEqual(result.value, answer.StructuredContent) {
		s.t.Fatalf("%s: the text is not the structured object:\n%.2000s\n%.2000v",
			tool, result.Text, answer.StructuredContent)
	}
	return result
}

// OK is [Session.Call] for a call that must succeed.
func (s *Session) OK(tool string, arguments Args) Result {
	s.t.Helper()
	result := s.Call(tool, arguments)
	if result.IsError {
		s.t.Fatalf("%s failed: %.2000s", tool, result.Text)
	}
	return result
}

// Fail is [Session.Call] for a call that must be flagged as an error.
func (s *Session) Fail(tool string, arguments Args) Result {
	s.t.Helper()
	result := s.Call(tool, arguments)
	if !result.IsError {
		s.t.Fatalf("%s should have failed: %.2000s", tool, result.Text)
	}
	return result
}

// Get returns the value at a path such as "blocks.1.seq", as encoding/json
// decodes it, or nil if there is none. The empty path is the whole object.
func (r Result) Get(path string) any {
	value := r.value
	for step := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '.' }) {
		object, _ := value.(map[string]any)
		list, _ := value.([]any)
		value = object[step]
		if index, err := strconv.Atoi(step); err == nil && index >= 0 && index < len(list) {
			value = list[index]
		}
	}
	return value
}

// String returns the string at a path, or "".
func (r Result) String(path string) string {
	text, _ := r.Get(path).(string)
	return text
}

// Expect reports each path that does not hold the wanted value, compared as JSON.
func (r Result) Expect(t testing.TB, wanted map[string]any) {
	t.Helper()
	for path, value := range wanted {
		got, _ := json.Marshal(r.Get(path))
		if want, _ := json.Marshal(value); string(got) != string(want) {
			t.Errorf("%s is %.300s, want %.300s\nin %.2000s", path, got, want, r.Text)
		}
	}
}
