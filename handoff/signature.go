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
	Vouched   bool   `json:"vouched"`
	Principal string `json:"principal,omitempty"`

	key ssh.PublicKey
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

// misplacedSignature finds a block that signs the chain before it, or returns 0.
func misplacedSignature(blocks []pad.Block) (seq int) {
	for seq := 1; seq < len(blocks); seq++ {
		if startsWith(blocks[seq], signatureMagic) && startsWith(blocks[seq], signatureOpening(blocks[seq-1].Hash)) {
			return seq
		}
	}
	return 0
}

// cutSignature checks and removes the signature of a verified chain, if it has one.
func cutSignature(blocks []pad.Block) ([]pad.Block, *Signature, error) {
	last := len(blocks) - 1
	if seq := misplacedSignature(blocks[:last]); seq > 0 {
		return nil, nil, refuse(CauseBadSignature,
			"a block was added after the signature in block %d; ask the writer to send it again", seq)
	}
	if last == 0 || !startsWith(blocks[last], signatureMagic) {
		return blocks, nil, nil
	}
	signature, err := checkSignature(blocks[last].Payload, blocks[last-1].Hash)
	return blocks[:last], signature, err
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
	return &Signature{Fingerprint: keys.Fingerprint(key), KeyType: key.Type(), SignedAt: signedAt, key: key}, nil
}
