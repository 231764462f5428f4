package filelock

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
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

// replace writes a file atomically. It keeps an existing file's mode and owner,
// and gives a new file perm.
func replace(root *os.Root, name string, content []byte, perm fs.FileMode) error {
	existing, err := root.Stat(name)
	if err == nil {
		perm = existing.Mode().Perm()
	} else if !isAbsent(err) {
		return err
	}
	temporary := path.Join(path.Dir(name), ".padlock-"+rand.Text())
	file, err := root.OpenFile(temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return fmt.Errorf("write %q: %w", name, err)
	}
	_, err = file.Write(content)
	if err == nil && existing != nil {
		copyOwner(file, existing)
		err = file.Chmod(existing.Mode())
	}
	if err = errors.Join(err, file.Sync(), file.Close()); err == nil {
		err = root.Rename(temporary, name)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("write %q: %w", name, err), root.Remove(temporary))
	}
	return nil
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
