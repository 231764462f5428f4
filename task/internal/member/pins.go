package member

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"filippo.io/age"
	"golang.org/x/crypto/ssh"

	"github.com/padlock-kit/padlock/internal/durable"
	"github.com/padlock-kit/padlock/internal/keys"
	"github.com/padlock-kit/padlock/pad"
)

// Keys are the public keys on a card whose signature holds.
type Keys struct {
	Sign    ssh.PublicKey
	Encrypt age.Recipient
}

// Fingerprint is that of the signing key, as ssh-keygen -l prints it.
func (k Keys) Fingerprint() string { return keys.Fingerprint(k.Sign) }

// Check returns a card's keys if its signing key vouches for its name and its age key.
// That says nothing of whose card it is: a pin does.
func Check(card pad.Card) (Keys, error) {
	signedBy, err := keys.Verify(card.Statement(), []byte(card.Signature))
	if err != nil {
		return Keys{}, fmt.Errorf("their signature is not valid: %w", err)
	}
	stated, _, _, _, err := ssh.ParseAuthorizedKey([]byte(card.SignKey))
	if err != nil || keys.Fingerprint(stated) != keys.Fingerprint(signedBy) {
		return Keys{}, errors.New("another key has signed them")
	}
	recipient, err := age.ParseX25519Recipient(card.AgeKey)
	if err != nil {
		return Keys{}, errors.New("the age key is malformed")
	}
	return Keys{Sign: signedBy, Encrypt: recipient}, nil
}

// pin is one line of the log of pins.
type pin struct {
	Card pad.Card `json:"card"`
	// Replaces is set when the user accepted a new key. Otherwise the first pin of a name
	// stands, even if two processes met that name at the same moment.
	Replaces bool `json:"replaces,omitempty"`
}

func (m *Member) pinLog() durable.Log[pin] { return durable.Log[pin]{Path: m.Path("pins.jsonl")} }

// pinsMentioning returns the card in force for each name, and may leave out those that lack text.
func (m *Member) pinsMentioning(text string) (map[string]pad.Card, error) {
	cards := map[string]pad.Card{}
	for _, card := range m.Pinned {
		cards[card.Name] = card
	}
	pins, err := m.pinLog().Containing(text)
	for _, p := range pins {
		if _, known := cards[p.Card.Name]; !known || p.Replaces {
			cards[p.Card.Name] = p.Card
		}
	}
	cards[m.Name()] = m.Card
	return cards, err
}

// Pins returns every pinned card, the member's own included, by name.
func (m *Member) Pins() ([]pad.Card, error) {
	cards, err := m.pinsMentioning("")
	var pins []pad.Card
	for _, name := range slices.Sorted(maps.Keys(cards)) {
		pins = append(pins, cards[name])
	}
	return pins, err
}

// PinOf returns the card that is pinned for a name, if one is.
func (m *Member) PinOf(name string) (card pad.Card, pinned bool, err error) {
	cards, err := m.pinsMentioning(`"` + name + `"`)
	card, pinned = cards[name]
	return card, pinned, err
}

// HasPinned reports whether a name's pin is, or once was, the key with this fingerprint.
func (m *Member) HasPinned(name, fingerprint string) bool {
	pins, _ := m.pinLog().Containing(`"` + name + `"`) // What cannot be read is not known.
	return slices.ContainsFunc(pins, func(p pin) bool {
		pinned, err := Check(p.Card)
		return err == nil && p.Card.Name == name && pinned.Fingerprint() == fingerprint
	})
}

// Pin records a card for a name that has none, or with replace for any name. It returns
// the card that is then in force.
func (m *Member) Pin(card pad.Card, replace bool) (pad.Card, error) {
	if err := m.MakeFolder(); err != nil {
		return pad.Card{}, err
	}
	if err := m.pinLog().AppendSynced(pin{Card: card, Replaces: replace}); err != nil {
		return pad.Card{}, fmt.Errorf("pin the key of %s: %w", card.Name, err)
	}
	inForce, _, err := m.PinOf(card.Name)
	return inForce, err
}
