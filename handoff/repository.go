package handoff

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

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

// gitView is what git says of the files under one folder. It lists what may travel, so
// that whatever git leaves unmentioned stays behind.
type gitView struct {
	// wanted holds the location of each file that git does not ignore, and of the folders above
	// it. The value says whether git tracks the file. It is nil where git's rules do not apply.
	wanted    map[string]bool
	spellings map[string]string // the keys of wanted, by their folded names
	// namedAnyway says that git ignores the whole folder, which was asked for by name.
	namedAnyway bool
}

func foldName(location string) string { return strings.ToLower(norm.NFC.String(location)) }

// find also knows a file that git spells in another letter case or Unicode form, as happens
// on macOS and Windows.
func (v gitView) find(location string) (tracked, listed bool) {
	tracked, listed = v.wanted[location]
	if listed {
		return tracked, true
	}
	spelling, known := v.spellings[foldName(location)]
	if !known {
		return false, false
	}
	here, hereErr := os.Lstat(location)
	there, thereErr := os.Lstat(spelling)
	listed = hereErr == nil && thereErr == nil && os.SameFile(here, there)
	return listed && v.wanted[spelling], listed
}

// want lists a file, and the folders above it.
func (v gitView) want(location string, tracked bool) {
	anyAncestor(location, func(path string) bool {
		_, seen := v.wanted[path]
		v.wanted[path], v.spellings[foldName(path)] = tracked && path == location, path
		return seen
	})
}

func (v gitView) ignores(location string) bool {
	if v.namedAnyway {
		name := filepath.Base(location)
		return name == ".env" || strings.HasPrefix(name, ".env.")
	}
	_, listed := v.find(location)
	return v.wanted != nil && !listed
}

func (v gitView) tracks(location string) bool {
	tracked, _ := v.find(location)
	return tracked
}

func askGit(ctx context.Context, folder string) (*gitView, error) {
	view := new(gitView)
	if !anyAncestor(folder, hasGit) {
		return view, nil
	}
	if !hasGit(folder) {
		// Asked from inside, git would take a rule for the folder's entries, such as src/*, for one on the folder.
		above := git.Repo{Dir: filepath.Dir(folder)}
		if _, err := above.Output(ctx, "check-ignore", "-q", "./"+filepath.Base(folder)); err == nil {
			return &gitView{namedAnyway: true}, nil
		}
	}
	lines, err := git.Repo{Dir: folder}.List(ctx, "ls-files", "-z", "-t", "--cached", "--others", "--exclude-standard")
	// git opens a bracket here if it found no repository at all, so that the .git is a leftover.
	// A worktree whose repository is out of reach gets other words, and its rules still matter.
	if refusal, ok := errors.AsType[*git.Error](err); ok && strings.Contains(refusal.Stderr, "not a git repository (") {
		return view, nil
	}
	if err != nil {
		return nil, fmt.Errorf("git cannot say which files in %s are ignored: %w", folder, err)
	}
	view.wanted, view.spellings = map[string]bool{}, map[string]string{}
	for _, line := range lines {
		tag, name, _ := strings.Cut(line, " ")
		view.want(filepath.Join(folder, name), tag != "?")
	}
	return view, nil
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
