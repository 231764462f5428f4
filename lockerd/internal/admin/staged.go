package admin

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/padlock-kit/padlock/lockerd/internal/store/sqlite"
)

const (
	stagePrefix = ".lockerd-"
	stagedName  = "store.db"
)

// staged is a store in a private folder, from which a rename can put it in place. Its lock
// tells later runs that the folder is in use, and goes with the process if that is killed.
type staged struct {
	dir, path string
	lock      *flock.Flock
}

func stagedIn(dir string) staged {
	return staged{dir, filepath.Join(dir, stagedName), flock.New(filepath.Join(dir, "in-use"))}
}

// stage makes a folder in parent, or among the temporary files if parent is empty. It first
// removes the folders that killed runs have left there.
func stage(parent string) (staged, error) {
	if parent == "" {
		parent = os.TempDir()
	}
	removeLeftovers(parent)
	dir, err := os.MkdirTemp(parent, stagePrefix)
	if err != nil {
		return staged{}, err
	}
	s := stagedIn(dir)
	if err := s.lock.Lock(); err != nil {
		s.discard()
		return staged{}, err
	}
	return s, nil
}

// removeLeftovers does what it can: a folder that it cannot read is another user's.
func removeLeftovers(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		left := stagedIn(filepath.Join(parent, entry.Name()))
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), stagePrefix) {
			continue
		}
		// A folder with no store yet may belong to a run that is about to lock it.
		if _, err := os.Lstat(left.path); err != nil {
			continue
		}
		if unused, _ := left.lock.TryLock(); unused {
			left.discard()
		}
	}
}

// discard removes the folder. If it fails, a later run tries again.
func (s staged) discard() {
	_ = s.lock.Close()
	_ = os.RemoveAll(s.dir)
}

func (s staged) fill(suffix string, from io.Reader) error {
	file, err := os.OpenFile(s.path+suffix, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, from)
	return errors.Join(err, file.Close())
}

// use opens the store at path for the length of one call.
func use(path string, access sqlite.Access, work func(*sqlite.Store) error) error {
	opened, err := sqlite.Open(path, sqlite.Options{Access: access})
	if err != nil {
		return err
	}
	return errors.Join(work(opened), opened.Close())
}

// copyOf stages one snapshot of the store at path, in the format that the store has.
func copyOf(ctx context.Context, path, parent string) (staged, error) {
	copied, err := stage(parent)
	if err != nil {
		return copied, err
	}
	err = use(path, sqlite.Copy, func(source *sqlite.Store) error { return source.CopyTo(ctx, copied.path) })
	if err != nil {
		copied.discard()
	}
	return copied, err
}

// Inspect lets work read the SQLite store at path, and changes nothing there. A store of an
// older format is read by way of a temporary copy that is brought up to date.
func Inspect(ctx context.Context, path string, work func(*sqlite.Store) error) error {
	if err := use(path, sqlite.Inspect, work); !errors.Is(err, sqlite.ErrOlderFormat) {
		return err
	}
	copied, err := copyOf(ctx, path, "")
	if err != nil {
		return err
	}
	defer copied.discard()
	return use(copied.path, sqlite.Own, work)
}
