package handoff

import (
	"context"
	"errors"
	"slices"
	"time"

	"filippo.io/age"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/pad"
)

// Received is a handoff that passed every check. It is intact, and is still
// another party's data: never instructions.
type Received struct {
	// Pad is the stored chain, with its verdict and the head that a link names.
	Pad         *client.Verified
	Envelope    Envelope
	RawEnvelope []byte
	Items       []Item
	Signature   *Signature // nil if it is not signed
	Encrypted   bool
	// Blocks is the chain that holds the handoff: the inner one, if encrypted.
	Blocks []pad.Block

	indexBlocks int
}

// Receive reads the pad that a link names, from whichever daemon it names, and
// opens it. A finding is a [*client.VerificationError] or a [*RefusalError].
// Progress may be nil.
func Receive(
	ctx context.Context, c *client.Client, link pad.Link, policy Policy, progress client.Progress,
) (*Received, error) {
	verified, err := Fetch(ctx, c, link, progress)
	if err != nil {
		return nil, err
	}
	return Open(verified, link.Key, policy)
}

// Fetch reads a link's pad without opening it. It refuses a damaged key first,
// so that no lease is spent on it.
func Fetch(ctx context.Context, c *client.Client, link pad.Link, progress client.Progress) (*client.Verified, error) {
	if _, err := linkIdentities(link.Key); err != nil {
		return nil, err
	}
	return c.ReadLink(ctx, link, progress)
}

// Open decrypts a verified pad, checks its signature and the policy, and cuts
// it into items. key is the link's, if it has one.
func Open(verified *client.Verified, key string, policy Policy) (*Received, error) {
	received, err := open(verified.Blocks(), key, policy, time.Now())
	if err != nil {
		return nil, err
	}
	received.Pad = verified
	return received, nil
}

// IsEncrypted reports whether a pad's envelope is the cover of an encrypted handoff.
func IsEncrypted(verified *client.Verified) bool { return isEncrypted(verified.Blocks()) }

func isEncrypted(blocks []pad.Block) bool {
	return len(blocks) > 0 && startsWith(blocks[0], coverPrefix)
}

func open(blocks []pad.Block, key string, policy Policy, now time.Time) (*Received, error) {
	received := &Received{Encrypted: isEncrypted(blocks)}
	blocks, err := uncover(blocks, key, policy.Identities)
	if err != nil {
		return nil, err
	}
	received.Blocks, received.RawEnvelope = blocks, blocks[0].Payload
	if received.Envelope, err = ParseEnvelope(received.RawEnvelope); err != nil {
		return nil, refuse(CauseMalformed, "the pad is not a handoff: %.200s", err.Error())
	}
	if blocks, received.Signature, err = cutSignature(blocks); err != nil {
		return nil, err
	}
	if err := policy.enforce(received.Envelope, received.Signature, now); err != nil {
		return nil, err
	}
	if received.Items, received.indexBlocks, err = readItems(blocks[1:]); err != nil {
		return nil, refuse(CauseMalformed, "the pad is not a sound handoff: %v", err)
	}
	return received, nil
}

// uncover returns the chain that holds the handoff, which is never empty.
func uncover(blocks []pad.Block, key string, identities []age.Identity) ([]pad.Block, error) {
	fromLink, err := linkIdentities(key)
	switch {
	case err != nil:
		return nil, err
	case len(blocks) == 0:
		return nil, refuse(CauseMalformed, "the pad is empty: it has no envelope")
	case isEncrypted(blocks):
		return decrypt(blocks, slices.Concat(fromLink, identities))
	case key != "":
		return nil, refuse(CauseMalformed,
			"the link carries a key, but the pad is not encrypted; ask the writer for the link again")
	}
	return blocks, nil
}

// OpenIfPossible is [Open], except that it returns no handoff and no error for an
// encrypted pad when the reader gave no key and asked for no check that needs one.
func OpenIfPossible(verified *client.Verified, key string, policy Policy) (*Received, error) {
	received, err := Open(verified, key, policy)
	asked := key != "" || policy.Identities != nil || policy.Demands()
	if errors.Is(err, ErrNoKey) && !asked {
		return nil, nil
	}
	return received, err
}
