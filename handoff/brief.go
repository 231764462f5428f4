package handoff

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/padlock-kit/padlock/internal/scope"
	"github.com/padlock-kit/padlock/pad"
)

// Brief is what a writer says about a task. It becomes the envelope.
type Brief struct {
	// Written is a JSON object to start from, as a person or a model wrote it. If it is a
	// whole envelope and no field below amends it, it is sent byte for byte.
	Written []byte

	TaskID, From, To string
	// DefaultFrom and DefaultTaskID are used if neither the fields above nor Written give them.
	DefaultFrom, DefaultTaskID string
	Constraints                []string
	// AllowedPaths says nothing if it is nil, and allows no change if it is empty.
	AllowedPaths []string
	// ReplaceLists makes the two lists above replace those in Written, instead of adding to them.
	ReplaceLists bool
	// Budget is a number of US dollars, such as "2.50".
	Budget string
	// Extra holds further keys of the envelope.
	Extra map[string]json.RawMessage
}

// ErrUnaddressed means that a brief lacks the task's id or its reader.
var ErrUnaddressed = errors.New("task_id and to_agent are required")

// Draft returns the handoff of these items under the brief's envelope.
func (b Brief) Draft(items []Item) (Draft, error) {
	envelope, err := b.Envelope()
	if err != nil {
		return Draft{}, err
	}
	if written := b.written(); !b.amends() && pad.CheckEnvelope(written) == nil {
		return Draft{Envelope: written, Items: items}, nil
	}
	if len(envelope.Artifacts) == 0 {
		envelope.Artifacts = Describe(items)
	}
	payload, err := envelope.Encode()
	return Draft{Envelope: payload, Items: items}, err
}

func (b Brief) written() []byte { return bytes.TrimPrefix(b.Written, []byte("\ufeff")) }

func (b Brief) amends() bool {
	return b.TaskID+b.From+b.To+b.Budget != "" || b.Constraints != nil || b.AllowedPaths != nil || len(b.Extra) > 0
}

// Envelope checks the brief and returns its fields. A caller can use it to meet a
// mistake before any file is read.
func (b Brief) Envelope() (Envelope, error) {
	e, err := b.start()
	if err != nil {
		return Envelope{}, fmt.Errorf("invalid envelope: %w", err)
	}
	e.TaskID, e.ToAgent = cmp.Or(b.TaskID, e.TaskID, b.DefaultTaskID), cmp.Or(b.To, e.ToAgent)
	e.FromAgent = cmp.Or(b.From, e.FromAgent, b.DefaultFrom)
	if e.TaskID == "" || e.ToAgent == "" {
		return Envelope{}, ErrUnaddressed
	}
	e.Constraints, e.AllowedPaths = b.join(e.Constraints, b.Constraints), b.join(e.AllowedPaths, b.AllowedPaths)
	if _, err := scope.New(e.AllowedPaths); err != nil {
		return Envelope{}, err
	}
	if b.Budget != "" {
		var dollars float64
		if json.Unmarshal([]byte(b.Budget), &dollars) != nil || dollars < 0 {
			return Envelope{}, fmt.Errorf("the budget must be a number such as 2.50, not %q", b.Budget)
		}
		e.BudgetUSD = json.RawMessage(b.Budget)
	}
	if e.Extra == nil {
		e.Extra = map[string]json.RawMessage{}
	}
	maps.Copy(e.Extra, b.Extra)
	if _, err := e.Encode(); err != nil && pad.CheckEnvelope(b.written()) != nil {
		return Envelope{}, err
	}
	return e, nil
}

func (b Brief) join(written, given []string) []string {
	if given != nil && (b.ReplaceLists || len(given) == 0) {
		return given
	}
	return append(written, given...)
}

// start decodes Written, which may lack any field.
func (b Brief) start() (e Envelope, err error) {
	written := b.written()
	switch {
	case b.Written == nil:
		return e, nil
	case bytes.IndexByte(written, 0) >= 0:
		return e, errors.New("it is UTF-16 or binary; save it as UTF-8")
	case len(bytes.TrimSpace(written)) == 0:
		return e, errors.New("it is empty; it must hold a JSON object")
	}
	if err := pad.CheckEnvelope(written); errors.Is(err, pad.ErrNotJSON) {
		return e, err
	}
	if err := e.Decode(written); err != nil {
		return e, err
	}
	return e, checkSpelling(e.Extra)
}

// checkSpelling refuses a key such as "allowedPaths", which readers would ignore.
func checkSpelling(extra map[string]json.RawMessage) error {
	stem := func(key string) string {
		return strings.TrimSuffix(strings.NewReplacer("_", "", "-", "", " ", "").Replace(strings.ToLower(key)), "s")
	}
	for key := range extra {
		for field := range strings.FieldsSeq("schema task_id from_agent to_agent constraints artifacts budget_usd " +
			"allowed_paths") {
			if stem(key) == stem(field) {
				return fmt.Errorf("readers would ignore the key %q; write it %q", key, field)
			}
		}
	}
	return nil
}
