package httpapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math"
	"strconv"

	"github.com/padlock-kit/padlock/lockerd/internal/rules"
	"github.com/padlock-kit/padlock/pad"
)

// freeBody is how much of a body is read without a claim on a budget. It holds any JSON
// request, and the opening lines of an archive.
const freeBody = pad.MaxRequestBytes + 64

// window is a [pad.ArchiveSource] on a request's body. It can show a whole block, but unlike
// a [bufio.Reader] it takes that memory only when the body needs it.
type window struct {
	x *exchange
	// unread lies within buffer.
	buffer, unread []byte
	// claim is called before the window outgrows [freeBody].
	claim func() error
}

// Peek returns the next n bytes, or fewer and the error that ended the body.
func (w *window) Peek(n int) ([]byte, error) {
	for len(w.unread) < n {
		if err := w.x.pace.bodyErr; err != nil {
			return w.unread, err
		}
		if len(w.unread) == cap(w.unread) {
			if err := w.makeRoom(); err != nil {
				return w.unread, err
			}
		}
		read, _ := w.x.pace.Read(w.unread[len(w.unread):cap(w.unread)]) // Its error stays in bodyErr.
		w.unread = w.unread[:len(w.unread)+read]
	}
	return w.unread[:n], nil
}

// makeRoom moves the unread bytes to the start of a buffer in which more will fit. A window
// claims memory only once its first, free buffer is full, so announcing a body reserves nothing.
func (w *window) makeRoom() error {
	size := int64(freeBody)
	if w.buffer != nil {
		if err := w.claim(); err != nil {
			return err
		}
		size = int64(pad.ArchiveBufferBytes)
	}
	if length := w.x.r.ContentLength; length >= 0 {
		size = min(size, length+1) // The spare byte lets a read find the end.
	}
	if int(size) > len(w.buffer) {
		w.buffer = make([]byte, size)
	}
	w.unread = w.buffer[:copy(w.buffer, w.unread)]
	return nil
}

// Discard passes over bytes that Peek has returned.
func (w *window) Discard(n int) (int, error) {
	w.unread = w.unread[n:]
	return n, nil
}

// checkLength refuses a body that is announced as longer than limit. what names the body.
func (x *exchange) checkLength(limit int64, what string) error {
	if x.r.ContentLength > limit {
		return bodyTooLarge(limit, what)
	}
	return nil
}

func bodyTooLarge(limit int64, what string) error {
	return rules.Refuse(pad.BodyTooLarge, "%s exceeds %d bytes", what, limit)
}

// readBody returns a body of at most limit bytes, which is charged to a budget until the
// request ends. what names the body in the refusal of a longer one.
func (a *api) readBody(x *exchange, limit int64, what string) ([]byte, error) {
	if err := x.checkLength(limit, what); err != nil {
		return nil, err
	}
	size := limit
	if x.r.ContentLength >= 0 {
		size = x.r.ContentLength
	}
	source := window{x: x, claim: func() error { return x.hold(a.bodies, size, roomPatience) }}
	body, err := source.Peek(int(limit) + 1)
	switch {
	case err == nil:
		return nil, bodyTooLarge(limit, what)
	case errors.Is(err, io.EOF):
		return body, nil
	}
	return nil, err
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
