package admin

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/padlock-kit/padlock/internal/durable"
	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/lockerd/internal/store/sqlite"
)

// ErrDamaged means that a copy failed its check, and was not used.
var ErrDamaged = errors.New("the check found damage")

// snapshot copies a store and checks the copy. Inconsistent pads are only
// reported, since a store that has one still needs its backups.
func snapshot(ctx context.Context, source, parent string, deliver func(staged) error) (report CheckReport, err error) {
	copied, err := copyOf(ctx, source, parent)
	if err != nil {
		return report, fmt.Errorf("copy the store: %w", err)
	}
	defer copied.discard()
	err = Inspect(ctx, copied.path, func(s *sqlite.Store) (err error) {
		report, err = Check(ctx, s)
		return err
	})
	if err != nil {
		return report, err
	}
	if report.fileDamaged() {
		return report, ErrDamaged
	}
	return report, deliver(copied)
}

// Backup writes a checked snapshot of the store at source to path, which appears whole or not at all.
func Backup(ctx context.Context, source, path string) (CheckReport, error) {
	return snapshot(ctx, source, filepath.Dir(path), func(s staged) error { return durable.Publish(s.path, path) })
}

// BackupTo writes a checked snapshot to out, by way of a temporary file.
func BackupTo(ctx context.Context, source string, out io.Writer) (CheckReport, error) {
	return snapshot(ctx, source, "", func(s staged) error {
		file, err := os.Open(s.path)
		if err != nil {
			return err
		}
		defer file.Close()
		// The open file outlives its name, so nothing stays behind if a closed pipe kills the process.
		s.discard()
		_, err = io.Copy(out, file)
		return err
	})
}

// RestoreOptions say what [Restore] may accept.
type RestoreOptions struct {
	Replace      bool // set aside a store that is in the way
	AllowDamaged bool // accept a backup with inconsistent pads
}

// Restore makes a checked copy of backup the store at path. Payments mined until
// now can no longer be redeemed, since the backup may lack their redemption. A
// store that is replaced is kept, under the name returned.
func Restore(
	ctx context.Context, backup io.Reader, path string, options RestoreOptions,
) (report CheckReport, setAside string, err error) {
	path, unlock, err := sqlite.Lock(path)
	if err != nil {
		return report, "", err
	}
	defer func() { err = errors.Join(err, unlock()) }()
	occupied := hasData(path) || hasData(path+"-wal")
	if occupied && !options.Replace {
		return report, "", fmt.Errorf("%s: %w", path, fs.ErrExist)
	}
	copied, err := stage(filepath.Dir(path))
	if err != nil {
		return report, "", err
	}
	defer copied.discard()
	if err := copied.fill("", backup); err != nil {
		return report, "", err
	}
	if report, err = prepareRestore(ctx, copied, options); err != nil {
		return report, "", err
	}
	if occupied {
		setAside = path + ".replaced-" + time.Now().UTC().Format("20060102T150405.000")
		if err := sqlite.Move(path, setAside); err != nil {
			return report, "", err
		}
	}
	if err := sqlite.ForgetHistory(path); err != nil {
		return report, setAside, err
	}
	return report, setAside, durable.Publish(copied.path, path)
}

func prepareRestore(ctx context.Context, copied staged, options RestoreOptions) (report CheckReport, err error) {
	switch version, err := sqlite.Version(copied.path); {
	case errors.Is(err, sqlite.ErrPythonStore):
		return report, fmt.Errorf("this is not a backup: %w; use 'lockerd import'", sqlite.ErrPythonStore)
	case sqlite.IsCorrupt(err):
		return report, fmt.Errorf("%w: the backup is cut short or corrupt", ErrDamaged)
	case err != nil:
		return report, fmt.Errorf("this is not a backup that this lockerd can read: %w", err)
	case version == 0:
		return report, errors.New("this is not a backup: it is empty")
	}
	err = use(copied.path, sqlite.Own, func(s *sqlite.Store) (err error) {
		if report, err = Check(ctx, s); err != nil {
			return err
		}
		if report.fileDamaged() || !report.OK && !options.AllowDamaged {
			return ErrDamaged
		}
		// Blocks are dated in whole seconds. Waiting for the next one refuses every
		// payment made so far, and none made after the restore.
		next := time.Now().Truncate(time.Second).Add(time.Second)
		time.Sleep(time.Until(next))
		return s.Update(ctx, func(store.Reader) (store.Change, error) {
			return store.Change{NotBefore: next.Unix()}, nil
		})
	})
	if err == nil && hasData(copied.path+"-wal") {
		err = errors.New("the restored store could not be written in full; free some disk space and retry")
	}
	return report, err
}

func hasData(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Size() > 0
}
