package sqlite

import (
	"context"
	"errors"
	"fmt"
)

// Reclaim implements [store.Store]. Deleted rows were overwritten with zeros as
// they were deleted; this shrinks the file and empties the log.
func (s *Store) Reclaim(ctx context.Context) error {
	// Each step is a short transaction, so a running daemon keeps writing.
	for free := 1; free > 0; {
		err := s.borrow(ctx, s.writer, func(c *conn) error {
			if err := c.script(`PRAGMA incremental_vacuum(512)`); err != nil {
				return err
			}
			return c.scan(`PRAGMA freelist_count`, nil, &free)
		})
		if err != nil {
			return fmt.Errorf("give space back: %w", err)
		}
	}
	return s.borrow(ctx, s.writer, (*conn).emptyLog)
}

func (c *conn) emptyLog() error {
	var busy, frames, moved int
	if err := c.scan(`PRAGMA wal_checkpoint(TRUNCATE)`, nil, &busy, &frames, &moved); err != nil {
		return fmt.Errorf("empty the log: %w", err)
	}
	if busy != 0 {
		return errors.New("a long read, such as a backup, keeps old pages in the log; run this again when it has ended")
	}
	return nil
}
