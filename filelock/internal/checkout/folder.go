// Package checkout finds a project's folder, and reads its files from the disk, from
// git's index or from a commit. It knows where the lock state is, but not what it says.
package checkout

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
)

// Where the lock state is, from a project's root.
const (
	StateDir  = ".reporepo/locker"
	StateFile = StateDir + "/locker.json"
	LocksDir  = StateDir + "/locks"
	LocalDir  = StateDir + "/local" // never committed
)

// MaxFileBytes is the size of the largest file that is read.
const MaxFileBytes = 256 << 20

// Errors for a name that holds something which cannot be locked.
var (
	ErrNotRegular = errors.New("is not a regular file")
	ErrTooLarge   = fmt.Errorf("is larger than the limit of %d MiB", MaxFileBytes>>20)
)

// IsGone reports whether a read failed because the name no longer holds a file that could have been locked.
func IsGone(err error) bool {
	return IsAbsent(err) || errors.Is(err, ErrNotRegular) || errors.Is(err, ErrTooLarge)
}

// Files are a project's files at one point. Names are slash-separated, from the project's root.
type Files interface {
	// Read returns a regular file's content. For anything else, its error satisfies [IsGone].
	Read(name string) ([]byte, error)
	// List returns the names of all files under a folder, at any depth.
	List(folder string) ([]string, error)
}

// Folder is a project's root on the disk.
type Folder struct {
	Dir string // absolute, with no symbolic links
}

// Find returns the nearest folder, at or above dir, with lock state or a .git, or else dir itself.
func Find(dir string) (Folder, error) {
	dir, err := filepath.Abs(dir)
	if err == nil {
		dir, err = filepath.EvalSymlinks(dir)
	}
	if err != nil {
		return Folder{}, fmt.Errorf("open the project: %w", err)
	}
	for above := range Upwards(dir) {
		if folder := (Folder{above}); folder.IsRoot() {
			return folder, nil
		}
	}
	return Folder{dir}, nil
}

// IsRoot reports whether the folder is the root of a project.
func (f Folder) IsRoot() bool {
	return Exists(f.Dir, ".git") || Exists(f.Dir, StateFile) || Exists(f.Dir, LocksDir) ||
		Exists(f.Dir, LocalDir+"/"+scopeName)
}

// Read implements [Files]. It follows no link, neither at the end of the name nor on the way.
func (f Folder) Read(name string) ([]byte, error) {
	if !filepath.IsLocal(name) {
		return nil, fmt.Errorf("%q: %w", name, fs.ErrNotExist)
	}
	file := filepath.Join(f.Dir, name)
	info, err := os.Lstat(file)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%q %w", name, ErrNotRegular)
	case info.Size() > MaxFileBytes:
		return nil, fmt.Errorf("%q %w", name, ErrTooLarge)
	}
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if info, err := os.Lstat(filepath.Join(f.Dir, dir)); err != nil || !info.IsDir() {
			return nil, fmt.Errorf("%q %w: it lies behind a link", name, ErrNotRegular)
		}
	}
	return os.ReadFile(file)
}

// List implements [Files].
func (f Folder) List(folder string) (names []string, err error) {
	err = filepath.WalkDir(filepath.Join(f.Dir, folder), func(file string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			name, _ := f.Relative(file)
			names = append(names, name)
		}
		if IsAbsent(err) {
			return nil
		}
		return err
	})
	return names, err
}

// Top returns the top of the git work tree that holds the folder.
func (f Folder) Top() (Folder, bool) {
	for dir := range Upwards(f.Dir) {
		if Exists(dir, ".git") {
			return Folder{dir}, true
		}
	}
	return Folder{}, false
}

// gitDir returns the checkout's own git folder, or "" outside a repository. It reads
// git's pointer file itself, because the hook has no time to start git.
func (f Folder) gitDir() string {
	top, ok := f.Top()
	if !ok {
		return ""
	}
	if target, ok := top.pointer(".git", "gitdir:"); ok {
		return target
	}
	return filepath.Join(top.Dir, ".git")
}

// pointer reads a file of git's that holds the path of a folder.
func (f Folder) pointer(name, prefix string) (string, bool) {
	text, err := os.ReadFile(filepath.Join(f.Dir, name))
	if err != nil {
		return "", false
	}
	target, err := FollowLinks(f.Absolute(strings.TrimSpace(strings.TrimPrefix(string(text), prefix))))
	return target, err == nil
}

// Repository returns the git folder that all worktrees of the folder's repository
// share, or "" outside one. linked says that the folder is in a linked worktree.
func (f Folder) Repository() (gitDir string, linked bool) {
	own := f.gitDir()
	if own == "" {
		return "", false
	}
	if common, ok := (Folder{own}).pointer("commondir", ""); ok {
		return common, true
	}
	return own, false
}

// Counterpart returns this project's folder in another checkout of the same
// repository: the checkout that holds dir. It is only for a linked worktree.
func (f Folder) Counterpart(dir string) (Folder, bool) {
	repository, linked := f.Repository()
	top, _ := f.Top()
	otherTop, found := Folder{dir}.Top()
	if other, _ := otherTop.Repository(); !linked || !found || other != repository || otherTop == top {
		return Folder{}, false
	}
	return Folder{filepath.Join(otherTop.Dir, strings.TrimPrefix(f.Dir, top.Dir))}, true
}

// Enclosing returns the [Folder.Counterpart] in the checkout inside which this
// worktree was made, as Claude Code makes them in .claude/worktrees.
func (f Folder) Enclosing() (Folder, bool) {
	top, _ := f.Top()
	return f.Counterpart(filepath.Dir(top.Dir))
}

// ScopeDir is the folder, in a git folder, that holds the scopes of that checkout.
const ScopeDir = "padlock-scope"

const scopeName = "scope.json"

// ScopeFile returns the file that holds the checkout's scope. It is in the checkout's git
// folder, which no commit, stash or 'git clean' touches, unless it was set before 'git init'.
func (f Folder) ScopeFile() string {
	local := filepath.Join(f.Dir, LocalDir, scopeName)
	top, inRepository := f.Top()
	if !inRepository || Exists(local, "") {
		return local
	}
	return filepath.Join(f.gitDir(), ScopeDir, strings.TrimPrefix(f.Dir, top.Dir), scopeName)
}

// WorktreeHolding returns this project's folder in the nested worktree that holds dir, or f if there is none.
func (f Folder) WorktreeHolding(dir string) Folder {
	physical, err := FollowLinks(dir)
	if err != nil {
		return f
	}
	top, _ := f.Top()
	inner, _ := Folder{physical}.Top()
	if outer, nested := inner.Enclosing(); !nested || outer != top {
		return f
	}
	return Folder{filepath.Join(inner.Dir, strings.TrimPrefix(f.Dir, top.Dir))}
}
