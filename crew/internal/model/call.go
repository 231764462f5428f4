package model

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// A call's input is bounded at one token for each byte of the request, and by these allowances for what the
// provider adds or unpacks.
const (
	framingTokens = 1024
	toolTokens    = 8192    // the prompt that a provider adds for a tool of its own design
	unsizedTokens = 1 << 20 // a small PDF or video can fill the model's whole context
)

const (
	// defaultOutput is the limit for a call that has none, in a task with a budget.
	defaultOutput = 32000
	// leastOutput is the lowest that a limit is cut to. A shorter answer would be paid for and of no use.
	leastOutput = 256
)

const attachment = "an attached document or recording"

// dialect is one API's form of requests and replies.
type dialect struct {
	opaque []string // see walker
	// inspect notes in c what one object of the request asks for.
	inspect func(c *call, parent string, o object) error
	// limit returns the request with its output held to so many tokens.
	limit func(request object, tokens int64) object
	// meter updates m from a whole reply, or from one event of a stream.
	meter func(m *meter, event []byte)
}

// call is what the proxy has learnt of a request.
type call struct {
	request     object
	model       string
	worst       usage // the most tokens that the call can use
	leastOutput int64
	unsized     string // something in it that may hold any number of tokens
	bypass      string // the first thing in it that the provider would run, fetch or look up
	surcharge   string // the first thing in it that the model's price does not cover
}

func (d dialect) parse(body jsontext.Value, model string) (*call, error) {
	if !body.IsValid() {
		return nil, errors.New("the request must be uncompressed JSON in UTF-8, with no field given twice")
	}
	request, err := parseObject(body)
	if err != nil {
		return nil, err
	}
	c := &call{request: request, model: model, leastOutput: leastOutput}
	if model == "" {
		c.model = request.text("model")
		if c.model == "" || request.get("model").Kind() != '"' {
			return nil, errors.New(`the request needs a "model"`)
		}
	}
	if len(c.model) > 200 || strings.ContainsFunc(c.model, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return nil, errors.New("the model's name must be at most 200 ASCII characters, with no spaces")
	}
	c.worst.input = int64(len(body)) + framingTokens
	visit := func(parent string, o object) error {
		return cmp.Or(checkSpelling(o), d.inspect(c, parent, o))
	}
	inspector := walker{opaque: d.opaque, visit: visit}
	if err := inspector.walk(topLevel, body, 0); err != nil {
		return nil, err
	}
	c.worst.output = cmp.Or(c.worst.output, defaultOutput)
	if c.unsized != "" {
		c.worst.input += unsizedTokens
	}
	return c, nil
}

// checkSpelling refuses other spellings of the fields that can make a call pass. A provider that ignored such a field
// would fall back on a default that the proxy has not judged. Fields that get a call refused count in any spelling.
func checkSpelling(o object) error {
	for _, f := range o {
		switch f.folded {
		case "model", "type", "role", "execution", "environment":
			if f.name != f.folded {
				return fmt.Errorf("the field %.40q must be written %q", f.name, f.folded)
			}
		}
	}
	return nil
}

// topLevel is the parent of the request itself. No field's name folds to it.
const topLevel = "_"

func (c *call) noteBypass(kind, name string) {
	c.bypass = cmp.Or(c.bypass, fmt.Sprintf("%s %.60q", kind, name))
}

// noteBypassFields notes the first of the named fields that o uses.
func (c *call) noteBypassFields(o object, names ...string) {
	for _, name := range names {
		if o.uses(name) {
			c.noteBypass("the field", name)
		}
	}
}

// noteSurcharge notes a field that has any but its ordinary values.
func (c *call) noteSurcharge(o object, name string, ordinary ...string) {
	if o.uses(name) && !slices.Contains(ordinary, strings.ToLower(o.text(name))) {
		c.surcharge = cmp.Or(c.surcharge, fmt.Sprintf("%s %.60q", name, o.text(name)))
	}
}

// noteImage counts an image at the most tokens that the provider makes of one, and not by the length of its data.
func (c *call) noteImage(data jsontext.Value, tokens int64) {
	c.worst.input += tokens
	if data.Kind() == '"' {
		c.worst.input -= int64(len(data))
	}
}

// noteLimit notes a field that limits the output.
func (c *call) noteLimit(o object, name string) error {
	tokens, err := o.count(name)
	c.worst.output = max(c.worst.output, tokens)
	return err
}
