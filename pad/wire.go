package pad

import "slices"

// State is where a pad is in its life. Only an open pad takes writes.
type State string

// The states of a pad.
const (
	Open    State = "open"
	Sealed  State = "sealed"
	Expired State = "expired"
	Purged  State = "purged" // its blocks and tickets have been deleted
)

// TicketType says how long a read ticket works.
type TicketType string

// The types of ticket.
const (
	ReadOnce      TicketType = "read_once" // works for one lease, opened by the first read
	ReadUnlimited TicketType = "read_unlimited"
)

// Headers that the API adds to HTTP's own.
const (
	HeaderIdempotencyKey   = "Idempotency-Key"
	HeaderPaymentProof     = "X-Payment-Proof"
	HeaderPaymentSignature = "X-Payment-Signature"
	HeaderTicketType       = "X-Ticket-Type"
	HeaderLeaseExpiresAt   = "X-Lease-Expires-At"
)

// CreateRequest is the body of POST /v1/pads. A zero field takes its default.
type CreateRequest struct {
	TTLSeconds int64 `json:"ttl_seconds,omitempty"`
	MaxBlocks  int   `json:"max_blocks,omitempty"`
}

// Created answers a create.
type Created struct {
	PadID      string `json:"pad_id"`
	WriteKey   string `json:"write_key"`
	ReadTicket string `json:"read_ticket"`
}

// DepositRequest heads the archive sent to POST /v1/deposits.
type DepositRequest struct {
	BlockCount int        `json:"block_count"`
	TTLSeconds int64      `json:"ttl_seconds,omitempty"`
	TicketType TicketType `json:"ticket_type,omitempty"` // ReadOnce if empty, as on create
	// TotalBytes, unless it is zero, is the size of all the payloads. It lets a daemon
	// refuse a deposit before the upload.
	TotalBytes int64 `json:"total_bytes,omitempty"`
	// LifeSeconds, unless it is zero, has the daemon delete the pad after that long. It
	// needs [FeatureDelete].
	LifeSeconds int64 `json:"life_seconds,omitempty"`
	// Delivery, unless it is nil, also delivers the pad. It needs a member's token.
	Delivery *Delivery `json:"delivery,omitempty"`
}

// Deposited answers a deposit.
type Deposited struct {
	Created
	TicketType TicketType `json:"ticket_type"`
	State      State      `json:"state"`
	SealedAt   int64      `json:"sealed_at"`
	HeadHash   Hash       `json:"head_hash"`
}

// Appended answers an append.
type Appended struct {
	PadID    string `json:"pad_id"`
	Seq      int    `json:"seq"`
	CurrHash Hash   `json:"curr_hash"`
}

// Seal answers a request to seal.
type Seal struct {
	PadID    string `json:"pad_id"`
	State    State  `json:"state"`
	SealedAt int64  `json:"sealed_at"`
	HeadHash Hash   `json:"head_hash"`
}

// MintRequest is the body of POST /v1/pads/{id}/tickets.
type MintRequest struct {
	Type TicketType `json:"type,omitempty"` // ReadUnlimited if empty
}

// Minted answers a request for a ticket.
type Minted struct {
	PadID  string     `json:"pad_id"`
	Ticket string     `json:"ticket"`
	Type   TicketType `json:"type"`
}

// TicketInfo describes a ticket without giving it away.
type TicketInfo struct {
	ID             string     `json:"id"` // see [TicketID]
	Type           TicketType `json:"type"`
	CreatedAt      int64      `json:"created_at"`
	LeaseExpiresAt *int64     `json:"lease_expires_at"`
	RevokedAt      *int64     `json:"revoked_at"`
}

// TicketList answers GET /v1/pads/{id}/tickets.
type TicketList struct {
	PadID   string       `json:"pad_id"`
	Tickets []TicketInfo `json:"tickets"`
}

// Manifest is what a daemon asserts about a pad. Nothing in it is verified.
type Manifest struct {
	PadID      string `json:"pad_id"`
	State      State  `json:"state"`
	BlockCount int    `json:"block_count"`
	TotalBytes int64  `json:"total_bytes"`
	SealedAt   *int64 `json:"sealed_at"`
	HeadHash   Hash   `json:"head_hash"`
	CreatedAt  int64  `json:"created_at"`
	ExpiresAt  int64  `json:"expires_at"`
	// DeleteAt is when the daemon will delete the pad's blocks, or zero for never.
	DeleteAt int64 `json:"delete_at,omitempty"`
}

// Slice answers GET /v1/pads/{id}/blocks.
type Slice struct {
	PadID       string       `json:"pad_id"`
	From        int64        `json:"from"`
	To          int64        `json:"to"`
	Count       int          `json:"count"`
	TotalBlocks int          `json:"total_blocks"`
	Blocks      []SliceBlock `json:"blocks"`
}

// SliceBlock is a block as a [Slice] carries it.
type SliceBlock struct {
	Seq         int     `json:"seq"`
	PrevHash    Hash    `json:"prev_hash"`
	CurrHash    Hash    `json:"curr_hash"`
	ContentType string  `json:"content_type"`
	Payload     []byte  `json:"payload_b64"`
	PayloadUTF8 *string `json:"payload_utf8"` // nil unless the payload is UTF-8
	CreatedAt   int64   `json:"created_at"`
}

// Problem is the body of every error but the payment challenge.
type Problem struct {
	Code   string `json:"error"`
	Reason Reason `json:"reason,omitempty"` // absent from the Python package's replies
	Detail string `json:"detail"`
}

// Feature is an ability beyond the base routes that a daemon advertises.
type Feature string

// The features that /health may list.
const (
	FeatureIdempotency Feature = "idempotency_key" // create, deposit and mint are safe to retry
	FeatureIfMatch     Feature = "if_match"        // append and seal are safe to retry
	FeatureDeposit     Feature = "deposit"
	FeatureExport      Feature = "export"
	FeatureTickets     Feature = "ticket_admin" // tickets can be listed and revoked
	FeatureDelete      Feature = "delete"       // DELETE /v1/pads/{id} works, and a deposit can be given a life
)

// Health answers GET /health.
type Health struct {
	Status   string         `json:"status"`
	Version  string         `json:"version"`
	Database DatabaseHealth `json:"database"`
	RPC      RPCHealth      `json:"rpc"`
	Pads     PadCounts      `json:"pads"`
	// Features and Limits are absent from a daemon that has only the base routes.
	Features []Feature `json:"features,omitempty"`
	Limits   *Limits   `json:"limits,omitempty"`
	// TurnedAway counts the requests of the last minute or two that the daemon refused or cut
	// off for want of room.
	TurnedAway int64 `json:"turned_away,omitempty"`
}

// Offers reports whether the daemon advertises the feature.
func (h Health) Offers(feature Feature) bool { return slices.Contains(h.Features, feature) }

// DatabaseHealth is the state of a daemon's store.
type DatabaseHealth struct {
	Writable bool `json:"writable"`
	WALMode  bool `json:"wal_mode"`
}

// RPCHealth is the state of the node that checks payments.
type RPCHealth struct {
	Network   string `json:"network"`
	Reachable *bool  `json:"reachable"`
}

// PadCounts counts a store's pads. Expired and purged pads are in Total only.
type PadCounts struct {
	Total    int64 `json:"total"`
	Unsealed int64 `json:"unsealed"`
	Sealed   int64 `json:"sealed"`
}

// Limits are the sizes that a daemon accepts.
type Limits struct {
	MaxBlockBytes int   `json:"max_block_bytes"`
	MaxPadBytes   int64 `json:"max_pad_bytes"`
	MaxBlocks     int   `json:"max_blocks"`
	// MaxDepositBytes bounds a pad that arrives in one request. If it is absent, MaxPadBytes does.
	MaxDepositBytes int64 `json:"max_deposit_bytes,omitempty"`
}
