package rules

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"strings"

	"github.com/padlock-kit/padlock/internal/phrase"
	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/pad"
)

// padCharge is what a pad costs its member beside its bytes, so that a quota also bounds records.
const padCharge = 1 << 10

var errMemberToken = Refuse(pad.BadMemberToken,
	"invalid member token: this daemon does not know you, or has removed you")

// authenticate finds the member that holds a token. Every call of a member begins here, in
// its own transaction, so a removal takes effect at once.
func authenticate(r store.InboxReader, token pad.Digest) (store.Member, error) {
	member, err := r.MemberWithToken(token)
	if errors.Is(err, store.ErrNotFound) || err == nil && member.RemovedAt != 0 {
		return member, errMemberToken
	}
	return member, err
}

// knownMember is a member that was present at an epoch of the store. A removal moves the epoch.
type knownMember struct{ id, epoch int64 }

// Authenticate returns the id of the member that holds a token. It spares the daemon reading
// the body of a stranger's request.
func (s *Service) Authenticate(ctx context.Context, token pad.Digest) (id int64, err error) {
	epoch, cacheable := s.store.Epoch()
	if known, found := s.knownMembers.Load(token); found && known.(knownMember).epoch == epoch {
		return known.(knownMember).id, nil
	}
	err = s.asMember(ctx, token, func(_ store.InboxReader, me store.Member) error {
		id = me.ID
		return nil
	})
	if err == nil && cacheable {
		s.knownMembers.Store(token, knownMember{id, epoch})
	}
	return id, err
}

// asMember runs a member's read on one snapshot.
func (s *Service) asMember(
	ctx context.Context, token pad.Digest, read func(store.InboxReader, store.Member) error,
) error {
	return s.store.View(ctx, func(r store.Reader) error {
		me, err := authenticate(r.Inbox(), token)
		if err != nil {
			return err
		}
		return read(r.Inbox(), me)
	})
}

func parseName(text string) (string, error) {
	name, err := pad.ParseName(text)
	if err != nil {
		return "", Refuse(pad.InvalidField, "invalid request body: %v", err)
	}
	return name, nil
}

// memberNamed finds the member that has a name, or that had it last.
func memberNamed(r store.InboxReader, text string) (store.Member, error) {
	name, err := parseName(text)
	if err != nil {
		return store.Member{}, err
	}
	member, err := r.MemberNamed(name)
	if errors.Is(err, store.ErrNotFound) {
		return member, Refuse(pad.UnknownMember, "nobody has joined as %s", name)
	}
	return member, err
}

// presentMember is memberNamed for a member that has not been removed.
func presentMember(r store.InboxReader, name string) (store.Member, error) {
	member, err := memberNamed(r, name)
	if err == nil && member.RemovedAt != 0 {
		return member, Refuse(pad.UnknownMember, "%s is no longer a member", member.Name)
	}
	return member, err
}

func describeMember(m store.Member) pad.Member {
	return pad.Member{Card: m.Card, JoinedAt: m.JoinedAt, Removed: m.RemovedAt != 0}
}

// Join registers a token under a name. A repeat gets the first answer. The keys on the card
// are only stored, since no client would take the daemon's word for them.
func (s *Service) Join(ctx context.Context, token pad.Digest, join pad.JoinRequest) (pad.Member, error) {
	name, err := parseName(join.Name)
	if err != nil {
		return pad.Member{}, err
	}
	keys := join.SignKey + join.AgeKey + join.Signature
	if join.SignKey == "" || join.AgeKey == "" || join.Signature == "" || strings.ContainsRune(keys, 0) {
		return pad.Member{},
			Refuse(pad.InvalidField, "invalid request body: sign_key, age_key and signature are required")
	}
	join.Name = name
	var member store.Member
	err = s.update(ctx, func(r store.Reader) (change store.Change, err error) {
		// The invitation is locked first, so that a repeat which waited for it sees its own member.
		invitation, uninvited := s.redeemInvitation(r.Inbox(), join)
		if member, err = r.Inbox().MemberWithToken(token); !errors.Is(err, store.ErrNotFound) {
			if err == nil && (member.Card != join.Card || member.RemovedAt != 0) {
				err = Refuse(pad.NameTaken, "this token was registered before; join with a new one")
			}
			return change, err
		}
		if err := cmp.Or(uninvited, checkVacancy(r.Inbox(), name)); err != nil {
			return change, err
		}
		member = store.Member{
			ID: 1 + rand.Int64N(math.MaxInt64), Token: token, Card: join.Card, JoinedAt: s.now(),
			QuotaBytes: invitation.QuotaBytes,
		}
		change.Inbox = store.InboxChange{Member: &member, Invitation: &store.Invitation{Name: name}}
		return change, s.admit(int64(len(keys)), 1)
	})
	return describeMember(member), err
}

// redeemInvitation returns the zero invitation where none is needed.
func (s *Service) redeemInvitation(r store.InboxReader, join pad.JoinRequest) (store.Invitation, error) {
	if join.Invitation == "" && s.settings.InviteOnly {
		return store.Invitation{}, Refuse(pad.InvitationNeeded, "this daemon takes new members by invitation only")
	}
	invitation, err := r.LockInvitation(join.Name)
	stands := err == nil && invitation.ExpiresAt > s.now()
	switch {
	case err != nil && !errors.Is(err, store.ErrNotFound):
		return invitation, err
	case join.Invitation == "" && stands:
		return invitation, Refuse(pad.InvitationNeeded, "the name %s is kept for someone who was invited", join.Name)
	case join.Invitation == "":
		return store.Invitation{}, nil
	case !stands || !sameDigest(invitation.Secret, pad.DigestOf(join.Invitation)):
		return invitation, Refuse(pad.InvitationNeeded,
			"the invitation was used, has expired, or is for another daemon")
	}
	return invitation, nil
}

func checkVacancy(r store.InboxReader, name string) error {
	holder, err := r.MemberNamed(name)
	if err == nil && holder.RemovedAt == 0 {
		return Refuse(pad.NameTaken, "the name %s is taken", name)
	} else if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	count, err := r.MemberCount()
	if count >= pad.MaxMembers {
		return Refuse(pad.TooManyMembers, "this daemon has its %d members; the operator can remove one", pad.MaxMembers)
	}
	return err
}

// Member describes the member that has a name, or that had it last.
func (s *Service) Member(ctx context.Context, token pad.Digest, name string) (described pad.Member, err error) {
	err = s.asMember(ctx, token, func(r store.InboxReader, _ store.Member) error {
		member, err := memberNamed(r, name)
		described = describeMember(member)
		return err
	})
	return described, err
}

// Members lists those who have not been removed.
func (s *Service) Members(ctx context.Context, token pad.Digest) (list pad.MemberList, err error) {
	err = s.asMember(ctx, token, func(r store.InboxReader, _ store.Member) error {
		members, err := r.Members()
		for _, member := range members {
			if member.RemovedAt == 0 {
				list.Members = append(list.Members, describeMember(member))
			}
		}
		return err
	})
	return list, err
}

// admitMember locks a member that is about to store more, and holds it to its quota.
func (s *Service) admitMember(r store.InboxReader, id, bytes int64) (store.Member, error) {
	member, err := r.LockMember(id)
	quota := cmp.Or(member.QuotaBytes, s.settings.MemberQuotaBytes)
	switch {
	case err != nil:
		return member, err
	case member.RemovedAt != 0:
		return member, errMemberToken
	case member.Bytes+bytes+(member.Pads+1)*padCharge > quota:
		return member, Refuse(pad.MemberQuotaFull, "%s has stored %s, and its quota of %s has no room for %s more",
			member.Name, phrase.Size(member.Bytes), phrase.Size(quota), phrase.Size(bytes))
	}
	return member, nil
}
