package pad

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"strings"
	"time"
)

// NewSecret returns 32 random bytes in the form of a write key or ticket.
func NewSecret() string {
	var secret [32]byte
	rand.Read(secret[:])
	return base64.RawURLEncoding.EncodeToString(secret[:])
}

// Digest is the SHA-256 of a secret's text: all that a store keeps of it.
type Digest [sha256.Size]byte

// DigestOf hashes a write key, ticket or token.
func DigestOf(secret string) Digest { return sha256.Sum256([]byte(secret)) }

// TicketID is the public name of the ticket with this digest, used to list
// and revoke it.
func TicketID(ticket Digest) string { return hex.EncodeToString(ticket[:8]) }

// A dated idempotency key is this prefix, the Unix time in milliseconds as twelve hex digits, and a secret.
const (
	datedKeyPrefix = "dated."
	keyTimeBytes   = 6
)

// NewIdempotencyKey returns a dated key. See [IdempotencyDigest].
func NewIdempotencyKey() string {
	return fmt.Sprintf("%s%012x%s", datedKeyPrefix, time.Now().UnixMilli(), NewSecret())
}

// IdempotencyDigest is what a store keeps of an idempotency key. That of a dated key starts with the key's time, in
// place of as many bytes of its hash. The keys of one moment then lie together in the store's index, and a commit
// writes one page of it, not one for every key.
func IdempotencyDigest(key string) Digest {
	digest := DigestOf(key)
	if rest, dated := strings.CutPrefix(key, datedKeyPrefix); dated && len(rest) >= 2*keyTimeBytes {
		made, _ := hex.DecodeString(rest[:2*keyTimeBytes]) // Any other text only gives up the order.
		copy(digest[:], made)
	}
	return digest
}
