package inboxsql

import (
	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/pad"
)

// Writer is a [store.InboxReader] for Updates that run one after another, and applies their changes.
// Each of a member's writes reads one member or two, so it keeps those that it has found. It must be
// replaced whenever anything else may have changed a member that it has locked.
type Writer struct {
	store.InboxReader
	byID    map[int64]store.Member
	byToken map[pad.Digest]int64
	byName  map[string]int64
	locked  map[int64]bool
}

// NewWriter returns a writer that knows no member yet.
func NewWriter(reader store.InboxReader) *Writer {
	return &Writer{reader, map[int64]store.Member{}, map[pad.Digest]int64{}, map[string]int64{}, map[int64]bool{}}
}

// find returns the member with this id if it is known, and otherwise the one that read finds.
func (w *Writer) find(id int64, read func() (store.Member, error)) (store.Member, error) {
	if member, known := w.byID[id]; known {
		return member, nil
	}
	member, err := read()
	if err == nil && member.RemovedAt == 0 { // A removed member's name may have passed to another.
		w.byID[member.ID], w.byToken[member.Token], w.byName[member.Name] = member, member.ID, member.ID
	}
	return member, err
}

// The next three methods implement [store.InboxReader].

func (w *Writer) MemberWithToken(token pad.Digest) (store.Member, error) {
	return w.find(w.byToken[token], func() (store.Member, error) { return w.InboxReader.MemberWithToken(token) })
}

func (w *Writer) MemberNamed(name string) (store.Member, error) {
	return w.find(w.byName[name], func() (store.Member, error) { return w.InboxReader.MemberNamed(name) })
}

func (w *Writer) LockMember(id int64) (store.Member, error) {
	if !w.locked[id] {
		delete(w.byID, id)
	}
	w.locked[id] = true
	return w.find(id, func() (store.Member, error) { return w.InboxReader.LockMember(id) })
}
