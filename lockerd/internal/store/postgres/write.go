package postgres

import (
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/pad"
)

const (
	insertPad = `INSERT INTO pads (id, state, write_key, created_at, expires_at, sealed_at, max_blocks, max_bytes, head, block_count, total_bytes)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)`
	updatePad = `UPDATE pads SET state = $2, sealed_at = $3, head = $4, block_count = $5, total_bytes = $6 WHERE key = $1`

	// owner is the pad's key: $1, or the one that insertPad has just been given.
	owner       = `coalesce(nullif($1::bigint, 0), lastval())`
	insertBlock = `INSERT INTO blocks (pad, seq, prev_hash, hash, created_at, content_type, payload)
		VALUES (` + owner + `, $2, $3, $4, $5, $6, $7)`
	upsertTicket = `INSERT INTO tickets (pad, id, digest, type, created_at, lease_started_at, revoked_at)
		VALUES (` + owner + `, $2, $3, $4, $5, $6, $7)
		ON CONFLICT (pad, id) DO UPDATE SET lease_started_at = excluded.lease_started_at, revoked_at = excluded.revoked_at`

	insertRequest    = `INSERT INTO requests (key, fingerprint, pad_id) VALUES ($1, $2, $3)`
	insertRedemption = `INSERT INTO redemptions (tx_hash, payer, payers, units, pad_id, created_at) VALUES ($1, $2, $3, $4, $5, $6)`
	upsertPrice      = `INSERT INTO prices (since, units) VALUES ($1, $2) ON CONFLICT (since) DO UPDATE SET units = excluded.units`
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
	}
	queueRecords(batch, change)
	if batch.Len() == preamble {
		return tx.failure // what a commit shows to others is durable already
	}
	growth := growthOf(before, change)
	// A slot is locked last, so it is held briefly and can be in no deadlock.
	if growth != (totals{}) {
		batch.Queue(addToTotals, growth.pads, growth.open, growth.sealed, growth.bytes)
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
	p := change.Pad
	if p.Row == 0 {
		batch.Queue(insertPad, p.ID, string(p.State), p.WriteKey[:], p.CreatedAt, p.ExpiresAt, p.SealedAt,
			p.MaxBlocks, p.MaxBytes, p.Head[:], p.Blocks, p.Bytes)
	} else if *p != before {
		batch.Queue(updatePad, p.Row, string(p.State), p.SealedAt, p.Head[:], p.Blocks, p.Bytes)
	}
	for _, b := range change.Blocks {
		batch.Queue(insertBlock, p.Row, b.Seq, b.Prev[:], b.Hash[:], b.CreatedAt, []byte(b.ContentType),
			notNull(b.Payload))
	}
	if p.State == pad.Purged {
		batch.Queue(`DELETE FROM blocks WHERE pad = $1`, p.Row)
	}
	for _, t := range change.Tickets {
		batch.Queue(upsertTicket, p.Row, t.ID(), t.Digest[:], string(t.Type), t.CreatedAt,
			t.LeaseStartedAt, t.RevokedAt)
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
