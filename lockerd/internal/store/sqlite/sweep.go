package sqlite

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/padlock-kit/padlock/lockerd/internal/store"
)

// Deleting a row overwrites it, by way of the log. These bounds keep each step of a sweep
// to about half a mebibyte, so that it needs little disk and delays no other write for long.
const (
	sweepBytes   = 512 << 10
	sweepRecords = 1024
	sweepPages   = 64
	pageBytes    = 8192
	// sparePages may stay free in the file. They hold what [Store.Probe] writes.
	sparePages = 160
)

// Sweep implements [store.Store]. Once nothing is left to delete, it shrinks the file.
func (s *Store) Sweep(ctx context.Context, now time.Time) (worked bool, err error) {
	var abandoned, tooManyPurged, oversized bool
	err = s.view(ctx, func(c *conn) error {
		return c.scan(`SELECT EXISTS (SELECT 1 FROM hidden WHERE keep_until <= ?), purged > ?,
				freelist_count > ? AND auto_vacuum > 0
			FROM totals, pragma_freelist_count, pragma_auto_vacuum`,
			args{now.Unix(), store.MaxPurgedPads, sparePages}, &abandoned, &tooManyPurged, &oversized)
	})
	if err != nil || !abandoned && !tooManyPurged && !oversized {
		return false, err
	}
	if s.diskIsTight() {
		// If this fails, the step may still fit.
		_ = s.borrow(ctx, s.writer, (*conn).checkpoint)
	}
	return true, s.submit(ctx, func(b *batch) error {
		switch {
		case abandoned:
			b.sweepHidden(now.Unix())
		case tooManyPurged:
			b.forgetPurged()
		default:
			b.bytes += sweepPages * pageBytes
			return b.note(b.script(fmt.Sprintf(`PRAGMA incremental_vacuum(%d)`, sweepPages)))
		}
		return nil
	})
}

// diskIsTight reports whether the log has so little room to grow that each deletion must reuse it.
func (s *Store) diskIsTight() bool {
	free, known := freeDisk(s.path)
	return known && free < 4*checkpointBytes
}

func (b *batch) sweepHidden(now int64) {
	for start := b.bytes; b.failure == nil && b.bytes-start < sweepBytes; {
		var row int64
		var padID string
		err := b.scan(`SELECT row, pad_id FROM hidden WHERE keep_until <= ?`, args{now}, &row, &padID)
		if errors.Is(err, store.ErrNotFound) || b.note(err) != nil {
			return
		}
		b.exec(`UPDATE hidden SET keep_until = 0 WHERE row = ?`, args{row})
		b.sweepRow(row, padID)
	}
}

// sweepRow deletes some of what a hidden row owns, and the row itself once it owns nothing.
func (b *batch) sweepRow(row int64, padID string) {
	const recordBytes = 200
	var seq, size, swept int
	err := b.each(`SELECT seq, length(payload) FROM blocks WHERE pad = ? ORDER BY seq`, args{row}, args{&seq, &size},
		func() bool {
			swept += size + recordBytes
			return swept < sweepBytes
		})
	if b.note(err) != nil {
		return
	}
	b.exec(`DELETE FROM blocks WHERE pad = ? AND seq <= ?`, args{row, seq})
	b.exec(`DELETE FROM requests WHERE pad_id = ?`, args{padID})
	tickets := b.affect(`DELETE FROM tickets WHERE pad = ?1 AND id IN (SELECT id FROM tickets WHERE pad = ?1 LIMIT ?2)`,
		args{row, sweepRecords})
	if swept < sweepBytes && tickets < sweepRecords {
		b.exec(`DELETE FROM hidden WHERE row = ?`, args{row})
	}
	b.bytes += swept + int(tickets)*recordBytes + pageBytes
}

// forgetPurged deletes the records of the pads that were purged longest ago.
func (b *batch) forgetPurged() {
	forgotten := b.affect(`DELETE FROM pads WHERE row IN (SELECT row FROM pads WHERE state = 'purged'
		ORDER BY delete_at LIMIT max(0, min(?, (SELECT purged FROM totals) + ? - ?)))`,
		args{sweepPages, b.added.purged, store.MaxPurgedPads})
	b.added.pads -= forgotten
	b.added.purged -= forgotten
	clear(b.pads)
}
