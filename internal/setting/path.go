package setting

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"regexp"
	"strings"
)

var (
	// tilde matches ~ or ~user at the start of a path.
	tilde = regexp.MustCompile(`^~([\w.-]*)(?:[/\\]|$)`)
	// variable matches $NAME, ${NAME}, ${NAME:-default} or %NAME%. VS Code and Cursor write ${env:NAME}.
	variable = regexp.MustCompile(`\$([A-Za-z_]\w*)|\$\{(?:env:)?(\w+)(?::-([^}]*))?\}|%([A-Za-z_]\w*)%`)
)

// ExpandPath does for a path what a shell would have done. MCP hosts, systemd and .env files pass
// settings on as written, and a folder named "~" inside a project is never what was meant.
//
// A variable that is not set is an error if it has braces or is the path's whole first part. Elsewhere
// it stays, as in routes/$id.tsx. The name of a file that exists stays too, unless it opens with ~ or a variable.
func ExpandPath(text string) (string, error) {
	if _, err := filled(text); err != nil {
		return "", err
	}
	last := len(text) - 1
	if last > 1 && text[0] == text[last] && strings.ContainsRune(`"'`, rune(text[0])) {
		text = text[1:last]
	}
	if _, err := os.Lstat(text); err == nil && !strings.ContainsRune("~$%", rune(text[0])) {
		return text, nil
	}
	path, err := expandVariables(text)
	if err == nil {
		path, err = expandTilde(path)
	}
	if err != nil {
		return "", fmt.Errorf("%q cannot be expanded (%w); write the full path", text, err)
	}
	return path, nil
}

func expandVariables(text string) (string, error) {
	var failures []error
	first, _, _ := strings.Cut(strings.ReplaceAll(text, `\`, "/"), "/")
	expanded := variable.ReplaceAllStringFunc(text, func(written string) string {
		match := variable.FindStringSubmatch(written)
		name := match[1] + match[2] + match[4]
		value := os.Getenv(name)
		if value == "" && (name == "HOME" || name == "USERPROFILE" || name == "userHome") {
			value, _ = homeDir() // With no home folder, the variable is reported as not set.
		}
		value = cmp.Or(value, match[3])
		if value == "" && (written == first || match[2] != "") {
			failures = append(failures, fmt.Errorf("%s is not set", name))
		}
		return cmp.Or(value, written)
	})
	return expanded, errors.Join(failures...)
}

func expandTilde(text string) (string, error) {
	match := tilde.FindStringSubmatch(text)
	if match == nil {
		return text, nil
	}
	rest := text[len(match[0]):]
	if match[1] == "" {
		home, err := homeDir()
		return filepath.Join(home, rest), err
	}
	account, err := user.Lookup(match[1])
	if err != nil {
		return "", err
	}
	return filepath.Join(account.HomeDir, rest), nil
}

// homeDir also works under a host that passes its servers no HOME.
func homeDir() (string, error) {
	if home, err := os.UserHomeDir(); err == nil {
		return home, nil
	}
	account, err := user.Current()
	if err != nil {
		return "", err
	}
	return account.HomeDir, nil
}
