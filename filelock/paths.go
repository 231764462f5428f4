package filelock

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

var errOutside = errors.New("is outside the project")

// resolve returns the one name of the file that path leads to: from the root,
// with slashes and no links. The file need not exist.
func (p *Project) resolve(path string) (string, error) {
	if err := checkText("the file's path", path, true); err != nil {
		return "", err
	}
	physical, err := followLinks(p.absolute(path), maxLinks)
	if err != nil {
		return "", fmt.Errorf("resolve %q: %w", path, err)
	}
	name, ok := p.relative(physical)
	if !ok {
		return "", fmt.Errorf("%q %w, %s", path, errOutside, p.dir)
	}
	return name, nil
}

// absolute does not clean the path: after a link, ".." is the target's parent.
func (p *Project) absolute(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return p.dir + string(filepath.Separator) + path
}

func (p *Project) relative(absolute string) (string, bool) {
	name, err := filepath.Rel(p.dir, absolute)
	return filepath.ToSlash(name), err == nil && filepath.IsLocal(name)
}

// followLinks is filepath.EvalSymlinks for a path whose end may not exist yet.
// Writing to a dangling link creates its target, so that is followed too.
func followLinks(path string, linksLeft int) (string, error) {
	physical, err := filepath.EvalSymlinks(path)
	if err == nil {
		return storedSpelling(physical), nil
	}
	dir, base := filepath.Split(filepath.FromSlash(strings.TrimRight(filepath.ToSlash(path), "/")))
	if !isAbsent(err) || base == "" || linksLeft == 0 {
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

// upwards yields dir and each folder above it.
func upwards(dir string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for yield(dir) && filepath.Dir(dir) != dir {
			dir = filepath.Dir(dir)
		}
	}
}

// exists counts a name that cannot be examined as present, so that the error
// comes out when it is read.
func exists(dir, name string) bool {
	_, err := os.Lstat(filepath.Join(dir, name))
	return !isAbsent(err)
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// within reports whether a slash-separated path has folder as one of its parts.
func within(name, folder string) bool {
	return strings.Contains(strings.ToLower("/"+name+"/"), "/"+folder+"/")
}
