package handoff

import (
	"encoding/json"
	"fmt"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/padlock-kit/padlock/pad"
)

// Envelope is block 0, decoded. Use [ParseEnvelope] and [Envelope.Encode]:
// encoding/json would let "From_Agent" stand in for "from_agent".
type Envelope struct {
	Schema      string            `json:"schema"` // set by Encode if empty
	TaskID      string            `json:"task_id"`
	FromAgent   string            `json:"from_agent"`
	ToAgent     string            `json:"to_agent"`
	Constraints []string          `json:"constraints"`
	Artifacts   []json.RawMessage `json:"artifacts"`
	BudgetUSD   json.RawMessage   `json:"budget_usd"` // a number as written, or null
	// AllowedPaths allows everything if nil, and nothing if empty.
	AllowedPaths []string `json:"allowed_paths,omitzero"`
	// Extra holds every other key.
	Extra map[string]json.RawMessage `json:",inline"`
}

// ParseEnvelope checks and decodes block 0.
func ParseEnvelope(payload []byte) (Envelope, error) {
	if err := checkEnvelope(payload); err != nil {
		return Envelope{}, err
	}
	var envelope Envelope
	return envelope, envelope.Decode(payload)
}

// Decode sets the fields that a JSON object names, and requires none.
func (e *Envelope) Decode(object []byte) error {
	return jsonv2.Unmarshal(object, e, jsontext.AllowInvalidUTF8(true))
}

// Encode returns a valid block 0, the same bytes for the same fields.
func (e Envelope) Encode() ([]byte, error) {
	if e.Schema == "" {
		e.Schema = pad.EnvelopeSchema
	}
	payload, err := jsonv2.Marshal(e, jsonv2.Deterministic(true))
	if err != nil {
		return nil, fmt.Errorf("invalid envelope: %w", err)
	}
	return payload, checkEnvelope(payload)
}

func checkEnvelope(payload []byte) error {
	if len(payload) > pad.MaxBlockBytes {
		return fmt.Errorf("invalid envelope: it has %d bytes and the limit is %d; move long text into a file",
			len(payload), pad.MaxBlockBytes)
	}
	if err := pad.CheckEnvelope(payload); err != nil {
		return fmt.Errorf("invalid envelope: %w", err)
	}
	return nil
}

// maxDescriptionBytes keeps a description from crowding out the envelope, or a
// model's context. The index names every file in any case.
const maxDescriptionBytes = 4096

// Describe returns a value for an envelope's artifacts: each item's name and
// size, or their totals if that list is long.
func Describe(items []Item) []json.RawMessage {
	type artifact struct {
		Name  string `json:"name"`
		Size  int64  `json:"size"`
		Count int    `json:"count,omitempty"`
	}
	described, length := []json.RawMessage{}, 0
	for i, name := range Names(items) {
		entry, _ := json.Marshal(artifact{Name: name, Size: items[i].Size()}) // always encodes
		length += len(entry)
		if length > maxDescriptionBytes {
			entry, _ = json.Marshal(artifact{Name: "files", Size: Draft{Items: items}.Size(), Count: len(items)})
			return []json.RawMessage{entry}
		}
		described = append(described, entry)
	}
	return described
}
