package pad

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// EnvelopeSchema is the value that an envelope's "schema" field must hold.
const EnvelopeSchema = "locker.handoff.v1"

// ErrNotJSON matches the error of [CheckEnvelope] for a payload that is not one JSON object.
var ErrNotJSON = errors.New("the envelope is not a JSON object")

type notJSONError struct{ error }

func (notJSONError) Is(target error) bool { return target == ErrNotJSON }

// CheckEnvelope reports the first rule of block 0 that payload breaks. The
// opening words of each message are part of the HTTP API.
func CheckEnvelope(payload []byte) error {
	fields, err := scanEnvelope(payload)
	if err != nil {
		return notJSONError{fmt.Errorf("payload must be JSON: %w", err)}
	}
	if fields == nil {
		return notJSONError{errors.New("payload must be a JSON object")}
	}
	if schema := fields["schema"]; schema.kind != '"' || schema.text != EnvelopeSchema {
		return errors.New("schema must be '" + EnvelopeSchema + "'")
	}
	for _, rule := range requiredFields {
		value, present := fields[rule.name]
		if !present {
			return fmt.Errorf("missing required field '%s'", rule.name)
		}
		if !rule.accepts(value) {
			return fmt.Errorf("field '%s' has an invalid type/value (expected %s)", rule.name, rule.expected)
		}
	}
	if paths, present := fields["allowed_paths"]; present && paths.kind != 'n' && !paths.isArrayOf('"') {
		return errors.New("field 'allowed_paths' has an invalid type/value (expected list[str] or null)")
	}
	return nil
}

var requiredFields = []struct {
	name, expected string
	accepts        func(shape) bool
}{
	{"task_id", "a non-empty string", shape.isName},
	{"from_agent", "a non-empty string", shape.isName},
	{"to_agent", "a non-empty string", shape.isName},
	{"constraints", "an array of strings", func(s shape) bool { return s.isArrayOf('"') }},
	{"artifacts", "an array of objects", func(s shape) bool { return s.isArrayOf('{') }},
	{"budget_usd", "a number or null", func(s shape) bool { return s.kind == '0' || s.kind == 'n' }},
}

// shape is as much of a top-level field as the rules look at.
type shape struct {
	kind     jsontext.Kind
	text     string        // of a string
	itemKind jsontext.Kind // of an array's items; 0 if it is empty
	mixed    bool          // the array's items differ in kind
}

func (s shape) isName() bool { return s.kind == '"' && s.text != "" }

func (s shape) isArrayOf(kind jsontext.Kind) bool {
	return s.kind == '[' && !s.mixed && (s.itemKind == 0 || s.itemKind == kind)
}

// scanEnvelope checks the syntax in one pass. It returns the shape of each
// top-level field, or a nil map for valid JSON that is not an object.
func scanEnvelope(payload []byte) (map[string]shape, error) {
	if bytes.HasPrefix(payload, []byte("\xef\xbb\xbf")) {
		return nil, errors.New("it starts with a byte order mark; save it as UTF-8 without one")
	}
	if !utf8.Valid(payload) {
		return nil, errors.New("it is not UTF-8")
	}
	// The bytes are valid, so this option admits only lone surrogate escapes,
	// which the JSON grammar allows.
	decoder := jsontext.NewDecoder(bytes.NewBuffer(payload), jsontext.AllowInvalidUTF8(true))
	var fields map[string]shape
	if decoder.PeekKind() == '{' {
		fields = make(map[string]shape, len(requiredFields)+2)
	}
	var name string
	for {
		depth := decoder.StackDepth()
		_, position := decoder.StackIndex(depth)
		token, err := decoder.ReadToken()
		if err != nil {
			return nil, err
		}
		switch kind := token.Kind(); {
		case decoder.StackDepth() > MaxEnvelopeDepth:
			return nil, fmt.Errorf("it nests deeper than %d levels", MaxEnvelopeDepth)
		case fields == nil || kind == '}' || kind == ']':
		case depth == 1 && position%2 == 0:
			name = token.String()
		case depth == 1 && kind == '"':
			fields[name] = shape{kind: kind, text: token.String()}
		case depth == 1:
			fields[name] = shape{kind: kind}
		case depth == 2:
			field := fields[name]
			field.mixed = field.mixed || field.itemKind != 0 && field.itemKind != kind
			field.itemKind = kind
			fields[name] = field
		}
		if decoder.StackDepth() == 0 {
			break
		}
	}
	if _, err := decoder.ReadToken(); !errors.Is(err, io.EOF) {
		return nil, errors.New("text follows the first value")
	}
	return fields, nil
}
