package sqlite

import (
	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/lockerd/internal/store/inboxsql"
	"github.com/padlock-kit/padlock/pad"
)

// knownMembers is the writer's [store.InboxReader]. Every write of a member's reads one member or two,
// so it keeps those that it has found, of which there are at most [pad.MaxMembers].
type knownMembers struct {
	store.InboxReader
	byID    map[int64]store.Member
	byToken map[pad.Digest]int64
	byName  map[string]int64
}

func (k *knownMembers) forget() {
	k.byID, k.byToken, k.byName = map[int64]store.Member{}, map[pad.Digest]int64{}, map[string]int64{}
}

// find returns the member with this id if it is known, and otherwise the one that read finds.
func (k *knownMembers) find(id int64, read func() (store.Member, error)) (store.Member, error) {
	if member, known := k.byID[id]; known {
		return member, nil
	}
	member, err := read()
	if err == nil && member.RemovedAt == 0 { // A removed member's name may have passed to another.
		k.byID[member.ID], k.byToken[member.Token], k.byName[member.Name] = member, member.ID, member.ID
	}
	return member, err
}

func (k *knownMembers) MemberWithToken(token pad.Digest) (store.Member, error) {
	return k.find(k.byToken[token], func() (store.Member, error) { return k.InboxReader.MemberWithToken(token) })
}

func (k *knownMembers) MemberNamed(name string) (store.Member, error) {
	return k.find(k.byName[name], func() (store.Member, error) { return k.InboxReader.MemberNamed(name) })
}

func (k *knownMembers) LockMember(id int64) (store.Member, error) {
	return k.find(id, func() (store.Member, error) { return k.InboxReader.LockMember(id) })
}

func (b *batch) Inbox() store.InboxReader { return &b.members }

// charge changes the usage of a pad's member, in the file and in what the writer knows.
func (b *batch) charge(before, after store.Pad) {
	pads, bytes := inboxsql.Charge(b.run, before, after)
	if member, known := b.members.byID[after.Member]; known {
		member.Pads, member.Bytes = member.Pads+pads, member.Bytes+bytes
		b.members.byID[member.ID] = member
	}
}
