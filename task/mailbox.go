package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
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
	claims   sync.Map // from a task's pad id to the Claim that this process made
}

// OpenMailbox finds the membership that the settings name. It sends no request.
func OpenMailbox(settings Settings) (*Mailbox, error) {
	members, err := memberships(settings)
	if err != nil {
		return nil, err
	}
	if len(members) == 0 && settings.Client.URL != "" {
		return nil, fmt.Errorf("%w the daemon at %s", ErrNotJoined, settings.Client.URL)
	} else if len(members) == 0 {
		return nil, fmt.Errorf("%w a daemon", ErrNotJoined)
	}
	var joined []string
	for _, m := range members {
		joined = append(joined, m.Name()+" at "+m.Daemon)
	}
	if as := settings.Reader.As; as != "" {
		members = slices.DeleteFunc(members, func(m *member.Member) bool { return !strings.EqualFold(m.Name(), as) })
	}
	if len(members) != 1 {
		return nil, fmt.Errorf("%w: you have joined as %s", ErrWhichName, strings.Join(joined, " and as "))
	}
	return newMailbox(settings, members[0])
}

// OpenMailboxes is [OpenMailbox] for every membership that the settings leave open. There may be none.
func OpenMailboxes(settings Settings) ([]*Mailbox, error) {
	members, err := memberships(settings)
	if err != nil {
		return nil, err
	}
	var mailboxes []*Mailbox
	for _, m := range members {
		mailbox, err := newMailbox(settings, m)
		if err != nil {
			return nil, err
		}
		mailboxes = append(mailboxes, mailbox)
	}
	return mailboxes, nil
}

// memberships lists the user's memberships of the daemon that the settings name, or of any.
func memberships(settings Settings) (members []*member.Member, err error) {
	store := handoff.OpenState(settings.Writer.StateDir)
	if settings.Exported == "" {
		members, err = member.All(store)
	} else {
		members = make([]*member.Member, 1)
		members[0], err = member.Import(store, settings.Exported)
	}
	if err != nil || settings.Client.URL == "" {
		return members, err
	}
	named, err := client.New(settings.Client)
	if err != nil {
		return nil, err
	}
	// A token goes only to the daemon that it was made for.
	return slices.DeleteFunc(members, func(m *member.Member) bool {
		joined, err := client.New(client.Config{URL: m.Daemon, PublicURL: m.PublicURL})
		return err != nil || !joined.Serves(named.URL())
	}), nil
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
	return &Mailbox{settings: settings, me: me, daemon: daemon, signer: signer}, nil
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

// Join makes the user a member under a name, or with an invitation. keyFile names an SSH
// key to sign with, or is empty to have one made. Joining again under the same name
// changes nothing.
func Join(ctx context.Context, settings Settings, nameOrInvitation, keyFile string) (*Mailbox, error) {
	invitation, err := invitationOf(nameOrInvitation)
	if err != nil {
		return nil, err
	}
	if invitation.Daemon != "" && settings.Client.URL == "" {
		settings.Client.URL = invitation.Daemon
	}
	daemon, err := client.New(settings.Client)
	if err != nil {
		return nil, err
	}
	if invitation.Daemon != "" && !daemon.Serves(invitation.Daemon) {
		return nil, fmt.Errorf("the invitation is for the daemon at %.200q, and the settings name %s; "+
			"unset LOCKER_URL, or set LOCKER_PUBLIC_URL if they are one daemon", invitation.Daemon, daemon.URL())
	}
	settings.Client.URL, settings.Reader.As, settings.Exported = daemon.URL(), invitation.Name, ""
	if joined, err := OpenMailbox(settings); err == nil {
		// The daemon may have removed the member since, or have lost its store.
		if _, err := joined.daemon.Member(ctx, joined.Name()); client.ReasonOf(err) != pad.BadMemberToken {
			return joined, err
		}
	}
	return register(ctx, settings, daemon, invitation, keyFile)
}

func invitationOf(text string) (invitation pad.Invitation, err error) {
	if pad.IsInvitation(text) {
		return pad.ParseInvitation(text)
	}
	invitation.Name, err = pad.ParseName(strings.TrimSpace(text))
	return invitation, err
}

func register(
	ctx context.Context, settings Settings, daemon *client.Client, invitation pad.Invitation, keyFile string,
) (*Mailbox, error) {
	// "agent" and a fingerprint name a key in ssh-agent. A file must be found from any folder.
	if info, err := os.Stat(keyFile); err == nil && !info.IsDir() {
		if keyFile, err = filepath.Abs(keyFile); err != nil {
			return nil, err
		}
	}
	store := handoff.OpenState(settings.Writer.StateDir)
	me, err := member.Prepare(store, daemon.URL(), daemon.PublicURL(), invitation.Name, keyFile, settings.Prompt)
	if err != nil {
		return nil, err
	}
	mailbox, err := newMailbox(settings, me)
	if err != nil {
		return nil, err
	}
	_, err = mailbox.daemon.Join(ctx, pad.JoinRequest{Card: me.Card, Invitation: invitation.Secret})
	if refusal, ok := errors.AsType[*client.APIError](err); ok && refusal.Reason == pad.NameTaken {
		me.Abandon()
	}
	if err != nil {
		return nil, err
	}
	return mailbox, me.Confirm()
}
