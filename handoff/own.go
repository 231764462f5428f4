package handoff

import (
	"context"
	"fmt"
	"slices"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/internal/state"
	"github.com/padlock-kit/padlock/pad"
)

// OwnPad is a pad whose write key is in the state folder. The key goes only to
// the daemon that issued it, whatever address a link gives.
type OwnPad struct {
	state.Pad
	daemon *client.Client
}

// FindOwn looks a pad up by its id. The client lends only its settings.
func FindOwn(c *client.Client, store *State, padID string) (*OwnPad, error) {
	record, err := store.Find(padID)
	if err != nil {
		return nil, err
	}
	if record == nil {
		return nil, fmt.Errorf("%s holds no write key for that pad; "+
			"only the user who sent a pad can manage it, and 'padlock tickets' lists yours", store.Dir())
	}
	daemon, err := c.At(record.Daemon)
	return &OwnPad{Pad: *record, daemon: daemon}, err
}

// Tickets lists the pad's tickets, revoked ones included.
func (p *OwnPad) Tickets(ctx context.Context) ([]pad.TicketInfo, error) {
	return p.daemon.Tickets(ctx, p.PadID, p.WriteKey)
}

// Revoke ends the ticket with this id.
func (p *OwnPad) Revoke(ctx context.Context, ticketID string) (pad.TicketInfo, error) {
	return p.daemon.Revoke(ctx, p.PadID, p.WriteKey, ticketID)
}

// Delete has the daemon remove the pad for good.
func (p *OwnPad) Delete(ctx context.Context) (pad.Manifest, error) {
	return p.daemon.Delete(ctx, p.PadID, p.WriteKey)
}

// Mint returns a new ticket and, unless the pad was written block by block, its link.
func (p *OwnPad) Mint(ctx context.Context, kind pad.TicketType) (pad.Minted, string, error) {
	minted, err := p.daemon.Mint(ctx, p.PadID, p.WriteKey, kind)
	if err != nil || p.Link == "" {
		return minted, "", err
	}
	link, err := pad.ParseLink(p.Link)
	link.Ticket = minted.Ticket
	return minted, link.String(), err
}

// Peek is [Fetch], except that it does not start the lease of a link to one's
// own pad. Any other link is read with its ticket, so a dead one still fails.
func Peek(
	ctx context.Context, c *client.Client, store *State, link pad.Link, progress client.Progress,
) (*client.Verified, error) {
	own, err := FindOwn(c, store, link.PadID)
	if err != nil || !own.wouldStartLease(ctx, link) {
		return Fetch(ctx, c, link, progress)
	}
	return own.daemon.Read(ctx, link.PadID, client.ReadOptions{
		WriteKey: own.WriteKey, Head: &link.Head, UpToHead: true, Progress: progress,
	})
}

func (p *OwnPad) wouldStartLease(ctx context.Context, link pad.Link) bool {
	if sent, err := pad.ParseLink(p.Link); (err != nil || sent.Daemon != link.Daemon) && !p.daemon.Serves(link.Daemon) {
		return false
	}
	tickets, _ := p.Tickets(ctx) // a daemon that cannot list them has no read by write key either
	id := pad.TicketID(pad.DigestOf(link.Ticket))
	return slices.ContainsFunc(tickets, func(t pad.TicketInfo) bool {
		return t.ID == id && t.Type == pad.ReadOnce && t.RevokedAt == nil && t.LeaseExpiresAt == nil
	})
}
