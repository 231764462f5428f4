package install

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v3"

	"github.com/padlock-kit/padlock/filelock/internal/jsonedit"
)

// managerFiles are the settings of pre-commit and lefthook, at the top of a work tree.
var managerFiles = []string{
	".pre-commit-config.yaml", "lefthook.yml", ".lefthook.yml", "lefthook.yaml", ".lefthook.yaml",
	".config/lefthook.yml", "lefthook.toml", ".lefthook.toml", "lefthook.json", ".lefthook.json",
}

// lefthookStages include commit-msg because lefthook may run its pre-commit commands side by side.
// Git runs commit-msg after them all, and before the commit of a merge too.
var lefthookStages = []string{preCommit, "commit-msg"}

// name sorts last, which is the order in which lefthook runs commands.
func (c command) name() string {
	return strings.TrimSuffix("zz-padlock-"+strings.ReplaceAll(c.project, "/", "-"), "-")
}

func (c command) quotedCheck() string { return strconv.Quote(c.program + c.checkArguments()) }

// mark ends each line that is added to a YAML or TOML file, so that it can be taken out again.
func (c command) mark() string { return " # " + c.name() }

var preCommitFormat = linesFormat(func(file []byte, c command) ([]byte, error) {
	return insertYAML(file, c, []string{"repos"}, []string{
		"- repo: local", "  hooks:", "    - id: " + c.name(), "      name: padlock files check",
		"      entry: " + c.quotedCheck(), "      language: system", "      pass_filenames: false",
		"      always_run: true",
	})
})

var lefthookFormat = linesFormat(func(file []byte, c command) (_ []byte, err error) {
	for _, stage := range lefthookStages {
		file, err = insertYAML(file, c, []string{stage, "commands"},
			[]string{c.name() + ":", "  run: " + c.quotedCheck()})
		if err != nil {
			return nil, err
		}
	}
	return file, nil
})

var lefthookTOMLFormat = linesFormat(func(file []byte, c command) ([]byte, error) {
	lines := splitLines(file)
	for _, stage := range lefthookStages {
		table := []string{"[" + stage + ".commands." + c.name() + "]", "run = " + c.quotedCheck()}
		lines = append(lines, marked(file, c, "", table)...)
	}
	return []byte(strings.Join(lines, "")), nil
})

var lefthookJSONFormat = format{
	add: func(file []byte, c command) ([]byte, error) {
		err := parseJSON(file, new(map[string]any))
		for _, stage := range lefthookStages {
			commands := jsontext.Pointer("/" + stage + "/commands")
			if _, _, _, found := jsonedit.Find(file, commands.AppendToken(c.name())); !found && err == nil {
				file, err = addJSON(file, commands, c.name(), map[string]string{"run": c.program + c.checkArguments()})
			}
		}
		return file, err
	},
	remove: func(file []byte, c command) ([]byte, error) {
		for _, stage := range lefthookStages {
			file = removeJSON(file, jsontext.Pointer("/"+stage+"/commands").AppendToken(c.name()))
		}
		return file, nil
	},
}

// linesFormat is a format whose hook is a set of marked lines.
func linesFormat(add func([]byte, command) ([]byte, error)) format {
	remove := func(file []byte, c command) ([]byte, error) {
		lines := slices.DeleteFunc(slices.Collect(strings.Lines(string(file))), func(line string) bool {
			return strings.HasSuffix(strings.TrimSpace(line), c.mark())
		})
		return append([]byte{}, strings.Join(lines, "")...), nil
	}
	return format{remove: remove, perm: 0o666, add: func(file []byte, c command) ([]byte, error) {
		if without, _ := remove(file, c); !bytes.Equal(without, file) {
			return file, nil
		}
		added, err := add(file, c)
		if err != nil {
			return nil, fmt.Errorf("%w; correct that, or add the command %s to it yourself", err, c.quotedCheck())
		}
		return added, nil
	}}
}

// splitLines returns a file's lines, each with its line ending, the last one too.
func splitLines(file []byte) []string {
	if len(file) > 0 && !bytes.HasSuffix(file, []byte("\n")) {
		file = slices.Concat(file, jsonedit.InStyleOf(file, "\n"))
	}
	return slices.Collect(strings.Lines(string(file)))
}

func marked(file []byte, c command, margin string, lines []string) (out []string) {
	for _, line := range lines {
		out = append(out, string(jsonedit.InStyleOf(file, margin+line+c.mark()+"\n")))
	}
	return out
}

// insertYAML adds lines to the end of the list or mapping that keys lead to, and makes any of the keys
// that are missing. The parser gives only positions: encoding the file again would lose its layout.
func insertYAML(file []byte, c command, keys, added []string) ([]byte, error) {
	var document yaml.Node
	if err := yaml.Unmarshal(file, &document); err != nil {
		return nil, err
	}
	lines := splitLines(file)
	node, end, column := &yaml.Node{}, len(lines), 0
	if len(document.Content) > 0 {
		node = document.Content[0]
	}
	for len(node.Content) > 0 {
		column = node.Column - 1
		i := indexOfKey(node, keys)
		if i < 0 || node.Style == yaml.FlowStyle {
			break
		}
		if i+2 < len(node.Content) {
			end = node.Content[i+2].Line - 1
		}
		node, keys, column = node.Content[i+1], keys[1:], column+2
	}
	if node.Style == yaml.FlowStyle && len(node.Content) == 0 {
		lines[node.Line-1] = strings.NewReplacer(" []", "", " {}", "").Replace(lines[node.Line-1])
	}
	for end > 0 && isBlankOrComment(lines[end-1]) {
		end--
	}
	var block []string
	for _, key := range keys {
		block = append(block, marked(file, c, strings.Repeat(" ", column), []string{key + ":"})...)
		column += 2
	}
	block = append(block, marked(file, c, strings.Repeat(" ", column), added)...)
	out := []byte(strings.Join(slices.Insert(lines, end, block...), ""))
	if yaml.Unmarshal(out, new(map[string]any)) != nil {
		return nil, errors.New("its lists and mappings are not written one item to a line")
	}
	return out, nil
}

// indexOfKey returns where a mapping has the first of keys, or -1.
func indexOfKey(mapping *yaml.Node, keys []string) int {
	for i := 0; len(keys) > 0 && mapping.Kind == yaml.MappingNode && i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == keys[0] {
			return i
		}
	}
	return -1
}

func isBlankOrComment(line string) bool { return strings.TrimSpace(line) == "" || line[0] == '#' }
