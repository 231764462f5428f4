package sqlite

import (
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
)

// applicationID marks a SQLite file as Padlock's: "PDLK".
const applicationID = 0x50444c4b

// A store's format version is the number of these that it has run. A released
// migration is never edited.
//
//go:embed migrations/*.sql
var migrations embed.FS

func migrationNames() []string {
	names, _ := fs.Glob(migrations, "migrations/*.sql") // the pattern is valid
	return names
}

// ErrPythonStore marks a file that was written by the Python package.
var ErrPythonStore = errors.New("it was written by the Python package lockermcp")

// ErrOlderFormat marks a store that only its owner, who migrates it, can open.
var ErrOlderFormat = errors.New("start lockerd on it once to bring it up to date")

// DSN names a file to the driver, whatever characters its path holds.
func DSN(path, query string) string {
	return "file:" + (&url.URL{Path: filepath.ToSlash(path)}).EscapedPath() + "?" + query
}

// Version returns the format version of the store at path, or 0 for a missing
// or empty file. It refuses a foreign or newer file, and changes no file's data.
func Version(path string) (int, error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	// Without a log to read, "immutable" keeps SQLite from creating one.
	query := "mode=ro&_busy_timeout=10000"
	if !exists(path+"-wal") && !exists(path+"-journal") {
		query += "&immutable=1"
	} else if exists(path + "-journal") {
		query = "mode=rw" // only a writer can roll back an interrupted first migration
	}
	db, err := sql.Open(driverName, DSN(path, query))
	if err != nil {
		return 0, err
	}
	defer db.Close()
	var id, version, tables, pythonTables int
	err = db.QueryRow(`SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema),
		(SELECT count(*) FROM pragma_table_info('pads') WHERE name = 'write_key_hash')
		FROM pragma_application_id, pragma_user_version`).Scan(&id, &version, &tables, &pythonTables)
	switch latest := len(migrationNames()); {
	case err != nil:
		return 0, fmt.Errorf("%s cannot be read as a store: %w", path, err)
	case id == applicationID && version > latest:
		return 0, fmt.Errorf("%s has format version %d and this lockerd knows only %d; run a newer lockerd",
			path, version, latest)
	case id == applicationID:
		return version, nil
	case pythonTables > 0:
		return 0, fmt.Errorf("%s is left untouched: %w; set LOCKER_DB_PATH to a new file and run 'lockerd import %s'",
			path, ErrPythonStore, path)
	case tables > 0 || version != 0 || id != 0:
		return 0, fmt.Errorf("%s is another program's database; set LOCKER_DB_PATH to a new file", path)
	}
	return 0, nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// createPrivate makes the file with mode 0600, which SQLite then gives its log.
// It never opens an existing file: closing it would drop this process's locks.
func createPrivate(path string) error {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	return file.Close()
}

// migrate brings the file to the latest format in one transaction, and into WAL mode.
func (c *conn) migrate(path string) error {
	var version int
	if err := c.scan(`PRAGMA user_version`, nil, &version); err != nil {
		return err
	}
	names := migrationNames()
	if version < len(names) {
		script := "BEGIN IMMEDIATE;"
		if version == 0 {
			if err := ForgetHistory(path); err != nil {
				return err
			}
			// The vacuum applies the two settings to a file that has a header already.
			script = "PRAGMA page_size = 8192; PRAGMA auto_vacuum = INCREMENTAL; VACUUM;" + script
		}
		for _, name := range names[version:] {
			step, _ := migrations.ReadFile(name) // it was just listed
			script += string(step)
		}
		script += fmt.Sprintf("PRAGMA application_id = %d; PRAGMA user_version = %d; COMMIT;",
			applicationID, len(names))
		if err := c.script(script); err != nil {
			return fmt.Errorf("migrate from format version %d: %w", version, err)
		}
	}
	// A pragma that cannot be honoured is ignored, so read both back.
	var journal string
	var synchronous int
	if err := errors.Join(c.scan(`PRAGMA journal_mode = WAL`, nil, &journal),
		c.scan(`PRAGMA synchronous`, nil, &synchronous)); err != nil {
		return err
	}
	if journal != "wal" || synchronous != 2 {
		return fmt.Errorf("the file system gave journal mode %q and sync level %d, not WAL and FULL; use a local disk",
			journal, synchronous)
	}
	return nil
}
