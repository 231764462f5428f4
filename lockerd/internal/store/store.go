// Package store defines what the daemon needs from a database. A store knows
// no rule of a pad: it reads records, and applies a [Change] atomically and
// durably. Package storetest holds each implementation to this contract.
package store

import (
	"context"
	"errors"
	"time"

	"github.com/padlock-kit/padlock/pad"
)

var (
	// ErrNotFound is returned for a record that does not exist.
	ErrNotFound = errors.New("not found")
	// ErrBusy means that too much is queued. Nothing was written.
	ErrBusy = errors.New("too many writes are queued")
)

// Store is safe for concurrent use.
type Store interface {
	// View runs read on one snapshot, which holds every change acknowledged
	// before the call and none that is not durable. It returns read's error.
	View(ctx context.Context, read func(Reader) error) error

	// Update runs decide and applies the change that it returns. From the moment
	// that decide reads a pad, no other Update can change that pad, its blocks or
	// its tickets. If the change inserts a pad, request or redemption that a
	// racing Update has inserted, decide runs again and sees it; so decide must be
	// repeatable. It must not call the store.
	//
	// A nil result means that the change, and all that decide read, is durable. An
	// error from decide is returned as it is, and nothing is written. After any
	// other error the change is wholly present or wholly absent.
	Update(ctx context.Context, decide func(Reader) (Change, error)) error

	// Stats takes a time that does not grow with the store, as long as Expire is
	// called regularly. Pads that are overdue at now do not count as unsealed.
	Stats(ctx context.Context, now time.Time) (Stats, error)

	// Expire marks open pads with ExpiresAt <= now as expired. It may leave some
	// to the next call.
	Expire(ctx context.Context, now time.Time) error

	// Probe makes a durable write that changes no record.
	Probe(ctx context.Context) error

	// Epoch returns a number that changes, in every process, before a revocation
	// or purge is acknowledged. A store that cannot tell cheaply returns false,
	// and nothing read from it is cached.
	Epoch() (epoch int64, known bool)

	// Reclaim erases what remains of purged blocks and gives their space back, as
	// far as the database allows.
	Reclaim(ctx context.Context) error

	// Close finishes the calls in progress and refuses later ones.
	Close() error
}

// Reader is valid only during the call that supplies it. What it returns belongs
// to the caller. Methods that take a Pad need one that this store returned.
type Reader interface {
	Pad(id string) (Pad, error)
	// Pads lists up to limit pads with Row > afterRow, in order of Row.
	Pads(afterRow int64, limit int) ([]Pad, error)
	// Blocks visits the stored blocks with from <= Seq <= to, in order, until visit
	// returns false. It holds little more than one block in memory, and visit must
	// not use the Reader.
	Blocks(p Pad, from, to int, visit func(Block) bool) error
	// BlockAfter finds the block whose Prev is prev.
	BlockAfter(p Pad, prev pad.Hash) (Block, error)
	// Ticket finds a ticket by its [pad.TicketID].
	Ticket(p Pad, id string) (Ticket, error)
	// Tickets lists a pad's tickets by CreatedAt, then id.
	Tickets(p Pad) ([]Ticket, error)
	Request(key pad.Digest) (Request, error)
	Redemptions(txHash [32]byte) ([]Redemption, error)
	Terms() (Terms, error)
}

// Change is all that one request writes. The zero value writes nothing.
type Change struct {
	// Pad is inserted if its Row is zero. Otherwise its State, SealedAt and Chain
	// are updated, and the state [pad.Purged] also deletes its blocks. It must be
	// set when there are Blocks or Tickets, which belong to it.
	Pad    *Pad
	Blocks []Block
	// Tickets are inserted. Of one that exists, LeaseStartedAt and RevokedAt are updated.
	Tickets     []Ticket
	Requests    []Request
	Redemptions []Redemption
	// Prices are inserted, each replacing any with the same Since.
	Prices []Price
	// NotBefore raises [Terms.NotBefore]; it never lowers it.
	NotBefore int64
}

// Stats describes a whole store.
type Stats struct {
	Pads pad.PadCounts
	// Bytes is the space in use, which the store quota limits.
	Bytes int64
}
