package lockerd

import (
	"context"
	"errors"
	"math"
	"net/http"

	"github.com/padlock-kit/padlock/lockerd/store"
	"github.com/padlock-kit/padlock/pad"
)

// exportPageBytes is how much of an export is read at a time. No transaction
// stays open while a slow reader takes a page.
const exportPageBytes = 192 << 10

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
}

// Reading is the answer to a [Query]. Its blocks are shared, and must not be changed.
type Reading struct {
	Manifest pad.Manifest
	Blocks   []store.Block
	// TicketType is empty if no ticket was used, and LeaseEnd is 0 if no lease runs.
	TicketType pad.TicketType
	LeaseEnd   int64
	// More says that an export goes on: see [Service.NextPage].
	More bool

	pad    store.Pad
	ticket store.Ticket
}

func (s *Service) manifestOf(p store.Pad) pad.Manifest {
	return pad.Manifest{
		PadID: p.ID, State: stateAt(p, s.now()), BlockCount: p.Blocks, TotalBytes: p.Bytes,
		SealedAt: optionalTime(p.SealedAt), HeadHash: p.Head, CreatedAt: p.CreatedAt, ExpiresAt: p.ExpiresAt,
	}
}

// Manifest describes a pad to anyone who knows its id.
func (s *Service) Manifest(ctx context.Context, padID string) (manifest pad.Manifest, err error) {
	err = s.viewPad(ctx, s.cacheView(), padID, func(r padReader) error {
		p, err := findPad(r, padID)
		manifest = s.manifestOf(p)
		return err
	})
	return manifest, err
}

// Read returns a slice, or the first page of an export. A lease that the read
// opens is durable before any block is returned.
func (s *Service) Read(ctx context.Context, query Query) (Reading, error) {
	var reading Reading
	cache := s.cacheView()
	err := s.viewPad(ctx, cache, query.PadID, func(r padReader) (err error) {
		reading, err = s.read(r, query)
		return err
	})
	if err != nil {
		return Reading{}, err
	}
	cache.offer(reading.pad, reading.Blocks, reading.ticket)
	if reading.ticket.Type == pad.ReadOnce && reading.ticket.LeaseStartedAt == 0 && len(reading.Blocks) > 0 && !query.Peek {
		if reading.ticket, err = s.openLease(ctx, query.PadID, query.Credential); err != nil {
			return Reading{}, err
		}
	}
	reading.TicketType, reading.LeaseEnd = reading.ticket.Type, s.leaseEnd(reading.ticket)
	return reading, nil
}

func (s *Service) read(r padReader, query Query) (reading Reading, err error) {
	p, err := livePad(r, query.PadID)
	if err != nil {
		return reading, err
	}
	switch {
	case p.ID == pad.DemoID, query.Export && sameDigest(query.Credential, p.WriteKey):
	case query.Credential == pad.Digest{}:
		return reading, errNoTicket
	default:
		if reading.ticket, err = s.validTicket(r, p, query.Credential); err != nil {
			return reading, err
		}
	}
	reading.pad, reading.Manifest = p, s.manifestOf(p)
	if query.Export {
		reading.Blocks, reading.More, err = readPage(r, p, 0, p.Blocks-1)
	} else {
		reading.Blocks, err = readSlice(r, p, query.From, query.To)
	}
	return reading, err
}

func readSlice(r padReader, p store.Pad, from, to int64) ([]store.Block, error) {
	last := int64(p.Blocks - 1)
	switch {
	case p.Blocks == 0:
		return nil, nil
	case from < 0 || to < from:
		return nil, Refuse(http.StatusUnprocessableEntity, "invalid from/to range")
	case from > last:
		return nil, nil
	case min(to, last)-from >= pad.MaxSliceBlocks:
		return nil, Refuse(http.StatusRequestEntityTooLarge, "slice exceeds %d blocks; narrow from/to", pad.MaxSliceBlocks)
	}
	blocks, overflows, err := readUpTo(r, p, int(from), int(min(to, last)), pad.MaxSliceBytes)
	if overflows {
		return nil, Refuse(http.StatusRequestEntityTooLarge, "slice payload exceeds %d bytes; narrow from/to", pad.MaxSliceBytes)
	}
	return blocks, err
}

// readUpTo stops after the block that takes the payload bytes past limit.
func readUpTo(r padReader, p store.Pad, from, to, limit int) (blocks []store.Block, overflows bool, err error) {
	blocks = make([]store.Block, 0, min(to-from+1, 16))
	err = r.Blocks(p, from, to, func(block store.Block) bool {
		blocks = append(blocks, block)
		limit -= len(block.Payload)
		return limit >= 0
	})
	return blocks, limit < 0, err
}

func readPage(r padReader, p store.Pad, from, to int) (blocks []store.Block, more bool, err error) {
	blocks, full, err := readUpTo(r, p, from, to, exportPageBytes)
	return blocks, full && blocks[len(blocks)-1].Seq < to, err
}

// NextPage continues an export up to the head that its first page named. It
// stops if the pad is purged or the ticket revoked meanwhile.
func (s *Service) NextPage(ctx context.Context, page Reading) (Reading, error) {
	err := s.store.View(ctx, func(r store.Reader) error {
		p, err := livePad(r, page.Manifest.PadID)
		if err != nil {
			return err
		}
		if page.TicketType != "" {
			if _, err := s.validTicket(r, p, page.ticket.Digest); err != nil && !errors.Is(err, errLeaseOver) {
				return err
			}
		}
		page.Blocks, page.More, err = readPage(r, p, page.Blocks[len(page.Blocks)-1].Seq+1, page.Manifest.BlockCount-1)
		return err
	})
	return page, err
}
