package task

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/pad"
	"github.com/padlock-kit/padlock/task/internal/member"
)

// Join makes the user a member under a name, or with an invitation. keyFile names an SSH
// key to sign with, or is empty to have one made. Joining again under the same name
// only records where that key now is, or goes back to an earlier membership that the daemon knows.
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
	// "agent" and a fingerprint name a key in ssh-agent. A file must be found from any folder.
	if info, err := os.Stat(keyFile); err == nil && !info.IsDir() {
		if keyFile, err = filepath.Abs(keyFile); err != nil {
			return nil, err
		}
	}
	if joined, err := OpenMailbox(settings); err == nil {
		if known, err := joined.rejoin(ctx, keyFile); known != nil || err != nil {
			return known, err
		}
	}
	return register(ctx, settings, daemon, invitation, keyFile)
}

// rejoin returns the membership of m's name that the daemon knows. That is an earlier one if the user
// joined anew while the daemon ran on the wrong store. It is nil if the member was removed, or the store is lost.
func (m *Mailbox) rejoin(ctx context.Context, keyFile string) (*Mailbox, error) {
	for _, me := range append([]*member.Member{m.me}, m.me.Replaced()...) {
		mailbox, err := newMailbox(m.settings, me)
		if err != nil {
			return nil, err
		}
		if _, err = mailbox.daemon.Member(ctx, me.Name()); client.ReasonOf(err) == pad.BadMemberToken {
			continue
		}
		if err == nil && me != m.me {
			err = me.Restore()
		}
		if err == nil && keyFile != "" && keyFile != me.SignKeyFile {
			err = me.MoveKey(keyFile, m.settings.Prompt)
		}
		return mailbox, err
	}
	return nil, nil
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
