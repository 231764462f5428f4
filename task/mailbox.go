package task

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/crypto/ssh"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task/internal/member"
)

// Errors of choosing a membership.
var (
	// ErrNotJoined means that the user is no member of the daemon in question.
	ErrNotJoined = errors.New("you have not joined")
	// ErrWhichName means that the user has joined, but has not said as which of their names to act.
	ErrWhichName = errors.New("it is unclear which name to use")
)

// Settings say as whom a user acts, and with which keys.
type Settings struct {
	// Client describes the daemon. If its URL is empty, that is the one which the user has joined.
	Client client.Config
	// Writer gives the state folder, and says whether to encrypt. Its signing key is not
	// used for tasks, which the member's own key signs.
	Writer handoff.WriterSettings
	// Reader chooses among several names with As. Its allowed signers override the pins.
	Reader handoff.ReaderSettings
	// Exported is a secret from [Mailbox.Export], which stands in for the state folder's memberships.
	Exported string
	// LongLived says that this process keeps its own claims, as a server does.
	LongLived bool
	Prompt    handoff.Prompt
}

// Mailbox acts as one member of one daemon. It is safe for concurrent use.
type Mailbox struct {
	settings Settings
	me       *member.Member
	daemon   *client.Client
	signer   func() (ssh.Signer, error)
	self     func() Colleague
	claims   sync.Map // from a task's pad id to the Claim that this process made
}

// OpenMailbox finds the membership that the settings name. It sends no request.
func OpenMailbox(settings Settings) (*Mailbox, error) {
	members, err := memberships(settings)
	chosen := named(members, settings.Reader.As)
	// A membership that cannot be read matters unless the user has named another.
	if len(chosen) == 1 && (err == nil || settings.Reader.As != "") {
		return newMailbox(settings, chosen[0])
	}
	var joined []string
	for _, m := range members {
		joined = append(joined, m.Name()+" at "+m.Daemon)
	}
	switch {
	case err != nil:
		return nil, err
	case len(members) == 0 && settings.Client.URL != "":
		return nil, fmt.Errorf("%w the daemon at %s", ErrNotJoined, settings.Client.URL)
	case len(members) == 0:
		return nil, fmt.Errorf("%w a daemon", ErrNotJoined)
	case len(chosen) == 0:
		return nil, fmt.Errorf("%w: you have not joined as %.64q, only as %s", ErrWhichName, settings.Reader.As,
			strings.Join(joined, " and as "))
	}
	return nil, fmt.Errorf("%w: you have joined as %s", ErrWhichName, strings.Join(joined, " and as "))
}

// named returns the memberships with this name or, if it is empty, all of them.
func named(members []*member.Member, name string) []*member.Member {
	return slices.DeleteFunc(slices.Clone(members), func(m *member.Member) bool {
		return name != "" && !strings.EqualFold(m.Name(), name)
	})
}

// OpenMailboxes is [OpenMailbox] for every membership that the settings leave open. There may be none.
// If some cannot be read, it returns the others with the error.
func OpenMailboxes(settings Settings) (mailboxes []*Mailbox, _ error) {
	members, unreadable := memberships(settings)
	for _, m := range named(members, settings.Reader.As) {
		mailbox, err := newMailbox(settings, m)
		if err != nil {
			return nil, err
		}
		mailboxes = append(mailboxes, mailbox)
	}
	return mailboxes, unreadable
}

// memberships lists the user's memberships of the daemon that the settings name, or of any.
// If some cannot be read, it returns the others with the error.
func memberships(settings Settings) (members []*member.Member, unreadable error) {
	store := handoff.OpenState(settings.Writer.StateDir)
	if settings.Exported == "" {
		members, unreadable = member.All(store)
	} else if imported, err := member.Import(store, settings.Exported); err != nil {
		return nil, err
	} else {
		members = []*member.Member{imported}
	}
	if settings.Client.URL == "" {
		return members, unreadable
	}
	daemon, err := client.New(settings.Client)
	if err != nil {
		return nil, err
	}
	// A token goes only to the daemon that it was made for.
	return slices.DeleteFunc(members, func(m *member.Member) bool {
		joined, err := client.New(client.Config{URL: m.Daemon, PublicURL: m.PublicURL})
		return err != nil || !joined.Serves(daemon.URL())
	}), unreadable
}

func newMailbox(settings Settings, me *member.Member) (*Mailbox, error) {
	config := settings.Client
	config.URL, config.PublicURL = cmp.Or(config.URL, me.Daemon), cmp.Or(config.PublicURL, me.PublicURL)
	config.MemberToken, config.CreateToken = me.Token, ""
	daemon, err := client.New(config)
	if err != nil {
		return nil, err
	}
	signer := sync.OnceValues(func() (ssh.Signer, error) { return me.Signer(settings.Prompt) })
	m := &Mailbox{settings: settings, me: me, daemon: daemon, signer: signer}
	m.self = sync.OnceValue(func() Colleague { return m.compare(pad.Member{Card: me.Card}, me.Card) })
	return m, nil
}

// Refresh looks the membership up again. It returns m, with the claims that it holds, unless the
// user has joined anew since m was opened.
func (m *Mailbox) Refresh() (*Mailbox, error) {
	now, err := OpenMailbox(m.settings)
	if err == nil && now.me.Token == m.me.Token {
		return m, nil
	}
	return now, err
}

// Name returns the member's name.
func (m *Mailbox) Name() string { return m.me.Name() }

// Folder returns where the membership is kept.
func (m *Mailbox) Folder() string { return m.me.Path() }

// Client returns the client that carries the member's token. A pad that it makes needs no
// create token and no payment, and counts toward the member's quota.
func (m *Mailbox) Client() *client.Client { return m.daemon }

// Export returns the membership, with its keys and pins, as one secret. It also returns
// the file of the user's own signing key if the member uses one, since that is not included.
func (m *Mailbox) Export() (secret, keyFile string, err error) {
	secret, err = m.me.Export()
	return secret, m.me.SignKeyFile, err
}

// CheckKeys makes sure that the member's private keys can be used, are those that it joined with, and are
// not open to the machine's other users.
func (m *Mailbox) CheckKeys() error {
	signer, err := m.signer()
	if err != nil {
		return err
	}
	return m.me.CheckKeys(signer)
}

// LinkClient returns the client for a handoff by link: the member's if the user has
// joined that daemon under one clear name, and otherwise the one that the settings describe.
func LinkClient(settings Settings) (*client.Client, error) {
	mailbox, err := OpenMailbox(settings)
	switch {
	case err == nil && settings.Client.CreateToken == "":
		return mailbox.daemon, nil
	case err != nil && !errors.Is(err, ErrNotJoined) && !errors.Is(err, ErrWhichName):
		return nil, err
	}
	return client.New(settings.Client)
}

// LinkPolicy returns the reader's policy for a handoff by link. If the user has joined,
// it also opens pads that are encrypted to their names.
func LinkPolicy(settings Settings) (handoff.Policy, error) {
	policy, err := settings.Reader.Policy(settings.Prompt)
	if err != nil {
		return policy, err
	}
	settings.Client.URL = ""
	members, err := memberships(settings)
	for _, m := range members {
		identity, err := m.Identity()
		if err != nil {
			return policy, err
		}
		policy.Identities = append(policy.Identities, identity)
	}
	return policy, err
}
