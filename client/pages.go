package client

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"unicode/utf8"

	"github.com/padlock-kit/padlock/internal/spool"
	"github.com/padlock-kit/padlock/pad"
)

// maxSliceReply allows for each byte in base64 and as a \u escape, and for the
// long content types that the Python package's daemon stores.
const maxSliceReply = 8*pad.MaxSliceBytes + pad.MaxSliceBlocks*(16<<10)

// servedSlice is [pad.Slice] with hashes as text, so that a malformed one is
// reported as a broken chain.
type servedSlice struct {
	PadID       string `json:"pad_id"`
	TotalBlocks int    `json:"total_blocks"`
	Blocks      []struct {
		pad.SliceBlock
		Seq      *int   `json:"seq"`
		PrevHash string `json:"prev_hash"`
		CurrHash string `json:"curr_hash"`
	} `json:"blocks"`
}

// pager reads a pad through the base routes: the manifest, then slices.
type pager struct {
	client   *Client
	ticket   string
	manifest pad.Manifest

	total    int // the most blocks that the daemon has admitted to
	frames   []pad.Frame
	payloads *spool.Spool
	chain    pad.Chain
	access   Access
}

func (c *Client) readPages(ctx context.Context, padID string, options ReadOptions) (*Verified, error) {
	manifest, err := c.Manifest(ctx, padID)
	if err != nil {
		return nil, err
	}
	if options.Ticket == "" && options.WriteKey != "" && padID != pad.DemoID {
		// These routes take no write key, so the writer reads with a ticket of its own.
		minted, err := c.Mint(ctx, padID, options.WriteKey, pad.ReadOnce)
		if err != nil {
			return nil, err
		}
		options.Ticket = minted.Ticket
	}
	p := pager{
		client: c, ticket: options.Ticket, manifest: manifest, total: manifest.BlockCount, payloads: new(spool.Spool),
	}
	if err := p.readAll(ctx, options.Progress); err != nil {
		if wrong, ok := errors.AsType[*VerificationError](err); ok {
			wrong.Manifest, wrong.BlocksVerified = &manifest, len(p.frames)
		}
		return nil, errors.Join(err, p.payloads.Close())
	}
	verified, err := conclude(manifest, pad.Contents{Frames: p.frames, Payloads: p.payloads}, options)
	if err != nil {
		return nil, errors.Join(err, p.payloads.Close())
	}
	verified.access, verified.spool = p.access, p.payloads
	return verified, nil
}

// readAll asks even an empty pad for one slice, so that its ticket is checked.
func (p *pager) readAll(ctx context.Context, progress Progress) error {
	for size := p.nextSize(pad.MaxSliceBlocks); ; {
		err := p.readPage(ctx, size)
		if refusal, ok := errors.AsType[*APIError](err); ok &&
			refusal.Status == http.StatusRequestEntityTooLarge && size > 1 {
			size /= 2
			continue
		}
		if err != nil {
			return asFinding(err)
		}
		if progress != nil {
			progress(p.chain.Bytes, max(p.chain.Bytes, p.manifest.TotalBytes))
		}
		if len(p.frames) == p.manifest.BlockCount {
			return nil
		}
		size = p.nextSize(min(4*size, pad.MaxSliceBlocks))
	}
}

// nextSize guesses how many blocks fill a slice, from the average of those left.
func (p *pager) nextSize(most int) int {
	blocksLeft := int64(p.manifest.BlockCount - len(p.frames))
	bytesLeft := max(p.manifest.TotalBytes-p.chain.Bytes, pad.MaxSliceBytes)
	return max(1, min(most, int(blocksLeft*pad.MaxSliceBytes/bytesLeft)))
}

func (p *pager) readPage(ctx context.Context, size int) error {
	from := len(p.frames)
	r := p.client.ticketed("/v1/pads/"+p.manifest.PadID+"/blocks", p.ticket)
	r.query.Set("from", strconv.Itoa(from))
	r.query.Set("to", strconv.Itoa(from+size-1))
	r.maxReply = maxSliceReply
	reply, err := p.client.do(ctx, r)
	if err != nil {
		return err
	}
	var slice servedSlice
	if err := json.Unmarshal(reply.body, &slice); err != nil {
		return failed(InconsistentBlocks, "the slice from block %d is malformed: %.200v", from, err)
	}
	switch grew := slice.TotalBlocks > p.total; {
	case slice.PadID != p.manifest.PadID:
		return failed(InconsistentBlocks, "the slice from block %d is of another pad", from)
	case len(slice.Blocks) < min(size, p.manifest.BlockCount-from):
		return failed(IncompleteRetrieval, "the manifest names %d blocks, and only %d came",
			p.manifest.BlockCount, from+len(slice.Blocks))
	case slice.TotalBlocks < p.total || grew && p.manifest.State != pad.Open:
		return failed(InconsistentBlocks, "the pad had %d blocks, and a slice now says %d", p.total, slice.TotalBlocks)
	case len(slice.Blocks) != min(size, slice.TotalBlocks-from):
		return failed(IncompleteRetrieval, "%d blocks were asked for from block %d, and %d came",
			size, from, len(slice.Blocks))
	}
	p.total, p.access = slice.TotalBlocks, accessOf(reply.header)
	return p.extend(slice)
}

func (p *pager) extend(slice servedSlice) error {
	for _, served := range slice.Blocks[:min(len(slice.Blocks), p.manifest.BlockCount-len(p.frames))] {
		seq, payload := len(p.frames), served.Payload
		switch {
		case served.Seq == nil || *served.Seq != seq:
			return failed(InconsistentBlocks, "the block served in place %d has another sequence number", seq)
		case payload == nil || len(payload) > pad.MaxBlockBytes ||
			p.chain.Bytes+int64(len(payload)) > pad.LargestMaxPadBytes:
			return failed(InconsistentBlocks, "block %d has no payload, or more than a daemon may hold", seq)
		case served.PayloadUTF8 != nil && (*served.PayloadUTF8 != string(payload) || !utf8.Valid(payload)):
			return failed(RepresentationMismatch, "the text served for block %d is not its bytes", seq)
		case served.PrevHash != p.chain.Head.String():
			return failed(ChainInconsistent, "block %d does not name the hash before it", seq)
		case served.CurrHash != p.chain.Add(payload).String():
			return failed(ChainInconsistent, "block %d hashes to %s, not to its stated hash", seq, p.chain.Head)
		}
		if pad.CheckContentType(served.ContentType) != nil {
			served.ContentType = "" // outside the hash, and no archive could carry it
		}
		p.frames = append(p.frames, pad.Frame{
			Hash: p.chain.Head, ContentType: served.ContentType, CreatedAt: served.CreatedAt,
			Offset: p.payloads.Size(), Size: len(payload),
		})
		if _, err := p.payloads.Write(payload); err != nil {
			return err
		}
	}
	return nil
}
