package filelock

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/padlock-kit/padlock/internal/durable"
)

const claudeSettings = ".claude/settings.json"

type hookGroup struct {
	Matcher string        `json:"matcher"`
	Hooks   []hookCommand `json:"hooks"`
}

type hookCommand struct {
	Type    string `json:"type"`
	Command string `json:"command"`
}

func (p *Project) installClaudeHook(program string) (Installed, error) {
	result := Installed{Hook: "PreToolUse", Path: filepath.Join(p.dir, claudeSettings)}
	name, err := p.resolve(claudeSettings)
	if err != nil {
		return result, err
	}
	before, err := p.read(name)
	if err != nil && !isAbsent(err) {
		return result, err
	}
	after, err := addHook(before, program)
	if err != nil {
		return result, fmt.Errorf("%s is not valid settings, so nothing was installed; fix it and try again: %w",
			claudeSettings, err)
	}
	if result.Added = !bytes.Equal(after, before); !result.Added {
		return result, nil
	}
	records, err := p.Get(name)
	if err != nil {
		return result, err
	}
	if records[0].State != Unlocked {
		return result, fmt.Errorf("%w: %q is %s; unlock it first", ErrRefused, name, records[0].State)
	}
	if err := p.root.MkdirAll(path.Dir(name), 0o777); err != nil {
		return result, err
	}
	return result, durable.Replace(p.root, name, after, 0o666)
}

// addHook returns settings with the hook added, and every other byte as it was.
func addHook(file []byte, program string) ([]byte, error) {
	group := hookGroup{strings.Join(EditTools, "|"), []hookCommand{{"command", program + hookArguments}}}
	settings := bytes.TrimPrefix(file, []byte(utf8BOM))
	bom := file[:len(file)-len(settings)]
	if len(bytes.TrimSpace(settings)) == 0 {
		settings = []byte("{}\n")
	}
	var present struct {
		Hooks struct{ PreToolUse []hookGroup } `json:"hooks"`
	}
	if err := json.Unmarshal(settings, &present); err != nil {
		return nil, explainJSON(settings, err)
	}
	for _, g := range present.Hooks.PreToolUse {
		if g.Matcher == group.Matcher && slices.ContainsFunc(g.Hooks,
			func(h hookCommand) bool { return strings.HasSuffix(h.Command, hookArguments) }) {
			return file, nil
		}
	}
	member, err := json.Marshal(group)
	if err != nil {
		return nil, err
	}
	// Add to the innermost container that exists, wrapped in those that do not.
	for _, level := range []struct {
		container jsontext.Pointer
		key, wrap string
	}{
		{"/hooks/PreToolUse", "", "%s"},
		{"/hooks", `"PreToolUse": `, "[%s]"},
		{"", `"hooks": `, `{"PreToolUse":[%s]}`},
	} {
		if end, found := closingBracket(settings, level.container); found {
			out, err := insertMember(settings, end, strings.Count(string(level.container), "/")+1, level.key,
				fmt.Appendf(nil, level.wrap, member))
			return slices.Concat(bom, out), err
		}
	}
	return nil, errors.New("it is not a JSON object")
}

func closingBracket(document []byte, container jsontext.Pointer) (int, bool) {
	decoder := jsontext.NewDecoder(bytes.NewReader(document))
	for {
		token, err := decoder.ReadToken()
		if err != nil {
			return 0, false
		}
		if kind := token.Kind(); (kind == '}' || kind == ']') && decoder.StackPointer() == container {
			return int(decoder.InputOffset()) - 1, true
		}
	}
}

func insertMember(document []byte, end, depth int, key string, value jsontext.Value) ([]byte, error) {
	margin := strings.Repeat("  ", depth)
	if err := value.Indent(jsontext.WithIndentPrefix(margin), jsontext.WithIndent("  ")); err != nil {
		return nil, err
	}
	text := "\n" + margin + key + string(value)
	head := bytes.TrimRight(document[:end], " \t\r\n")
	if last := head[len(head)-1]; last != '{' && last != '[' {
		text = "," + text
	}
	if len(head) == end {
		text += "\n" + margin[2:]
	}
	if bytes.Contains(document, []byte("\r\n")) {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	out := slices.Concat(head, []byte(text), document[len(head):])
	if !jsontext.Value(out).IsValid() {
		return nil, errors.New(`"hooks" or "PreToolUse" is null; remove it`)
	}
	return out, nil
}
