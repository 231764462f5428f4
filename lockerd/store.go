package lockerd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/padlock-kit/padlock/lockerd/internal/admin"
	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/lockerd/internal/store/postgres"
	"github.com/padlock-kit/padlock/lockerd/internal/store/sqlite"
)

// StoreConfig names a store. DatabaseURL wins over DBPath.
type StoreConfig struct {
	DBPath      string
	DatabaseURL string
	// DatabaseDurable vouches for a PostgreSQL server that runs with fsync off.
	DatabaseDurable bool
}

// describe names the store for the log. A database's URL may hold its password.
func (c StoreConfig) describe() string {
	if c.DatabaseURL != "" {
		return "PostgreSQL"
	}
	path, _ := filepath.Abs(c.DBPath) // The store has been opened by this path.
	return path
}

// open opens the store. Access matters only to SQLite, which has one owner.
func (c StoreConfig) open(ctx context.Context, access sqlite.Access) (store.Store, error) {
	if c.DatabaseURL != "" {
		return postgres.Open(ctx, c.DatabaseURL, postgres.Options{Durable: c.DatabaseDurable})
	}
	opened, err := sqlite.Open(c.DBPath, sqlite.Options{Access: access})
	if errors.Is(err, sqlite.ErrOlderFormat) {
		return sqlite.Open(c.DBPath, sqlite.Options{Access: sqlite.Own}) // Only an owner migrates.
	}
	return opened, err
}

// The results of the operator's tools.
type (
	// CheckReport says how much a store holds, and what is wrong with it.
	CheckReport = admin.CheckReport
	// StoreProblem is one thing wrong with a pad or with the store's file.
	StoreProblem = admin.StoreProblem
	// Imported counts what an import copied.
	Imported = admin.Imported
	// RestoreOptions say what a restore may accept.
	RestoreOptions = admin.RestoreOptions
	// StoredPad describes a pad in a store.
	StoredPad = store.Pad
)

// ErrNeedsSQLite means that a tool was aimed at PostgreSQL, which has its own.
var ErrNeedsSQLite = errors.New("LOCKER_DATABASE_URL is set: use PostgreSQL's own tools (pg_dump, pg_basebackup), " +
	"as docs/cluster.md describes")

// IsDamage reports whether an error means that a store or a backup is damaged.
func IsDamage(err error) bool {
	return errors.Is(err, admin.ErrDamaged) || errors.Is(err, sqlite.ErrEmptied) || sqlite.IsCorrupt(err)
}

// using opens the store for the length of one call.
func using[T any](
	ctx context.Context, c StoreConfig, access sqlite.Access, work func(store.Store) (T, error),
) (result T, err error) {
	if access == sqlite.Inspect && c.DatabaseURL == "" {
		err = admin.Inspect(ctx, c.DBPath, func(s *sqlite.Store) (err error) {
			result, err = work(s)
			return err
		})
		return result, err
	}
	backend, err := c.open(ctx, access)
	if err != nil {
		return result, err
	}
	result, err = work(backend)
	return result, errors.Join(err, backend.Close())
}

// Check recomputes every chain, count and head. It writes nothing.
func (c StoreConfig) Check(ctx context.Context) (CheckReport, error) {
	return using(ctx, c, sqlite.Inspect, func(s store.Store) (CheckReport, error) { return admin.Check(ctx, s) })
}

// Backup writes a checked copy of the store to path. With replace, that may be an earlier backup.
func (c StoreConfig) Backup(ctx context.Context, path string, replace bool) (CheckReport, error) {
	if c.DatabaseURL != "" {
		return CheckReport{}, ErrNeedsSQLite
	}
	if err := checkBackupTarget(path, replace); err != nil {
		return CheckReport{}, err
	}
	return admin.Backup(ctx, c.DBPath, path)
}

// BackupTo writes a checked copy of the store to out.
func (c StoreConfig) BackupTo(ctx context.Context, out io.Writer) (CheckReport, error) {
	if c.DatabaseURL != "" {
		return CheckReport{}, ErrNeedsSQLite
	}
	return admin.BackupTo(ctx, c.DBPath, out)
}

func checkBackupTarget(path string, replace bool) error {
	info, err := os.Lstat(path)
	if err != nil {
		return nil //nolint:nilerr // nothing is in the way, or writing will say what is
	}
	if _, err := os.Stat(path + ".lock"); err == nil || !info.Mode().IsRegular() {
		return fmt.Errorf("%s is a daemon's store or not a plain file; name a new file", path)
	}
	if !replace {
		return fmt.Errorf("%s: %w", path, fs.ErrExist)
	}
	if _, err := sqlite.Version(path); err != nil && !sqlite.IsCorrupt(err) {
		return fmt.Errorf("%s is not an earlier backup; name a new file", path)
	}
	return nil
}

// Restore makes a checked copy of backup the store. It returns the name under which
// it kept a store that it replaced.
func (c StoreConfig) Restore(
	ctx context.Context, backup io.Reader, options RestoreOptions,
) (CheckReport, string, error) {
	if c.DatabaseURL != "" {
		return CheckReport{}, "", ErrNeedsSQLite
	}
	return admin.Restore(ctx, backup, c.DBPath, options)
}

// Import copies in the Python package's store, or a SQLite store of ours.
func (c StoreConfig) Import(ctx context.Context, path string) (Imported, error) {
	source, err := os.Stat(path)
	if err != nil {
		return Imported{}, err
	}
	if target, err := os.Stat(c.DBPath); err == nil && c.DatabaseURL == "" && os.SameFile(source, target) {
		return Imported{}, errors.New("the source is the store itself; set LOCKER_DB_PATH to a new file")
	}
	// A daemon of ours that still ran on the source would take writes that never arrive.
	if _, err := os.Stat(path + ".lock"); err == nil {
		_, unlock, err := sqlite.Lock(path)
		if err != nil {
			return Imported{}, err
		}
		defer unlock() //nolint:errcheck // The lock guarded only reads.
	}
	return using(ctx, c, sqlite.Own, func(s store.Store) (Imported, error) { return admin.Import(ctx, path, s) })
}

// FindPads returns the pads with these ids or, given none, those made no later than cutoff.
func (c StoreConfig) FindPads(ctx context.Context, ids []string, cutoff time.Time) ([]StoredPad, error) {
	return using(ctx, c, sqlite.Inspect, func(s store.Store) ([]StoredPad, error) {
		if len(ids) > 0 {
			return admin.FindPads(ctx, s, ids)
		}
		return admin.FindOlder(ctx, s, cutoff)
	})
}

// Purge deletes the pads for good. It is safe to run again after a failure.
func (c StoreConfig) Purge(ctx context.Context, pads []StoredPad) error {
	_, err := using(ctx, c, sqlite.Attach, func(s store.Store) (struct{}, error) {
		return struct{}{}, admin.Purge(ctx, s, pads)
	})
	return err
}
