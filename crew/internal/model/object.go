package model

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// These limits apply to the API's own structure, and not to tools' schemas and arguments. They keep the time and
// memory of an inspection in proportion to the request.
const (
	maxFields = 128
	maxDepth  = 16
	maxValues = 500_000
)

// object is a JSON object whose values keep their order and their bytes, so that editing one changes no other.
type object []field

type field struct {
	name   string
	folded string
	value  jsontext.Value
}

// fold gives one spelling to all the names that some server takes for the same field.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if r == '_' || r == '-' {
			return -1
		}
		return unicode.ToLower(unicode.ToUpper(r))
	}, name)
}

// elements calls visit with each element of an array, or each name and value of an object, without copying them.
func elements(container jsontext.Value, visit func(name string, value jsontext.Value) error) error {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(container))
	if _, err := decoder.ReadToken(); err != nil {
		return err
	}
	for decoder.PeekKind() != '}' && decoder.PeekKind() != ']' {
		var name string
		if container.Kind() == '{' {
			token, err := decoder.ReadToken()
			if err != nil {
				return err
			}
			name = token.String()
		}
		value, err := decoder.ReadValue()
		if err != nil {
			return err
		}
		end := int(decoder.InputOffset())
		if err := visit(name, container[end-len(value):end]); err != nil {
			return err
		}
	}
	return nil
}

// parseObject refuses an object in which two names could mean the same field. An absent value is an empty object.
func parseObject(value jsontext.Value) (object, error) {
	if value == nil {
		return nil, nil
	}
	if value.Kind() != '{' {
		return nil, errors.New("a JSON object was expected")
	}
	var o object
	err := elements(value, func(name string, value jsontext.Value) error {
		if len(o) == maxFields {
			return fmt.Errorf("an object has more than %d fields", maxFields)
		}
		if o.index(name) >= 0 {
			return fmt.Errorf("the field %.40q is given twice", name)
		}
		o = append(o, field{name, fold(name), value})
		return nil
	})
	return o, err
}

func (o object) index(name string) int {
	folded := fold(name)
	return slices.IndexFunc(o, func(f field) bool { return f.folded == folded })
}

// get returns a field in any spelling, or nil if it is absent or null.
func (o object) get(name string) jsontext.Value {
	i := o.index(name)
	if i < 0 || o[i].value.Kind() == 'n' {
		return nil
	}
	return o[i].value
}

// text returns a string field. For a value of another type it returns the JSON.
func (o object) text(name string) string {
	var text string
	if err := json.Unmarshal(o.get(name), &text); err != nil {
		return string(o.get(name))
	}
	return text
}

// uses reports whether a field is present, and neither false nor an empty list.
func (o object) uses(name string) bool {
	return o.get(name) != nil && string(o.get(name)) != "false" && string(o.get(name)) != "[]"
}

// count returns a field that must be a positive whole number, or zero if it is absent.
func (o object) count(name string) (int64, error) {
	if o.get(name) == nil {
		return 0, nil
	}
	n, err := strconv.ParseInt(string(o.get(name)), 10, 32)
	if err != nil || n < 1 {
		return 0, fmt.Errorf("%s must be a positive whole number", name)
	}
	return n, nil
}

// with returns o with a field set under exactly this name, in place of any other spelling.
func (o object) with(name string, value jsontext.Value) object {
	set := field{name, fold(name), value}
	if i := o.index(name); i >= 0 {
		return slices.Replace(slices.Clone(o), i, i+1, set)
	}
	return append(slices.Clone(o), set)
}

func number(n int64) jsontext.Value { return strconv.AppendInt(nil, n, 10) }

func (o object) encode() jsontext.Value {
	encoded := []byte{'{'}
	for i, f := range o {
		if i > 0 {
			encoded = append(encoded, ',')
		}
		// Quoting fails only for invalid UTF-8, which parsing has refused.
		encoded, _ = jsontext.AppendQuote(encoded, f.name)
		encoded = append(append(encoded, ':'), f.value...)
	}
	return append(encoded, '}')
}

// walker visits every object of a request.
type walker struct {
	// opaque holds the folded names of fields whose content is the agent's own data, such as a tool's schema.
	opaque []string
	// visit gets each object with the folded name of the field that holds it, directly or in a list.
	visit  func(parent string, o object) error
	values int // how many have been walked
}

func (w *walker) walk(parent string, value jsontext.Value, depth int) error {
	w.values++
	if depth > maxDepth || w.values > maxValues {
		return fmt.Errorf("the request is nested more than %d deep, or has more than %d parts", maxDepth, maxValues)
	}
	switch value.Kind() {
	case '[':
		return elements(value, func(_ string, element jsontext.Value) error { return w.walk(parent, element, depth+1) })
	case '{':
		o, err := parseObject(value)
		if err != nil {
			return err
		}
		if err := w.visit(parent, o); err != nil {
			return err
		}
		for _, f := range o {
			if slices.Contains(w.opaque, f.folded) {
				continue
			}
			if err := w.walk(f.folded, f.value, depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}
