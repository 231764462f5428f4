package install

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/padlock-kit/padlock/filelock/internal/jsonedit"
)

// Claude Code reads the shared settings only from the folder that it starts in, but
// the local ones from the top of the work tree. It runs a hook that is in both once.
const (
	sharedSettings = ".claude/settings.json"
	localSettings  = ".claude/settings.local.json"
)

// hookArguments end in "exit 2" because the host lets a call through on any other code, 127 included.
const hookArguments = " files hook || exit 2"

// editTools are the Claude Code tools for which the hook is called.
var editTools = []string{"Edit", "MultiEdit", "Write", "NotebookEdit"}

var claudeFormat = format{addClaudeHook, removeClaudeHook, 0o666}

type claudeSettings struct {
	Hooks           struct{ PreToolUse []hookGroup } `json:"hooks"`
	DisableAllHooks bool                             `json:"disableAllHooks"`
}

type hookGroup struct {
	Matcher string        `json:"matcher"`
	Hooks   []hookCommand `json:"hooks"`
}

type hookCommand struct {
	Type    string `json:"type"`
	Command string `json:"command"`
}

func (h hookCommand) isOurs() bool { return strings.HasSuffix(h.Command, hookArguments) }

func parseJSON(file []byte, into any) error {
	data := jsonedit.TrimBOM(file)
	if err := json.Unmarshal(data, into); err != nil {
		return fmt.Errorf("these are not valid settings; fix them and try again: %w", jsonedit.Explain(data, err))
	}
	return nil
}

func isBlank(file []byte) bool { return len(bytes.TrimSpace(jsonedit.TrimBOM(file))) == 0 }

func addClaudeHook(file []byte, c command) ([]byte, error) {
	group := hookGroup{strings.Join(editTools, "|"), []hookCommand{{"command", c.program + hookArguments}}}
	if isBlank(file) {
		file = slices.Concat(file, []byte("{}\n"))
	}
	var settings claudeSettings
	if err := parseJSON(file, &settings); err != nil {
		return nil, err
	}
	if settings.DisableAllHooks {
		return nil, errors.New(`it sets "disableAllHooks", so the hook would never run; remove that and try again`)
	}
	if slices.ContainsFunc(settings.Hooks.PreToolUse, func(g hookGroup) bool {
		return g.Matcher == group.Matcher && slices.ContainsFunc(g.Hooks, hookCommand.isOurs)
	}) {
		return file, nil
	}
	return addJSON(file, "/hooks/PreToolUse", "", group)
}

// addJSON adds a value to the array at a pointer or, given a name, to the object there.
// It makes that container, and those around it, if they do not exist.
func addJSON(file []byte, container jsontext.Pointer, name string, value any) ([]byte, error) {
	if _, _, _, found := jsonedit.Find(file, container); !found && container != "" {
		var wrapped any = map[string]any{name: value}
		if name == "" {
			wrapped = []any{value}
		}
		return addJSON(file, container.Parent(), container.LastToken(), wrapped)
	}
	text, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	return jsonedit.Append(file, container, name, text)
}

// removeJSON removes the value at a pointer, and each container that this leaves empty.
func removeJSON(file []byte, at jsontext.Pointer) []byte {
	file, emptied := jsonedit.Remove(file, at)
	switch {
	case !emptied:
		return file
	case at.Parent() == "":
		return nil
	}
	return removeJSON(file, at.Parent())
}

func removeClaudeHook(file []byte, _ command) ([]byte, error) {
	var settings claudeSettings
	if isBlank(file) {
		return file, nil
	}
	if err := parseJSON(file, &settings); err != nil {
		return nil, err
	}
	for i, group := range slices.Backward(settings.Hooks.PreToolUse) {
		if j := slices.IndexFunc(group.Hooks, hookCommand.isOurs); j >= 0 {
			at := fmt.Sprint("/hooks/PreToolUse/", i)
			if len(group.Hooks) > 1 {
				at += fmt.Sprint("/hooks/", j)
			}
			file = removeJSON(file, jsontext.Pointer(at))
		}
	}
	return file, nil
}
