package rules

import (
	"context"
	"errors"

	"github.com/padlock-kit/padlock/lockerd/internal/store"
	"github.com/padlock-kit/padlock/pad"
)

// Append adds a block. With ifMatch it does so only at that head, and a repeat
// gets the first answer.
func (s *Service) Append(ctx context.Context, w WriteAccess, block pad.Block, ifMatch *pad.Hash) (pad.Appended, error) {
	answer := pad.Appended{PadID: w.PadID}
	err := s.update(ctx, func(r store.Reader) (store.Change, error) {
		p, err := s.changeablePad(r, w)
		if err != nil {
			return store.Change{}, err
		}
		if ifMatch != nil && *ifMatch != p.Head {
			answer.Seq, answer.CurrHash, err = earlierAppend(r, p, *ifMatch, block)
			return store.Change{}, err
		}
		block.CreatedAt = s.now()
		if err := checkOpen(p); err != nil {
			return store.Change{}, err
		}
		if err := checkBlock(p, block); err != nil {
			return store.Change{}, err
		}
		if p.Member != 0 {
			if _, err := s.admitMember(r.Inbox(), p.Member, int64(len(block.Payload))); err != nil {
				return store.Change{}, err
			}
		}
		stored := store.Block{Seq: p.Blocks, Prev: p.Head, Block: block}
		stored.Hash = p.Add(block.Payload)
		answer.Seq, answer.CurrHash = stored.Seq, stored.Hash
		return store.Change{Pad: &p, Blocks: []store.Block{stored}}, s.admit(int64(len(block.Payload)), 1)
	})
	return answer, err
}

func earlierAppend(r store.Reader, p store.Pad, prev pad.Hash, block pad.Block) (int, pad.Hash, error) {
	earlier, err := r.BlockAfter(p, prev)
	if errors.Is(err, store.ErrNotFound) ||
		err == nil && (earlier.Hash != prev.Next(block.Payload) || earlier.ContentType != block.ContentType) {
		err = staleHead(p)
	}
	return earlier.Seq, earlier.Hash, err
}

func staleHead(p store.Pad) error {
	return Refuse(pad.StaleHead, "If-Match names a stale head: the pad's head is %s", p.Head)
}

func checkOpen(p store.Pad) error {
	switch p.State {
	case pad.Open:
		return nil
	case pad.Expired:
		return errExpired
	default:
		return errSealed
	}
}

// checkBlock applies the rules for the next block of p.
func checkBlock(p store.Pad, block pad.Block) error {
	switch {
	case len(block.Payload) == 0:
		return Refuse(pad.EmptyPayload, "empty payload")
	case p.Blocks >= p.MaxBlocks:
		return Refuse(pad.TooManyBlocks, "block quota exceeded: the pad was created with max_blocks %d", p.MaxBlocks)
	case p.Bytes+int64(len(block.Payload)) > p.MaxBytes:
		return byteQuotaExceeded(p.MaxBytes)
	}
	if err := pad.CheckContentType(block.ContentType); err != nil {
		return Refuse(pad.MalformedRequest, "invalid Content-Type: %v", err)
	}
	if p.Blocks == 0 {
		if err := pad.CheckEnvelope(block.Payload); err != nil {
			return Refuse(pad.InvalidEnvelope, "block 0 invalid envelope: %v", err)
		}
	}
	return nil
}

func byteQuotaExceeded(limit int64) error {
	return Refuse(pad.TooManyBytes,
		"byte quota exceeded: a pad holds %d bytes; the operator sets this with LOCKER_MAX_PAD_BYTES", limit)
}
