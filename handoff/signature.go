package handoff

import (
	"bytes"
	"fmt"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/padlock-kit/padlock/internal/keys"
	"github.com/padlock-kit/padlock/pad"
)

const (
	signatureMagic = "padlock-signature/"
	timeLayout     = "2006-01-02T15:04:05Z"
)

// Signature is a signature that was checked against the chain.
type Signature struct {
	Fingerprint string    `json:"fingerprint"` // as ssh-keygen -l prints it
	KeyType     string    `json:"key_type"`
	SignedAt    time.Time `json:"signed_at"` // by the signer's clock
	// Vouched says that the allowed signers list the key for the envelope's
	// from_agent, which is then the Principal. Otherwise anyone may have signed.
	Vouched   bool          `json:"vouched"`
	Principal string        `json:"principal,omitempty"`
	Key       ssh.PublicKey `json:"-"`
	// Head is the one that was signed: see [Sent.SignedHead].
	Head pad.Hash `json:"-"`
}

// String describes the signer in one line. It may hold text from the pad.
func (s *Signature) String() string {
	if s == nil {
		return "not signed"
	}
	when := s.SignedAt.Format(timeLayout)
	if s.Vouched {
		return fmt.Sprintf("signed by %s (%s) at %s", s.Principal, s.Fingerprint, when)
	}
	return fmt.Sprintf("signed at %s by the key %s, which is not vouched for", when, s.Fingerprint)
}

func signatureOpening(head pad.Hash) string {
	return signatureMagic + "1\nhead " + head.String() + "\n"
}

func signatureBlock(signer ssh.Signer, head pad.Hash, now time.Time) (pad.Block, error) {
	message := []byte(signatureOpening(head) + "time " + now.UTC().Format(timeLayout) + "\n")
	armoured, err := keys.Sign(signer, message)
	if err != nil {
		return pad.Block{}, err
	}
	payload := append(message, armoured...)
	return pad.Block{Hash: head.Next(payload), Payload: payload, ContentType: typeText}, nil
}

// cutSignature checks and removes the signature of a verified chain, if it has one.
func cutSignature(chain pad.Contents) (pad.Contents, *Signature, error) {
	last := len(chain.Frames) - 1
	for seq := 1; seq < last; seq++ {
		signed := signatureOpening(chain.Frames[seq-1].Hash)
		if opening, err := openingOf(chain, seq, len(signed)); err != nil {
			return chain, nil, err
		} else if opening == signed {
			return chain, nil, refuse(CauseBadSignature,
				"a block was added after the signature in block %d; ask the writer to send it again", seq)
		}
	}
	block, err := chain.Block(last)
	if err != nil || last == 0 || !bytes.HasPrefix(block.Payload, []byte(signatureMagic)) {
		return chain, nil, err
	}
	signature, err := checkSignature(block.Payload, chain.Frames[last-1].Hash)
	return chain.Slice(0, last), signature, err
}

func checkSignature(payload []byte, head pad.Hash) (*Signature, error) {
	if !bytes.HasPrefix(payload, []byte(signatureMagic+"1\n")) {
		return nil, refuse(CauseBadSignature, "the signature is of an unknown version; upgrade Padlock")
	}
	rest, found := strings.CutPrefix(string(payload), signatureOpening(head)+"time ")
	if !found {
		return nil, refuse(CauseBadSignature,
			"the signature was made for other content; ask the writer to send it again")
	}
	stamp, armoured, _ := strings.Cut(rest, "\n")
	signedAt, err := time.Parse(timeLayout, stamp)
	if err != nil || signedAt.Format(timeLayout) != stamp {
		return nil, refuse(CauseBadSignature, "the signature's time is malformed")
	}
	key, err := keys.Verify(payload[:len(payload)-len(armoured)], []byte(armoured))
	if err != nil {
		return nil, refuse(CauseBadSignature, "the signature is not valid (%v); ask the writer to send it again", err)
	}
	return &Signature{
		Fingerprint: keys.Fingerprint(key), KeyType: key.Type(), SignedAt: signedAt, Key: key, Head: head,
	}, nil
}
