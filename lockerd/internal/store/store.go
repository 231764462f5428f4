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

// MaxPurgedPads is how many purged pads a store remembers, so that it can say what became
// of them. Their records do not count towards [Stats.Bytes].
const MaxPurgedPads = 10_000

// Store is safe for concurrent use.
type Store interface {
	// View runs read on one snapshot, which holds every change acknowledged
	// before the call and none that is not durable. It returns read's error.
	View(ctx context.Context, read func(Reader) error) error

	// ViewPad is View for a read of the one pad named, which a cache may then answer.
	// The caller must not change the payloads that it is given.
	ViewPad(ctx context.Context, id string, read func(PadReader) error) error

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

	// Sweep does one bounded step of clearing up, and reports whether it found work. It
	// deletes uploads with KeepUntil <= now, whatever purges have left to delete, and the
	// oldest purged pads beyond [MaxPurgedPads].
	Sweep(ctx context.Context, now time.Time) (worked bool, err error)

	// Probe makes a durable write that changes no record.
	Probe(ctx context.Context) error

	// Epoch returns a number that changes, in every process, before a revocation
	// or purge is acknowledged. A store that cannot tell cheaply returns false,
	// and nothing read from it is cached.
	Epoch() (epoch int64, known bool)

	// Reclaim erases what remains of swept blocks and gives their space back, as
	// far as the database allows.
	Reclaim(ctx context.Context) error

	// Close finishes the calls in progress and refuses later ones.
	Close() error
}

// PadReader is the part of a [Reader] that serves a pad's readers.
type PadReader interface {
	Pad(id string) (Pad, error)
	// Blocks visits the stored blocks with from <= Seq <= to, in order, until visit
	// returns false. It holds little more than one block in memory, and visit must
	// not use the reader.
	Blocks(p Pad, from, to int, visit func(Block) bool) error
	// Ticket finds a ticket by its [pad.TicketID].
	Ticket(p Pad, id string) (Ticket, error)
}

// Reader is valid only during the call that supplies it. What it returns belongs
// to the caller. Methods that take a Pad need one that this store returned.
type Reader interface {
	PadReader
	// Pads lists up to limit pads with Row > afterRow, in order of Row.
	Pads(afterRow int64, limit int) ([]Pad, error)
	// DuePads names pads that are not purged: up to limit with 0 < DeleteAt <= now, and up
	// to limit with CreatedAt < createdBefore. A pad may be named twice.
	DuePads(now, createdBefore int64, limit int) ([]string, error)
	// BlockAfter finds the block whose Prev is prev.
	BlockAfter(p Pad, prev pad.Hash) (Block, error)
	// Tickets lists up to limit of a pad's tickets, by CreatedAt and then id.
	Tickets(p Pad, limit int) ([]Ticket, error)
	TicketCount(p Pad) (int, error)
	// Usage counts a member's pads that are not purged, and their bytes, by reading each one.
	Usage(member int64) (pads, bytes int64, err error)
	// Upload finds an upload that is still whole. In an Update, Sweep then leaves it alone.
	Upload(padID string) (Upload, error)
	Request(key pad.Digest) (Request, error)
	Redemptions(txHash [32]byte) ([]Redemption, error)
	Terms() (Terms, error)
	Inbox() InboxReader
}

// Change is all that one request writes. The zero value writes nothing.
type Change struct {
	// Pad is inserted if its Row is zero. Otherwise its State, SealedAt, DeleteAt and Chain
	// are updated. The state [pad.Purged] also deletes the pad's blocks, tickets and
	// requests, though a store may hide the blocks and leave them to [Store.Sweep].
	Pad *Pad
	// Upload, without Pad, is inserted if its Row is zero and is otherwise updated. With a
	// new Pad, it must be as [Reader.Upload] returned it: the upload ends, and its blocks
	// become the pad's.
	Upload *Upload
	// Blocks belong to Pad or, without one, to Upload.
	Blocks []Block
	// Tickets belong to Pad, and are inserted. Of one that exists,
	// LeaseStartedAt and RevokedAt are updated.
	Tickets     []Ticket
	Requests    []Request
	Redemptions []Redemption
	// Prices are inserted, each replacing any with the same Since.
	Prices []Price
	// NotBefore raises [Terms.NotBefore]; it never lowers it.
	NotBefore int64
	Inbox     InboxChange
}

// Stats describes a whole store.
type Stats struct {
	Pads pad.PadCounts
	// Bytes is the space in use, which the store quota limits.
	Bytes int64
	// DiskBytes is the size at which the store would fill its disk, or zero if that is unknown.
	DiskBytes int64
}
