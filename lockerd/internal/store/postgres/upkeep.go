package postgres

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/pad"
)

const (
	ownSlot     = `slot = (SELECT pg_backend_pid() % 256)`
	addToTotals = `UPDATE totals SET pads = pads + $1, open = open + $2, sealed = sealed + $3, purged = purged + $4,
		bytes = bytes + $5 WHERE ` + ownSlot

	overdue     = `FROM pads WHERE state = 'open' AND expires_at <= $1`
	selectStats = `SELECT sum(pads)::bigint, sum(open)::bigint - (SELECT count(*) ` + overdue +
		`), sum(sealed)::bigint, sum(bytes)::bigint FROM totals`
	// Every daemon runs this, and none waits for another or for an append.
	expirePads = `WITH expired AS (
			UPDATE pads SET state = 'expired'
			WHERE key = ANY (ARRAY(SELECT key ` + overdue + ` ORDER BY expires_at LIMIT 10000
				FOR NO KEY UPDATE SKIP LOCKED))
			RETURNING 1)
		UPDATE totals SET open = open - (SELECT count(*) FROM expired)
		WHERE ` + ownSlot + ` AND EXISTS (TABLE expired)`
	forgetPurged = `WITH forgotten AS (
			DELETE FROM pads WHERE key = ANY (ARRAY(SELECT key FROM pads WHERE state = 'purged' ORDER BY delete_at
				LIMIT least(10000, greatest(0, (SELECT sum(purged)::bigint FROM totals) - $1)) FOR UPDATE SKIP LOCKED))
			RETURNING 1)
		UPDATE totals
		SET pads = pads - (SELECT count(*) FROM forgotten), purged = purged - (SELECT count(*) FROM forgotten)
		WHERE ` + ownSlot + ` AND EXISTS (TABLE forgotten)`
)

// recordBytes is about what a row and its index entries take.
const recordBytes = 200

// totals counts space from the records and not from PostgreSQL's files, which do
// not shrink after a purge.
type totals struct{ pads, open, sealed, purged, bytes int64 }

func (t totals) plus(more totals) totals {
	return totals{
		t.pads + more.pads, t.open + more.open, t.sealed + more.sealed, t.purged + more.purged, t.bytes + more.bytes,
	}
}

// totalsOf is zero for the zero Pad.
func totalsOf(p store.Pad) totals {
	held := totals{pads: 1, bytes: recordBytes + p.Bytes + int64(p.Blocks)*recordBytes}
	switch p.State {
	case "":
		return totals{}
	case pad.Open:
		held.open = 1
	case pad.Sealed:
		held.sealed = 1
	case pad.Purged:
		held.purged, held.bytes = 1, 0
	}
	return held
}

// growthOf is what a change adds to the totals, given its pad as it was stored before.
func growthOf(before store.Pad, change store.Change) (growth totals) {
	if change.Pad != nil {
		was, is := totalsOf(before), totalsOf(*change.Pad)
		growth = totals{
			is.pads - was.pads, is.open - was.open, is.sealed - was.sealed, is.purged - was.purged,
			is.bytes - was.bytes,
		}
		if change.Upload != nil {
			growth.bytes -= change.Upload.Bytes // These were counted as they arrived.
		}
	} else {
		for _, block := range change.Blocks {
			growth.bytes += int64(len(block.Payload))
		}
	}
	for _, ticket := range change.Tickets {
		// A lease or a revocation rewrites a ticket that has been counted.
		if before.Row == 0 || ticket.LeaseStartedAt == 0 && ticket.RevokedAt == 0 {
			growth.bytes += recordBytes
		}
	}
	growth.bytes += int64(len(change.Requests)+len(change.Redemptions)) * recordBytes
	return growth
}

// Stats implements [store.Store].
func (s *Store) Stats(ctx context.Context, now time.Time) (stats store.Stats, err error) {
	ctx, cancel := context.WithTimeout(ctx, exchangeTimeout)
	defer cancel()
	err = s.upkeep.QueryRow(ctx, selectStats, now.Unix()).Scan(&stats.Pads.Total, &stats.Pads.Unsealed,
		&stats.Pads.Sealed, &stats.Bytes)
	return stats, err
}

// Expire implements [store.Store].
func (s *Store) Expire(ctx context.Context, now time.Time) error {
	return s.tend(ctx, expirePads, now.Unix())
}

// Sweep implements [store.Store]. A purge leaves it nothing, since PostgreSQL deletes a
// row without copying it. Daemons that sweep at once take different uploads.
func (s *Store) Sweep(ctx context.Context, now time.Time) (worked bool, err error) {
	tx := &transaction{ctx: ctx, pool: s.pool, writable: true}
	defer tx.end()
	abandoned, err := all(tx, pgx.RowToStructByPos[store.Upload],
		selectUploads+`WHERE keep_until <= $1 ORDER BY key LIMIT 1 FOR UPDATE SKIP LOCKED`, now.Unix())
	if err != nil {
		return false, err
	}
	if len(abandoned) == 0 {
		return false, s.tend(ctx, forgetPurged, store.MaxPurgedPads)
	}
	batch := tx.batch()
	batch.Queue(deleteBlocks, abandoned[0].Row)
	batch.Queue(deleteUpload, abandoned[0].Row)
	return true, tx.finish(batch, totals{bytes: -abandoned[0].Bytes})
}

// Probe implements [store.Store].
func (s *Store) Probe(ctx context.Context) error { return s.tend(ctx, addToTotals, 0, 0, 0, 0, 0) }

func (s *Store) tend(ctx context.Context, sql string, args ...any) error {
	ctx, cancel := context.WithTimeout(ctx, exchangeTimeout)
	defer cancel()
	_, err := s.upkeep.Exec(ctx, sql, args...)
	return err
}

// Reclaim lets PostgreSQL reuse the space of purged blocks. It does not overwrite
// them, and copies stay in the server's log and backups.
func (s *Store) Reclaim(ctx context.Context) error {
	// A table that is locked is being vacuumed already.
	_, err := s.pool.Exec(ctx, `VACUUM (SKIP_LOCKED) blocks`)
	return err
}
