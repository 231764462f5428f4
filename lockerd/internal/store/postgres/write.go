package postgres

import (
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/lockerd/internal/store/inboxsql"
	"github.com/padlock-kit/padlock/pad"
)

const (
	nextKey   = `nextval(pg_get_serial_sequence('pads', 'key'))`
	insertPad = `INSERT INTO pads (key, id, state, write_key, created_at, expires_at, sealed_at, max_blocks, max_bytes,
			head, block_count, total_bytes, delete_at, member) OVERRIDING SYSTEM VALUE
		VALUES (coalesce(nullif($1::bigint, 0), ` + nextKey + `), $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12,
			$13, $14)`
	// updatePads has no join, for which a plan made while the table was tiny might read every pad.
	updatePads = `UPDATE pads SET (state, sealed_at, head, block_count, total_bytes, delete_at) = (
			SELECT state, sealed_at, head, block_count, total_bytes, delete_at
			FROM unnest($1::bigint[], $2::text[], $3::bigint[], $4::bytea[], $5::bigint[], $6::bigint[], $7::bigint[])
				AS changed (key, state, sealed_at, head, block_count, total_bytes, delete_at)
			WHERE changed.key = pads.key LIMIT 1)
		WHERE key = ANY ($1)`

	insertUpload = `INSERT INTO uploads (key, pad_id, keep_until, bytes) VALUES (` + nextKey + `, $1, $2, $3)`
	updateUpload = `UPDATE uploads SET keep_until = $2, bytes = $3 WHERE key = $1`
	deleteUpload = `DELETE FROM uploads WHERE key = $1`
	deleteBlocks = `DELETE FROM blocks WHERE pad = $1`
	// deleteCredentials takes the room of what it deletes off the totals.
	deleteCredentials = `WITH t AS (DELETE FROM tickets WHERE pad = $1 RETURNING 1),
			r AS (DELETE FROM requests WHERE pad_id = $2 RETURNING 1)
		UPDATE totals SET bytes = bytes - $3 * ((SELECT count(*) FROM t) + (SELECT count(*) FROM r)) WHERE ` + ownSlot

	// In these two, a key of zero stands for the one that has just been drawn for a new pad or upload.
	insertBlocks = `INSERT INTO blocks (pad, seq, prev_hash, hash, created_at, content_type, payload)
		SELECT coalesce(nullif(key, 0), lastval()), seq, prev_hash, hash, created_at, content_type, payload
		FROM (SELECT unnest($1::bigint[]), unnest($2::bigint[]), unnest($3::bytea[]), unnest($4::bytea[]),
			unnest($5::bigint[]), unnest($6::bytea[]), unnest($7::bytea[])
		) AS added (key, seq, prev_hash, hash, created_at, content_type, payload)`
	upsertTicket = `INSERT INTO tickets (pad, id, digest, type, created_at, lease_started_at, revoked_at)
		VALUES (coalesce(nullif($1::bigint, 0), lastval()), $2, $3, $4, $5, $6, $7) ON CONFLICT (pad, id)
		DO UPDATE SET lease_started_at = excluded.lease_started_at, revoked_at = excluded.revoked_at`

	insertRequest    = `INSERT INTO requests (key, fingerprint, pad_id) VALUES ($1, $2, $3)`
	insertRedemption = `INSERT INTO redemptions (tx_hash, payer, payers, units, pad_id, created_at)
		VALUES ($1, $2, $3, $4, $5, $6)`
	upsertPrice = `INSERT INTO prices (since, units) VALUES ($1, $2)
		ON CONFLICT (since) DO UPDATE SET units = excluded.units`
)

// timePerByte gives a large change longer than exchangeTimeout: a second a megabyte.
const timePerByte = time.Microsecond

// write is a change, with its pad as it is stored. before is the zero Pad for a new pad.
type write struct {
	before store.Pad
	store.Change
}

// shareable reports whether the write touches only its pad and that pad's records.
func (w write) shareable() bool {
	var inbox pgx.Batch
	queueInbox(&inbox, new(inboxsql.Writer), w)
	return w.Pad != nil && w.Upload == nil && inbox.Len()+len(w.Redemptions)+len(w.Prices) == 0 && w.NotBefore == 0
}

// commit makes the change durable, with those of a group if it can.
func (tx *transaction) commit(change store.Change) error {
	before, err := tx.storedPad(change.Pad)
	if err != nil {
		return err
	}
	w := write{before, change}
	if !w.shareable() {
		return tx.write(w)
	}
	if tx.mayJoin() {
		tx.join(func(*group) {})
	}
	if tx.group == nil || tx.failure != nil {
		return tx.write(w)
	}
	joined := tx.group
	tx.group = nil
	tx.failure = joined.commit(w)
	return tx.failure
}

// write sends changes to different pads, and commits them, in one round trip.
func (tx *transaction) write(writes ...write) error {
	batch := tx.batch()
	preamble := batch.Len()
	growth := tx.queue(batch, writes...)
	if batch.Len() == preamble {
		return tx.failure // What a commit shows to others is durable already.
	}
	tx.needLocks()
	return tx.finish(batch, growth)
}

// queue adds changes to different pads to a batch, and returns what they add to the totals.
func (tx *transaction) queue(batch *pgx.Batch, writes ...write) (growth totals) {
	queueStoredPads(batch, writes)
	for _, w := range writes {
		if w.Pad != nil {
			queuePad(batch, w.Change)
		} else if w.Upload != nil {
			queueUpload(batch, *w.Upload, w.Blocks)
		}
		queueRecords(batch, w.Change)
		queueInbox(batch, tx.inboxWriter(), w)
		growth = growth.plus(growthOf(w.before, w.Change))
	}
	return growth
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

// queueStoredPads updates the pads that exist and adds their blocks, in two statements for all of them.
func queueStoredPads(batch *pgx.Batch, writes []write) {
	var pads padColumns
	var blocks blockColumns
	for _, w := range writes {
		if w.Pad == nil || w.Pad.Row == 0 {
			continue
		}
		if *w.Pad != w.before {
			pads.add(w.Pad)
		}
		blocks.add(w.Pad.Row, w.Blocks)
	}
	pads.queue(batch)
	blocks.queue(batch)
}

// queuePad writes what [queueStoredPads] does not.
func queuePad(batch *pgx.Batch, change store.Change) {
	p, key := change.Pad, change.Pad.Row
	if change.Upload != nil {
		key = change.Upload.Row
		batch.Queue(deleteUpload, key)
	}
	if p.Row == 0 {
		batch.Queue(insertPad, key, p.ID, string(p.State), p.WriteKey[:], p.CreatedAt, p.ExpiresAt, p.SealedAt,
			p.MaxBlocks, p.MaxBytes, p.Head[:], p.Blocks, p.Bytes, p.DeleteAt, p.Member)
		queueBlocks(batch, key, change.Blocks)
	}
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
	var columns blockColumns
	columns.add(key, blocks)
	columns.queue(batch)
}

// padColumns holds the parameters of updatePads.
type padColumns struct {
	keys, sealedAt, blocks, bytes, deleteAt []int64
	states                                  []string
	heads                                   [][]byte
}

func (c *padColumns) add(p *store.Pad) {
	c.keys = append(c.keys, p.Row)
	c.states = append(c.states, string(p.State))
	c.sealedAt = append(c.sealedAt, p.SealedAt)
	c.heads = append(c.heads, p.Head[:])
	c.blocks = append(c.blocks, int64(p.Blocks))
	c.bytes = append(c.bytes, p.Bytes)
	c.deleteAt = append(c.deleteAt, p.DeleteAt)
}

func (c *padColumns) queue(batch *pgx.Batch) {
	if len(c.keys) > 0 {
		batch.Queue(updatePads, c.keys, c.states, c.sealedAt, c.heads, c.blocks, c.bytes, c.deleteAt)
	}
}

// blockColumns holds the parameters of insertBlocks.
type blockColumns struct {
	keys, seqs, createdAt                 []int64
	prevs, hashes, contentTypes, payloads [][]byte
}

func (c *blockColumns) add(key int64, blocks []store.Block) {
	for i := range blocks {
		b := &blocks[i]
		c.keys = append(c.keys, key)
		c.seqs = append(c.seqs, int64(b.Seq))
		c.prevs = append(c.prevs, b.Prev[:])
		c.hashes = append(c.hashes, b.Hash[:])
		c.createdAt = append(c.createdAt, b.CreatedAt)
		c.contentTypes = append(c.contentTypes, []byte(b.ContentType))
		c.payloads = append(c.payloads, notNull(b.Payload))
	}
}

func (c *blockColumns) queue(batch *pgx.Batch) {
	if len(c.keys) > 0 {
		batch.Queue(insertBlocks, c.keys, c.seqs, c.prevs, c.hashes, c.createdAt, c.contentTypes, c.payloads)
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
