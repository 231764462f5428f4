package handoff

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
)

// isReserved reports whether a slash-separated path leads into git's records,
// where a file can run code, or into those of file locks. It knows the
// spellings that macOS and Windows take for the same name.
func isReserved(path string) bool {
	for part := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' || r == '\\' }) {
		part, _, _ = strings.Cut(part, ":")
		switch strings.TrimRight(strings.Map(foldRune, part), ". ") {
		case ".git", "git~1", ".reporepo", "repore~1":
			return true
		}
	}
	return false
}

func foldRune(r rune) rune {
	if r > unicode.MaxASCII && unicode.Is(unicode.Cf, r) {
		return -1
	}
	return unicode.ToLower(r)
}

// gitIgnored returns the locations under folder that git ignores. There are
// none outside a repository, or if the folder that was asked for is itself ignored.
func gitIgnored(folder string) (map[string]bool, error) {
	ignored := map[string]bool{}
	if !anyAncestor(folder, hasGit) || !hasGit(folder) && git(folder, "check-ignore", "-q", ".").Run() == nil {
		return ignored, nil
	}
	listing, err := git(folder, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory").Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && bytes.Contains(exit.Stderr, []byte("not a git repository")) {
		return ignored, nil // a leftover .git
	} else if err != nil {
		return nil, fmt.Errorf("git cannot say which files in %s are ignored (%w); name the files, or send them all with --ignored", folder, err)
	}
	for name := range strings.SplitSeq(string(listing), "\x00") {
		ignored[filepath.Join(folder, name)] = true
	}
	return ignored, nil
}

func git(folder string, args ...string) *exec.Cmd {
	// A repository's own settings could name a program to run as its monitor.
	cmd := exec.Command("git", append([]string{"-C", folder, "-c", "core.fsmonitor=false"}, args...)...)
	// Inside a hook, these variables describe the hook's repository.
	cmd.Env = slices.DeleteFunc(append(os.Environ(), "LC_ALL=C"), func(setting string) bool {
		name, _, _ := strings.Cut(setting, "=")
		return name == "GIT_DIR" || name == "GIT_WORK_TREE" || name == "GIT_INDEX_FILE"
	})
	return cmd
}

func hasGit(folder string) bool {
	_, err := os.Lstat(filepath.Join(folder, ".git"))
	return err == nil
}

// anyAncestor tests an absolute path and each folder above it.
func anyAncestor(location string, test func(string) bool) bool {
	for !test(location) {
		above := filepath.Dir(location)
		if above == location {
			return false
		}
		location = above
	}
	return true
}
