// Package sqlite keeps pads in one SQLite file. One goroutine writes, and
// commits every queued change with a single sync; readers have connections of
// their own and see a change only once it is synced.
package sqlite

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/gofrs/flock"
	driver "modernc.org/sqlite"

	"github.com/padlock-kit/padlock/lockerd/internal/store"
)

const (
	driverName = "sqlite"
	// fullfsync matters on macOS, whose fsync stops at the drive's cache.
	writerPragmas = `PRAGMA synchronous = FULL; PRAGMA fullfsync = 1; PRAGMA secure_delete = 1;
		PRAGMA cache_size = -8192; PRAGMA journal_size_limit = 33554432;
		PRAGMA temp_store = MEMORY; PRAGMA max_page_count = 200000000`
	writerSettings = "_busy_timeout=10000"
	readerSettings = "mode=ro&_busy_timeout=10000&_pragma=cache_size(-2048)"
)

// Access says what a process may do with the file.
type Access int

const (
	// Own creates and migrates the file, and refuses a second owner.
	Own Access = iota
	// Attach reads and writes an existing store, beside its owner if it has one.
	Attach
	// Inspect is Attach without writing.
	Inspect
	// Copy is Inspect for a store of any format up to ours. Only [Store.CopyTo] may be used.
	Copy
)

// Options are the choices for [Open].
type Options struct {
	Access Access
	// VFS names a file layer registered with modernc.org/sqlite/vfs. Such a layer
	// has no shared memory, so reads and writes take turns on one connection.
	VFS string
}

// Store implements [store.Store].
type Store struct {
	path string
	// Whoever takes a connection from one of these has sole use of it.
	writer, readers chan *conn
	queue           chan *write
	stopped         chan struct{}
	epoch           epochFile

	// open is held for reading by each call in progress, so that Close waits.
	open    sync.RWMutex
	closed  bool
	release []func() error // run in reverse by Close
}

// useFdatasync skips flushing timestamps. It is unavailable on some systems,
// which then use fsync.
var useFdatasync = sync.OnceFunc(func() { _, _ = driver.Fdatasync(true) })

// Open opens the store at path. A foreign or newer file is refused untouched.
func Open(path string, options Options) (*Store, error) {
	useFdatasync()
	s := &Store{
		writer: make(chan *conn, 1), readers: make(chan *conn, min(2*runtime.GOMAXPROCS(0), 8)),
		queue: make(chan *write, maxQueued), stopped: make(chan struct{}),
	}
	if err := s.start(path, options); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Store) start(path string, options Options) error {
	if err := s.claim(path, options); err != nil {
		return err
	}
	if options.Access == Inspect || options.Access == Copy {
		s.queue = nil // refuses every write
		return s.connect(s.readers, readerSettings)
	}
	settings := writerSettings
	if options.VFS != "" {
		settings += "&_pragma=locking_mode(exclusive)&vfs=" + options.VFS
		s.readers = s.writer
	}
	if err := s.connect(s.writer, settings); err != nil {
		return err
	}
	writer := <-s.writer
	s.writer <- writer
	err := writer.script(writerPragmas)
	if err == nil {
		err = writer.migrate(s.path)
	}
	if err == nil && options.Access == Own {
		// Only the owner takes deposits, so any upload was cut off when the last owner ended.
		err = writer.script(`UPDATE hidden SET keep_until = 0 WHERE keep_until > 0`)
	}
	if err != nil {
		return fmt.Errorf("prepare %s: %w", path, err)
	}
	if s.epoch, err = openEpoch(s.path + epochSuffix); err != nil {
		return err
	}
	s.release = append(s.release, s.epoch.file.Close)
	if err := s.recordLoss(writer); err != nil {
		return err
	}
	if options.VFS == "" {
		if err := s.connect(s.readers, readerSettings); err != nil {
			return err
		}
	}
	go s.writeLoop()
	s.release = append(s.release, func() error {
		close(s.queue)
		<-s.stopped
		return nil
	})
	return nil
}

// claim checks what the file is and, for its owner, creates and locks it.
func (s *Store) claim(path string, options Options) (err error) {
	access := options.Access
	if access == Own && !exists(path) {
		// Deleting the file is how an operator asks for a new store.
		if err := cmp.Or(ForgetHistory(path), createPrivate(path)); err != nil && !errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("%w; set LOCKER_DB_PATH to a file in a folder that exists and is writable", err)
		}
	}
	// Every spelling of the path must find the same lock and log.
	if s.path, err = filepath.EvalSymlinks(path); err != nil {
		return fmt.Errorf("no store at %s (set LOCKER_DB_PATH): %w", path, err)
	}
	if options.VFS == "" { // Another file layer keeps the content elsewhere.
		if err := refuseEmptied(s.path); err != nil {
			return err
		}
	}
	version, err := Version(s.path)
	if err != nil {
		return err
	}
	switch {
	case access == Own:
	case version == 0:
		return fmt.Errorf("no store at %s (set LOCKER_DB_PATH): the file is empty", path)
	case version < len(migrationNames()) && access != Copy:
		return fmt.Errorf("%s has format version %d: %w", path, version, ErrOlderFormat)
	default:
		return nil
	}
	unlock, err := lockOwner(s.path)
	if err == nil {
		s.release = append(s.release, unlock)
	}
	return err
}

func lockOwner(path string) (unlock func() error, err error) {
	lock := flock.New(path + ".lock")
	locked, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	if !locked {
		return nil, fmt.Errorf("%s is in use by another lockerd; stop that one, or set LOCKER_DB_PATH to another file",
			path)
	}
	return lock.Close, nil
}

// connect fills pool with connections.
func (s *Store) connect(pool chan *conn, settings string) error {
	db, err := sql.Open(driverName, DSN(s.path, settings))
	if err != nil {
		return err
	}
	s.release = append(s.release, db.Close)
	for range cap(pool) {
		c, err := newConn(db)
		if err != nil {
			return fmt.Errorf("open %s: %w", s.path, err)
		}
		s.release = append(s.release, c.close)
		pool <- c
	}
	return nil
}

// Close implements [store.Store].
func (s *Store) Close() (err error) {
	s.open.Lock()
	defer s.open.Unlock()
	for i := len(s.release) - 1; i >= 0; i-- {
		err = errors.Join(err, s.release[i]())
	}
	s.closed, s.release = true, nil
	return err
}

// borrow lends use a connection from pool.
func (s *Store) borrow(ctx context.Context, pool chan *conn, use func(*conn) error) error {
	s.open.RLock()
	defer s.open.RUnlock()
	if s.closed {
		return errClosed
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	select {
	case c := <-pool:
		defer func() { pool <- c }()
		return use(c)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Store) view(ctx context.Context, read func(*conn) error) error {
	return s.borrow(ctx, s.readers, func(c *conn) (err error) {
		if failure := c.transact(`BEGIN`, func() { err = read(c) }); failure != nil {
			return failure
		}
		return err
	})
}

// View implements [store.Store].
func (s *Store) View(ctx context.Context, read func(store.Reader) error) error {
	return s.view(ctx, func(c *conn) error { return read(c) })
}

// ViewPad implements [store.Store].
func (s *Store) ViewPad(ctx context.Context, _ string, read func(store.PadReader) error) error {
	return s.view(ctx, func(c *conn) error { return read(c) })
}

// purgedPadBytes is about what a purged pad's row and index entries take.
const purgedPadBytes = 200

// Stats implements [store.Store].
func (s *Store) Stats(ctx context.Context, now time.Time) (stats store.Stats, err error) {
	var freeInFile int64
	err = s.view(ctx, func(c *conn) error {
		return c.scan(`SELECT pads, open - (SELECT count(*) FROM pads WHERE state = 'open' AND expires_at <= ?),
				sealed, (page_count - freelist_count) * page_size - purged * ?, freelist_count * page_size
			FROM totals, pragma_page_count, pragma_freelist_count, pragma_page_size`,
			args{now.Unix(), purgedPadBytes}, &stats.Pads.Total, &stats.Pads.Unsealed, &stats.Pads.Sealed, &stats.Bytes,
			&freeInFile)
	})
	if free, known := freeDisk(s.path); known {
		stats.DiskBytes = stats.Bytes + freeInFile + free
	}
	return stats, err
}

// Epoch implements [store.Store].
func (s *Store) Epoch() (int64, bool) {
	if s.epoch.read == nil { // opened for inspection
		return 0, false
	}
	return s.epoch.read()
}
