package client

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/padlock-kit/padlock/internal/spool"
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
//
// A pad of more than 4 MiB lies in a private temporary file until [Verified.Close].
type Verified struct {
	manifest pad.Manifest
	contents pad.Contents
	spool    *spool.Spool // nil if the payloads are in the caller's memory
	later    int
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

// Contents returns the chain without reading its payloads. Content types and times
// lie outside the hash, so they are only the daemon's word.
func (v *Verified) Contents() pad.Contents { return v.contents }

// Blocks copies the whole chain into memory. For a pad that may be large, use
// [Verified.Contents]. The result is nil if the pad's file is closed or unreadable.
func (v *Verified) Blocks() []pad.Block {
	blocks, _ := v.contents.Blocks()
	return blocks
}

// LaterBlocks counts the blocks that follow the trusted head, and were left out.
// See [ReadOptions.UpToHead].
func (v *Verified) LaterBlocks() int { return v.later }

// Close gives back the disk space of a large pad, whose payloads then cannot be
// read. It does nothing to a small pad, or to nil.
func (v *Verified) Close() error {
	if v == nil {
		return nil
	}
	return v.spool.Close()
}

// Manifest describes the pad. Its head, block count and size are verified; its
// id, state and times are the daemon's word.
func (v *Verified) Manifest() pad.Manifest { return v.manifest }

// Sealed reports whether the daemon says that no block can follow.
func (v *Verified) Sealed() bool { return v.manifest.State == pad.Sealed && v.later == 0 }

// Access describes the ticket that the read used.
func (v *Verified) Access() Access { return v.access }

// Archive is [Verified.WriteArchive] into memory. It returns nil if that fails.
func (v *Verified) Archive() []byte {
	var archive bytes.Buffer
	if v.WriteArchive(&archive) != nil {
		return nil
	}
	return archive.Bytes()
}

// WriteArchive writes the pad in the form that [ReadArchive] takes.
func (v *Verified) WriteArchive(w io.Writer) error {
	archive, _ := pad.StreamArchive(v.manifest, v.contents)
	_, err := io.Copy(w, archive)
	return err
}

// VerifyArchive is [ReadArchive] for an archive in memory, which the result shares.
// Every error is a [*VerificationError].
func VerifyArchive(archive []byte, head *pad.Hash) (*Verified, error) {
	manifest, frames, err := scanArchive(bytes.NewReader(archive), "", nil)
	if err != nil {
		return nil, err
	}
	return conclude(manifest, pad.Contents{Frames: frames, Payloads: bytes.NewReader(archive)}, ReadOptions{Head: head})
}

// ReadArchive checks an exported pad offline. Of the options it uses only Head and
// UpToHead. It keeps its own copy, so a later change to the source changes nothing.
func ReadArchive(archive io.Reader, options ReadOptions) (*Verified, error) {
	source := &meter{Reader: archive, onRead: func(int64) {}}
	verified, err := readArchive(source, "", options)
	if source.failure != nil {
		return nil, errors.Join(source.failure, verified.Close())
	}
	return verified, err
}

func readArchive(archive io.Reader, padID string, options ReadOptions) (verified *Verified, err error) {
	payloads := new(spool.Spool)
	manifest, frames, err := scanArchive(archive, padID, payloads)
	if err == nil {
		verified, err = conclude(manifest, pad.Contents{Frames: frames, Payloads: payloads}, options)
	}
	if err != nil {
		_ = payloads.Close() // Nothing in it is wanted.
		return nil, err
	}
	verified.spool = payloads
	return verified, nil
}

// archiveBuffers spares each read of a small pad a large allocation.
var archiveBuffers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, 4*pad.ArchiveBufferBytes) }}

// scanArchive recomputes an archive's hashes. keep is as for [pad.ArchiveReader.Verify].
func scanArchive(archive io.Reader, padID string, keep io.Writer) (pad.Manifest, []pad.Frame, error) {
	buffered := archiveBuffers.Get().(*bufio.Reader)
	defer archiveBuffers.Put(buffered)
	buffered.Reset(archive)
	defer buffered.Reset(nil)

	manifest, reader, err := pad.OpenArchive[pad.Manifest](buffered)
	if err != nil {
		return manifest, nil, failed(IncompleteRetrieval, "%v", err)
	}
	if err := checkManifest(manifest, padID); err != nil {
		return manifest, nil, err
	}
	frames, err := reader.Verify(keep)
	if broken, ok := errors.AsType[*pad.BrokenChainError](err); ok {
		failure := failed(ChainInconsistent, "%v", broken)
		failure.Manifest, failure.BlocksVerified = &manifest, broken.Seq
		return manifest, nil, failure
	}
	if err != nil && !errors.As(err, new(*spool.Error)) {
		err = failed(IncompleteRetrieval, "%v", err)
	}
	return manifest, frames, err
}

// conclude holds a recomputed chain to the manifest and to the trusted head. It
// is the only place that makes a [Verified].
func conclude(manifest pad.Manifest, contents pad.Contents, options ReadOptions) (*Verified, error) {
	chain, trusted := contents.Chain(), contents
	if options.Head != nil && options.UpToHead {
		seq := slices.IndexFunc(contents.Frames, func(f pad.Frame) bool { return f.Hash == *options.Head })
		if seq >= 0 {
			trusted = contents.Slice(0, seq+1)
		}
	}
	named := trusted.Chain()
	var failure *VerificationError
	switch {
	case chain.Head != manifest.HeadHash:
		failure = failed(ChainInconsistent, "the blocks end at %s, but the manifest names %s",
			chain.Head, manifest.HeadHash)
	case options.Head != nil && named.Head != *options.Head:
		failure = failed(ExpectedHeadMismatch,
			"the chain is sound but ends at %s, not at the trusted head %s: it is not the one that the writer named",
			chain.Head, *options.Head)
		failure.Observed = &chain.Head
	case chain.Bytes != manifest.TotalBytes:
		failure = failed(InconsistentBlocks, "the blocks hold %d bytes, but the manifest names %d",
			chain.Bytes, manifest.TotalBytes)
	}
	if failure != nil {
		failure.Manifest, failure.BlocksVerified = &manifest, chain.Blocks
		return nil, failure
	}
	manifest.HeadHash, manifest.BlockCount, manifest.TotalBytes = named.Head, named.Blocks, named.Bytes
	verified := &Verified{
		manifest: manifest, contents: trusted, later: chain.Blocks - named.Blocks, verdict: InternalConsistencyOnly,
	}
	if options.Head != nil {
		verified.verdict = TrustedHeadMatch
	}
	return verified, nil
}
