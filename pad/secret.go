package pad

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
)

// NewSecret returns 32 random bytes in the form of a write key or ticket. It
// also serves as an idempotency key.
func NewSecret() string {
	var secret [32]byte
	rand.Read(secret[:])
	return base64.RawURLEncoding.EncodeToString(secret[:])
}

// Digest is the SHA-256 of a secret's text: all that a store keeps of it.
type Digest [sha256.Size]byte

// DigestOf hashes a write key, ticket or idempotency key.
func DigestOf(secret string) Digest { return sha256.Sum256([]byte(secret)) }

// TicketID is the public name of the ticket with this digest, used to list
// and revoke it.
func TicketID(ticket Digest) string { return hex.EncodeToString(ticket[:8]) }
