package rules

import (
	"context"
	"errors"
	"math"

	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/pad"
)

// An export is read a page at a time, so that no transaction stays open while a
// slow reader takes it. A page ends with the block that passes pageBytes.
const (
	pageBytes = 96 << 10
	// MaxPageBytes bounds a page's payloads and their framing.
	MaxPageBytes = pageBytes + pad.MaxBlockBytes + frameBytes
	frameBytes   = 100 + pad.MaxContentTypeBytes
)

// LastBlock, as [Query.To], reads to the end of the pad.
const LastBlock = math.MaxInt64

// Query asks for blocks.
type Query struct {
	PadID string
	// Credential is the digest of what the reader presented, or zero for nothing.
	Credential pad.Digest
	From, To   int64
	// Export asks for the whole pad in pages, and lets the write key read it.
	Export bool
	// Peek leaves an unopened lease unopened. The caller must give out no block.
	Peek bool
	// AsMember says that the credential is a member's token, which reads the pads of its own tasks.
	AsMember bool
}

// Reading is the answer to a [Query], without its blocks.
type Reading struct {
	Manifest pad.Manifest
	// TicketType is empty if no ticket was used, and LeaseEnd is 0 if no lease runs.
	TicketType pad.TicketType
	LeaseEnd   int64
	// More says that an export goes on: see [Service.NextPage].
	More bool

	pad    store.Pad
	query  Query
	ticket store.Ticket
	next   int // the first block of the next page
}

func (s *Service) manifestOf(p store.Pad) pad.Manifest {
	return pad.Manifest{
		PadID: p.ID, State: p.State, BlockCount: p.Blocks, TotalBytes: p.Bytes,
		SealedAt: optionalTime(p.SealedAt), HeadHash: p.Head, CreatedAt: p.CreatedAt, ExpiresAt: p.ExpiresAt,
		DeleteAt: s.deleteAt(p),
	}
}

// Manifest describes a pad to anyone who knows its id.
func (s *Service) Manifest(ctx context.Context, padID string) (manifest pad.Manifest, err error) {
	err = s.store.ViewPad(ctx, padID, func(r store.PadReader) error {
		p, err := s.findPad(r, padID)
		manifest = s.manifestOf(p)
		return err
	})
	return manifest, err
}

// Read passes prepare a slice, or the first page of an export; the blocks are
// shared, and must not be changed. Unless prepare fails, Read then opens any lease.
// The caller may give out the blocks only once Read has succeeded.
func (s *Service) Read(
	ctx context.Context, query Query, prepare func(Reading, []store.Block) error,
) (reading Reading, err error) {
	if query.AsMember {
		err := s.store.View(ctx, func(r store.Reader) error {
			return mayRead(r.Inbox(), query.Credential, query.PadID)
		})
		if err != nil {
			return Reading{}, err
		}
	}
	var blocks []store.Block
	err = s.store.ViewPad(ctx, query.PadID, func(r store.PadReader) (err error) {
		if reading, err = s.admitReader(r, query); err != nil {
			return err
		}
		if query.Export {
			blocks, err = reading.readPage(r, reading.pad)
		} else {
			blocks, err = readSlice(r, reading.pad, query.From, query.To)
		}
		return err
	})
	if err != nil {
		return Reading{}, err
	}
	opensLease := reading.ticket.Type == pad.ReadOnce && reading.ticket.LeaseStartedAt == 0 &&
		len(blocks) > 0 && !query.Peek
	err = prepare(reading, blocks)
	if err == nil && opensLease {
		reading.ticket, err = s.openLease(ctx, query.PadID, query.Credential)
	}
	reading.TicketType, reading.LeaseEnd = reading.ticket.Type, s.leaseEnd(reading.ticket)
	return reading, err
}

func (s *Service) admitReader(r store.PadReader, query Query) (reading Reading, err error) {
	p, err := s.livePad(r, query.PadID)
	if err != nil {
		return reading, err
	}
	switch {
	case p.ID == pad.DemoID, query.AsMember, query.Export && sameDigest(query.Credential, p.WriteKey):
	case query.Credential == pad.Digest{}:
		return reading, errNoTicket
	default:
		if reading.ticket, err = s.validTicket(r, p, query.Credential); err != nil {
			return reading, err
		}
	}
	reading.pad, reading.query, reading.Manifest = p, query, s.manifestOf(p)
	return reading, nil
}

func readSlice(r store.PadReader, p store.Pad, from, to int64) ([]store.Block, error) {
	last := int64(p.Blocks - 1)
	switch {
	case p.Blocks == 0:
		return nil, nil
	case from < 0 || to < from:
		return nil, Refuse(pad.InvalidField, "invalid from/to range")
	case from > last:
		return nil, nil
	case min(to, last)-from >= pad.MaxSliceBlocks:
		return nil, Refuse(pad.SliceTooLarge, "slice exceeds %d blocks; narrow from/to", pad.MaxSliceBlocks)
	}
	blocks, overflows, err := readUpTo(r, p, int(from), int(min(to, last)), pad.MaxSliceBytes, 0)
	if overflows {
		return nil, Refuse(pad.SliceTooLarge, "slice payload exceeds %d bytes; narrow from/to", pad.MaxSliceBytes)
	}
	return blocks, err
}

// readUpTo stops after the block that takes the total past limit. Each block
// counts as its payload and overhead.
func readUpTo(
	r store.PadReader, p store.Pad, from, to, limit, overhead int,
) (blocks []store.Block, overflows bool, err error) {
	blocks = make([]store.Block, 0, max(0, min(to-from+1, 16)))
	err = r.Blocks(p, from, to, func(block store.Block) bool {
		blocks = append(blocks, block)
		limit -= len(block.Payload) + overhead
		return limit >= 0
	})
	return blocks, limit < 0, err
}

func (reading *Reading) readPage(r store.PadReader, p store.Pad) ([]store.Block, error) {
	last := reading.Manifest.BlockCount - 1
	blocks, full, err := readUpTo(r, p, reading.next, last, pageBytes, frameBytes)
	if full {
		reading.next = blocks[len(blocks)-1].Seq + 1
	}
	reading.More = full && reading.next <= last
	return blocks, err
}

// NextPage continues an export up to the head that its first page named. It
// stops if the pad is purged, the ticket revoked or the member removed meanwhile.
func (s *Service) NextPage(ctx context.Context, reading *Reading) (blocks []store.Block, err error) {
	err = s.store.View(ctx, func(r store.Reader) error {
		p, err := s.livePad(r, reading.pad.ID)
		if err != nil {
			return err
		}
		if reading.query.AsMember {
			if err := mayRead(r.Inbox(), reading.query.Credential, p.ID); err != nil {
				return err
			}
		}
		if reading.TicketType != "" {
			if _, err := s.validTicket(r, p, reading.ticket.Digest); err != nil && !errors.Is(err, errLeaseOver) {
				return err
			}
		}
		blocks, err = reading.readPage(r, p)
		return err
	})
	return blocks, err
}
