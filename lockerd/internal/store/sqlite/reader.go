package sqlite

import (
	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/lockerd/internal/store/inboxsql"
	"github.com/padlock-kit/padlock/pad"
)

// The methods in this file make conn a [store.Reader].

const (
	selectPad = `SELECT row, id, state, write_key, created_at, expires_at, sealed_at, max_blocks, max_bytes,
		head, block_count, total_bytes, delete_at, member FROM pads `
	selectBlock      = `SELECT seq, prev_hash, hash, created_at, content_type, payload FROM blocks `
	selectTicket     = `SELECT digest, type, created_at, lease_started_at, revoked_at FROM tickets `
	selectRequest    = `SELECT key, fingerprint, pad_id FROM requests `
	selectRedemption = `SELECT tx_hash, payer, payers, units, pad_id, created_at FROM redemptions `
)

func padFields(p *store.Pad) args {
	return args{&p.Row, &p.ID, (*string)(&p.State), fixed(p.WriteKey[:]), &p.CreatedAt, &p.ExpiresAt, &p.SealedAt,
		&p.MaxBlocks, &p.MaxBytes, fixed(p.Head[:]), &p.Blocks, &p.Bytes, &p.DeleteAt, &p.Member}
}

func blockFields(b *store.Block) args {
	return args{&b.Seq, fixed(b.Prev[:]), fixed(b.Hash[:]), &b.CreatedAt, &b.ContentType, &b.Payload}
}

func ticketFields(t *store.Ticket) args {
	return args{fixed(t.Digest[:]), (*string)(&t.Type), &t.CreatedAt, &t.LeaseStartedAt, &t.RevokedAt}
}

func requestFields(r *store.Request) args {
	return args{fixed(r.Key[:]), fixed(r.Fingerprint[:]), &r.PadID}
}

func redemptionFields(r *store.Redemption) args {
	return args{fixed(r.TxHash[:]), fixed(r.Payer[:]), &r.Payers, &r.Units, &r.PadID, &r.CreatedAt}
}

func one[T any](c *conn, fields func(*T) args, query string, params args) (record T, err error) {
	err = c.scan(query, params, fields(&record)...)
	return record, err
}

func stream[T any](c *conn, fields func(*T) args, query string, params args, visit func(T) bool) error {
	var record T
	return c.each(query, params, fields(&record), func() bool { return visit(record) })
}

func all[T any](c *conn, fields func(*T) args, query string, params args) (records []T, err error) {
	err = stream(c, fields, query, params, func(record T) bool {
		records = append(records, record)
		return true
	})
	return records, err
}

func (c *conn) Pad(id string) (store.Pad, error) {
	return one(c, padFields, selectPad+`WHERE id = ?`, args{id})
}

func (c *conn) Pads(afterRow int64, limit int) ([]store.Pad, error) {
	return all(c, padFields, selectPad+`WHERE row > ? ORDER BY row LIMIT ?`, args{afterRow, limit})
}

func (c *conn) DuePads(now, createdBefore int64, limit int) ([]string, error) {
	return all(c, func(id *string) args { return args{id} }, `
		SELECT * FROM (SELECT id FROM pads WHERE delete_at > 0 AND state != 'purged' AND delete_at <= ?1 LIMIT ?3)
		UNION ALL SELECT * FROM (SELECT id FROM pads WHERE state != 'purged' AND created_at < ?2 LIMIT ?3)`,
		args{now, createdBefore, limit})
}

func (c *conn) Upload(padID string) (u store.Upload, err error) {
	err = c.scan(`SELECT row, pad_id, keep_until, bytes FROM hidden WHERE pad_id = ? AND keep_until > 0`,
		args{padID}, &u.Row, &u.PadID, &u.KeepUntil, &u.Bytes)
	return u, err
}

func (c *conn) Blocks(p store.Pad, from, to int, visit func(store.Block) bool) error {
	if p.State == pad.Purged {
		var sweeping bool
		err := c.scan(`SELECT EXISTS (SELECT 1 FROM hidden WHERE row = ?)`, args{p.Row}, &sweeping)
		if err != nil || sweeping {
			return err
		}
	}
	return stream(c, blockFields, selectBlock+`WHERE pad = ? AND seq BETWEEN ? AND ? ORDER BY seq`,
		args{p.Row, from, to}, visit)
}

func (c *conn) BlockAfter(p store.Pad, prev pad.Hash) (store.Block, error) {
	// A retry nearly always repeats the last block.
	return one(c, blockFields, selectBlock+`WHERE pad = ? AND prev_hash = ? ORDER BY seq DESC`, args{p.Row, prev[:]})
}

func (c *conn) Ticket(p store.Pad, id string) (store.Ticket, error) {
	return one(c, ticketFields, selectTicket+`WHERE pad = ? AND id = ?`, args{p.Row, id})
}

func (c *conn) Tickets(p store.Pad, limit int) ([]store.Ticket, error) {
	return all(c, ticketFields, selectTicket+`WHERE pad = ? ORDER BY created_at, id LIMIT ?`, args{p.Row, limit})
}

func (c *conn) TicketCount(p store.Pad) (count int, err error) {
	err = c.scan(`SELECT count(*) FROM tickets WHERE pad = ?`, args{p.Row}, &count)
	return count, err
}

func (c *conn) Usage(member int64) (pads, bytes int64, err error) {
	err = c.scan(`SELECT count(*), coalesce(sum(total_bytes), 0) FROM pads
		WHERE member = ? AND member != 0 AND state != 'purged'`, args{member}, &pads, &bytes)
	return pads, bytes, err
}

func (c *conn) Request(key pad.Digest) (store.Request, error) {
	return one(c, requestFields, selectRequest+`WHERE key = ?`, args{key[:]})
}

func (c *conn) Redemptions(txHash [32]byte) ([]store.Redemption, error) {
	return all(c, redemptionFields, selectRedemption+`WHERE tx_hash = ?`, args{txHash[:]})
}

func (c *conn) Terms() (terms store.Terms, err error) {
	priceFields := func(p *store.Price) args { return args{&p.Since, &p.Units} }
	if terms.Prices, err = all(c, priceFields, `SELECT since, units FROM prices ORDER BY since`, nil); err != nil {
		return terms, err
	}
	err = c.scan(`SELECT not_before FROM totals`, nil, &terms.NotBefore)
	return terms, err
}

func (c *conn) Inbox() store.InboxReader {
	return inboxsql.Reader{Each: func(query string, params, dest []any, visit func()) error {
		return c.each(query, params, dest, func() bool { visit(); return true })
	}}
}
