package lockerd

import (
	"context"
	"time"

	"github.com/padlock-kit/padlock/lockerd/internal/rules"
	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/lockerd/internal/store/sqlite"
	"github.com/padlock-kit/padlock/pad"
)

// Account is a member or an open invitation, as its operator sees it.
type Account struct {
	Name string `json:"name"`
	// State is "member", "invited" or "removed".
	State string `json:"state"`
	Pads  int64  `json:"pads"`
	Bytes int64  `json:"bytes"`
	// QuotaBytes is zero if the daemon's default applies.
	QuotaBytes int64 `json:"quota_bytes"`
	// Time is when the member joined or was removed, or when the invitation expires.
	Time int64 `json:"time"`
}

// Accounts lists the members, those removed ones that still have pads, and the open invitations.
func (c StoreConfig) Accounts(ctx context.Context) ([]Account, error) {
	return using(ctx, c, sqlite.Inspect, func(s store.Store) ([]Account, error) {
		accounts := []Account{}
		err := s.View(ctx, func(r store.Reader) error {
			members, err := r.Inbox().Members()
			if err != nil {
				return err
			}
			for _, m := range members {
				if m.RemovedAt == 0 {
					accounts = append(accounts, Account{m.Name, "member", m.Pads, m.Bytes, m.QuotaBytes, m.JoinedAt})
				} else if m.Pads > 0 {
					accounts = append(accounts, Account{m.Name, "removed", m.Pads, m.Bytes, m.QuotaBytes, m.RemovedAt})
				}
			}
			invitations, err := r.Inbox().Invitations()
			for _, i := range invitations {
				if i.ExpiresAt > time.Now().Unix() {
					accounts = append(accounts, Account{i.Name, "invited", 0, 0, i.QuotaBytes, i.ExpiresAt})
				}
			}
			return err
		})
		return accounts, err
	})
}

// Invite returns an invitation that works once, until it expires. It replaces any earlier one
// for the name. A quota of zero stands for the daemon's default.
func (c StoreConfig) Invite(
	ctx context.Context, name string, quotaBytes int64, expires time.Time,
) (pad.Invitation, error) {
	name, err := pad.ParseName(name)
	if err != nil {
		return pad.Invitation{}, err
	}
	secret, err := using(ctx, c, sqlite.Attach, func(s store.Store) (string, error) {
		return rules.Invite(ctx, s, name, quotaBytes, expires)
	})
	return pad.Invitation{Name: name, Secret: secret}, err
}

// SetQuota changes a member's quota. Zero stands for the daemon's default.
func (c StoreConfig) SetQuota(ctx context.Context, name string, quotaBytes int64) error {
	_, err := using(ctx, c, sqlite.Attach, func(s store.Store) (struct{}, error) {
		return struct{}{}, rules.SetQuota(ctx, s, name, quotaBytes)
	})
	return err
}

// RemoveMember ends a member's access at once, and returns how many open tasks that ended. It
// also withdraws any invitation for the name.
func (c StoreConfig) RemoveMember(ctx context.Context, name string) (endedTasks int, err error) {
	return using(ctx, c, sqlite.Attach, func(s store.Store) (int, error) {
		return rules.RemoveMember(ctx, s, name, time.Now())
	})
}
