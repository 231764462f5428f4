package handoff

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"github.com/padlock-kit/padlock/internal/git"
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
func gitIgnored(ctx context.Context, folder string) (map[string]bool, error) {
	ignored, repo := map[string]bool{}, git.Repo{Dir: folder}
	if !anyAncestor(folder, hasGit) {
		return ignored, nil
	}
	if !hasGit(folder) {
		if _, err := repo.Output(ctx, "check-ignore", "-q", "."); err == nil {
			return ignored, nil
		}
	}
	names, err := repo.List(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	if refusal, ok := errors.AsType[*git.Error](err); ok && strings.Contains(refusal.Stderr, "not a git repository") {
		return ignored, nil // The .git is a leftover.
	} else if err != nil {
		return nil, fmt.Errorf("git cannot say which files in %s are ignored: %w", folder, err)
	}
	for _, name := range names {
		ignored[filepath.Join(folder, name)] = true
	}
	return ignored, nil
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
