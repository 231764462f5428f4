package handoff

import (
	"context"
	"errors"
	"io"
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

	chain       pad.Contents // holds the handoff, so it is the inner chain of an encrypted pad
	indexBlocks int
}

// Close gives back the disk space of a large pad, whose items then cannot be read.
// It does nothing to a small pad, or to nil.
func (r *Received) Close() error {
	if r == nil {
		return nil
	}
	return r.Pad.Close()
}

// WriteDecrypted writes the handoff as an archive that needs no key, with any signature intact.
func (r *Received) WriteDecrypted(out io.Writer) error {
	manifest, chain := r.Pad.Manifest(), r.chain.Chain()
	manifest.BlockCount, manifest.TotalBytes, manifest.HeadHash = chain.Blocks, chain.Bytes, chain.Head
	archive, _ := pad.StreamArchive(manifest, r.chain)
	_, err := io.Copy(out, archive)
	return err
}

// Receive reads the pad that a link names, from whichever daemon it names, and
// opens it. A finding is a [*client.VerificationError] or a [*RefusalError].
// Progress may be nil. Close the result when done with it.
func Receive(
	ctx context.Context, c *client.Client, link pad.Link, policy Policy, progress client.Progress,
) (*Received, error) {
	verified, err := Fetch(ctx, c, link, progress)
	if err != nil {
		return nil, err
	}
	received, err := Open(verified, link.Key, policy)
	if err != nil {
		_ = verified.Close() // Nothing in it is wanted.
	}
	return received, err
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
	received, err := open(verified.Contents(), key, policy, time.Now())
	if err != nil {
		return nil, err
	}
	received.Pad = verified
	return received, nil
}

// IsEncrypted reports whether a pad's envelope is the cover of an encrypted handoff.
func IsEncrypted(verified *client.Verified) bool { return isEncrypted(verified.Contents()) }

func isEncrypted(chain pad.Contents) bool {
	return len(chain.Frames) > 0 && startsWith(chain, 0, coverPrefix)
}

func open(stored pad.Contents, key string, policy Policy, now time.Time) (*Received, error) {
	chain, err := uncover(stored, key, policy.Identities)
	if err != nil {
		return nil, err
	}
	envelope, err := chain.Block(0)
	if err != nil {
		return nil, err
	}
	received := &Received{Encrypted: isEncrypted(stored), RawEnvelope: envelope.Payload, chain: chain}
	if received.Envelope, err = ParseEnvelope(received.RawEnvelope); err != nil {
		return nil, refuse(CauseMalformed, "the pad is not a handoff: %.200s", err.Error())
	}
	if chain, received.Signature, err = cutSignature(chain); err != nil {
		return nil, err
	}
	if err := policy.Enforce(received.Envelope, received.Signature, now); err != nil {
		return nil, err
	}
	if received.Items, received.indexBlocks, err = readItems(chain.Slice(1, len(chain.Frames))); err != nil {
		return nil, err
	}
	return received, nil
}

// uncover returns the chain that holds the handoff, which is never empty.
func uncover(stored pad.Contents, key string, identities []age.Identity) (pad.Contents, error) {
	fromLink, err := linkIdentities(key)
	switch {
	case err != nil:
		return pad.Contents{}, err
	case len(stored.Frames) == 0:
		return pad.Contents{}, refuse(CauseMalformed, "the pad is empty: it has no envelope")
	case isEncrypted(stored):
		return decrypt(stored, slices.Concat(fromLink, identities))
	case key != "":
		return pad.Contents{}, refuse(CauseMalformed,
			"the link carries a key, but the pad is not encrypted; ask the writer for the link again")
	}
	return stored, nil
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
