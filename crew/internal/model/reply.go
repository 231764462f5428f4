package model

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// usage counts tokens by their price. input leaves out the tokens that were read from the cache or written to it.
type usage struct{ input, output, cacheRead, cacheWrite int64 }

// meter gathers the token counts of one reply.
type meter struct {
	used     usage
	complete bool // whether the provider has given its final counts
}

// raise takes running totals, in which a count that is left out has not changed.
func (m *meter) raise(seen usage) {
	m.used = usage{max(m.used.input, seen.input), max(m.used.output, seen.output),
		max(m.used.cacheRead, seen.cacheRead), max(m.used.cacheWrite, seen.cacheWrite)}
}

// lenient lets a reply be counted although the model's text in it ends in half a character.
var lenient = jsontext.AllowInvalidUTF8(true)

// shortestSecret is the length below which a key is taken for a placeholder, such as local servers accept. Hiding
// such a word would damage the model's answers.
const shortestSecret = 8

// hide removes the key from text, as it is and as JSON may escape it.
func (a account) hide(text []byte) []byte {
	if len(a.key) < shortestSecret {
		return text
	}
	for _, form := range []string{a.key, strings.ReplaceAll(a.key, "/", `\/`)} {
		text = bytes.ReplaceAll(text, []byte(form), []byte("[key hidden]"))
	}
	return text
}

// relay copies the provider's reply to the agent, and shows count each event before the agent sees it.
func (a account) relay(w http.ResponseWriter, reply *http.Response, count func(event []byte)) {
	switch {
	case reply.StatusCode == http.StatusUnauthorized:
		// The provider's own message may quote a part of the key.
		refuse(w, a.provider, reply.StatusCode, fmt.Errorf("the provider refused the runner's key; "+
			"the crew's owner must correct %s and start the runner again", a.keyVariable))
	case reply.StatusCode/100 == 3 || reply.StatusCode < 200 || reply.Header.Get("Content-Encoding") != "":
		refuse(w, a.provider, http.StatusBadGateway, fmt.Errorf("the provider answered with a redirect or an unknown "+
			"encoding (status %d); the crew's owner must check the model's endpoint", reply.StatusCode))
	case strings.HasPrefix(reply.Header.Get("Content-Type"), "text/event-stream"):
		a.writeHeader(w, reply)
		a.relayStream(w, reply.Body, count)
	default:
		body, err := io.ReadAll(http.MaxBytesReader(nil, reply.Body, maxBody))
		if err != nil {
			refuse(w, a.provider, http.StatusBadGateway, a.failure(err))
			return
		}
		if jsontext.Value(body).Kind() == '[' {
			// Gemini streams a list of replies, unless it is asked for events.
			_ = elements(body, func(_ string, event jsontext.Value) error {
				count(event)
				return nil
			})
		} else {
			count(body)
		}
		a.writeHeader(w, reply)
		_, _ = w.Write(a.hide(body))
	}
}

func (a account) failure(err error) error {
	return fmt.Errorf("the call to the provider failed: %s", a.hide([]byte(err.Error())))
}

func (a account) writeHeader(w http.ResponseWriter, reply *http.Response) {
	for _, name := range []string{"Content-Type", "Retry-After", "Retry-After-Ms", "X-Should-Retry", "Request-Id",
		"X-Request-Id"} {
		if value := reply.Header.Get(name); value != "" {
			w.Header().Set(name, string(a.hide([]byte(value))))
		}
	}
	w.WriteHeader(reply.StatusCode)
}

// relayStream passes server-sent events on by whole lines, so that a key cannot slip through in two pieces.
func (a account) relayStream(w http.ResponseWriter, stream io.Reader, count func(event []byte)) {
	control := http.NewResponseController(w)
	_ = control.Flush()
	lines := bufio.NewScanner(stream)
	lines.Buffer(nil, maxBody)
	for lines.Scan() && lines.Err() == nil {
		if event, ok := bytes.CutPrefix(lines.Bytes(), []byte("data:")); ok {
			count(event)
		}
		if _, err := w.Write(append(a.hide(bytes.Clone(lines.Bytes())), '\n')); err != nil {
			return
		}
		if len(lines.Bytes()) == 0 {
			_ = control.Flush()
		}
	}
	if lines.Err() != nil {
		// The agent must see a broken connection, and not a stream that ended well.
		panic(http.ErrAbortHandler)
	}
}
