package checkout

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/text/unicode/norm"
)

const maxLinks = 40

// ErrOutside is the error for a path that leads out of the project.
var ErrOutside = errors.New("is outside the project")

// Resolve returns the one name of the file that path leads to: from the root,
// with slashes and no links. The file need not exist.
func (f Folder) Resolve(path string) (string, error) {
	physical, err := FollowLinks(f.Absolute(path))
	if err != nil {
		return "", fmt.Errorf("resolve %q: %w", path, err)
	}
	name, ok := f.Relative(physical)
	if !ok {
		return "", fmt.Errorf("%q %w, %s", path, ErrOutside, f.Dir)
	}
	return name, nil
}

// Absolute does not clean the path, because ".." after a link means the target's parent.
func (f Folder) Absolute(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return f.Dir + string(filepath.Separator) + path
}

// Relative returns the name of an absolute path, and whether it lies in the folder.
func (f Folder) Relative(absolute string) (string, bool) {
	name, err := filepath.Rel(f.Dir, absolute)
	return filepath.ToSlash(name), err == nil && filepath.IsLocal(name)
}

// FollowLinks is filepath.EvalSymlinks for a path whose end may not exist yet.
// Writing to a dangling link creates its target, so that is followed too.
func FollowLinks(path string) (string, error) { return followLinks(path, maxLinks) }

func followLinks(path string, linksLeft int) (string, error) {
	physical, err := filepath.EvalSymlinks(path)
	if err == nil {
		return storedSpelling(physical), nil
	}
	dir, base := filepath.Split(filepath.FromSlash(strings.TrimRight(filepath.ToSlash(path), "/")))
	if !IsAbsent(err) || base == "" || linksLeft == 0 {
		return "", err
	}
	if dir, err = followLinks(dir, linksLeft); err != nil {
		return "", err
	}
	path = filepath.Join(dir, base)
	if target, err := os.Readlink(path); err == nil {
		if !filepath.IsAbs(target) {
			target = dir + string(filepath.Separator) + target
		}
		return followLinks(target, linksLeft-1)
	}
	return path, nil
}

// storedSpelling gives an existing path one spelling on file systems that
// ignore letter case or Unicode composition: the folder's, composed as git's is.
func storedSpelling(path string) string {
	dir, base := filepath.Dir(path), filepath.Base(path)
	if dir == path {
		return path
	}
	dir = storedSpelling(dir)
	alias := func(other string) bool {
		return other != base && sameFile(filepath.Join(dir, base), filepath.Join(dir, other))
	}
	if composed := norm.NFC.String(base); alias(composed) {
		base = composed
	}
	if alias(strings.ToUpper(base)) || alias(strings.ToLower(base)) {
		siblings, _ := os.ReadDir(dir) // an unlistable folder keeps the given spelling
		for _, sibling := range siblings {
			if name := norm.NFC.String(sibling.Name()); strings.EqualFold(name, base) && (name == base || alias(name)) {
				return filepath.Join(dir, name)
			}
		}
	}
	return filepath.Join(dir, base)
}

func sameFile(a, b string) bool {
	infoA, errA := os.Lstat(a)
	infoB, errB := os.Lstat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}

// Upwards yields dir and each folder above it.
func Upwards(dir string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for yield(dir) && filepath.Dir(dir) != dir {
			dir = filepath.Dir(dir)
		}
	}
}

// Exists counts a name that cannot be examined as present, so that the error
// comes out when it is read.
func Exists(dir, name string) bool {
	_, err := os.Lstat(filepath.Join(dir, name))
	return !IsAbsent(err)
}

// IsAbsent reports whether an error says that nothing has the name.
func IsAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// Within reports whether a slash-separated path has folder as one of its parts.
func Within(name, folder string) bool {
	return strings.Contains(strings.ToLower("/"+name+"/"), "/"+folder+"/")
}
