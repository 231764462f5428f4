package files_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/padlock-kit/padlock/filelock"
	"github.com/padlock-kit/padlock/internal/test/mcptest"
)

func startFileTools(t *testing.T) (session *mcptest.Session, write func(name, content string)) {
	t.Parallel()
	dir := t.TempDir()
	return mcptest.Start(t, mcptest.Options{Args: []string{"--tools", "files", "--actor", "planner"}, Dir: dir}),
		func(name, content string) {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
				t.Fatal(err)
			}
		}
}

func TestFileToolsFromLockToFinal(t *testing.T) {
	s, write := startFileTools(t)
	file, refused := mcptest.Args{"filePath": "./a.py"}, map[string]any{"error.kind": "refused"}
	write("a.py", "x = 1\n")
	s.OK("getFileState", file).Expect(t, map[string]any{
		"": map[string]any{"filePath": "a.py", "state": "unlocked", "context": "", "id": "", "history": []string{}},
	})
	s.Fail("lockFile", mcptest.Args{"filePath": "a.py", "context": " "})
	s.OK("lockFile", mcptest.Args{"filePath": "a.py", "context": "holds x"}).Expect(t, map[string]any{
		"state": "locked-context", "history.0.actor": "planner",
	})

	write("a.py", "x = 2\n")
	s.OK("requestEdit", mcptest.Args{"filePath": "a.py", "intent": "raise x", "confidence": 79}).Expect(t,
		map[string]any{"granted": false})
	for _, tool := range []string{"updateFile", "finalizeFile", "unlockFile"} {
		s.Fail(tool, file).Expect(t, refused)
	}
	s.OK("requestEdit", mcptest.Args{"filePath": "a.py", "intent": "raise x", "confidence": "80"}).Expect(t,
		map[string]any{"granted": true})
	s.OK("updateFile", mcptest.Args{"filePath": "a.py", "context": "holds x", "state": "locked-context"}).Expect(t,
		map[string]any{"history.3.action": "accept"})

	s.OK("finalizeFile", file).Expect(t, map[string]any{"state": "locked"})
	s.Fail("unlockFile", file).Expect(t, refused)
	s.Fail("updateFile", mcptest.Args{"filePath": "a.py", "state": "locked-context"}).Expect(t, refused)
	s.Fail("lockFile", mcptest.Args{"filePath": "a.py", "context": "again"}).Expect(t, refused)

	write(filelock.StateFile, "{")
	s.Fail("getAllTrackedFiles", nil).Expect(t, map[string]any{"error.kind": "damaged"})
}

// listFiles returns the paths in the text, which is a bare array, and the structured content.
func listFiles(t *testing.T, s *mcptest.Session, arguments mcptest.Args) (paths []string, page map[string]any) {
	t.Helper()
	answer, err := s.CallTool(t.Context(), &sdk.CallToolParams{Name: "getAllTrackedFiles", Arguments: arguments})
	if err != nil {
		t.Fatal(err)
	}
	var records []filelock.Record
	if err := json.Unmarshal([]byte(answer.Content[0].(*sdk.TextContent).Text), &records); err != nil ||
		records == nil {
		t.Fatalf("the text is not an array of records: %v", err)
	}
	for _, record := range records {
		paths = append(paths, record.FilePath)
	}
	page = answer.StructuredContent.(map[string]any)
	if entries := page["entries"].([]any); len(entries) != len(records) {
		t.Fatalf("%d entries, but %d records in the text", len(entries), len(records))
	}
	return paths, page
}

func TestFileToolsListAllOrAPage(t *testing.T) {
	s, write := startFileTools(t)
	if paths, page := listFiles(t, s, nil); len(paths) != 0 || page["total"] != 0.0 {
		t.Errorf("an empty project gave %q, %v", paths, page)
	}
	write("a", "")
	s.OK("lockFile", mcptest.Args{"filePath": "a", "context": "c"})
	entries := []string{`{"filePath": "a", "state": "unlocked", "id": "a"}`}
	for i := range 150 {
		entries = append(entries, fmt.Sprintf(`{"filePath": "b%03[1]d", "state": "locked", "id": "b%[1]d"}`, i))
	}
	write(filelock.StateFile, `{"entries": [`+strings.Join(entries, ",")+"]}")
	if paths, page := listFiles(t, s, nil); len(paths) != 151 || page["nextOffset"] != nil {
		t.Errorf("no arguments gave %d records, and nextOffset %v", len(paths), page["nextOffset"])
	}
	if paths, page := listFiles(t, s, mcptest.Args{"limit": 2}); !slices.Equal(paths, []string{"a", "b000"}) ||
		page["total"] != 151.0 || page["nextOffset"] != 2.0 {
		t.Errorf("a limit gave %q, %v", paths, page)
	}
	if paths, page := listFiles(t, s, mcptest.Args{"prefix": "b", "offset": 149}); !slices.Equal(paths,
		[]string{"b149"}) || page["total"] != 150.0 || page["nextOffset"] != nil {
		t.Errorf("a prefix and an offset gave %q, %v", paths, page)
	}
}
