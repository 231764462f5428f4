package tool

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// maxListItems bounds every list, so that a message of millions of tiny items is refused at once.
const maxListItems = 100_000

// normalizeArguments returns the arguments as an object in which each has its
// parameter's type. Hosts send objects and numbers as strings, so those are
// unwrapped; nothing is re-encoded, so bytes that will be hashed stay exact.
// An unknown name is refused: ignoring a misspelt head would skip a check.
func normalizeArguments(params []Param, raw json.RawMessage) (json.RawMessage, error) {
	given, err := splitArguments(params, unwrap(raw))
	if err != nil {
		return nil, err
	}
	var members [][]byte
	for _, param := range params {
		value, err := param.resolve(given[param.name])
		if err != nil {
			return nil, WithStatus(param.status, fmt.Errorf("argument %q %w", param.name, err))
		}
		if value != nil {
			members = append(members, slices.Concat([]byte(`"`+param.name+`":`), value))
		}
	}
	return enclose("{", members, "}"), nil
}

// splitArguments stops at the first name that no parameter has.
func splitArguments(params []Param, raw json.RawMessage) (map[string]json.RawMessage, error) {
	given := map[string]json.RawMessage{}
	if len(raw) == 0 || string(raw) == "null" {
		return given, nil
	}
	decoder, ok := enter(raw, '{')
	if !ok {
		return nil, errors.New("the arguments must be a JSON object")
	}
	for decoder.PeekKind() != '}' {
		token, _ := decoder.ReadToken() // The whole object is known to be valid.
		name := token.String()
		if !slices.ContainsFunc(params, func(p Param) bool { return p.name == name }) {
			return nil, unknownArgument(params, name)
		}
		value, _ := decoder.ReadValue()
		given[name] = bytes.Clone(value)
	}
	return given, nil
}

// enter returns a decoder that stands inside value, if that is one valid object or array as asked.
func enter(value json.RawMessage, kind jsontext.Kind) (*jsontext.Decoder, bool) {
	lenient := []jsontext.Options{jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)}
	if KindOf(value) != kind || !jsontext.Value(value).IsValid(lenient...) {
		return nil, false
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(value), lenient...)
	_, err := decoder.ReadToken()
	return decoder, err == nil
}

func unknownArgument(params []Param, name string) error {
	separators := strings.NewReplacer("_", "", "-", "")
	names := make([]string, len(params))
	for i, param := range params {
		if strings.EqualFold(separators.Replace(param.name), separators.Replace(name)) {
			return fmt.Errorf("there is no argument %.32q; write %q", name, param.name)
		}
		names[i] = param.name
	}
	return fmt.Errorf("there is no argument %.32q; use %s", name, cmp.Or(strings.Join(names, " "), "none"))
}

func enclose(open string, values [][]byte, end string) json.RawMessage {
	return slices.Concat([]byte(open), bytes.Join(values, []byte(",")), []byte(end))
}

// resolve returns nil for an optional argument that is absent and has no default.
func (p Param) resolve(value json.RawMessage) (json.RawMessage, error) {
	switch {
	case !p.isAbsent(value):
		return p.normalize(value)
	case p.required:
		return nil, errors.New("is required")
	}
	return p.fallback, nil
}

// isAbsent also holds for the fillers that a model writes when a host makes it give every argument.
func (p Param) isAbsent(value json.RawMessage) bool {
	switch {
	case value == nil || string(value) == "null":
		return true
	case p.kind == "string" && p.choices == nil: // In free text, spaces and the word null are content.
		return string(value) == `""` && !p.required && !p.keepBlank
	}
	filler := unwrap(value)
	return len(filler) == 0 || string(filler) == "null" || string(filler) == "None"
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
	inner := unwrap(value)
	decoder, ok := enter(inner, '[')
	if !ok {
		// Text that starts like a list is a damaged list, not one item.
		if KindOf(value) != '"' || p.items.kind != "string" || KindOf(inner) == '[' {
			return nil, errors.New("must be a JSON array")
		}
		decoder, _ = enter(enclose("[", [][]byte{value}, "]"), '[')
	}
	var items [][]byte
	for decoder.PeekKind() != ']' {
		if len(items) == maxListItems {
			return nil, fmt.Errorf("has over %d items", maxListItems)
		}
		written, _ := decoder.ReadValue() // The whole list is known to be valid.
		item, err := p.items.normalize(bytes.Clone(written))
		if err != nil {
			return nil, fmt.Errorf("item %d %w", len(items), err)
		}
		items = append(items, item)
	}
	return enclose("[", items, "]"), nil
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
