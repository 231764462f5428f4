package filelock

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/padlock-kit/padlock/internal/durable"
	"github.com/padlock-kit/padlock/internal/shell"
)

const (
	preCommit     = "pre-commit"
	movedHook     = "pre-commit.before-padlock"
	hookArguments = " files hook || exit 2" // the host lets a call through on any other code, 127 included
)

// Installed says what [Project.Install] did about one hook.
type Installed struct {
	Hook  string `json:"hook"`
	Path  string `json:"path"`
	Added bool   `json:"added"` // false if it was already there
}

// Install adds the Claude Code hook and git's pre-commit hook, and keeps the
// hooks that are there. program is how a shell finds padlock.
func (p *Project) Install(ctx context.Context, program string) ([]Installed, error) {
	program = shell.Quote(filepath.ToSlash(program))
	hooks, check, err := p.planGitHook(ctx, program)
	if err != nil {
		return nil, err
	}
	claude, err := p.installClaudeHook(program)
	if err != nil {
		return nil, err
	}
	added, err := installPreCommit(hooks, check)
	if err != nil {
		return nil, fmt.Errorf("add the pre-commit hook in %s: %w", hooks, err)
	}
	return []Installed{claude, {Hook: preCommit, Path: filepath.Join(hooks, preCommit), Added: added}}, nil
}

// planGitHook returns the repository's hooks folder and the check's arguments.
func (p *Project) planGitHook(ctx context.Context, program string) (hooks string, check shellCommand, err error) {
	repo := p.git()
	repo.UserHooks = true
	out, err := repo.Line(ctx, "rev-parse", "--path-format=absolute",
		"--git-path", "hooks", "--git-common-dir", "--show-toplevel", "--show-prefix")
	lines := strings.Split(out, "\n")
	if err != nil || len(lines) != 4 {
		return "", check, errors.Join(fmt.Errorf("found no git work tree at %s; run 'git init' first", p.dir), err)
	}
	hooks, check = lines[0], shellCommand{program, " files check --staged"}
	if prefix := lines[3]; prefix != "" {
		check.arguments += " --project " + shell.Quote(prefix)
	}
	check.arguments += " || exit $?\n"
	if !slices.ContainsFunc(lines[1:3], func(dir string) bool { return strings.HasPrefix(hooks+"/", dir+"/") }) {
		err = fmt.Errorf("git's hooks are in %s, which other repositories may share, so nothing was installed; "+
			"run 'git config core.hooksPath .git/hooks' and try again", hooks)
	}
	return hooks, check, err
}

type shellCommand struct{ program, arguments string }

// installPreCommit adds a line at the top of a shell script, where no exit or
// exec can skip it and the script keeps its name. Any other hook is moved aside
// and called.
func installPreCommit(dir string, check shellCommand) (bool, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return false, err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return false, err
	}
	defer root.Close()
	line := check.program + check.arguments
	info, err := root.Lstat(preCommit)
	if isAbsent(err) {
		return true, durable.Replace(root, preCommit, []byte("#!/bin/sh\n"+line), 0o777)
	}
	script, readErr := os.ReadFile(filepath.Join(dir, preCommit))
	if err = errors.Join(err, readErr); err != nil {
		return false, err
	}
	runs := info.Mode()&0o100 != 0 || filepath.Separator != '/'
	if runs && hasCommand(script, check.arguments) {
		return false, nil
	}
	if shebang, rest, _ := bytes.Cut(script, []byte("\n")); runs && info.Mode().IsRegular() &&
		isShell(string(shebang)) {
		return true, durable.Replace(root, preCommit, slices.Concat(shebang, []byte("\n"+line), rest), 0o777)
	}
	if exists(dir, movedHook) {
		return false, fmt.Errorf("%s is in the way; move or delete it", movedHook)
	}
	if err := root.Rename(preCommit, movedHook); err != nil {
		return false, err
	}
	wrapper := "#!/bin/sh\nprevious=\"$(dirname \"$0\")/" + movedHook +
		"\"\nif [ -x \"$previous\" ]; then \"$previous\" \"$@\" || exit $?; fi\n" + line
	if err := durable.Replace(root, preCommit, []byte(wrapper), 0o777); err != nil {
		return false, errors.Join(err, root.Rename(movedHook, preCommit))
	}
	return true, nil
}

func hasCommand(script []byte, arguments string) bool {
	return slices.ContainsFunc(slices.Collect(strings.Lines(string(script))), func(line string) bool {
		return strings.HasSuffix(line, arguments) && !strings.HasPrefix(strings.TrimSpace(line), "#")
	})
}

func isShell(shebang string) bool {
	return strings.HasPrefix(shebang, "#!") && slices.ContainsFunc(strings.Fields(shebang), func(word string) bool {
		return slices.Contains([]string{"sh", "bash", "dash", "ksh", "zsh"}, path.Base(word))
	})
}
