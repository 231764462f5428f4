// Package pad defines Padlock's formats: the hash chain, the envelope in block
// 0, the link, the archive and the JSON of the HTTP API. It opens no file and no connection.
//
// # The chain
//
// A block's hash is the SHA-256 of the previous hash, as 64 lower-case hex
// characters, followed by the payload. The last hash, the head, therefore
// commits to every payload and to their order. It covers nothing else: not the
// pad's id, content types, times, or whether the pad is sealed.
//
// A writer computes the head with [Chain] or [Stamp], and passes it on in a [Link]. A reader
// recomputes it with [Verify] and compares the two. Package client does both against a daemon.
//
// # Archives
//
// An archive is a whole pad as one stream of bytes. [EncodeArchive] and [ParseArchive] work
// in memory. [StreamArchive] and [OpenArchive] hold one block at a time, and describe a
// large pad as [Contents].
package pad

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
)

// Hash is a point on a chain. The zero value is the genesis hash: the head of
// a chain with no blocks.
type Hash [sha256.Size]byte

const hexHashLen = 2 * sha256.Size

var errMalformedHash = errors.New("a hash must be 64 lower-case hex digits")

// ParseHash accepts exactly 64 lower-case hex digits.
func ParseHash(text string) (Hash, error) {
	var h Hash
	err := h.UnmarshalText([]byte(text))
	return h, err
}

// Next returns the hash of the block that follows h and holds payload.
func (h Hash) Next(payload []byte) Hash {
	var previous [hexHashLen]byte
	hex.Encode(previous[:], h[:])
	digest := sha256.New()
	digest.Write(previous[:])
	digest.Write(payload)
	var next Hash
	digest.Sum(next[:0])
	return next
}

// String returns the 64 hex digits.
func (h Hash) String() string { return hex.EncodeToString(h[:]) }

// MarshalText returns the 64 hex digits.
func (h Hash) MarshalText() ([]byte, error) { return hex.AppendEncode(nil, h[:]), nil }

// UnmarshalText is [ParseHash]. It leaves h unchanged on error.
func (h *Hash) UnmarshalText(text []byte) error {
	if len(text) != hexHashLen || bytes.ContainsAny(text, "ABCDEF") {
		return errMalformedHash
	}
	var parsed Hash
	if _, err := hex.Decode(parsed[:], text); err != nil {
		return errMalformedHash
	}
	*h = parsed
	return nil
}

// Block is one entry of a chain. Its position is its sequence number.
type Block struct {
	Hash    Hash
	Payload []byte
	// ContentType and CreatedAt (Unix seconds) lie outside the hash.
	ContentType string
	CreatedAt   int64
}

// Chain is the running state of a chain. The zero value is an empty chain.
type Chain struct {
	Head   Hash
	Blocks int
	Bytes  int64
}

// Add extends the chain by one payload and returns the new head.
func (c *Chain) Add(payload []byte) Hash {
	c.Head = c.Head.Next(payload)
	c.Blocks++
	c.Bytes += int64(len(payload))
	return c.Head
}

// Stamp sets the Hash of each block, chaining from genesis.
func Stamp(blocks []Block) Chain {
	var chain Chain
	for i := range blocks {
		blocks[i].Hash = chain.Add(blocks[i].Payload)
	}
	return chain
}
