package postgres

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"

	"github.com/jackc/pgx/v5"
)

// A released migration is never edited. The schema's version is how many have run.
//
//go:embed migrations/*.sql
var migrations embed.FS

// The lock, whose key spells "padlock", makes daemons that start together take turns.
const beginMigration = `
	SET LOCAL lock_timeout = 0;
	SELECT pg_advisory_xact_lock(x'7061646c6f636b'::bigint);
	CREATE TABLE IF NOT EXISTS padlock_schema (version integer PRIMARY KEY)`

func migrate(ctx context.Context, tx pgx.Tx, options Options) error {
	if _, err := tx.Exec(ctx, beginMigration); err != nil {
		return err
	}
	var version int
	var syncs bool
	const inspect = `SELECT coalesce(max(version), 0), current_setting('fsync')::boolean FROM padlock_schema`
	if err := tx.QueryRow(ctx, inspect).Scan(&version, &syncs); err != nil {
		return err
	}
	if !syncs && !options.Durable {
		return errors.New("the server has fsync off, so it could lose acknowledged writes; " +
			"turn it on in postgresql.conf or, if its provider makes commits durable in another way, " +
			"set LOCKER_DATABASE_DURABLE=true")
	}
	names, err := fs.Glob(migrations, "migrations/*.sql")
	if err != nil {
		return err
	}
	if version > len(names) {
		return fmt.Errorf("its schema is version %d, and this release knows only %d; upgrade lockerd",
			version, len(names))
	}
	for ; version < len(names); version++ {
		script, err := migrations.ReadFile(names[version])
		if err != nil {
			return err
		}
		if _, err := tx.Exec(ctx,
			fmt.Sprintf("%s; INSERT INTO padlock_schema VALUES (%d)", script, version+1)); err != nil {
			return fmt.Errorf("create schema version %d, which needs a database or schema of its own: %w",
				version+1, err)
		}
	}
	return nil
}
