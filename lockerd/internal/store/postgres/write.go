package postgres

import (
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/pad"
)

const (
	nextKey   = `nextval(pg_get_serial_sequence('pads', 'key'))`
	insertPad = `INSERT INTO pads (key, id, state, write_key, created_at, expires_at, sealed_at, max_blocks, max_bytes,
			head, block_count, total_bytes, delete_at, member) OVERRIDING SYSTEM VALUE
		VALUES (coalesce(nullif($1::bigint, 0), ` + nextKey + `), $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12,
			$13, $14)`
	updatePad = `UPDATE pads SET state = $2, sealed_at = $3, head = $4, block_count = $5, total_bytes = $6,
		delete_at = $7 WHERE key = $1`

	insertUpload = `INSERT INTO uploads (key, pad_id, keep_until, bytes) VALUES (` + nextKey + `, $1, $2, $3)`
	updateUpload = `UPDATE uploads SET keep_until = $2, bytes = $3 WHERE key = $1`
	deleteUpload = `DELETE FROM uploads WHERE key = $1`
	deleteBlocks = `DELETE FROM blocks WHERE pad = $1`
	// deleteCredentials takes the room of what it deletes off the totals.
	deleteCredentials = `WITH t AS (DELETE FROM tickets WHERE pad = $1 RETURNING 1),
			r AS (DELETE FROM requests WHERE pad_id = $2 RETURNING 1)
		UPDATE totals SET bytes = bytes - $3 * ((SELECT count(*) FROM t) + (SELECT count(*) FROM r)) WHERE ` + ownSlot

	// owner is the key of the pad or upload: $1, or the one that has just been drawn.
	owner       = `coalesce(nullif($1::bigint, 0), lastval())`
	insertBlock = `INSERT INTO blocks (pad, seq, prev_hash, hash, created_at, content_type, payload)
		VALUES (` + owner + `, $2, $3, $4, $5, $6, $7)`
	upsertTicket = `INSERT INTO tickets (pad, id, digest, type, created_at, lease_started_at, revoked_at)
		VALUES (` + owner + `, $2, $3, $4, $5, $6, $7) ON CONFLICT (pad, id)
		DO UPDATE SET lease_started_at = excluded.lease_started_at, revoked_at = excluded.revoked_at`

	insertRequest    = `INSERT INTO requests (key, fingerprint, pad_id) VALUES ($1, $2, $3)`
	insertRedemption = `INSERT INTO redemptions (tx_hash, payer, payers, units, pad_id, created_at)
		VALUES ($1, $2, $3, $4, $5, $6)`
	upsertPrice = `INSERT INTO prices (since, units) VALUES ($1, $2)
		ON CONFLICT (since) DO UPDATE SET units = excluded.units`
)

// timePerByte gives a large change longer than exchangeTimeout: a second a megabyte.
const timePerByte = time.Microsecond

// commit writes the change and commits it in one round trip.
func (tx *transaction) commit(change store.Change) error {
	before, err := tx.storedPad(change.Pad)
	if err != nil {
		return err
	}
	batch := tx.batch()
	preamble := batch.Len()
	if change.Pad != nil {
		queuePad(batch, before, change)
	} else if change.Upload != nil {
		queueUpload(batch, *change.Upload, change.Blocks)
	}
	queueRecords(batch, change)
	queueInbox(batch, before, change)
	if batch.Len() == preamble {
		return tx.failure // what a commit shows to others is durable already
	}
	return tx.finish(batch, growthOf(before, change))
}

// finish sends the last statements of a transaction, and commits it.
func (tx *transaction) finish(batch *pgx.Batch, growth totals) error {
	// A slot is locked last, so it is held briefly and can be in no deadlock.
	if growth != (totals{}) {
		batch.Queue(addToTotals, growth.pads, growth.open, growth.sealed, growth.purged, growth.bytes)
	}
	batch.Queue("COMMIT")
	return tx.exchange(batch, exchangeTimeout+time.Duration(max(growth.bytes, -growth.bytes))*timePerByte)
}

// storedPad locks p and returns it as it is stored, or the zero Pad if it is new.
func (tx *transaction) storedPad(p *store.Pad) (store.Pad, error) {
	if p == nil || p.Row == 0 {
		return store.Pad{}, nil
	}
	if i := slices.IndexFunc(tx.locked, func(read store.Pad) bool { return read.Row == p.Row }); i >= 0 {
		return tx.locked[i], nil
	}
	return first(tx.pads(`WHERE key = $1`, p.Row))
}

func queuePad(batch *pgx.Batch, before store.Pad, change store.Change) {
	p, key := change.Pad, change.Pad.Row
	if change.Upload != nil {
		key = change.Upload.Row
		batch.Queue(deleteUpload, key)
	}
	if p.Row == 0 {
		batch.Queue(insertPad, key, p.ID, string(p.State), p.WriteKey[:], p.CreatedAt, p.ExpiresAt, p.SealedAt,
			p.MaxBlocks, p.MaxBytes, p.Head[:], p.Blocks, p.Bytes, p.DeleteAt, p.Member)
	} else if *p != before {
		batch.Queue(updatePad, key, string(p.State), p.SealedAt, p.Head[:], p.Blocks, p.Bytes, p.DeleteAt)
	}
	queueBlocks(batch, key, change.Blocks)
	for _, t := range change.Tickets {
		batch.Queue(upsertTicket, key, t.ID(), t.Digest[:], string(t.Type), t.CreatedAt, t.LeaseStartedAt, t.RevokedAt)
	}
	if p.State == pad.Purged {
		batch.Queue(deleteBlocks, key)
		batch.Queue(deleteCredentials, key, p.ID, recordBytes)
	}
}

func queueUpload(batch *pgx.Batch, u store.Upload, blocks []store.Block) {
	if u.Row == 0 {
		batch.Queue(insertUpload, u.PadID, u.KeepUntil, u.Bytes)
	} else {
		batch.Queue(updateUpload, u.Row, u.KeepUntil, u.Bytes)
	}
	queueBlocks(batch, u.Row, blocks)
}

func queueBlocks(batch *pgx.Batch, key int64, blocks []store.Block) {
	for _, b := range blocks {
		batch.Queue(insertBlock, key, b.Seq, b.Prev[:], b.Hash[:], b.CreatedAt, []byte(b.ContentType),
			notNull(b.Payload))
	}
}

// notNull keeps a nil slice from being sent as NULL.
func notNull(data []byte) []byte {
	if data == nil {
		return []byte{}
	}
	return data
}

func queueRecords(batch *pgx.Batch, change store.Change) {
	for _, r := range change.Requests {
		batch.Queue(insertRequest, r.Key[:], r.Fingerprint[:], r.PadID)
	}
	for _, r := range change.Redemptions {
		batch.Queue(insertRedemption, r.TxHash[:], r.Payer[:], r.Payers, r.Units, r.PadID, r.CreatedAt)
	}
	if change.NotBefore != 0 {
		batch.Queue(`UPDATE terms SET not_before = greatest(not_before, $1)`, change.NotBefore)
	}
	for _, price := range change.Prices {
		batch.Queue(upsertPrice, price.Since, price.Units)
	}
}
