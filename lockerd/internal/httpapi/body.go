package httpapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math"
	"os"
	"strconv"

	"github.com/padlock-kit/padlock/lockerd/internal/rules"
	"github.com/padlock-kit/padlock/pad"
)

// firstRoom holds any JSON body and, grown twice, any block.
const firstRoom = pad.MaxRequestBytes + 1

// readBody returns a body of at most limit bytes, charged to a budget
// until the request ends. what names the body in the refusal of a longer one.
func (a *api) readBody(x *exchange, limit int64, what string) ([]byte, error) {
	tooLarge := func() error {
		return rules.Refuse(pad.BodyTooLarge, "%s exceeds %d bytes", what, limit)
	}
	// One spare byte lets a read find the end, or find that there is too much.
	capacity := limit + 1
	if x.r.ContentLength > limit {
		return nil, tooLarge()
	} else if x.r.ContentLength >= 0 {
		capacity = x.r.ContentLength + 1
	}
	var body []byte
	for {
		if len(body) == cap(body) {
			// Room follows the bytes that arrive, so announcing a body reserves little.
			room := min(capacity, max(firstRoom, 4*int64(len(body))))
			if !x.held.resize(a.budgets.forBody(room), room) {
				if len(body) > 0 {
					// Or its sender would see a reset connection, and not the refusal.
					_, _ = io.CopyN(io.Discard, x.r.Body, limit)
				}
				return nil, errOverloaded
			}
			body = append(make([]byte, 0, room), body...)
		}
		n, err := x.r.Body.Read(body[len(body):cap(body)])
		body = body[:len(body)+n]
		switch {
		case int64(len(body)) > limit:
			return nil, tooLarge()
		case errors.Is(err, io.EOF):
			return body, nil
		case errors.Is(err, os.ErrDeadlineExceeded):
			return nil, rules.Refuse(pad.BodyTooSlow, "the request body arrived too slowly; nothing was stored")
		case err != nil:
			return nil, rules.Refuse(pad.MalformedRequest, "the request body was cut short; nothing was stored")
		}
	}
}

// object is a JSON request body. Unlike a struct, it matches keys by exact case.
type object map[string]json.RawMessage

func invalidBody(cause string) error {
	return rules.Refuse(pad.InvalidField, "invalid request body: %s", cause)
}

func (a *api) readObject(x *exchange) (fields object, err error) {
	body, err := a.readBody(x, pad.MaxRequestBytes, "request body")
	if err != nil || len(body) == 0 {
		return nil, err
	}
	if bytes.HasPrefix(body, []byte("\ufeff")) {
		return nil, invalidBody("it starts with a byte order mark; send UTF-8 without one")
	}
	err = json.Unmarshal(body, &fields)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, invalidBody("it is not JSON: " + syntax.Error())
	}
	if err != nil || fields == nil {
		return nil, invalidBody("it must be one JSON object")
	}
	return fields, nil
}

// integer reads a whole number written as 60, 60.0, 6e1 or "60". A value too
// large for any limit is clamped, for the rules to refuse.
func (o object) integer(name string, fallback int) (int, error) {
	raw, present := o[name]
	if !present {
		return fallback, nil
	}
	var number json.Number
	err := json.Unmarshal(raw, &number)
	value, parseErr := strconv.ParseFloat(string(number), 64)
	if err != nil || parseErr != nil || value != math.Trunc(value) {
		return 0, invalidBody(name + " must be a whole number")
	}
	return int(max(math.MinInt32, min(value, math.MaxInt32))), nil
}

func (o object) text(name, fallback string) (string, error) {
	raw, present := o[name]
	if !present {
		return fallback, nil
	}
	var value *string
	if err := json.Unmarshal(raw, &value); err != nil || value == nil {
		return "", invalidBody(name + " must be a string")
	}
	return *value, nil
}
