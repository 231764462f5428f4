package install

import (
	"bytes"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/padlock-kit/padlock/filelock/internal/checkout"
)

// A shell script gets a block at its top that runs the rest of the script as a child, and
// then the check. No exit or exec can skip the check, it sees whatever a formatter
// staged, and the script keeps its name. Each project has one line in the block.
const (
	blockStart = `if [ -z "${PADLOCK_IN_HOOK-}" ]; then # Run this hook, then the file-lock check.` + "\n"
	blockEnd   = "  exit 0\nfi; unset PADLOCK_IN_HOOK\n"
	orExit     = " || exit $?\n"

	newScript      = "#!/bin/sh\n"
	setAsideSuffix = ".before-padlock"
)

var (
	gitFormat = scriptFormat(`"$0"`)
	// Husky runs its scripts with sh -e, and they need not be executable.
	huskyFormat = scriptFormat(`sh -e "$0"`)
)

func scriptFormat(rerun string) format {
	start := blockStart + "  PADLOCK_IN_HOOK=1 " + rerun + ` "$@"` + orExit
	remove := func(file []byte, c command) ([]byte, error) {
		lines := slices.DeleteFunc(slices.Collect(strings.Lines(string(file))), c.isCheck)
		script := strings.Replace(strings.Join(lines, ""), start+blockEnd, "", 1)
		if script == newScript && len(script) < len(file) {
			return nil, nil
		}
		return []byte(script), nil
	}
	add := func(file []byte, c command) ([]byte, error) {
		block, _, hasBlock := strings.Cut(string(file), blockEnd)
		if hasBlock && slices.ContainsFunc(slices.Collect(strings.Lines(block)), c.isCheck) {
			return file, nil
		}
		file, _ = remove(file, c) // Earlier releases put the check on the script's first line.
		script, check := string(file), "  "+c.program+c.checkArguments()+orExit
		if hasBlock {
			return []byte(strings.Replace(script, blockEnd, check+blockEnd, 1)), nil
		}
		shebang := ""
		if script == "" {
			shebang = newScript
		} else if strings.HasPrefix(script, "#!") {
			shebang, script, _ = strings.Cut(script, "\n")
			shebang += "\n"
		}
		return []byte(shebang + start + check + blockEnd + script), nil
	}
	return format{add, remove, 0o777}
}

func (c command) isCheck(line string) bool {
	return strings.HasSuffix(line, c.checkArguments()+orExit) && !strings.HasPrefix(strings.TrimSpace(line), "#")
}

// wrapper is a script that calls the hook which was set aside.
func wrapper(hook string) string {
	return newScript + `previous="$(dirname "$0")/` + hook + setAsideSuffix + "\"\n" +
		`if [ -x "$previous" ]; then "$previous" "$@" || exit $?; fi` + "\n"
}

// prepareGitHook returns the shell script to which the check is added. That is the hook
// itself if it is one, and if git runs it. Any other hook is set aside and called.
func prepareGitHook(file string, content []byte) (script []byte, setAside bool, err error) {
	info, err := os.Lstat(file)
	if checkout.IsAbsent(err) {
		return nil, false, nil
	}
	if err != nil {
		return nil, false, err
	}
	shebang, _, _ := bytes.Cut(content, []byte("\n"))
	if runs := info.Mode()&0o100 != 0 || filepath.Separator != '/'; runs && info.Mode().IsRegular() &&
		isShell(string(shebang)) {
		return content, false, nil
	}
	if checkout.Exists(file+setAsideSuffix, "") {
		return nil, false, fmt.Errorf("%s is in the way; move or delete it", file+setAsideSuffix)
	}
	return []byte(wrapper(filepath.Base(file))), true, nil
}

func isShell(shebang string) bool {
	return strings.HasPrefix(shebang, "#!") && slices.ContainsFunc(strings.Fields(shebang), func(word string) bool {
		return slices.Contains([]string{"sh", "bash", "dash", "ksh", "zsh"}, path.Base(word))
	})
}
