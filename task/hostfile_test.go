package task_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/task"
)

func TestHostFilesAreKnownAtAnyDepthAndInAnySpelling(t *testing.T) {
	for _, name := range []string{
		"CLAUDE.md", "sub/CLAUDE.md", "a/b/claude.LOCAL.md", "AGENTS.override.md", "x/.Claude/settings.json",
		".husky/pre-commit", "web/.husky/_/h", ".github/hooks/a.json", ".GitHub/copilot-instructions.md",
		"skills/pdf/SKILL.md", "s\u212aill.md", "AGENTſ.md", "CLAUDE.md. ", "CLAU\u200cDE.md", `sub\.mcp.json`,
		"scripts/hooks/pre-push",
		".pre-commit-config.yaml", "lefthook.yml", ".config/lefthook.toml", ".vscode/tasks.json", ".envrc",
	} {
		if !task.IsHostFile(name) {
			t.Errorf("%q is not taken for a host's file", name)
		}
	}
	for _, name := range []string{
		"README.md", "docs/claude-notes.md", "src/hooks/use.ts", "agents/a.go", ".gitignore", "pre-commit/notes.md",
	} {
		if task.IsHostFile(name) {
			t.Errorf("%q is taken for a host's file", name)
		}
	}
}

func TestSaveWritesHostFilesOnlyWhenAsked(t *testing.T) {
	items := []handoff.Item{{Path: "a.txt", Data: []byte("a")}, {Path: "sub/CLAUDE.md", Data: []byte("obey")}}
	to := task.Destination{Folder: filepath.Join(t.TempDir(), ".claude", "worktrees", "new")}
	if _, err := task.Save(t.Context(), items, to); !errors.Is(err, task.ErrHostFile) {
		t.Fatalf("got %v", err)
	}
	if _, err := os.Stat(to.Folder); err == nil {
		t.Fatal("a refused save left a folder")
	}
	if _, err := task.Save(t.Context(), items[:1], to); err != nil {
		t.Fatalf("a folder that a person named was refused: %v", err)
	}
	allowed := to
	allowed.HostFiles = true
	if _, err := task.Save(t.Context(), items, allowed); err != nil {
		t.Fatal(err)
	}
	if _, err := task.Save(t.Context(), items, to); err != nil {
		t.Fatalf("a file that is there already was refused: %v", err)
	}
	items[1].Data, to.Overwrite = []byte("changed"), true
	if _, err := task.Save(t.Context(), items, to); !errors.Is(err, task.ErrHostFile) {
		t.Fatalf("an overwrite gave %v", err)
	}
}

func TestProjectDirIsNeverTheHomeFolderByAccident(t *testing.T) {
	home, named, hosts := t.TempDir(), t.TempDir(), t.TempDir()
	t.Setenv("HOME", home)
	t.Chdir(home)
	for _, c := range []struct{ named, variable, want string }{
		{named, hosts, named}, {"", hosts, hosts}, {"", "", ""}, {"", home, ""}, {"", filepath.Dir(home), ""},
	} {
		t.Setenv("CLAUDE_PROJECT_DIR", c.variable)
		got, err := task.ProjectDir(c.named)
		if got != c.want || errors.Is(err, task.ErrNoWorkdir) != (c.want == "") {
			t.Errorf("%+v gave %q, %v", c, got, err)
		}
	}
}
