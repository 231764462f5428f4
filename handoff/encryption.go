package handoff

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"sync"

	"filippo.io/age"

	"github.com/padlock-kit/padlock/internal/spool"
	"github.com/padlock-kit/padlock/pad"
)

const (
	coverPrefix = `{"schema":"locker.handoff.v1","task_id":"encrypted","from_agent":"encrypted",` +
		`"to_agent":"encrypted","constraints":[],"artifacts":[],"budget_usd":null,"padlock_encryption":`
	cover = coverPrefix + `"age/1"}`

	maxRecipients = 1024 // age reads no header with more
)

// encrypt hides a chain in another. With no recipients it makes a key. The outer
// payloads are written to an empty spool, so that a retry sends the same bytes.
func encrypt(
	inner pad.Contents, recipients []age.Recipient, payloads *spool.Spool,
) (outer pad.Contents, key string, err error) {
	if len(recipients) > maxRecipients {
		return outer, "", fmt.Errorf("there are %d recipients and the limit is %d; name fewer, "+
			"or put the key in the link", len(recipients), maxRecipients)
	}
	if len(recipients) == 0 {
		identity, err := age.GenerateX25519Identity()
		if err != nil {
			return outer, "", err
		}
		key, recipients = identity.String(), []age.Recipient{identity.Recipient()}
	}
	writer := &chainWriter{payloads: payloads}
	if err := writer.addBlock([]byte(cover), typeJSON); err != nil {
		return outer, "", err
	}
	if err := writer.addCiphertext(inner, recipients); err != nil {
		return outer, "", err
	}
	if len(writer.frames) > pad.MaxBlocks {
		return outer, "", tooManyBlocks(len(writer.frames))
	}
	return pad.Contents{Frames: writer.frames, Payloads: payloads}, key, nil
}

// chainWriter builds a chain whose payloads lie in a spool.
type chainWriter struct {
	payloads *spool.Spool
	chain    pad.Chain
	frames   []pad.Frame
}

func (w *chainWriter) addBlock(payload []byte, contentType string) error {
	w.frames = append(w.frames, pad.Frame{
		Hash: w.chain.Add(payload), ContentType: contentType, Offset: w.payloads.Size(), Size: len(payload),
	})
	_, err := w.payloads.Write(payload)
	return err
}

// addCiphertext encrypts in one goroutine while this one hashes and stores the result.
func (w *chainWriter) addCiphertext(inner pad.Contents, recipients []age.Recipient) error {
	ciphertext, sink := io.Pipe()
	var encrypting sync.WaitGroup
	defer encrypting.Wait()
	defer ciphertext.Close()
	encrypting.Go(func() { sink.CloseWithError(encryptTo(sink, inner, recipients)) })
	for payload := make([]byte, pad.MaxBlockBytes); ; {
		n, err := io.ReadFull(ciphertext, payload)
		// Only the end of the pipe gives these two unwrapped, since encryptTo wraps its errors.
		ended := err == io.EOF || err == io.ErrUnexpectedEOF
		if err != nil && !ended {
			return err
		}
		if n == 0 {
			return nil
		}
		if err := w.addBlock(payload[:n], typeBinary); err != nil {
			return err
		}
	}
}

func encryptTo(sink io.Writer, inner pad.Contents, recipients []age.Recipient) error {
	archive, _ := pad.StreamArchive(pad.DepositRequest{BlockCount: len(inner.Frames)}, inner)
	plaintext, err := age.Encrypt(sink, recipients...)
	if err == nil {
		_, err = io.Copy(plaintext, archive)
	}
	if err == nil {
		err = plaintext.Close()
	}
	if err != nil {
		return fmt.Errorf("encrypt: %w", err)
	}
	return nil
}

// decrypt returns the verified chain inside an encrypted one. Its payloads are decrypted
// again whenever they are read, so no plain text is ever stored.
func decrypt(outer pad.Contents, identities []age.Identity) (pad.Contents, error) {
	if outer.Frames[0].Size != len(cover) || !startsWith(outer, 0, cover) {
		return pad.Contents{}, refuse(CauseMalformed, "the pad's encryption is of an unknown version; upgrade Padlock")
	}
	if len(identities) == 0 {
		return pad.Contents{}, ErrNoKey
	}
	ciphertext := joinPayloads(outer.Slice(1, len(outer.Frames)))
	plaintext, size, err := age.DecryptReaderAt(ciphertext, ciphertext.Size(), identities...)
	if errors.As(err, new(*age.NoIdentityMatchError)) {
		return pad.Contents{}, fmt.Errorf("%w: it was encrypted to another key", ErrNoKey)
	} else if err != nil {
		return pad.Contents{}, badCiphertext(err)
	}
	inner, err := verifiedContents(io.NewSectionReader(decrypter{plaintext}, 0, size))
	if refusal, ok := errors.AsType[*RefusalError](err); ok {
		return pad.Contents{}, refusal
	} else if err != nil {
		return pad.Contents{}, refuse(CauseMalformed, "the decrypted chain is not sound: %v", err)
	}
	if len(inner.Frames) == 0 || isEncrypted(inner) {
		return pad.Contents{}, refuse(CauseMalformed, "the decrypted chain is empty, or is encrypted again")
	}
	return inner, nil
}

func badCiphertext(err error) error {
	return refuse(CauseBadCiphertext, "the pad cannot be decrypted: %.200s", err.Error())
}

// decrypter marks its failures, which would otherwise pass for faults of the inner archive.
type decrypter struct{ plaintext io.ReaderAt }

func (d decrypter) ReadAt(data []byte, offset int64) (int, error) {
	n, err := d.plaintext.ReadAt(data, offset)
	if n < len(data) {
		return n, badCiphertext(err)
	}
	return n, nil
}

// verifiedContents checks the archive of a deposit, and leaves its payloads where they are.
func verifiedContents(archive *io.SectionReader) (pad.Contents, error) {
	buffered := bufio.NewReaderSize(archive, int(min(archive.Size()+1, int64(4*pad.ArchiveBufferBytes))))
	_, reader, err := pad.OpenArchive[pad.DepositRequest](buffered)
	if err != nil {
		return pad.Contents{}, err
	}
	frames, err := reader.Verify(nil)
	return pad.Contents{Frames: frames, Payloads: archive}, err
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
