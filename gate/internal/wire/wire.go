// Package wire carries the gate's calls: JSON over HTTP on a Unix socket.
package wire

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"strings"
)

const maxReply = 64 << 20

// ErrUnreachable means that nothing listens on the socket, so the call had no effect.
var ErrUnreachable = errors.New("nothing answers")

// Refusal is an error that the other side returned.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Route is one call, with the types of its two messages.
type Route[In, Out any] struct {
	Path    string
	MaxSize int64 // of the request
}

// Call makes the call on a connection of its own. It never retries.
func (r Route[In, Out]) Call(ctx context.Context, socket string, in In) (out Out, err error) {
	var body bytes.Buffer
	encoder := json.NewEncoder(&body)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(in); err != nil {
		return out, err
	}
	if int64(body.Len()) > r.MaxSize {
		return out, Refusal(fmt.Sprintf("the request is over the limit of %d KiB; send less at a time", r.MaxSize>>10))
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://gate"+r.Path, &body)
	if err != nil {
		return out, err
	}
	transport := http.Transport{
		DisableKeepAlives: true,
		DialContext:       func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx, socket) },
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return out, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		message, _ := io.ReadAll(io.LimitReader(response.Body, 4<<10))
		return out, Refusal(strings.TrimSpace(string(message)))
	}
	return out, json.NewDecoder(io.LimitReader(response.Body, maxReply)).Decode(&out)
}

// Handle serves the route. The context ends when the caller goes away.
func (r Route[In, Out]) Handle(mux *http.ServeMux, handle func(context.Context, In) (Out, error)) {
	mux.HandleFunc("POST "+r.Path, func(w http.ResponseWriter, request *http.Request) {
		var in In
		var out Out
		// The server watches for a lost caller only once the body is read to its end.
		body, err := io.ReadAll(http.MaxBytesReader(w, request.Body, r.MaxSize))
		if err == nil {
			decoder := json.NewDecoder(bytes.NewReader(body))
			decoder.DisallowUnknownFields()
			err = decoder.Decode(&in)
		}
		if err == nil {
			out, err = handle(context.WithValue(request.Context(), writerKey{}, w), in)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		encoder := json.NewEncoder(w)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(out) // only a lost caller makes it fail
	})
}

type writerKey struct{}

// Hold tells the caller that its call was taken and that the answer will be a while.
func Hold(ctx context.Context) {
	if w, ok := ctx.Value(writerKey{}).(http.ResponseWriter); ok {
		w.WriteHeader(http.StatusProcessing)
	}
}

// OnHold returns a context whose call runs held when the handler calls [Hold].
func OnHold(ctx context.Context, held func()) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		Got1xxResponse: func(int, textproto.MIMEHeader) error {
			held()
			return nil
		},
	})
}
