package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/padlock-kit/padlock/pad"
)

// ReadOptions say how to read a pad and what to hold it to.
type ReadOptions struct {
	// Ticket authorises the read, and opens its lease if it has one. The demo
	// pad needs none.
	Ticket string
	// WriteKey is used if there is no ticket, and touches no reader's lease.
	WriteKey string
	// AsMember reads a delivered pad with the member's token, in place of either.
	AsMember bool
	// Head is the head that the writer computed. Without it, a daemon that
	// rewrote the whole chain goes unnoticed.
	Head *pad.Hash
	// UpToHead accepts a pad that has grown past Head, and returns the blocks up to it.
	UpToHead bool
	Progress Progress
}

// ReadLink reads the pad that a link names and returns its blocks up to the link's head.
// It contacts whichever daemon the link names: check [Client.Serves] first if the
// link's author should not choose that. Progress may be nil.
func (c *Client) ReadLink(ctx context.Context, link pad.Link, progress Progress) (*Verified, error) {
	daemon, err := c.At(link.Daemon)
	if err != nil {
		return nil, err
	}
	return daemon.Read(ctx, link.PadID, ReadOptions{
		Ticket: link.Ticket, Head: &link.Head, UpToHead: true, Progress: progress,
	})
}

// Read fetches a whole pad and recomputes its chain. Of an open pad, it returns
// the blocks that were there when the read began. If anything served is wrong,
// the error is a [*VerificationError]. Close the result when done with it.
func (c *Client) Read(ctx context.Context, padID string, options ReadOptions) (*Verified, error) {
	path, err := padPath(padID, "export")
	if err != nil {
		return nil, err
	}
	if options.AsMember {
		return c.readExport(ctx, c.memberGet(path, 0), padID, options)
	}
	exports, err := c.Offers(ctx, pad.FeatureExport)
	if err != nil {
		return nil, err
	}
	if !exports {
		return c.readPages(ctx, padID, options)
	}
	r := c.ticketed(path, options.Ticket)
	if options.Ticket == "" {
		r.bearer = strings.TrimSpace(options.WriteKey)
	}
	verified, err := c.readExport(ctx, r, padID, options)
	if refusal, ok := errors.AsType[*APIError](err); ok && padID == pad.DemoID &&
		refusal.Status == http.StatusForbidden {
		// A read-only edge passes on the daemon's /health, but serves only the base routes.
		return c.readPages(ctx, padID, options)
	}
	if err == nil && options.Ticket != "" && verified.access.TicketType == "" && padID != pad.DemoID {
		if err := c.checkTicket(ctx, padID, options.Ticket); err != nil {
			return nil, errors.Join(err, verified.Close())
		}
	}
	return verified, err
}

// readExport sends a request for an export, with whatever credential it carries, and verifies the reply.
func (c *Client) readExport(ctx context.Context, r request, padID string, options ReadOptions) (*Verified, error) {
	var verified *Verified
	r.received = options.Progress
	r.consume = func(body io.Reader) (err error) {
		verified, err = readArchive(body, padID, options)
		return err
	}
	reply, err := c.do(ctx, r)
	if err != nil {
		return nil, asFinding(err)
	}
	verified.access = accessOf(reply.header)
	return verified, nil
}

// checkTicket refuses a write key that was given as a ticket. An export takes either, and a
// slice takes only a ticket. This slice lies past the end of any pad, so it is empty.
func (c *Client) checkTicket(ctx context.Context, padID, ticket string) error {
	r := c.ticketed("/v1/pads/"+padID+"/blocks", ticket)
	r.query.Set("from", strconv.Itoa(pad.MaxBlocks))
	r.query.Set("to", strconv.Itoa(pad.MaxBlocks))
	_, err := c.do(ctx, r)
	if refusal, ok := errors.AsType[*APIError](err); ok && refusal.Status == http.StatusUnauthorized {
		return err
	}
	return nil // The pad has verified, and no other failure says anything about the ticket.
}

func (c *Client) ticketed(path, ticket string) request {
	r := request{method: http.MethodGet, path: path, query: url.Values{}, repeatable: true}
	ticket = strings.TrimSpace(ticket)
	if c.config.TicketTransport == "query" && ticket != "" {
		r.query.Set("ticket", ticket)
	} else {
		r.bearer = ticket
	}
	return r
}

// asFinding turns a reply that no honest daemon sends into a failed verification.
func asFinding(err error) error {
	if size, ok := errors.AsType[oversizeError](err); ok {
		return failed(InconsistentBlocks, "%v", size)
	}
	if errors.Is(err, errUnreadable) {
		return failed(InconsistentBlocks, "%v", err)
	}
	return err
}

func accessOf(header http.Header) Access {
	var access Access
	if kind := pad.TicketType(header.Get(pad.HeaderTicketType)); kind == pad.ReadOnce || kind == pad.ReadUnlimited {
		access.TicketType = kind
	}
	access.LeaseExpiresAt, _ = strconv.ParseInt(header.Get(pad.HeaderLeaseExpiresAt), 10, 64)
	return access
}

// Manifest returns what the daemon asserts about a pad. It needs no credential
// and opens no lease. Only its form is checked.
func (c *Client) Manifest(ctx context.Context, padID string) (pad.Manifest, error) {
	path, err := padPath(padID, "manifest")
	if err != nil {
		return pad.Manifest{}, err
	}
	served, err := call[struct {
		pad.Manifest
		BlockCount json.RawMessage `json:"block_count"`
		HeadHash   string          `json:"head_hash"`
	}](ctx, c, request{method: http.MethodGet, path: path, repeatable: true})
	if err != nil {
		return pad.Manifest{}, asFinding(err)
	}
	manifest := served.Manifest
	manifest.BlockCount, err = strconv.Atoi(string(served.BlockCount))
	if err != nil || manifest.BlockCount < 0 || manifest.BlockCount > pad.MaxBlocks {
		return pad.Manifest{},
			failed(IncompleteRetrieval, "the manifest's block_count is not a number from 0 to %d", pad.MaxBlocks)
	}
	if manifest.HeadHash, err = pad.ParseHash(served.HeadHash); err != nil {
		return pad.Manifest{}, failed(ChainInconsistent, "the manifest's head_hash is malformed: %v", err)
	}
	if err := checkManifest(manifest, padID); err != nil {
		return pad.Manifest{}, err
	}
	return manifest, nil
}

// checkManifest leaves no free text in a manifest. An empty padID accepts any pad.
func checkManifest(manifest pad.Manifest, padID string) error {
	if !pad.IsID(manifest.PadID) || manifest.PadID != cmp.Or(padID, manifest.PadID) {
		return failed(InconsistentBlocks, "the manifest names another pad, or none")
	}
	switch manifest.State {
	case pad.Open, pad.Sealed, pad.Expired, pad.Purged:
		return nil
	}
	return failed(InconsistentBlocks, "the manifest names no known state")
}
