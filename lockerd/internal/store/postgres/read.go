package postgres

import (
	"fmt"
	"math"

	"github.com/jackc/pgx/v5"

	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/pad"
)

const (
	selectPads = `SELECT key, id, state, write_key, created_at, expires_at, sealed_at, max_blocks, max_bytes,
		head, block_count, total_bytes, delete_at, member FROM pads `
	selectBlocks   = `SELECT seq, prev_hash, hash, created_at, content_type, payload FROM `
	selectTickets  = `SELECT digest, type, created_at, lease_started_at, revoked_at FROM tickets `
	selectRequests = `SELECT key, fingerprint, pad_id FROM requests `
)

// Blocks are fetched a page at a time, since a result cannot be abandoned halfway.
// A page ends with the block that takes it to pageBytes.
const (
	pageBlocks = 512
	pageBytes  = 128 << 10
	selectPage = selectBlocks + `(
		SELECT *, sum(octet_length(payload)) OVER (ORDER BY seq ROWS UNBOUNDED PRECEDING) - octet_length(payload)
			AS bytes_before
		FROM blocks WHERE pad = $1 AND seq BETWEEN $2 AND $3 ORDER BY seq LIMIT $4
	) AS page WHERE bytes_before < $5 ORDER BY seq`
)

// fixed scans a bytea into an array's bytes.
type fixed []byte

func (f fixed) ScanBytes(stored []byte) error {
	if len(stored) != len(f) {
		return fmt.Errorf("a stored hash has %d bytes, not %d", len(stored), len(f))
	}
	copy(f, stored)
	return nil
}

func scanPad(row pgx.CollectableRow) (p store.Pad, err error) {
	err = row.Scan(&p.Row, &p.ID, (*string)(&p.State), fixed(p.WriteKey[:]), &p.CreatedAt, &p.ExpiresAt, &p.SealedAt,
		&p.MaxBlocks, &p.MaxBytes, fixed(p.Head[:]), &p.Blocks, &p.Bytes, &p.DeleteAt, &p.Member)
	return p, err
}

func scanBlock(row pgx.CollectableRow) (b store.Block, err error) {
	var contentType []byte
	err = row.Scan(&b.Seq, fixed(b.Prev[:]), fixed(b.Hash[:]), &b.CreatedAt, &contentType, &b.Payload)
	b.ContentType = string(contentType)
	return b, err
}

func scanTicket(row pgx.CollectableRow) (t store.Ticket, err error) {
	err = row.Scan(fixed(t.Digest[:]), (*string)(&t.Type), &t.CreatedAt, &t.LeaseStartedAt, &t.RevokedAt)
	return t, err
}

func scanRequest(row pgx.CollectableRow) (r store.Request, err error) {
	err = row.Scan(fixed(r.Key[:]), fixed(r.Fingerprint[:]), &r.PadID)
	return r, err
}

// each makes the callback of a queued query, which visits every record.
func each[Record any](scan pgx.RowToFunc[Record], visit func(Record)) func(pgx.Rows) error {
	return func(rows pgx.Rows) error {
		for rows.Next() {
			record, err := scan(rows)
			if err != nil {
				return err
			}
			visit(record)
		}
		return rows.Err()
	}
}

func all[Record any](
	tx *transaction, scan pgx.RowToFunc[Record], sql string, args ...any,
) (records []Record, err error) {
	batch := tx.batch()
	batch.Queue(sql, args...).Query(each(scan, func(record Record) { records = append(records, record) }))
	err = tx.exchange(batch, exchangeTimeout)
	return records, err
}

func first[Record any](records []Record, err error) (record Record, _ error) {
	if err != nil {
		return record, err
	}
	if len(records) == 0 {
		return record, store.ErrNotFound
	}
	return records[0], nil
}

// pads locks what it reads in an Update.
func (tx *transaction) pads(condition string, args ...any) ([]store.Pad, error) {
	if !tx.writable {
		return all(tx, scanPad, selectPads+condition, args...)
	}
	tx.needLocks()
	pads, err := all(tx, scanPad, selectPads+condition+` FOR NO KEY UPDATE`, args...)
	tx.locked = append(tx.locked, pads...)
	return pads, err
}

func (tx *transaction) Pad(id string) (store.Pad, error) {
	// A transaction that holds locks must not wait for a turn.
	if tx.turns != nil && tx.untouched() {
		tx.endTurn, tx.failure = tx.turns.take(tx.ctx, id)
	}
	if tx.mayJoin() {
		tx.join(func(g *group) { g.padIDs = append(g.padIDs, id) })
		if p, found := tx.group.pads[id]; found {
			tx.locked = append(tx.locked, p)
			return p, tx.failure
		}
		tx.leaveGroup() // The pad is missing, or it is locked and must be waited for.
	}
	return first(tx.pads(`WHERE id = $1`, id))
}

func (tx *transaction) Pads(afterRow int64, limit int) ([]store.Pad, error) {
	return tx.pads(`WHERE key > $1 ORDER BY key LIMIT $2`, afterRow, limit)
}

func (tx *transaction) DuePads(now, createdBefore int64, limit int) ([]string, error) {
	return all(tx, pgx.RowTo[string], `
		(SELECT id FROM pads WHERE delete_at > 0 AND state != 'purged' AND delete_at <= $1 ORDER BY delete_at LIMIT $3)
		UNION ALL (SELECT id FROM pads WHERE state != 'purged' AND created_at < $2 ORDER BY created_at LIMIT $3)`,
		now, createdBefore, limit)
}

const selectUploads = `SELECT key, pad_id, keep_until, bytes FROM uploads `

func (tx *transaction) Upload(padID string) (store.Upload, error) {
	return first(all(tx, pgx.RowToStructByPos[store.Upload], selectUploads+`WHERE pad_id = $1`+tx.forUpdate(), padID))
}

// forUpdate is the clause with which an Update locks the rows that it reads.
func (tx *transaction) forUpdate() string {
	if tx.writable {
		tx.needLocks()
		return ` FOR UPDATE`
	}
	return ""
}

func (tx *transaction) Blocks(p store.Pad, from, to int, visit func(store.Block) bool) error {
	from, to = max(from, math.MinInt32), min(to, math.MaxInt32)
	for from <= to {
		page, err := all(tx, scanBlock, selectPage, p.Row, from, to, pageBlocks, pageBytes)
		if err != nil {
			return err
		}
		size := 0
		for _, block := range page {
			from, size = block.Seq+1, size+len(block.Payload)
			if !visit(block) {
				return nil
			}
		}
		if len(page) < pageBlocks && size < pageBytes {
			break
		}
	}
	return nil
}

// BlockAfter searches from the end, where the block of a repeated append is.
func (tx *transaction) BlockAfter(p store.Pad, prev pad.Hash) (store.Block, error) {
	return first(all(tx, scanBlock,
		selectBlocks+`blocks WHERE pad = $1 AND prev_hash = $2 ORDER BY seq DESC LIMIT 1`, p.Row, prev[:]))
}

func (tx *transaction) Ticket(p store.Pad, id string) (store.Ticket, error) {
	return first(all(tx, scanTicket, selectTickets+`WHERE pad = $1 AND id = $2`, p.Row, id))
}

func (tx *transaction) Tickets(p store.Pad, limit int) ([]store.Ticket, error) {
	return all(tx, scanTicket, selectTickets+`WHERE pad = $1 ORDER BY created_at, id LIMIT $2`, p.Row, limit)
}

func (tx *transaction) TicketCount(p store.Pad) (int, error) {
	return first(all(tx, pgx.RowTo[int], `SELECT count(*) FROM tickets WHERE pad = $1`, p.Row))
}

func (tx *transaction) Usage(member int64) (pads, bytes int64, err error) {
	batch := tx.batch()
	batch.Queue(`SELECT count(*), coalesce(sum(total_bytes), 0)::bigint FROM pads
		WHERE member = $1 AND member != 0 AND state != 'purged'`, member).
		QueryRow(func(row pgx.Row) error { return row.Scan(&pads, &bytes) })
	err = tx.exchange(batch, exchangeTimeout)
	return pads, bytes, err
}

func (tx *transaction) Request(key pad.Digest) (store.Request, error) {
	if !tx.mayJoin() {
		return first(all(tx, scanRequest, selectRequests+`WHERE key = $1`, key[:]))
	}
	tx.join(func(g *group) { g.requestKeys = append(g.requestKeys, key[:]) })
	request, found := tx.group.requests[key]
	if tx.failure == nil && !found {
		return request, store.ErrNotFound
	}
	return request, tx.failure
}

func (tx *transaction) Redemptions(txHash [32]byte) ([]store.Redemption, error) {
	return all(tx, func(row pgx.CollectableRow) (r store.Redemption, err error) {
		err = row.Scan(fixed(r.TxHash[:]), fixed(r.Payer[:]), &r.Payers, &r.Units, &r.PadID, &r.CreatedAt)
		return r, err
	}, `SELECT tx_hash, payer, payers, units, pad_id, created_at FROM redemptions WHERE tx_hash = $1 ORDER BY payer`,
		txHash[:])
}

// Terms locks them in an Update, so that daemons which start together each add
// their price after the other's.
func (tx *transaction) Terms() (terms store.Terms, err error) {
	selectTerms := `SELECT not_before FROM terms` + tx.forUpdate()
	batch := tx.batch()
	batch.Queue(selectTerms).QueryRow(func(row pgx.Row) error { return row.Scan(&terms.NotBefore) })
	batch.Queue(`SELECT since, units FROM prices ORDER BY since`).Query(func(rows pgx.Rows) (err error) {
		terms.Prices, err = pgx.AppendRows(terms.Prices, rows, pgx.RowToStructByPos[store.Price])
		return err
	})
	err = tx.exchange(batch, exchangeTimeout)
	return terms, err
}
