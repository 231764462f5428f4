package pad

import (
	"fmt"
	"strings"
)

// Limits and defaults of the protocol.
const (
	MaxBlockBytes       = 64 << 10
	DefaultMaxPadBytes  = 256 << 10
	LargestMaxPadBytes  = MaxBlocks * MaxBlockBytes // the most that the format holds
	DefaultMaxBlocks    = 32
	MaxBlocks           = 4096
	DefaultTTLSeconds   = 3600
	MaxTTLSeconds       = 30 * 24 * 3600
	MaxLifeSeconds      = 100 * 365 * 24 * 3600
	MaxTickets          = 1000 // of one pad, revoked ones included
	MaxSliceBlocks      = 256
	MaxSliceBytes       = 64 << 10
	MaxRequestBytes     = 4096 // of a JSON request body
	MaxContentTypeBytes = 255
	MaxEnvelopeDepth    = 100
	MinIdempotencyKey   = 32
)

// DefaultContentType is stored for a block that is appended with none.
const DefaultContentType = "application/json"

// DemoID names the sealed pad that every daemon serves without a ticket.
const DemoID = "demo-pad-v1"

// CheckContentType refuses a content type that a header or an archive cannot carry.
func CheckContentType(contentType string) error {
	if len(contentType) > MaxContentTypeBytes {
		return fmt.Errorf("content type exceeds %d bytes", MaxContentTypeBytes)
	}
	if strings.ContainsFunc(contentType, func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }) {
		return fmt.Errorf("content type %q holds a control character", contentType)
	}
	return nil
}
