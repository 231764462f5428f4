package rules

import (
	"fmt"

	"github.com/padlock-kit/padlock/pad"
)

// Refusal is a request that the rules turn down. Nothing was stored. Its reason and
// the opening words of its detail are part of the HTTP API.
type Refusal struct {
	Reason pad.Reason
	Detail string
}

func (r *Refusal) Error() string { return r.Detail }

// Refuse makes a refusal.
func Refuse(reason pad.Reason, format string, args ...any) *Refusal {
	return &Refusal{Reason: reason, Detail: fmt.Sprintf(format, args...)}
}

var (
	errNoPad     = Refuse(pad.UnknownPad, "pad not found")
	errWriteKey  = Refuse(pad.BadWriteKey, "invalid write key")
	errSealed    = Refuse(pad.PadSealed, "pad is sealed")
	errDemo      = Refuse(pad.PadSealed, "pad is sealed: the demo pad takes no writes")
	errExpired   = Refuse(pad.PadExpired, "pad is expired")
	errPurged    = Refuse(pad.PadPurged, "pad is purged: its sender or the operator deleted it, or its life ended")
	errNoTicket  = Refuse(pad.BadTicket, "missing read ticket")
	errBadTicket = Refuse(pad.BadTicket, "invalid read ticket")
	errRevoked   = Refuse(pad.BadTicket, "invalid read ticket: the writer revoked it")
	errLeaseOver = Refuse(pad.LeaseOver, "read ticket lease expired")
	errRedeemed  = Refuse(pad.PaymentRedeemed, "payment already redeemed")

	errTooManyTickets = Refuse(pad.TooManyTickets,
		"ticket quota exceeded: a pad has at most %d tickets; share one that exists", pad.MaxTickets)
	errDiskFull   = Refuse(pad.StoreFull, "the store's disk is nearly full; the operator can purge pads or add room")
	errUploadLost = Refuse(pad.Overloaded, "the deposit was interrupted and nothing was stored; send it again")
	errStoreFull  = Refuse(pad.StoreFull,
		"the store has reached its quota; the operator can purge pads or raise LOCKER_STORE_QUOTA_BYTES")
)
