package handoff

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"sync"
	"time"
	"unicode/utf8"

	"filippo.io/age"
	"golang.org/x/crypto/ssh"

	"github.com/padlock-kit/padlock/internal/spool"
	"github.com/padlock-kit/padlock/pad"
)

const (
	typeJSON   = "application/json"
	typeText   = "text/plain"
	typeBinary = "application/octet-stream"

	// maxAlignedItems is how many items may each start a block of their own.
	maxAlignedItems = 256
	// envelopeAndSignature counts the blocks that items cannot use.
	envelopeAndSignature = 2
)

// Protection says how to sign and encrypt. The zero value does neither.
type Protection struct {
	Signer ssh.Signer // see [WriterSettings]
	// Recipients can each decrypt with their own key.
	Recipients []age.Recipient
	// Encrypt, with no Recipients, makes a key that travels in the link.
	Encrypt bool
}

// Encrypts reports whether pads are encrypted.
func (p Protection) Encrypts() bool { return p.Encrypt || len(p.Recipients) > 0 }

// Packed is a handoff as the blocks to store.
type Packed struct {
	Blocks []pad.Block // with their hashes
	Chain  pad.Chain
	Key    string // for the link, if it is to carry one
}

// Pack lays a draft out in blocks, all in memory. [Sender.Send] needs no such copy.
func Pack(draft Draft, protection Protection) (Packed, error) {
	laid, err := layOut(context.Background(), draft)
	if err != nil {
		return Packed{}, err
	}
	var ciphertext spool.Spool
	defer ciphertext.Close()
	contents, key, err := laid.protect(protection, &ciphertext)
	if err != nil {
		return Packed{}, err
	}
	blocks, err := contents.Blocks()
	return Packed{Blocks: blocks, Chain: contents.Chain(), Key: key}, err
}

// layout is a draft cut into blocks. It keeps their hashes, and reads their payloads
// from the items again when they are sent.
type layout struct {
	chain  pad.Chain
	frames []pad.Frame
	blocks []laidBlock
}

// laidBlock is where a block's payload comes from.
type laidBlock struct {
	payload *io.SectionReader
	name    string
	// checksum is of the bytes that were hashed. It shows a change at a small part of a hash's cost.
	checksum uint32
}

var castagnoli = sync.OnceValue(func() *crc32.Table { return crc32.MakeTable(crc32.Castagnoli) })

// layOut hashes the envelope, content and index.
func layOut(ctx context.Context, draft Draft) (*layout, error) {
	if err := checkEnvelope(draft.Envelope); err != nil {
		return nil, err
	}
	if bytes.HasPrefix(draft.Envelope, []byte(coverPrefix)) {
		return nil, errors.New("invalid envelope: it is the cover of an encrypted pad; write the real task's envelope")
	}
	if err := checkItems(draft.Items); err != nil {
		return nil, fmt.Errorf("cannot send: %w; rename it, leave it out or send an archive", err)
	}
	if size := draft.Size(); size > pad.LargestMaxPadBytes {
		return nil, &TooLargeError{Size: size, Limit: pad.LargestMaxPadBytes}
	}
	l := new(layout)
	for _, run := range slices.Concat([]Item{{Data: draft.Envelope, ContentType: typeJSON}}, bodyRuns(draft.Items)) {
		if err := l.add(ctx, run); err != nil {
			return nil, err
		}
	}
	if len(l.frames) >= pad.MaxBlocks { // The last block is kept for a signature.
		return nil, tooManyBlocks(len(l.frames) + 1)
	}
	return l, nil
}

// tooManyBlocks counts each block as full, since no other bytes can use its room.
func tooManyBlocks(count int) error {
	return &TooLargeError{Size: int64(count) * pad.MaxBlockBytes, Limit: pad.LargestMaxPadBytes}
}

// bodyRuns returns the runs of bytes that each start a block: the content, and then any index. Each item starts a
// block, unless there are too many for that. All but the first are then packed end to end.
func bodyRuns(items []Item) []Item {
	if fitsPlain(items) {
		return items
	}
	index := indexPages(items)
	blocksIfAligned := int64(len(index))
	for _, item := range items {
		blocksIfAligned += item.Size()/(pad.MaxBlockBytes-utf8.UTFMax) + 1
	}
	if len(items) <= maxAlignedItems && blocksIfAligned <= pad.MaxBlocks-envelopeAndSignature {
		return slices.Concat(items, index)
	}
	parts := make([]*io.SectionReader, len(items)-1)
	for i, item := range items[1:] {
		parts[i] = item.Open()
	}
	rest := spool.Join(parts...)
	return slices.Concat([]Item{items[0], Item{}.WithSource(rest, rest.Size())}, index)
}

// add cuts a run into blocks, between characters if it is UTF-8.
func (l *layout) add(ctx context.Context, run Item) error {
	contentType, isText := run.ContentType, run.IsUTF8()
	if run.Size() > pad.MaxBlockBytes {
		contentType = "" // A piece of a JSON value is not JSON.
	}
	if isText {
		contentType = cmp.Or(contentType, typeText)
	}
	content, start := run.Open(), l.chain.Bytes
	for payload, err := range pieces(content, isText) {
		if errors.Is(err, io.EOF) {
			return &ChangedError{Name: run.Path}
		} else if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		if bytes.HasPrefix(payload, []byte(signatureOpening(l.chain.Head))) {
			return errors.New("cannot send: an item is the signature block of another pad; leave it out")
		}
		l.addBlock(payload, io.NewSectionReader(content, l.chain.Bytes-start, int64(len(payload))), run.Path,
			cmp.Or(contentType, typeBinary))
	}
	return nil
}

func (l *layout) addBlock(payload []byte, from *io.SectionReader, name, contentType string) {
	frame := pad.Frame{ContentType: contentType, Offset: l.chain.Bytes, Size: len(payload)}
	frame.Hash = l.chain.Add(payload)
	l.frames = append(l.frames, frame)
	l.blocks = append(l.blocks, laidBlock{payload: from, name: name, checksum: crc32.Checksum(payload, castagnoli())})
}

// ReadAt reads one whole payload, which is all that [pad.Contents] asks for. It gives no
// byte of a payload that has changed since it was hashed.
func (l *layout) ReadAt(payload []byte, offset int64) (int, error) {
	seq, _ := slices.BinarySearchFunc(l.frames, offset, func(f pad.Frame, offset int64) int {
		return cmp.Compare(f.Offset, offset)
	})
	block := l.blocks[seq]
	n, err := block.payload.ReadAt(payload, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return 0, err
	}
	if n < len(payload) || crc32.Checksum(payload, castagnoli()) != block.checksum {
		return 0, &ChangedError{Name: block.name}
	}
	return n, nil
}

// protect signs and encrypts, and returns the chain to store with any key for its link.
// If it encrypts, that chain's payloads lie in ciphertext.
func (l *layout) protect(protection Protection, ciphertext *spool.Spool) (_ pad.Contents, key string, _ error) {
	if protection.Signer != nil {
		signature, err := signatureBlock(protection.Signer, l.chain.Head, time.Now())
		if err != nil {
			return pad.Contents{}, "", err
		}
		l.addBlock(signature.Payload, spool.Of(signature.Payload), "", signature.ContentType)
	}
	contents := pad.Contents{Frames: l.frames, Payloads: l}
	if protection.Encrypts() {
		return encrypt(contents, protection.Recipients, ciphertext)
	}
	return contents, "", nil
}

// fitsPlain reports whether one block each, with no index, reads back as items.
func fitsPlain(items []Item) bool {
	if len(items) == 0 {
		return true
	}
	needsIndex := func(item Item) bool { return item.IsFile() || item.Size() == 0 || item.Size() > pad.MaxBlockBytes }
	if len(items) > pad.MaxBlocks-envelopeAndSignature || slices.ContainsFunc(items, needsIndex) {
		return false
	}
	last, err := items[len(items)-1].Bytes(pad.MaxBlockBytes)
	return err == nil && !bytes.HasPrefix(last, []byte(indexMagic)) && !bytes.HasPrefix(last, []byte(signatureMagic))
}
