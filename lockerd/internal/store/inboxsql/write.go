package inboxsql

import (
	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/pad"
)

// Exec runs one statement of a transaction, or queues it. The store keeps any error.
type Exec func(statement string, params ...any)

const (
	changingParams = `$2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17`
	insertTask     = `INSERT INTO tasks (pad_id, ` + changingColumns + `, sender, addressee, sender_name,
		addressee_name, created_micros) VALUES ($1, ` + changingParams + `, $18, $19, $20, $21, $22)`
	updateTask = `UPDATE tasks SET (` + changingColumns + `) = (` + changingParams + `) WHERE pad_id = $1`
)

// Apply writes the part of a change that concerns members and tasks.
func (w *Writer) Apply(exec Exec, change store.InboxChange) {
	if change.Member != nil {
		clear(w.byID)
		putMember(exec, *change.Member)
	}
	if i := change.Invitation; i != nil {
		exec(`DELETE FROM invitations WHERE name = $1`, i.Name)
		if i.ExpiresAt != 0 {
			exec(`INSERT INTO invitations VALUES ($1, $2, $3, $4)`, i.Name, i.Secret[:], i.ExpiresAt, i.QuotaBytes)
		}
	}
	if t := change.NewTask; t != nil {
		exec(insertTask, append(changingValues(*t), t.Sender, t.Addressee, t.From, t.To, t.CreatedMicros)...)
	}
	for _, t := range change.Tasks {
		exec(updateTask, changingValues(t)...)
	}
	for _, m := range change.Messages {
		exec(`INSERT INTO messages VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`,
			m.Task, m.Seq, m.PadID, m.Head[:], string(m.Kind), string(m.Role), m.TotalBytes, m.CreatedAt)
	}
	if change.DeleteThreadAt != 0 {
		exec(`UPDATE pads SET delete_at = $2 WHERE state != 'purged'
			AND id IN (SELECT pad_id FROM messages WHERE task = $1)`, change.DeleteTask, change.DeleteThreadAt)
	}
	if change.DeleteTask != "" {
		exec(`DELETE FROM messages WHERE task = $1`, change.DeleteTask)
		exec(`DELETE FROM tasks WHERE pad_id = $1`, change.DeleteTask)
	}
}

func putMember(exec Exec, m store.Member) {
	exec(`INSERT INTO members VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, 0, 0)
		ON CONFLICT (id) DO UPDATE SET removed_at = excluded.removed_at, quota_bytes = excluded.quota_bytes`,
		m.ID, m.Token[:], m.Name, m.SignKey, m.AgeKey, m.Signature, m.JoinedAt, m.RemovedAt, m.QuotaBytes)
	if m.RemovedAt != 0 {
		exec(`UPDATE pads SET write_key = $2 WHERE member = $1 AND member != 0`, m.ID, new(pad.Digest)[:])
	}
}

// changingValues is the task's id, and then the values of changingColumns.
func changingValues(t store.Task) []any {
	var claimKey any // The column is unique, so an absent key is NULL.
	if t.ClaimKey != (pad.Digest{}) {
		claimKey = t.ClaimKey[:]
	}
	return []any{
		t.PadID, t.Deferrals, string(t.State), string(t.Ending), t.Closed, t.Claim, t.RoundClaim, claimKey, t.Holder,
		t.LeaseSeconds, t.LeaseEndMillis, t.Lapses, t.MessageCount, t.SenderUnread, t.WorkerUnread, t.Version,
		t.UpdatedAt,
	}
}

// Charge keeps the usage of a pad's member up to date. before is the zero Pad for a new pad.
func (w *Writer) Charge(exec Exec, before, after store.Pad) {
	usage := func(p store.Pad) (pads, bytes int64) {
		if p.Member == 0 || p.State == pad.Purged {
			return 0, 0
		}
		return 1, p.Bytes
	}
	hadPads, hadBytes := usage(before)
	pads, bytes := usage(after)
	if pads, bytes = pads-hadPads, bytes-hadBytes; pads == 0 && bytes == 0 {
		return
	}
	exec(`UPDATE members SET pads = pads + $2, bytes = bytes + $3 WHERE id = $1`, after.Member, pads, bytes)
	if member, known := w.byID[after.Member]; known {
		member.Pads, member.Bytes = member.Pads+pads, member.Bytes+bytes
		w.byID[member.ID] = member
	}
}
