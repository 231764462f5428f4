// Package durable writes files that a crash cannot leave half written: whole
// files that are replaced in one step, and logs of JSON lines. It also lets their writers take turns.
package durable

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"

	"github.com/gofrs/flock"
)

// PartialPrefix starts the name of a file or folder that is still being written.
// Only a killed process leaves one behind.
const PartialPrefix = ".padlock-partial-"

// WriteFile replaces the file at name with one that only its owner can read.
// When it returns nil, the new content outlasts a power cut.
func WriteFile(name string, content []byte) error { return Write(name, writeAll(content)) }

// Write is [WriteFile] for content that fill writes as a stream.
func Write(name string, fill func(io.Writer) error) error {
	root, err := os.OpenRoot(filepath.Dir(name))
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", name, errors.Unwrap(err))
	}
	defer root.Close()
	if err := replace(root, filepath.Base(name), 0o600, nil, fill); err != nil {
		return err
	}
	return SyncFolder(root.Name())
}

// Replace writes one of the user's own files inside root. An existing file keeps
// its mode and owner, and a new file gets perm. A power cut leaves the old
// content or the new.
func Replace(root *os.Root, name string, content []byte, perm fs.FileMode) error {
	existing, err := root.Stat(name)
	if err == nil {
		perm = existing.Mode().Perm()
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return replace(root, name, perm, existing, writeAll(content))
}

func writeAll(content []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	}
}

// replace gives the new file the mode and owner of like, unless like is nil.
func replace(root *os.Root, name string, perm fs.FileMode, like fs.FileInfo, fill func(io.Writer) error) error {
	partial := path.Join(path.Dir(name), PartialPrefix+rand.Text())
	file, err := root.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return fmt.Errorf("write %q: %w", name, err)
	}
	err = fill(file)
	if err == nil && like != nil {
		copyOwner(file, like)
		err = file.Chmod(like.Mode())
	}
	err = errors.Join(err, file.Sync(), file.Close())
	if err == nil {
		err = root.Rename(partial, name)
	}
	if err != nil {
		return errors.Join(fmt.Errorf("write %q: %w", name, err), root.Remove(partial))
	}
	return nil
}

// Publish syncs a finished file and gives it its final name, on the same file system.
func Publish(finished, name string) error {
	file, err := os.OpenFile(finished, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	if err := errors.Join(file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(finished, name); err != nil {
		return err
	}
	return SyncFolder(filepath.Dir(name))
}

// SyncFolder makes the creation or renaming of a folder's entries durable. It
// does nothing on Windows, which cannot sync a folder.
func SyncFolder(dir string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// Exclusively runs change while no other process or goroutine holds the lock file. It makes that
// file's folder, for the owner alone, if need be.
func Exclusively(lockFile string, change func() error) error {
	if err := os.MkdirAll(filepath.Dir(lockFile), 0o700); err != nil {
		return err
	}
	lock := flock.New(lockFile)
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	return change()
}
