package sqlite

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	driver "modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"

	"github.com/padlock-kit/padlock/lockerd/internal/store"
)

// IsCorrupt reports whether err is SQLite finding its file damaged.
func IsCorrupt(err error) bool {
	failure, ok := errors.AsType[*driver.Error](err)
	return ok && failure.Code()&0xff == sqlite3.SQLITE_CORRUPT
}

// Damage lists what is wrong with the file beneath its pads: pages, indexes,
// totals, blocks that belong to no pad, and commits that are lost.
func (s *Store) Damage(ctx context.Context) (problems []string, err error) {
	err = s.view(ctx, func(c *conn) error {
		missing, err := s.missingCommits(c)
		if err != nil {
			return err
		}
		problems, err = all(c, func(line *string) args { return args{line} }, `
			SELECT integrity_check FROM pragma_integrity_check WHERE integrity_check != 'ok'
			UNION ALL SELECT 'the totals disagree with the pads' WHERE NOT EXISTS (
				SELECT 1 FROM totals WHERE (pads, open, sealed, purged) = (
					SELECT count(*), count(*) FILTER (WHERE state = 'open'), count(*) FILTER (WHERE state = 'sealed'),
						count(*) FILTER (WHERE state = 'purged') FROM pads))
			UNION ALL SELECT 'some blocks belong to no pad' WHERE EXISTS (
				SELECT 1 FROM blocks WHERE pad NOT IN (SELECT row FROM pads UNION ALL SELECT row FROM hidden))`, nil)
		if loss := cmp.Or(missing, s.RecordedLoss()); loss != "" {
			problems = append(problems, loss)
		}
		return err
	})
	if IsCorrupt(err) {
		return append(problems, err.Error()), nil
	}
	return problems, err
}

// CopyTo writes one snapshot of the store to a new file, which is not yet synced.
func (s *Store) CopyTo(ctx context.Context, path string) error {
	if err := createPrivate(path); err != nil {
		return err
	}
	return s.borrow(ctx, s.readers, func(c *conn) error {
		_, err := c.sql.ExecContext(ctx, `VACUUM INTO ?`, DSN(path, ""))
		return err
	})
}

// Ledger visits, each as a change of its own, the records that belong to no one
// pad: terms, redemptions and requests.
func (s *Store) Ledger(ctx context.Context, visit func(store.Change) bool) error {
	return s.view(ctx, func(c *conn) error {
		terms, err := c.Terms()
		if err != nil || !visit(store.Change{Prices: terms.Prices, NotBefore: terms.NotBefore}) {
			return err
		}
		return errors.Join(
			stream(c, redemptionFields, selectRedemption, nil, func(r store.Redemption) bool {
				return visit(store.Change{Redemptions: []store.Redemption{r}})
			}),
			stream(c, requestFields, selectRequest, nil, func(r store.Request) bool {
				return visit(store.Change{Requests: []store.Request{r}})
			}))
	})
}

// Lock keeps any daemon off the store at path until unlock is called.
func Lock(path string) (resolved string, unlock func() error, err error) {
	resolved, err = filepath.EvalSymlinks(path)
	if errors.Is(err, fs.ErrNotExist) {
		resolved = path
	} else if err != nil {
		return "", nil, err
	}
	unlock, err = lockOwner(resolved)
	return resolved, unlock, err
}

// Move renames a closed store together with its log. A part that is absent is skipped.
func Move(from, to string) error {
	for _, suffix := range []string{"", "-wal", "-shm"} {
		if err := os.Rename(from+suffix, to+suffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("move the store: %w", err)
		}
	}
	return nil
}
