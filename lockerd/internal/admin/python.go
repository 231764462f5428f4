package admin

import (
	"database/sql"
	"errors"
	"fmt"

	"github.com/ethereum/go-ethereum/common"

	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/lockerd/internal/store/sqlite"
	"github.com/padlock-kit/padlock/pad"
)

var errStopped = errors.New("the import stopped")

// pythonStore reads the file that the Python package lockermcp writes.
type pythonStore struct {
	blocks, tickets *sql.Stmt
	add             func(store.Change) bool
}

func readPythonStore(path string, add func(store.Change) bool) error {
	db, err := sql.Open("sqlite", sqlite.DSN(path, "mode=rw"))
	if err != nil {
		return err
	}
	defer db.Close()
	source := pythonStore{add: add}
	if source.blocks, err = db.Prepare(`SELECT seq, prev_hash, curr_hash, content_type, payload, created_at
		FROM blocks WHERE pad_id = ? ORDER BY seq`); err != nil {
		return err
	}
	if source.tickets, err = db.Prepare(
		`SELECT ticket_id, type, created_at, coalesce(lease_started_at, 0) FROM tickets WHERE pad_id = ?`); err != nil {
		return err
	}
	// One transaction may be stored under several spellings; its first use stands for all.
	rows, err := db.Query(`SELECT tx_hash, coalesce(payer_address, ''), amount_units, pad_id, min(created_at)
		FROM payment_receipts GROUP BY lower(tx_hash)`)
	if err := eachRow(rows, err, source.readReceipt); err != nil {
		return fmt.Errorf("read payments: %w", err)
	}
	rows, err = db.Query(`SELECT id, state, write_key_hash, head_hash, created_at, expires_at, coalesce(sealed_at, 0),
		max_blocks, max_bytes, current_bytes FROM pads ORDER BY rowid`)
	return eachRow(rows, err, source.readPad)
}

func eachRow(rows *sql.Rows, err error, read func(*sql.Rows) error) error {
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := read(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

func (s pythonStore) emit(change store.Change) error {
	if !s.add(change) {
		return errStopped
	}
	return nil
}

func (s pythonStore) readReceipt(row *sql.Rows) error {
	// The Python package spent a whole transaction on one pad, whoever else paid in it.
	spent := store.Redemption{Payers: 1}
	var hash, payer string
	if err := row.Scan(&hash, &payer, &spent.Units, &spent.PadID, &spent.CreatedAt); err != nil {
		return err
	}
	spent.TxHash, spent.Payer = common.HexToHash(hash), common.HexToAddress(payer)
	return s.emit(store.Change{Redemptions: []store.Redemption{spent}})
}

// storedHash gives genesis for text that is no hash, which the audit then reports.
func storedHash(text string) pad.Hash {
	hash, _ := pad.ParseHash(text)
	return hash
}

func (s pythonStore) readPad(row *sql.Rows) error {
	var p store.Pad
	var writeKey, head string
	if err := row.Scan(&p.ID, &p.State, &writeKey, &head, &p.CreatedAt, &p.ExpiresAt, &p.SealedAt, &p.MaxBlocks,
		&p.MaxBytes, &p.Bytes); err != nil {
		return fmt.Errorf("read pads: %w", err)
	}
	p.WriteKey, p.Head = pad.Digest(storedHash(writeKey)), storedHash(head)
	change := store.Change{Pad: &p}
	rows, err := s.blocks.Query(p.ID)
	err = eachRow(rows, err, func(row *sql.Rows) error {
		var block store.Block
		var prev, hash string
		err := row.Scan(&block.Seq, &prev, &hash, &block.ContentType, &block.Payload, &block.CreatedAt)
		block.Prev, block.Hash = storedHash(prev), storedHash(hash)
		if pad.CheckContentType(block.ContentType) != nil {
			// It lies outside the hash, and an export could not carry it.
			block.ContentType = "application/octet-stream"
		}
		change.Blocks = append(change.Blocks, block)
		// After a gap, the next append must not collide with a stored block.
		p.Blocks = max(p.Blocks, block.Seq) + 1
		return err
	})
	if err == nil {
		rows, err = s.tickets.Query(p.ID)
		err = eachRow(rows, err, func(row *sql.Rows) error {
			var ticket store.Ticket
			var secret string
			err := row.Scan(&secret, &ticket.Type, &ticket.CreatedAt, &ticket.LeaseStartedAt)
			ticket.Digest = pad.DigestOf(secret)
			change.Tickets = append(change.Tickets, ticket)
			return err
		})
	}
	if err != nil {
		return fmt.Errorf("read pad %s: %w", p.ID, err)
	}
	return s.emit(change)
}
