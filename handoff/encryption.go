package handoff

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"filippo.io/age"

	"github.com/padlock-kit/padlock/pad"
)

const (
	coverPrefix = `{"schema":"locker.handoff.v1","task_id":"encrypted","from_agent":"encrypted","to_agent":"encrypted",` +
		`"constraints":[],"artifacts":[],"budget_usd":null,"padlock_encryption":`
	cover = coverPrefix + `"age/1"}`

	maxRecipients = 1024 // age reads no header with more
)

// encrypt hides a chain in another. With no recipients it makes a key.
func encrypt(inner []pad.Block, recipients []age.Recipient) (outer []pad.Block, key string, err error) {
	if len(recipients) > maxRecipients {
		return nil, "", fmt.Errorf("there are %d recipients and the limit is %d; name fewer, "+
			"or put the key in the link", len(recipients), maxRecipients)
	}
	if len(recipients) == 0 {
		identity, err := age.GenerateX25519Identity()
		if err != nil {
			return nil, "", err
		}
		key, recipients = identity.String(), []age.Recipient{identity.Recipient()}
	}
	ciphertext := blockWriter{{ContentType: typeJSON, Payload: []byte(cover)}}
	plaintext, err := age.Encrypt(&ciphertext, recipients...)
	if err != nil {
		return nil, "", fmt.Errorf("encrypt: %w", err)
	}
	frame := pad.AppendArchiveHeader(nil, pad.DepositRequest{BlockCount: len(inner)})
	for _, block := range inner {
		if _, err := plaintext.Write(pad.AppendArchiveBlock(frame, block)); err != nil {
			return nil, "", fmt.Errorf("encrypt: %w", err)
		}
		frame = frame[:0]
	}
	if err := plaintext.Close(); err != nil {
		return nil, "", fmt.Errorf("encrypt: %w", err)
	}
	pad.Stamp(ciphertext)
	return ciphertext, key, nil
}

// blockWriter fills the blocks that follow its first.
type blockWriter []pad.Block

func (w *blockWriter) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		if len(*w) == 1 || len((*w)[len(*w)-1].Payload) == pad.MaxBlockBytes {
			*w = append(*w, pad.Block{ContentType: typeBinary, Payload: make([]byte, 0, pad.MaxBlockBytes)})
		}
		last := &(*w)[len(*w)-1]
		n := min(len(rest), pad.MaxBlockBytes-len(last.Payload))
		last.Payload, rest = append(last.Payload, rest[:n]...), rest[n:]
	}
	return len(data), nil
}

// decrypt returns the verified chain inside an encrypted one.
func decrypt(outer []pad.Block, identities []age.Identity) ([]pad.Block, error) {
	if string(outer[0].Payload) != cover {
		return nil, refuse(CauseMalformed, "the pad's encryption is of an unknown version; upgrade Padlock")
	}
	if len(identities) == 0 {
		return nil, ErrNoKey
	}
	pieces, size := make([]io.Reader, len(outer)-1), 0
	for i, block := range outer[1:] {
		pieces[i], size = bytes.NewReader(block.Payload), size+len(block.Payload)
	}
	plaintext, err := age.Decrypt(io.MultiReader(pieces...), identities...)
	if errors.As(err, new(*age.NoIdentityMatchError)) {
		return nil, fmt.Errorf("%w: it was encrypted to another key", ErrNoKey)
	}
	archive := bytes.NewBuffer(make([]byte, 0, size+bytes.MinRead))
	if err == nil {
		_, err = archive.ReadFrom(plaintext)
	}
	if err != nil {
		return nil, refuse(CauseBadCiphertext, "the pad cannot be decrypted: %.200s", err.Error())
	}
	return innerChain(archive.Bytes())
}

func innerChain(archive []byte) ([]pad.Block, error) {
	_, inner, err := pad.ParseArchive[pad.DepositRequest](archive)
	if err == nil {
		_, err = pad.Verify(inner)
	}
	if err != nil {
		return nil, refuse(CauseMalformed, "the decrypted chain is not sound: %v", err)
	}
	if len(inner) == 0 || isEncrypted(inner) {
		return nil, refuse(CauseMalformed, "the decrypted chain is empty, or is encrypted again")
	}
	return inner, nil
}

// linkIdentities parses a link's key, if any. Its checksum shows if it was cut short.
func linkIdentities(key string) ([]age.Identity, error) {
	if key == "" {
		return nil, nil
	}
	identity, err := age.ParseX25519Identity(key)
	if err != nil {
		return nil, errors.New("unusable link: its key (k=) is cut short or damaged; copy the whole link again")
	}
	return []age.Identity{identity}, nil
}
