package filelock

import (
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// EditTools are the Claude Code tools that [Hook] guards.
var EditTools = []string{"Edit", "MultiEdit", "Write", "NotebookEdit"}

type toolCall struct {
	Cwd   string         `json:"cwd"`
	Tool  string         `json:"tool_name"`
	Input jsontext.Value `json:"tool_input"`
}

type editInput struct {
	FilePath     string `json:"file_path"`
	NotebookPath string `json:"notebook_path"`
}

// Hook judges the Claude Code PreToolUse event in input. The call must be blocked
// on any error. sessionDir is the session's project; "" means the event's cwd.
func Hook(input io.Reader, sessionDir string) error {
	lenient := jsontext.AllowInvalidUTF8(true) // the new content may hold lone surrogates
	var call toolCall
	if err := json.UnmarshalRead(io.LimitReader(input, MaxFileBytes), &call, lenient); err != nil {
		return fmt.Errorf("standard input is not a PreToolUse event: %w", err)
	}
	if call.Tool == "" {
		return errors.New("standard input is not a PreToolUse event: it has no tool_name")
	}
	if !slices.Contains(EditTools, call.Tool) {
		return nil
	}
	var edit editInput
	if err := json.Unmarshal(call.Input, &edit, lenient); err != nil || edit == (editInput{}) {
		return errors.Join(fmt.Errorf("the %s call names no file", call.Tool), err)
	}
	cwd, err := filepath.Abs(call.Cwd)
	if err != nil {
		return err
	}
	if sessionDir == "" {
		sessionDir = cwd
	}
	for _, path := range []string{edit.FilePath, edit.NotebookPath} {
		if path != "" && !filepath.IsAbs(path) {
			path = cwd + string(filepath.Separator) + path
		}
		if path != "" {
			err = errors.Join(err, Guard(sessionDir, path))
		}
	}
	return err
}
