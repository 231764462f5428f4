package sqlite

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// reclaimStep is how many pages one transaction handles, so that a running
// daemon keeps writing in between.
const reclaimStep = 512

// Reclaim implements [store.Store]. Deleted rows were overwritten with zeros as
// they were deleted; this shrinks the file, wipes stray copies and empties the log.
func (s *Store) Reclaim(ctx context.Context) error {
	for free := 1; free > 0; {
		err := s.borrow(ctx, s.writer, func(c *conn) error {
			if err := c.script(fmt.Sprintf(`PRAGMA incremental_vacuum(%d)`, reclaimStep)); err != nil {
				return err
			}
			return c.scan(`PRAGMA freelist_count`, nil, &free)
		})
		if err != nil {
			return fmt.Errorf("give space back: %w", err)
		}
	}
	if err := s.wipeGaps(ctx); err != nil {
		return fmt.Errorf("wipe unused space: %w", err)
	}
	return s.borrow(ctx, s.writer, (*conn).emptyLog)
}

// wipeGaps clears the unused middle of each table page. When a deletion makes
// SQLite move a row to another page, the old copy can stay there, and
// secure_delete does not reach it when that row is deleted in its turn.
func (s *Store) wipeGaps(ctx context.Context) error {
	for first, pages := 2, 2; first <= pages; first += reclaimStep {
		var dirty []int
		err := s.view(ctx, func(c *conn) error {
			err := c.scan(`PRAGMA page_count`, nil, &pages)
			for number := first; err == nil && number <= min(pages, first+reclaimStep-1); number++ {
				var page []byte
				page, err = c.wipedPage(number)
				if page != nil {
					dirty = append(dirty, number)
				}
			}
			return err
		})
		if err == nil && len(dirty) > 0 {
			err = s.submit(ctx, func(b *batch) error { return b.wipe(dirty) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// wipe reads each page again, since it may have changed since it was found dirty.
func (c *conn) wipe(numbers []int) error {
	for _, number := range numbers {
		page, err := c.wipedPage(number)
		if err != nil {
			return err
		}
		if page != nil {
			c.exec(`UPDATE sqlite_dbpage SET data = ? WHERE pgno = ?`, args{page, number})
		}
	}
	return nil
}

// wipedPage returns the page with its gap cleared, or nil if it needs no wiping.
// The layout is that of https://sqlite.org/fileformat2.html#b_tree_pages. An
// overflow page starts with a page number, which the writer's max_page_count
// keeps too low to pass for the mark of a leaf.
func (c *conn) wipedPage(number int) (page []byte, err error) {
	const tableLeaf, headerBytes = 0x0d, 8
	err = c.scan(`SELECT data FROM sqlite_dbpage WHERE pgno = ?`, args{number}, &page)
	if err != nil || page[0] != tableLeaf {
		return nil, err
	}
	start, end := headerBytes+2*int(binary.BigEndian.Uint16(page[3:])), int(binary.BigEndian.Uint16(page[5:]))
	if start > end || end > len(page) {
		return nil, fmt.Errorf("page %d is damaged; run 'lockerd check'", number)
	}
	if !slices.ContainsFunc(page[start:end], func(b byte) bool { return b != 0 }) {
		return nil, nil
	}
	clear(page[start:end])
	return page, nil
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
