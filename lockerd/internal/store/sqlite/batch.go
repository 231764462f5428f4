package sqlite

import (
	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/lockerd/internal/store/inboxsql"
	"github.com/padlock-kit/padlock/pad"
)

// maxCachedPads bounds the writer's cache, at about 2 MB.
const maxCachedPads = 8192

// batch is the writer's view of the file. Only the writing goroutine uses it.
type batch struct {
	*conn
	// pads and inbox mirror rows of the open transaction. They are dropped when dataVersion
	// changes, which means that another process has written or a transaction has failed.
	pads        map[string]store.Pad
	inbox       *inboxsql.Writer
	dataVersion int64
	// commits mirrors totals.commits, on the same terms as pads.
	commits int64
	// These describe the open transaction.
	added     totals
	withdraws bool // it revokes or purges something
	bytes     int
}

type totals struct{ pads, open, sealed, purged int64 }

func (t *totals) count(state pad.State, n int64) {
	switch state {
	case pad.Open:
		t.open += n
	case pad.Sealed:
		t.sealed += n
	case pad.Purged:
		t.purged += n
	}
}

func (b *batch) begin() {
	b.added, b.withdraws, b.bytes, b.executed = totals{}, false, 0, 0
	previous := b.dataVersion
	if err := b.scan(`PRAGMA data_version`, nil, &b.dataVersion); err != nil || b.dataVersion != previous {
		clear(b.pads)
		b.inbox = inboxsql.NewWriter(b.conn.Inbox())
		_ = b.note(b.scan(`SELECT commits FROM totals`, nil, &b.commits))
	}
}

// finish records the transaction in the totals, if it wrote anything.
func (b *batch) finish() {
	if b.executed == 0 || b.failure != nil {
		return
	}
	b.exec(`UPDATE totals SET pads = pads + ?, open = open + ?, sealed = sealed + ?, purged = purged + ?, commits = ?`,
		args{b.added.pads, b.added.open, b.added.sealed, b.added.purged, b.commits + 1})
	b.commits++
}

func (b *batch) Pad(id string) (store.Pad, error) {
	if p, cached := b.pads[id]; cached {
		return p, nil
	}
	p, err := b.conn.Pad(id)
	if err == nil {
		b.remember(p)
	}
	return p, err
}

func (b *batch) Inbox() store.InboxReader { return b.inbox }

func (b *batch) remember(p store.Pad) {
	if len(b.pads) >= maxCachedPads {
		clear(b.pads)
	}
	b.pads[p.ID] = p
}

// apply writes a change. Any error is left in conn.failure.
func (b *batch) apply(change store.Change) {
	var row int64
	if change.Pad != nil {
		row = b.putPad(*change.Pad, change.Upload)
	} else if change.Upload != nil {
		row = b.putUpload(*change.Upload)
	}
	for i := range change.Blocks {
		block := &change.Blocks[i]
		b.bytes += len(block.Payload)
		b.exec(`INSERT INTO blocks VALUES (?, ?, ?, ?, ?, ?, coalesce(?, x''))`,
			args{row, block.Seq, block.Prev[:], block.Hash[:], block.CreatedAt, block.ContentType, block.Payload})
	}
	for _, t := range change.Tickets {
		b.withdraws = b.withdraws || t.RevokedAt != 0
		b.exec(`INSERT INTO tickets VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
			SET lease_started_at = excluded.lease_started_at, revoked_at = excluded.revoked_at`,
			args{row, t.ID(), t.Digest[:], string(t.Type), t.CreatedAt, t.LeaseStartedAt, t.RevokedAt})
	}
	for _, r := range change.Requests {
		b.exec(`INSERT INTO requests VALUES (?, ?, ?)`, args{r.Key[:], r.Fingerprint[:], r.PadID})
	}
	for _, r := range change.Redemptions {
		b.exec(`INSERT INTO redemptions VALUES (?, ?, ?, ?, ?, ?)`, args{
			r.TxHash[:], r.Payer[:], r.Payers, r.Units, r.PadID, r.CreatedAt,
		})
	}
	for _, price := range change.Prices {
		b.exec(`INSERT OR REPLACE INTO prices VALUES (?, ?)`, args{price.Since, price.Units})
	}
	if change.NotBefore != 0 {
		b.exec(`UPDATE totals SET not_before = max(not_before, ?)`, args{change.NotBefore})
	}
	b.inbox.Apply(b.run, change.Inbox)
	if change.Inbox.Withdraws() {
		b.withdraws = true
		clear(b.pads)
	}
}

// run is an [inboxsql.Exec].
func (b *batch) run(statement string, params ...any) { b.exec(statement, params) }

// nextRow is a row number that neither a pad nor an upload has.
const nextRow = `1 + max((SELECT coalesce(max(row), 0) FROM pads), (SELECT coalesce(max(row), 0) FROM hidden))`

func (b *batch) putPad(p store.Pad, upload *store.Upload) (row int64) {
	if p.Row == 0 {
		p.Row = b.insertPad(p, upload)
	} else {
		b.updatePad(p)
	}
	b.remember(p)
	return p.Row
}

func (b *batch) insertPad(p store.Pad, upload *store.Upload) (row int64) {
	if upload != nil {
		row = upload.Row
		b.exec(`DELETE FROM hidden WHERE row = ?`, args{row})
	}
	b.inbox.Charge(b.run, store.Pad{}, p)
	b.added.pads++
	b.added.count(p.State, 1)
	return b.insert(`INSERT INTO pads (row, id, state, write_key, created_at, expires_at, sealed_at, max_blocks,
			max_bytes, head, block_count, total_bytes, delete_at, member)
		VALUES (coalesce(nullif(?, 0), `+nextRow+`), ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		args{row, p.ID, string(p.State), p.WriteKey[:], p.CreatedAt, p.ExpiresAt, p.SealedAt, p.MaxBlocks,
			p.MaxBytes, p.Head[:], p.Blocks, p.Bytes, p.DeleteAt, p.Member})
}

func (b *batch) putUpload(u store.Upload) (row int64) {
	if u.Row == 0 {
		return b.insert(`INSERT INTO hidden VALUES (`+nextRow+`, ?, ?, ?)`, args{u.PadID, u.KeepUntil, u.Bytes})
	}
	b.exec(`UPDATE hidden SET keep_until = ?, bytes = ? WHERE row = ?`, args{u.KeepUntil, u.Bytes, u.Row})
	return u.Row
}

// updatePad writes only what differs, so that an append leaves the indexes alone.
func (b *batch) updatePad(p store.Pad) {
	old, err := b.Pad(p.ID)
	if b.note(err) != nil {
		return
	}
	b.inbox.Charge(b.run, old, p)
	if p.Chain != old.Chain {
		b.exec(`UPDATE pads SET head = ?, block_count = ?, total_bytes = ? WHERE row = ?`,
			args{p.Head[:], p.Blocks, p.Bytes, p.Row})
	}
	if p.State != old.State || p.SealedAt != old.SealedAt || p.DeleteAt != old.DeleteAt {
		b.exec(`UPDATE pads SET state = ?, sealed_at = ?, delete_at = ? WHERE row = ?`,
			args{string(p.State), p.SealedAt, p.DeleteAt, p.Row})
		b.added.count(old.State, -1)
		b.added.count(p.State, 1)
	}
	if p.State == pad.Purged {
		b.withdraws = true
		b.exec(`INSERT OR IGNORE INTO hidden VALUES (?, ?, 0, 0)`, args{p.Row, p.ID})
		if p.Bytes <= pad.MaxBlockBytes { // A larger pad is left to Sweep, which bounds the log.
			b.sweepRow(p.Row, p.ID)
		}
	}
}

func (b *batch) expire(now int64) {
	b.added.count(pad.Open, -b.affect(`UPDATE pads SET state = 'expired' WHERE row IN
		(SELECT row FROM pads WHERE state = 'open' AND expires_at <= ? LIMIT 20000)`, args{now}))
	clear(b.pads)
}
