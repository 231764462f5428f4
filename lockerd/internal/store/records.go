package store

import "github.com/padlock-kit/padlock/pad"

// Pad is a pad without its blocks. Here and below, times are Unix seconds and
// zero means "not yet".
type Pad struct {
	// Row is the store's own positive key, assigned on insert.
	Row       int64
	ID        string
	State     pad.State
	WriteKey  pad.Digest
	CreatedAt int64
	ExpiresAt int64
	SealedAt  int64
	// DeleteAt is the end of the life that the sender gave the pad. For a purged pad it is
	// the time of the purge.
	DeleteAt  int64
	MaxBlocks int
	MaxBytes  int64
	// Member is the [Member.ID] of the member that made the pad, or zero.
	Member int64
	pad.Chain
}

// Upload holds the blocks of a deposit that is still arriving. No reader can see them.
type Upload struct {
	// Row is assigned on insert, and becomes the Row of the finished pad.
	Row   int64
	PadID string
	// KeepUntil is the time from which [Store.Sweep] takes the upload for abandoned.
	KeepUntil int64
	// Bytes is the size of the payloads that it holds.
	Bytes int64
}

// Block is a stored block.
type Block struct {
	Seq  int
	Prev pad.Hash
	pad.Block
}

// Ticket is a read ticket, known only by its digest.
type Ticket struct {
	Digest         pad.Digest
	Type           pad.TicketType
	CreatedAt      int64
	LeaseStartedAt int64
	RevokedAt      int64
}

// ID is the name by which the ticket is found and revoked.
func (t Ticket) ID() string { return pad.TicketID(t.Digest) }

// Request remembers which pad an idempotency key made. Key is unique.
type Request struct {
	Key         pad.Digest
	Fingerprint pad.Digest
	PadID       string
}

// Redemption is a payment that has bought its pad. TxHash and Payer are unique
// together.
type Redemption struct {
	TxHash [32]byte
	Payer  [20]byte
	// Payers is how many pads the whole transaction can buy.
	Payers int
	// Units is the amount in decimal, since it may pass 64 bits.
	Units     string
	PadID     string
	CreatedAt int64
}

// Price is the cost of a pad from a given time on.
type Price struct{ Since, Units int64 }

// Terms are what a store remembers about the payments that it may accept.
type Terms struct {
	Prices []Price // by Since
	// NotBefore is the time of the last restore. The store may have forgotten the
	// redemption of a payment mined before it.
	NotBefore int64
}
