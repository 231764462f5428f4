package filelock

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
)

var (
	errNotRegular = errors.New("is not a regular file")
	errTooLarge   = fmt.Errorf("is larger than the limit of %d MiB", MaxFileBytes>>20)
)

// stat describes the regular file that has this very name, with no link on the way.
func (p *Project) stat(name string) (fs.FileInfo, error) {
	if !filepath.IsLocal(name) {
		return nil, fmt.Errorf("%q: %w", name, fs.ErrNotExist)
	}
	dir := filepath.Join(p.dir, path.Dir(name))
	if physical, err := filepath.EvalSymlinks(dir); err == nil && physical != dir {
		return nil, fmt.Errorf("%q %w: it lies behind a link", name, errNotRegular)
	}
	info, err := p.root.Lstat(name)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%q %w", name, errNotRegular)
	case info.Size() > MaxFileBytes:
		return nil, fmt.Errorf("%q %w", name, errTooLarge)
	}
	return info, nil
}

func (p *Project) read(name string) ([]byte, error) {
	if _, err := p.stat(name); err != nil {
		return nil, err
	}
	return p.root.ReadFile(name)
}

// isGone reports whether a read failed because the name no longer holds a file
// that could have been locked.
func isGone(err error) bool {
	return isAbsent(err) || errors.Is(err, errNotRegular) || errors.Is(err, errTooLarge)
}

// makeLocalDir creates the folder of files that git must not see.
func (p *Project) makeLocalDir() error {
	if err := p.root.MkdirAll(localDir, 0o777); err != nil {
		return err
	}
	if exists(p.dir, localDir+"/.gitignore") {
		return nil
	}
	return p.root.WriteFile(localDir+"/.gitignore", []byte("*\n"), 0o666)
}
