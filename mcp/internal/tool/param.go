package tool

import "encoding/json"

// Param describes one argument. It gives both the published schema and the
// decoding rules. A schema has exactly one type and no combinator, because
// some model providers refuse any other.
type Param struct {
	name, kind, description string
	required, verbatim      bool
	keepBlank               bool
	status                  int
	minimum, maximum        *float64
	choices                 []string
	fallback                json.RawMessage
	items                   *Param
	properties              []Param
}

// String describes a text. A number is accepted as its digits.
func String(name, description string) Param {
	return Param{name: name, kind: "string", description: description}
}

// Integer describes a whole number, which may be written 60, 60.0 or "60".
func Integer(name, description string) Param {
	return Param{name: name, kind: "integer", description: description}
}

// Number describes any number, which may be written as a string.
func Number(name, description string) Param {
	return Param{name: name, kind: "number", description: description}
}

// Boolean describes true or false, which may be written as a string.
func Boolean(name, description string) Param {
	return Param{name: name, kind: "boolean", description: description}
}

// Array describes a list of items, whose name is unused. It may be written as
// a string of JSON, and one bare string stands for a list of that string.
func Array(name, description string, items Param) Param {
	return Param{name: name, kind: "array", description: description, items: &items}
}

// Object describes an object, which may be written as a string of JSON. Its
// properties only guide the model: the handler gets the caller's own bytes.
func Object(name, description string, properties ...Param) Param {
	return Param{name: name, kind: "object", description: description, properties: properties}
}

// Required refuses a call in which the argument is absent or null.
func (p Param) Required() Param { p.required = true; return p }

// Range bounds a number, inclusively.
func (p Param) Range(minimum, maximum float64) Param {
	p.minimum, p.maximum = &minimum, &maximum
	return p
}

// OneOf limits a string to these choices, given in any letter case.
func (p Param) OneOf(choices ...string) Param { p.choices = choices; return p }

// Default is the JSON that stands for an absent or null argument, such as `32`.
func (p Param) Default(value string) Param { p.fallback = json.RawMessage(value); return p }

// KeepBlank hands the handler an empty string, which for an optional argument otherwise counts as
// absent. It is for an argument whose absence would turn a check off.
func (p Param) KeepBlank() Param { p.keepBlank = true; return p }

// RefusedWith gives a bad value this status, which is the one that a daemon would answer.
func (p Param) RefusedWith(status int) Param { p.status = status; return p }

// Verbatim hands the handler whatever JSON was sent, of any type.
func (p Param) Verbatim() Param { p.verbatim = true; return p }

type schema struct {
	Type        string            `json:"type"`
	Description string            `json:"description,omitempty"`
	Enum        []string          `json:"enum,omitempty"`
	Minimum     *float64          `json:"minimum,omitempty"`
	Maximum     *float64          `json:"maximum,omitempty"`
	Default     json.RawMessage   `json:"default,omitempty"`
	Items       *schema           `json:"items,omitempty"`
	Properties  map[string]schema `json:"properties,omitzero"`
	Required    []string          `json:"required,omitempty"`
}

func (p Param) schema() schema {
	s := schema{
		Type: p.kind, Description: p.description, Enum: p.choices, Minimum: p.minimum, Maximum: p.maximum,
		Default: p.fallback,
	}
	if p.items != nil {
		s.Items = new(p.items.schema())
	}
	if p.kind == "object" {
		s.Properties = make(map[string]schema, len(p.properties))
	}
	for _, property := range p.properties {
		s.Properties[property.name] = property.schema()
		if property.required {
			s.Required = append(s.Required, property.name)
		}
	}
	return s
}
