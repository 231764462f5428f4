package ticket

import (
	"crypto/ed25519"
	"encoding/json"
	"errors"

	"github.com/go-json-experiment/json/jsontext"
)

// Message is what can be signed. Its label keeps a signature on one kind of
// message from serving for another.
type Message interface{ label() string }

func (Ticket) label() string   { return "padlock-gate-ticket-v1" }
func (Decision) label() string { return "padlock-gate-decision-v1" }
func (Report) label() string   { return "padlock-gate-report-v1" }

// Signed is a message with an Ed25519 signature over its label, a zero byte and
// its RFC 8785 JSON.
type Signed[M Message] struct {
	Body      M      `json:"body"`
	Signature []byte `json:"signature"`
}

// ErrForged means that the pinned key did not sign a message.
var ErrForged = errors.New("its signature is not that of the pinned key")

// Sign signs body.
func Sign[M Message](key ed25519.PrivateKey, body M) (Signed[M], error) {
	text, err := signedText(body)
	if err != nil {
		return Signed[M]{}, err
	}
	return Signed[M]{body, ed25519.Sign(key, text)}, nil
}

// Open returns the body if key signed it.
func (s Signed[M]) Open(key ed25519.PublicKey) (body M, err error) {
	if text, err := signedText(s.Body); err != nil || !ed25519.Verify(key, text, s.Signature) {
		return body, ErrForged
	}
	return s.Body, nil
}

func signedText(body Message) ([]byte, error) {
	text, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	canonical := jsontext.Value(text)
	if err := canonical.Canonicalize(); err != nil {
		return nil, err
	}
	return append([]byte(body.label()+"\x00"), canonical...), nil
}
