package handoff

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"filippo.io/age"
	"golang.org/x/crypto/ssh"

	"github.com/padlock-kit/padlock/pad"
)

const (
	typeJSON   = "application/json"
	typeText   = "text/plain"
	typeBinary = "application/octet-stream"

	// maxAlignedItems is how many items may each start a block of their own.
	maxAlignedItems = 256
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

// Pack lays a draft out in blocks, which may share memory with it.
func Pack(draft Draft, protection Protection) (Packed, error) {
	blocks, err := layOut(draft)
	if err != nil {
		return Packed{}, err
	}
	return protect(blocks, protection)
}

// protect signs and encrypts blocks that have their hashes.
func protect(blocks []pad.Block, protection Protection) (packed Packed, err error) {
	if protection.Signer != nil {
		signature, err := signatureBlock(protection.Signer, blocks[len(blocks)-1].Hash, time.Now())
		if err != nil {
			return Packed{}, err
		}
		blocks = append(blocks, signature)
	}
	if protection.Encrypts() {
		if blocks, packed.Key, err = encrypt(blocks, protection.Recipients); err != nil {
			return Packed{}, err
		}
	}
	packed.Blocks = blocks
	packed.Chain = pad.Chain{Head: blocks[len(blocks)-1].Hash, Blocks: len(blocks)}
	for _, block := range blocks {
		packed.Chain.Bytes += int64(len(block.Payload))
	}
	return packed, nil
}

// layOut returns the envelope, content and index, with their hashes.
func layOut(draft Draft) ([]pad.Block, error) {
	if err := checkEnvelope(draft.Envelope); err != nil {
		return nil, err
	}
	if bytes.HasPrefix(draft.Envelope, []byte(coverPrefix)) {
		return nil, errors.New("invalid envelope: it is the cover of an encrypted pad; write the real task's envelope")
	}
	if err := checkItems(draft.Items); err != nil {
		return nil, fmt.Errorf("cannot send: %w; rename it, leave it out or send an archive", err)
	}
	blocks := append([]pad.Block{{ContentType: typeJSON, Payload: draft.Envelope}}, bodyBlocks(draft.Items)...)
	if len(blocks) >= pad.MaxBlocks {
		return nil, &TooLargeError{Size: draft.Size(), Limit: pad.LargestMaxPadBytes}
	}
	pad.Stamp(blocks)
	if seq := misplacedSignature(blocks); seq > 0 {
		return nil, errors.New("cannot send: an item is the signature block of another pad; leave it out")
	}
	return blocks, nil
}

func bodyBlocks(items []Item) []pad.Block {
	plain := fitsPlain(items)
	aligned := items
	if !plain && len(items) > maxAlignedItems {
		aligned = items[:1]
	}
	var blocks []pad.Block
	for _, item := range aligned {
		blocks = appendSplit(blocks, item.Data, item.ContentType)
	}
	if plain {
		return blocks
	}
	packed := make([]byte, 0, Draft{Items: items[len(aligned):]}.Size())
	for _, item := range items[len(aligned):] {
		packed = append(packed, item.Data...)
	}
	return append(appendSplit(blocks, packed, ""), indexBlocks(items)...)
}

// fitsPlain reports whether one block each, with no index, reads back as items.
func fitsPlain(items []Item) bool {
	if len(items) == 0 {
		return true
	}
	last := pad.Block{Payload: items[len(items)-1].Data}
	needsIndex := func(item Item) bool {
		return item.IsFile() || len(item.Data) == 0 || len(item.Data) > pad.MaxBlockBytes
	}
	const envelopeAndSignature = 2
	return len(items) <= pad.MaxBlocks-envelopeAndSignature && !slices.ContainsFunc(items, needsIndex) &&
		!startsWith(last, indexMagic) && !startsWith(last, signatureMagic)
}

// appendSplit cuts data into blocks, between characters if it is UTF-8.
func appendSplit(blocks []pad.Block, data []byte, contentType string) []pad.Block {
	isText := utf8.Valid(data)
	if len(data) > pad.MaxBlockBytes {
		contentType = "" // a piece of a JSON value is not JSON
	}
	if isText {
		contentType = cmp.Or(contentType, typeText)
	}
	for len(data) > 0 {
		end := min(len(data), pad.MaxBlockBytes)
		for isText && end < len(data) && !utf8.RuneStart(data[end]) {
			end--
		}
		blocks = append(blocks, pad.Block{ContentType: cmp.Or(contentType, typeBinary), Payload: data[:end]})
		data = data[end:]
	}
	return blocks
}
