package guard

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/padlock-kit/padlock/filelock/internal/checkout"
	"github.com/padlock-kit/padlock/filelock/internal/record"
	"github.com/padlock-kit/padlock/internal/scope"
)

// editTools are the tools that write files, in lower case: Claude Code's, and then Copilot CLI's own names.
var editTools = []string{
	"edit", "multiedit", "write", "notebookedit", "create", "str_replace", "str_replace_editor",
	"insert", "apply_patch",
}

// lenient lets the new content of a file hold lone surrogates.
var lenient = jsontext.AllowInvalidUTF8(true)

// toolCall is a PreToolUse event. Copilot CLI spells its members in either way.
type toolCall struct {
	Cwd      string         `json:"cwd"`
	Tool     string         `json:"tool_name"`
	Input    jsontext.Value `json:"tool_input"`
	ToolName string         `json:"toolName"`
	ToolArgs jsontext.Value `json:"toolArgs"`
}

// Hook judges the PreToolUse event in input. sessionDir is the session's project; "" means the event's cwd.
func Hook(input io.Reader, sessionDir string) error {
	var call toolCall
	if err := json.UnmarshalRead(io.LimitReader(input, checkout.MaxFileBytes), &call, lenient); err != nil {
		return fmt.Errorf("standard input is not a PreToolUse event: %w", err)
	}
	tool, arguments := cmp.Or(call.Tool, call.ToolName), append(call.Input, call.ToolArgs...)
	if tool == "" {
		return errors.New("standard input is not a PreToolUse event: it has no tool_name")
	}
	paths, onlyReads := pathsIn(arguments)
	if !slices.Contains(editTools, strings.ToLower(tool)) || onlyReads {
		return nil
	}
	cwd, err := filepath.Abs(call.Cwd)
	if err != nil {
		return err
	}
	batch := NewBatch(cmp.Or(sessionDir, cwd))
	if len(paths) == 0 {
		// A call that is not understood may pass only where it is known that nothing is protected.
		protected, err := batch.protects(cmp.Or(sessionDir, cwd))
		if protected || err != nil || call.Cwd+sessionDir == "" {
			return errors.Join(fmt.Errorf("the %s call names no file", tool), err)
		}
	}
	var refusals []error
	for _, path := range paths {
		path = checkout.Folder{Dir: cwd}.Absolute(path)
		if err := batch.MayWrite(path); !errors.Is(err, record.ErrOutOfScope) || !isHostsNotes(path) {
			refusals = append(refusals, cmp.Or(err, batch.keepHookOn(path, arguments)))
		}
	}
	return errors.Join(refusals...)
}

// pathsIn returns the files that a call's arguments name. The arguments are an
// object, that object as a string, or a patch.
func pathsIn(arguments jsontext.Value) (paths []string, onlyReads bool) {
	var text string
	if json.Unmarshal(arguments, &text, lenient) == nil {
		if arguments = jsontext.Value(text); arguments.Kind() != '{' {
			return pathsInPatch(text), false
		}
	}
	var named struct {
		FilePath     string `json:"file_path"`
		NotebookPath string `json:"notebook_path"`
		Path         string `json:"path"`
		Command      string `json:"command"`
		Input        string `json:"input"`
		Patch        string `json:"patch"`
	}
	if json.Unmarshal(arguments, &named, lenient) != nil {
		return nil, false
	}
	paths = append(pathsInPatch(named.Command+"\n"+named.Input+"\n"+named.Patch),
		named.FilePath, named.NotebookPath, named.Path)
	return slices.DeleteFunc(paths, func(path string) bool { return path == "" }), named.Command == "view"
}

// pathsInPatch reads the headings of the apply_patch format.
func pathsInPatch(patch string) (paths []string) {
	for line := range strings.Lines(patch) {
		for _, heading := range []string{"*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:"} {
			if path, found := strings.CutPrefix(strings.TrimSpace(line), heading); found {
				paths = append(paths, strings.TrimSpace(path))
			}
		}
	}
	return paths
}

// isHostsNotes reports whether a path is one of Claude Code's plans or memories, which belong to no project.
func isHostsNotes(path string) bool {
	home, _ := os.UserHomeDir() // With no home folder, nothing matches.
	dir, dirErr := checkout.FollowLinks(cmp.Or(os.Getenv("CLAUDE_CONFIG_DIR"), filepath.Join(home, ".claude")))
	physical, err := checkout.FollowLinks(path)
	name, inside := checkout.Folder{Dir: dir}.Relative(physical)
	notes, _ := scope.New([]string{"plans", "projects/*/memory", "agent-memory", "todos", "tasks", "CLAUDE.md"})
	return dirErr == nil && err == nil && inside && notes.Allows(name)
}

// keepHookOn refuses an edit by which Claude Code would stop calling the hook. The local settings
// hold the hook for sessions in subfolders, and any settings file can turn all hooks off.
func (b *Batch) keepHookOn(path string, arguments []byte) error {
	physical, err := checkout.FollowLinks(path)
	endsIn := func(name string) bool {
		return slices.ContainsFunc([]string{filepath.Clean(path), physical}, func(spelling string) bool {
			return strings.HasSuffix(strings.ToLower(filepath.ToSlash(spelling)), "/.claude/"+name)
		})
	}
	disables := endsIn("settings.json") && bytes.Contains(arguments, []byte("disableAllHooks"))
	if err != nil || !endsIn("settings.local.json") && !disables {
		return err
	}
	if protected, err := b.protects(filepath.Dir(path)); err != nil || !protected {
		return err
	}
	return fmt.Errorf("%w: %q can turn off the hook that guards this project's locks and scope; "+
		"ask a person to make the change", record.ErrRefused, path)
}
