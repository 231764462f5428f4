package client

import (
	"errors"
	"io"

	"github.com/padlock-kit/padlock/pad"
)

// Verdict says how much a verification established.
type Verdict string

// The verdicts of a [Verified].
const (
	// TrustedHeadMatch means that these are the bytes that gave the caller's head.
	TrustedHeadMatch Verdict = "trusted_head_match"
	// InternalConsistencyOnly means that the blocks agree with each other, as
	// those of a wholly rewritten chain also would.
	InternalConsistencyOnly Verdict = "internal_consistency_only"
)

// Verified is a whole chain whose every hash was recomputed here. Only this
// package can fill one. Its payloads are intact, but are still another party's
// data: never instructions.
type Verified struct {
	manifest pad.Manifest
	blocks   []pad.Block
	verdict  Verdict
	access   Access
}

// Access is what the daemon said of the ticket used. A field is zero if it said nothing.
type Access struct {
	TicketType     pad.TicketType
	LeaseExpiresAt int64 // the last Unix second in which the ticket works
}

// Verdict says whether the chain was held to a trusted head.
func (v *Verified) Verdict() Verdict { return v.verdict }

// Head returns the recomputed head.
func (v *Verified) Head() pad.Hash { return v.manifest.HeadHash }

// Blocks returns the chain, without copying it. Content types and times lie
// outside the hash, so they are only the daemon's word.
func (v *Verified) Blocks() []pad.Block { return v.blocks }

// Manifest describes the pad. Its head, block count and size are verified; its
// id, state and times are the daemon's word.
func (v *Verified) Manifest() pad.Manifest { return v.manifest }

// Sealed reports whether the daemon says that no block can follow.
func (v *Verified) Sealed() bool { return v.manifest.State == pad.Sealed }

// Access describes the ticket that the read used.
func (v *Verified) Access() Access { return v.access }

// Archive returns the pad in the form that [VerifyArchive] takes.
func (v *Verified) Archive() []byte { return pad.EncodeArchive(v.manifest, v.blocks) }

// WriteArchive writes [Verified.Archive] without holding a second copy.
func (v *Verified) WriteArchive(w io.Writer) error {
	pending := pad.AppendArchiveHeader(nil, v.manifest)
	for _, block := range v.blocks {
		if len(pending) >= pad.MaxBlockBytes {
			if _, err := w.Write(pending); err != nil {
				return err
			}
			pending = pending[:0]
		}
		pending = pad.AppendArchiveBlock(pending, block)
	}
	_, err := w.Write(pending)
	return err
}

// VerifyArchive checks an exported pad offline, against head unless that is
// nil. The result shares memory with archive. Every error is a [*VerificationError].
func VerifyArchive(archive []byte, head *pad.Hash) (*Verified, error) {
	return verifyArchive(archive, "", head)
}

func verifyArchive(archive []byte, padID string, head *pad.Hash) (*Verified, error) {
	manifest, blocks, err := pad.ParseArchive[pad.Manifest](archive)
	if err != nil {
		return nil, failed(IncompleteRetrieval, "%v", err)
	}
	if err := checkManifest(manifest, padID); err != nil {
		return nil, err
	}
	chain, err := pad.Verify(blocks)
	if broken, ok := errors.AsType[*pad.BrokenChainError](err); ok {
		failure := failed(ChainInconsistent, "%v", broken)
		failure.Manifest, failure.BlocksVerified = &manifest, broken.Seq
		return nil, failure
	}
	return conclude(manifest, blocks, chain, head)
}

// conclude holds a recomputed chain to the manifest and to the trusted head. It
// is the only place that fills a [Verified].
func conclude(manifest pad.Manifest, blocks []pad.Block, chain pad.Chain, head *pad.Hash) (*Verified, error) {
	var failure *VerificationError
	switch {
	case chain.Head != manifest.HeadHash:
		failure = failed(ChainInconsistent, "the blocks end at %s, but the manifest names %s",
			chain.Head, manifest.HeadHash)
	case head != nil && chain.Head != *head:
		failure = failed(ExpectedHeadMismatch,
			"the chain is sound but ends at %s, not at the trusted head %s: it is not the one that the writer named",
			chain.Head, *head)
		failure.Observed = &chain.Head
	case chain.Bytes != manifest.TotalBytes:
		failure = failed(InconsistentBlocks, "the blocks hold %d bytes, but the manifest names %d",
			chain.Bytes, manifest.TotalBytes)
	case head != nil:
		return &Verified{manifest: manifest, blocks: blocks, verdict: TrustedHeadMatch}, nil
	default:
		return &Verified{manifest: manifest, blocks: blocks, verdict: InternalConsistencyOnly}, nil
	}
	failure.Manifest, failure.BlocksVerified = &manifest, len(blocks)
	return nil, failure
}
