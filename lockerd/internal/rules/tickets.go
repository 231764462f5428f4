package rules

import (
	"cmp"
	"context"
	"errors"

	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/pad"
)

func checkTicketType(kind pad.TicketType) error {
	if kind != pad.ReadOnce && kind != pad.ReadUnlimited {
		return Refuse(pad.InvalidField, "type must be 'read_once' or 'read_unlimited', got '%s'", kind)
	}
	return nil
}

// Mint issues a ticket, whatever the pad's state. A repeat with the same
// idempotency key gets the same ticket.
func (s *Service) Mint(
	ctx context.Context, w WriteAccess, kind pad.TicketType, idempotencyKey string,
) (pad.Minted, error) {
	if err := checkTicketType(kind); err != nil {
		return pad.Minted{}, err
	}
	if err := checkIdempotencyKey(idempotencyKey); err != nil {
		return pad.Minted{}, err
	}
	secret := issueSecret(idempotencyKey, string(kind)+" ticket", w.PadID)
	ticket := store.Ticket{Digest: pad.DigestOf(secret), Type: kind, CreatedAt: s.now()}
	err := s.update(ctx, func(r store.Reader) (store.Change, error) {
		p, err := s.changeablePad(r, w)
		if err != nil {
			return store.Change{}, err
		}
		if _, err := r.Ticket(p, ticket.ID()); !errors.Is(err, store.ErrNotFound) {
			return store.Change{}, err
		}
		if count, err := r.TicketCount(p); err != nil || count >= pad.MaxTickets {
			return store.Change{}, cmp.Or[error](err, errTooManyTickets)
		}
		return store.Change{Pad: &p, Tickets: []store.Ticket{ticket}}, s.admit(0, 1)
	})
	return pad.Minted{PadID: w.PadID, Ticket: secret, Type: kind}, err
}

// Tickets lists a pad's tickets, oldest first.
func (s *Service) Tickets(ctx context.Context, w WriteAccess) (pad.TicketList, error) {
	list := pad.TicketList{PadID: w.PadID, Tickets: []pad.TicketInfo{}}
	err := s.store.View(ctx, func(r store.Reader) error {
		p, err := s.ownPad(r, w)
		if err != nil {
			return err
		}
		tickets, err := r.Tickets(p, pad.MaxTickets)
		for _, ticket := range tickets {
			list.Tickets = append(list.Tickets, s.describe(ticket))
		}
		return err
	})
	return list, err
}

// Revoke ends a ticket. Revoking it again changes nothing.
func (s *Service) Revoke(ctx context.Context, w WriteAccess, ticketID string) (pad.TicketInfo, error) {
	var ticket store.Ticket
	err := s.update(ctx, func(r store.Reader) (store.Change, error) {
		p, err := s.changeablePad(r, w)
		if err != nil {
			return store.Change{}, err
		}
		err = store.ErrNotFound
		if pad.IsID(ticketID) {
			ticket, err = r.Ticket(p, ticketID)
		}
		if errors.Is(err, store.ErrNotFound) {
			err = Refuse(pad.UnknownTicket, "ticket not found; list the pad's tickets to see their ids")
		}
		if ticket.RevokedAt == 0 {
			ticket.RevokedAt = s.now()
		}
		return store.Change{Pad: &p, Tickets: []store.Ticket{ticket}}, err
	})
	return s.describe(ticket), err
}

func (s *Service) describe(ticket store.Ticket) pad.TicketInfo {
	return pad.TicketInfo{
		ID: ticket.ID(), Type: ticket.Type, CreatedAt: ticket.CreatedAt,
		LeaseExpiresAt: optionalTime(s.leaseEnd(ticket)), RevokedAt: optionalTime(ticket.RevokedAt),
	}
}

// leaseEnd is the last second in which the ticket works, or 0 if no lease runs.
func (s *Service) leaseEnd(ticket store.Ticket) int64 {
	if ticket.Type != pad.ReadOnce || ticket.LeaseStartedAt == 0 {
		return 0
	}
	return ticket.LeaseStartedAt + s.settings.LeaseSeconds
}

func (s *Service) checkLease(ticket store.Ticket) error {
	if end := s.leaseEnd(ticket); end != 0 && s.now() > end {
		return errLeaseOver
	}
	return nil
}

// validTicket finds a ticket that may read p now.
func (s *Service) validTicket(r store.PadReader, p store.Pad, digest pad.Digest) (store.Ticket, error) {
	ticket, err := r.Ticket(p, pad.TicketID(digest))
	switch {
	case errors.Is(err, store.ErrNotFound) || err == nil && !sameDigest(ticket.Digest, digest):
		return ticket, errBadTicket
	case err != nil:
		return ticket, err
	case ticket.RevokedAt != 0:
		return ticket, errRevoked
	}
	return ticket, s.checkLease(ticket)
}

// openLease starts a ticket's lease, unless a racing read just has.
func (s *Service) openLease(ctx context.Context, padID string, digest pad.Digest) (ticket store.Ticket, err error) {
	err = s.update(ctx, func(r store.Reader) (store.Change, error) {
		p, err := s.livePad(r, padID)
		if err != nil {
			return store.Change{}, err
		}
		ticket, err = s.validTicket(r, p, digest)
		if err != nil || ticket.LeaseStartedAt != 0 {
			return store.Change{}, err
		}
		ticket.LeaseStartedAt = s.now()
		return store.Change{Pad: &p, Tickets: []store.Ticket{ticket}}, nil
	})
	return ticket, err
}
