// Package inboxsql holds the SQL for members and tasks, which SQLite and PostgreSQL share.
// Each store supplies only a way to run it.
package inboxsql

import (
	"errors"
	"slices"

	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/pad"
)

// Reader is a [store.InboxReader] on one transaction.
type Reader struct {
	// Each runs a query, scans every row into dest, and calls visit after each one.
	Each func(query string, params, dest []any, visit func()) error
	// Locks says that rows must be locked by name, because Updates run side by side.
	Locks bool
}

const (
	selectMember = `SELECT id, token, name, sign_key, age_key, signature, joined_at, removed_at, quota_bytes,
		pads, bytes FROM members `
	selectInvitation = `SELECT name, secret, expires_at, quota_bytes FROM invitations `
	selectTask       = `SELECT pad_id, sender, addressee, sender_name, addressee_name, created_micros, ` +
		changingColumns + ` FROM tasks `
	changingColumns = `deferrals, state, ending, closed, claim, round_claim, claim_key, holder, lease_seconds,
		lease_end_millis, lapses, message_count, sender_unread, worker_unread, version, updated_at`
	selectMessage = `SELECT task, seq, pad_id, head, kind, role, total_bytes, created_at FROM messages `

	waitingFor = `WHERE addressee = $1 AND state = 'waiting' `
	inOrder    = `ORDER BY deferrals, created_micros `
	// fromSender asks for an order that only one index has. Given "sender = $2", PostgreSQL may
	// choose another index, and read past every task of every other sender.
	fromSender = `AND sender BETWEEN $2 AND $2 ORDER BY sender, deferrals, created_micros `
)

// digest scans a blob into an array, and NULL as the zero array.
type digest []byte

func (d digest) Scan(value any) error {
	stored, _ := value.([]byte)
	if value != nil && len(stored) != len(d) {
		return errors.New("a stored hash has the wrong length")
	}
	clear(d[copy(d, stored):])
	return nil
}

func memberFields(m *store.Member) []any {
	return []any{
		&m.ID, digest(m.Token[:]), &m.Name, &m.SignKey, &m.AgeKey, &m.Signature, &m.JoinedAt, &m.RemovedAt,
		&m.QuotaBytes, &m.Pads, &m.Bytes,
	}
}

func invitationFields(i *store.Invitation) []any {
	return []any{&i.Name, digest(i.Secret[:]), &i.ExpiresAt, &i.QuotaBytes}
}

func taskFields(t *store.Task) []any {
	return []any{
		&t.PadID, &t.Sender, &t.Addressee, &t.From, &t.To, &t.CreatedMicros,
		&t.Deferrals, (*string)(&t.State), (*string)(&t.Ending), &t.Closed, &t.Claim, &t.RoundClaim,
		digest(t.ClaimKey[:]), &t.Holder, &t.LeaseSeconds, &t.LeaseEndMillis, &t.Lapses, &t.MessageCount,
		&t.SenderUnread, &t.WorkerUnread, &t.Version, &t.UpdatedAt,
	}
}

func messageFields(m *store.Message) []any {
	return []any{
		&m.Task, &m.Seq, &m.PadID, digest(m.Head[:]), (*string)(&m.Kind), (*string)(&m.Role), &m.TotalBytes,
		&m.CreatedAt,
	}
}

func countField(count *int64) []any { return []any{count} }

func all[T any](r Reader, fields func(*T) []any, query string, params ...any) (records []T, err error) {
	var record T
	err = r.Each(query, params, fields(&record), func() { records = append(records, record) })
	return records, err
}

func one[T any](r Reader, fields func(*T) []any, query string, params ...any) (record T, err error) {
	records, err := all(r, fields, query, params...)
	if err != nil {
		return record, err
	}
	if len(records) == 0 {
		return record, store.ErrNotFound
	}
	return records[0], nil
}

// locked ends a query whose rows an Update may go on to change.
func (r Reader) locked(query string) string {
	if r.Locks {
		return query + ` FOR NO KEY UPDATE`
	}
	return query
}

// The methods below implement [store.InboxReader].

func (r Reader) MemberWithToken(token pad.Digest) (store.Member, error) {
	return one(r, memberFields, selectMember+`WHERE token = $1`, token[:])
}

func (r Reader) MemberNamed(name string) (store.Member, error) {
	return one(r, memberFields,
		selectMember+`WHERE name = $1 ORDER BY removed_at = 0 DESC, removed_at DESC LIMIT 1`, name)
}

func (r Reader) LockMember(id int64) (store.Member, error) {
	return one(r, memberFields, r.locked(selectMember+`WHERE id = $1`), id)
}

func (r Reader) Members() ([]store.Member, error) {
	return all(r, memberFields, selectMember+`ORDER BY name, joined_at`)
}

func (r Reader) MemberCount() (int, error) {
	count, err := one(r, countField, `SELECT count(*) FROM members WHERE removed_at = 0`)
	return int(count), err
}

func (r Reader) LockInvitation(name string) (store.Invitation, error) {
	return one(r, invitationFields, r.locked(selectInvitation+`WHERE name = $1`), name)
}

func (r Reader) Invitations() ([]store.Invitation, error) {
	return all(r, invitationFields, selectInvitation+`ORDER BY name`)
}

func (r Reader) Task(padID string) (store.Task, error) {
	return one(r, taskFields, r.locked(selectTask+`WHERE pad_id = $1`), padID)
}

func (r Reader) TaskClaimedWith(addressee int64, key pad.Digest) (store.Task, error) {
	return one(r, taskFields, r.locked(selectTask+`WHERE claim_key = $1 AND addressee = $2`), key[:], addressee)
}

func (r Reader) NextTask(addressee, sender int64) (store.Task, error) {
	query, params := selectTask+waitingFor+inOrder+`LIMIT 1`, []any{addressee}
	if sender != 0 {
		query, params = selectTask+waitingFor+fromSender+`LIMIT 1`, []any{addressee, sender}
	}
	if r.Locks {
		// Racing takers pass over each other's tasks. If every task is locked, the second query
		// waits, because the holder of a lock may leave its task waiting.
		task, err := one(r, taskFields, r.locked(query)+` SKIP LOCKED`, params...)
		if !errors.Is(err, store.ErrNotFound) {
			return task, err
		}
	}
	return one(r, taskFields, r.locked(query), params...)
}

func (r Reader) HasWaiting(addressee, sender int64, count int) (bool, error) {
	rows, err := all(r, countField, `SELECT sender FROM tasks `+waitingFor+fromSender+`LIMIT 1 OFFSET $3`,
		addressee, sender, count-1)
	return len(rows) > 0, err
}

// tasksWhere joins the tasks of several conditions, each of which has an index.
func (r Reader) tasksWhere(member int64, limit int, conditions ...string) (tasks []store.Task, err error) {
	for _, condition := range conditions {
		found, err := all(r, taskFields, r.locked(selectTask+condition+` LIMIT $2`), member, limit)
		if err != nil {
			return nil, err
		}
		tasks = slices.Concat(tasks, found)
	}
	return tasks, nil
}

func (r Reader) NewestTasks(member int64, limit int) ([]store.Task, error) {
	return r.tasksWhere(member, limit,
		`WHERE sender = $1 ORDER BY created_micros DESC`, `WHERE addressee = $1 ORDER BY created_micros DESC`)
}

func (r Reader) InboxTasks(member int64, limit int) ([]store.Task, error) {
	return r.tasksWhere(member, limit, waitingFor+inOrder,
		`WHERE sender = $1 AND sender_unread ORDER BY created_micros`,
		`WHERE addressee = $1 AND worker_unread ORDER BY created_micros`)
}

func (r Reader) OpenTasks(member int64, limit int) ([]store.Task, error) {
	// Each plus sign rules out an index that holds all of a member's tasks, and leaves one that holds only open ones.
	const ofMember = ` AND (+sender = $1 OR +addressee = $1) ORDER BY created_micros`
	tasks, err := r.tasksWhere(member, limit, `WHERE state = 'taken'`+ofMember, `WHERE state = 'waiting'`+ofMember)
	return tasks[:min(len(tasks), limit)], err
}

func (r Reader) LapsedTasks(nowMillis int64, limit int) ([]store.Task, error) {
	query := selectTask + `WHERE state = 'taken' AND lease_end_millis <= $1 ORDER BY lease_end_millis LIMIT $2`
	return all(r, taskFields, r.locked(query), nowMillis, limit)
}

func (r Reader) Tasks(afterPadID string, limit int) ([]store.Task, error) {
	return all(r, taskFields, selectTask+`WHERE pad_id > $1 ORDER BY pad_id LIMIT $2`, afterPadID, limit)
}

func (r Reader) TaskCounts() (waiting, taken int64, err error) {
	err = r.Each(`SELECT (SELECT count(*) FROM tasks WHERE state = 'waiting'),
		(SELECT count(*) FROM tasks WHERE state = 'taken')`, nil, []any{&waiting, &taken}, func() {})
	return waiting, taken, err
}

func (r Reader) Messages(task string, limit int) ([]store.Message, error) {
	return all(r, messageFields, selectMessage+`WHERE task = $1 AND seq < $2 ORDER BY seq`, task, limit)
}

func (r Reader) MessageIn(padID string) (store.Message, error) {
	return one(r, messageFields, selectMessage+`WHERE pad_id = $1`, padID)
}
