package task

import (
	"context"
	"fmt"
	"time"

	"github.com/padlock-kit/padlock/client"

	"golang.org/x/crypto/ssh"

	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/internal/keys"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task/internal/member"
)

// The causes of a [handoff.RefusalError] that only a delivered pad can have.
const (
	CauseKeyChanged   handoff.Cause = "key_changed"      // The key is not the one that is pinned for the name.
	CauseBadCard      handoff.Cause = "bad_member_keys"  // A member's keys do not vouch for each other.
	CauseBrokenThread handoff.Cause = "broken_thread"    // The messages are not the chain that their writers signed.
	CauseReplayed     handoff.Cause = "already_finished" // The daemon delivered a round that has its result.
)

func refuse(cause handoff.Cause, format string, args ...any) error {
	return &handoff.RefusalError{Cause: cause, Detail: fmt.Sprintf(format, args...)}
}

func checkCard(card pad.Card) (member.Keys, error) {
	checked, err := member.Check(card)
	if err != nil {
		return checked, refuse(CauseBadCard, "the keys that the daemon gives for %s cannot be used: %v", card.Name, err)
	}
	return checked, nil
}

// pinOf returns the keys that are pinned for a name. On first contact it pins those of
// offered or, if that is nil, those that the daemon gives.
func (m *Mailbox) pinOf(ctx context.Context, name string, offered *pad.Card) (member.Keys, error) {
	card, pinned, err := m.me.PinOf(name)
	if err != nil {
		return member.Keys{}, err
	}
	if pinned {
		return checkCard(card)
	}
	if offered == nil {
		known, err := m.daemon.Member(ctx, name)
		if err != nil {
			return member.Keys{}, err
		}
		offered = &known.Card
	}
	if _, err := checkCard(*offered); err != nil {
		return member.Keys{}, err
	}
	if card, err = m.me.Pin(*offered, false); err != nil {
		return member.Keys{}, err
	}
	return checkCard(card)
}

// vouch returns nil if key is that of the member with this name: by the allowed signers if
// there are any, and otherwise by the pin. offered is as in pinOf.
func (m *Mailbox) vouch(
	ctx context.Context, policy handoff.Policy, name string, key ssh.PublicKey, offered *pad.Card,
) error {
	if policy.AllowedSigners != nil && name != m.Name() {
		if err := policy.AllowedSigners.Check(name, key, time.Now()); err != nil {
			return refuse(handoff.CauseUntrustedSigner, "%v", err)
		}
		return nil
	}
	pinned, err := m.pinOf(ctx, name, offered)
	switch found := keys.Fingerprint(key); {
	case err != nil || pinned.Fingerprint() == found:
		return err
	case offered == nil && m.me.HasPinned(name, found):
		return refuse(CauseKeyChanged, "it is signed with an earlier key of %s, %s, which you have replaced with %s. "+
			"Whoever has that key could have written it, so ask for it again", name, found, pinned.Fingerprint())
	default:
		return refuse(CauseKeyChanged, "the key of %s is now %s, and you pinned %s. Someone may be posing as them. "+
			"If they confirm the new key, accept it with 'padlock members trust %[1]s'",
			name, found, pinned.Fingerprint())
	}
}

// keysOf asks the daemon for a member's keys, and returns them if they can be trusted.
func (m *Mailbox) keysOf(ctx context.Context, name string) (member.Keys, error) {
	policy, err := m.settings.Reader.Policy(m.settings.Prompt)
	if err != nil {
		return member.Keys{}, err
	}
	known, err := m.daemon.Member(ctx, name)
	if err != nil {
		return member.Keys{}, err
	}
	offered, err := checkCard(known.Card)
	if err != nil {
		return member.Keys{}, err
	}
	return offered, m.vouch(ctx, policy, known.Name, offered.Sign, &known.Card)
}

// Standing says how a member's key compares with the user's pin.
type Standing string

// The standings of a member.
const (
	Self       Standing = "you"
	Pinned     Standing = "pinned"
	NotMet     Standing = "not met"
	KeyChanged Standing = "key changed"
	BadKeys    Standing = "bad keys"
)

// Colleague is a member of the user's daemon.
type Colleague struct {
	Name        string   `json:"name"`
	Fingerprint string   `json:"fingerprint"`
	Standing    Standing `json:"standing"`
	// PinnedFingerprint is set if it differs from Fingerprint.
	PinnedFingerprint string `json:"pinned_fingerprint,omitempty"`
	JoinedAt          int64  `json:"joined_at"`
}

// Members lists the daemon's members, and compares their keys with the pins. It pins nothing.
func (m *Mailbox) Members(ctx context.Context) ([]Colleague, error) {
	members, err := m.daemon.Members(ctx)
	if err != nil {
		return nil, err
	}
	cards, err := m.me.Pins()
	pins := map[string]pad.Card{}
	for _, card := range cards {
		pins[card.Name] = card
	}
	colleagues := make([]Colleague, len(members))
	for i, known := range members {
		colleagues[i] = m.compare(known, pins[known.Name])
	}
	return colleagues, err
}

// compare takes the zero card for a member that has no pin.
func (m *Mailbox) compare(known pad.Member, pin pad.Card) Colleague {
	colleague := Colleague{Name: known.Name, Standing: BadKeys, JoinedAt: known.JoinedAt}
	offered, err := member.Check(known.Card)
	if err != nil {
		return colleague
	}
	colleague.Fingerprint = offered.Fingerprint()
	switch pinned, err := member.Check(pin); {
	case err != nil:
		colleague.Standing = NotMet
	case pinned.Fingerprint() != offered.Fingerprint():
		colleague.Standing, colleague.PinnedFingerprint = KeyChanged, pinned.Fingerprint()
	case known.Name == m.Name():
		colleague.Standing = Self
	default:
		colleague.Standing = Pinned
	}
	return colleague
}

// Self describes the user's own membership, without asking the daemon.
func (m *Mailbox) Self() Colleague { return m.self() }

// Trust pins the key that the daemon now gives for a name, in place of any other. Unless
// fingerprint is empty, the key must be that one.
func (m *Mailbox) Trust(ctx context.Context, name, fingerprint string) (Colleague, error) {
	known, err := m.daemon.Member(ctx, name)
	if err != nil {
		return Colleague{}, err
	}
	offered, err := checkCard(known.Card)
	if err != nil {
		return Colleague{}, err
	}
	if fingerprint != "" && fingerprint != offered.Fingerprint() {
		return Colleague{}, refuse(CauseKeyChanged, "the daemon gives the key %s for %s, not the one that you named",
			offered.Fingerprint(), known.Name)
	}
	pin, err := m.me.Pin(known.Card, true)
	return m.compare(known, pin), err
}

// Meet pins a member's key if the name has no pin yet, and refuses a key that differs from the pin.
func (m *Mailbox) Meet(ctx context.Context, name string) (Colleague, error) {
	met, err := m.keysOf(ctx, name)
	if client.ReasonOf(err) == pad.UnknownMember {
		return Colleague{}, m.explainUnknown(ctx, name)
	} else if err != nil {
		return Colleague{}, err
	}
	return Colleague{Name: name, Fingerprint: met.Fingerprint(), Standing: Pinned}, nil
}
