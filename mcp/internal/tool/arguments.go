package tool

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// normalizeArguments returns the arguments as an object in which each has its
// parameter's type. Hosts send objects and numbers as strings, so those are
// unwrapped; nothing is re-encoded, so bytes that will be hashed stay exact.
// An unknown name is refused: ignoring a misspelt head would skip a check.
func normalizeArguments(params []Param, raw json.RawMessage) (json.RawMessage, error) {
	var given map[string]json.RawMessage
	if raw = unwrap(raw); len(raw) > 0 && json.Unmarshal(raw, &given) != nil {
		return nil, errors.New("the arguments must be a JSON object")
	}
	names := make([]string, len(params))
	for i, param := range params {
		names[i] = param.name
	}
	for name := range given {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("there is no argument %.64q; this tool takes [%s]", name, strings.Join(names, ", "))
		}
	}
	var members [][]byte
	for _, param := range params {
		value, err := param.resolve(given[param.name])
		if err != nil {
			return nil, fmt.Errorf("argument %q %w", param.name, err)
		}
		if value != nil {
			members = append(members, slices.Concat([]byte(`"`+param.name+`":`), value))
		}
	}
	return enclose("{", members, "}"), nil
}

func enclose(open string, values [][]byte, end string) json.RawMessage {
	return slices.Concat([]byte(open), bytes.Join(values, []byte(",")), []byte(end))
}

// resolve returns nil for an optional argument that is absent and has no default.
func (p Param) resolve(value json.RawMessage) (json.RawMessage, error) {
	blank := p.kind != "string" && (string(value) == `""` || string(value) == `"null"`)
	switch {
	case value != nil && string(value) != "null" && !blank:
		return p.normalize(value)
	case p.required:
		return nil, errors.New("is required")
	}
	return p.fallback, nil
}

func (p Param) normalize(value json.RawMessage) (json.RawMessage, error) {
	if p.verbatim {
		return value, nil
	}
	switch inner := unwrap(value); p.kind {
	case "string":
		return p.normalizeString(value)
	case "integer", "number":
		return p.normalizeNumber(inner)
	case "array":
		return p.normalizeArray(value)
	case "boolean":
		if word := bytes.ToLower(inner); string(word) == "true" || string(word) == "false" {
			return word, nil
		}
		return nil, errors.New("must be true or false")
	default:
		if KindOf(inner) != '{' || !json.Valid(inner) {
			return nil, errors.New("must be a JSON object")
		}
		return inner, nil
	}
}

func (p Param) normalizeString(value json.RawMessage) (json.RawMessage, error) {
	if KindOf(value) == '0' {
		value = json.RawMessage(`"` + string(value) + `"`)
	}
	text, err := Unquote(value)
	if err != nil || p.choices == nil {
		return value, err
	}
	for _, choice := range p.choices {
		if strings.EqualFold(choice, string(bytes.TrimSpace(text))) {
			return Encode(choice)
		}
	}
	return nil, fmt.Errorf("must be one of %s", strings.Join(p.choices, ", "))
}

func (p Param) normalizeNumber(value json.RawMessage) (json.RawMessage, error) {
	number, err := strconv.ParseFloat(string(value), 64)
	switch {
	case err != nil || !json.Valid(value):
		return nil, errors.New("must be a number")
	case p.minimum != nil && (number < *p.minimum || number > *p.maximum):
		return nil, fmt.Errorf("must be from %s to %s", decimal(*p.minimum), decimal(*p.maximum))
	case p.kind == "number":
		return value, nil
	case number != math.Trunc(number) || math.Abs(number) >= 1<<53:
		return nil, errors.New("must be a whole number of at most 15 digits")
	}
	return strconv.AppendInt(nil, int64(number), 10), nil
}

func decimal(number float64) string { return strconv.FormatFloat(number, 'f', -1, 64) }

func (p Param) normalizeArray(value json.RawMessage) (json.RawMessage, error) {
	var items []json.RawMessage
	if inner := unwrap(value); KindOf(inner) != '[' || json.Unmarshal(inner, &items) != nil {
		// Text that starts like a list is a damaged list, not one item.
		if KindOf(value) != '"' || p.items.kind != "string" || KindOf(inner) == '[' {
			return nil, errors.New("must be a JSON array")
		}
		items = []json.RawMessage{value}
	}
	normalized := make([][]byte, len(items))
	for i, item := range items {
		var err error
		if normalized[i], err = p.items.normalize(item); err != nil {
			return nil, fmt.Errorf("item %d %w", i, err)
		}
	}
	return enclose("[", normalized, "]"), nil
}

// KindOf returns the kind of a JSON value, by its first character.
func KindOf(value json.RawMessage) jsontext.Kind { return jsontext.Value(value).Kind() }

// unwrap returns the trimmed contents of a JSON string, and any other value as it is.
func unwrap(value json.RawMessage) json.RawMessage {
	if text, err := Unquote(value); err == nil {
		return bytes.TrimSpace(text)
	}
	return value
}

// Unquote refuses a lone surrogate, which encoding/json would silently replace.
func Unquote(value json.RawMessage) ([]byte, error) {
	if KindOf(value) != '"' {
		return nil, errors.New("must be a string")
	}
	text, err := jsontext.AppendUnquote(nil, value)
	if err != nil {
		return nil, errors.New("is not valid Unicode: it holds a lone surrogate or bytes that are not UTF-8")
	}
	return text, nil
}
