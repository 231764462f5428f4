package mcp_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/padlock-kit/padlock/filelock"
	"github.com/padlock-kit/padlock/internal/mcptest"
)

func startFileTools(t *testing.T) (session *mcptest.Session, write func(name, content string)) {
	t.Parallel()
	dir := t.TempDir()
	return mcptest.Start(t, mcptest.Options{Args: []string{"--tools", "files", "--actor", "planner"}, Dir: dir}), func(name, content string) {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func TestFileToolsFromLockToFinal(t *testing.T) {
	s, write := startFileTools(t)
	file, refused := mcptest.Args{"filePath": "./a.py"}, map[string]any{"error.kind": "refused"}
	write("a.py", "x = 1\n")
	s.OK("getFileState", file).Expect(t, map[string]any{"": map[string]any{"filePath": "a.py", "state": "unlocked", "context": "", "id": "", "history": []string{}}})
	s.Fail("lockFile", mcptest.Args{"filePath": "a.py", "context": " "})
	s.OK("lockFile", mcptest.Args{"filePath": "a.py", "context": "holds x"}).Expect(t, map[string]any{"state": "locked-context", "history.0.actor": "planner"})

	write("a.py", "x = 2\n")
	s.OK("requestEdit", mcptest.Args{"filePath": "a.py", "intent": "raise x", "confidence": 79}).Expect(t, map[string]any{"granted": false})
	for _, tool := range []string{"updateFile", "finalizeFile", "unlockFile"} {
		s.Fail(tool, file).Expect(t, refused)
	}
	s.OK("requestEdit", mcptest.Args{"filePath": "a.py", "intent": "raise x", "confidence": "80"}).Expect(t, map[string]any{"granted": true})
	s.OK("updateFile", mcptest.Args{"filePath": "a.py", "context": "holds x", "state": "locked-context"}).Expect(t, map[string]any{"history.3.action": "accept"})

	s.OK("finalizeFile", file).Expect(t, map[string]any{"state": "locked"})
	s.Fail("unlockFile", file).Expect(t, refused)
	s.Fail("updateFile", mcptest.Args{"filePath": "a.py", "state": "locked-context"}).Expect(t, refused)
	s.Fail("lockFile", mcptest.Args{"filePath": "a.py", "context": "again"}).Expect(t, refused)

	write(filelock.StateFile, "{")
	s.Fail("getAllTrackedFiles", nil).Expect(t, map[string]any{"error.kind": "damaged"})
}

func TestFileToolsListInPages(t *testing.T) {
	s, write := startFileTools(t)
	s.OK("getAllTrackedFiles", nil).Expect(t, map[string]any{"total": 0, "entries": []string{}})
	for _, name := range []string{"b2", "a", "b1"} {
		write(name, "")
		s.OK("lockFile", mcptest.Args{"filePath": name, "context": "c"})
	}
	s.OK("unlockFile", mcptest.Args{"filePath": "a"})
	s.OK("getAllTrackedFiles", mcptest.Args{"limit": 2}).Expect(t, map[string]any{"total": 3, "nextOffset": 2, "entries.0.state": "unlocked", "entries.2": nil})
	s.OK("getAllTrackedFiles", mcptest.Args{"prefix": "b", "offset": 1}).Expect(t, map[string]any{"total": 2, "nextOffset": nil, "entries.0.filePath": "b2"})
}
