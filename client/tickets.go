package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/padlock-kit/padlock/pad"
)

// Mint returns a new read ticket. An empty kind means [pad.ReadUnlimited].
func (c *Client) Mint(ctx context.Context, padID, writeKey string, kind pad.TicketType) (pad.Minted, error) {
	path, err := padPath(padID, "tickets")
	if err != nil {
		return pad.Minted{}, err
	}
	health, err := c.abilities(ctx)
	if err != nil {
		return pad.Minted{}, err
	}
	kind = cmp.Or(kind, pad.ReadUnlimited)
	r := post(path, writeKey)
	r.makeIdempotent(health, "")
	r.body, _ = json.Marshal(pad.MintRequest{Type: kind})
	minted, err := call[pad.Minted](ctx, c, r)
	if err == nil && (minted.PadID != padID || minted.Ticket == "" || minted.Type != kind) {
		return pad.Minted{}, unreadable(r, "it is not the ticket that was asked for")
	}
	return minted, err
}

// Tickets lists a pad's tickets, revoked ones included. On a daemon that cannot,
// the error matches [errors.ErrUnsupported].
func (c *Client) Tickets(ctx context.Context, padID, writeKey string) ([]pad.TicketInfo, error) {
	r, err := c.ticketAdmin(ctx, http.MethodGet, padID, "tickets", writeKey)
	if err != nil {
		return nil, err
	}
	r.maxReply = 16 << 20 // revoked tickets pile up
	list, err := call[pad.TicketList](ctx, c, r)
	return list.Tickets, err
}

// Revoke ends the ticket with this id (see [pad.TicketID]). On a daemon that
// cannot, the error matches [errors.ErrUnsupported].
func (c *Client) Revoke(ctx context.Context, padID, writeKey, ticketID string) (pad.TicketInfo, error) {
	if len(ticketID) != 16 || !pad.IsID(ticketID) { // a ticket itself must not reach a URL
		return pad.TicketInfo{}, invalid("a ticket id is 16 hex digits; list the pad's tickets to find it")
	}
	r, err := c.ticketAdmin(ctx, http.MethodDelete, padID, "tickets/"+ticketID, writeKey)
	if err != nil {
		return pad.TicketInfo{}, err
	}
	return call[pad.TicketInfo](ctx, c, r)
}

func (c *Client) ticketAdmin(ctx context.Context, method, padID, route, writeKey string) (request, error) {
	path, err := padPath(padID, route)
	if err != nil {
		return request{}, err
	}
	err = c.require(ctx, pad.FeatureTickets, "list or revoke tickets")
	return request{method: method, path: path, bearer: strings.TrimSpace(writeKey), repeatable: true}, err
}

// Delete has the daemon remove a pad's blocks and tickets for good, and returns what remains
// of its manifest. On a daemon that cannot, the error matches [errors.ErrUnsupported].
func (c *Client) Delete(ctx context.Context, padID, writeKey string) (pad.Manifest, error) {
	path, err := padPath(padID, "")
	if err != nil {
		return pad.Manifest{}, err
	}
	if err := c.require(ctx, pad.FeatureDelete, "delete pads"); err != nil {
		return pad.Manifest{}, err
	}
	r := request{
		method: http.MethodDelete, path: strings.TrimSuffix(path, "/"), bearer: strings.TrimSpace(writeKey),
		repeatable: true,
	}
	manifest, err := call[pad.Manifest](ctx, c, r)
	if err == nil && (manifest.PadID != padID || manifest.State != pad.Purged) {
		return pad.Manifest{}, unreadable(r, "it does not say that the pad was deleted")
	}
	return manifest, err
}

// require returns an [errors.ErrUnsupported] unless the daemon offers the feature.
func (c *Client) require(ctx context.Context, feature pad.Feature, ability string) error {
	offered, err := c.Offers(ctx, feature)
	if err == nil && !offered {
		return fmt.Errorf("%w: the daemon at %s cannot %s; that needs a current, writable lockerd",
			errors.ErrUnsupported, c.config.URL, ability)
	}
	return err
}
