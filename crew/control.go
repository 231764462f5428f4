package crew

import (
	"bytes"
	"cmp"
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/padlock-kit/padlock/internal/durable"
	"github.com/padlock-kit/padlock/pad"
)

// A runner serves its owner on loopback, behind a secret that only its private folder holds.
const controlFile = "runner.json"

type controlAddress struct {
	Address string `json:"address"`
	Secret  string `json:"secret"`
}

// spendRefresh is how often a watcher is told of a board that has changed only in its spend.
const spendRefresh = time.Second

func (r *runner) serveControl() (stop func(), err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	at := controlAddress{Address: listener.Addr().String(), Secret: pad.NewSecret()}
	text, _ := json.Marshal(at) // Two strings always encode.
	if err := durable.WriteFile(filepath.Join(r.dir, controlFile), text); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	server := &http.Server{ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(
		func(w http.ResponseWriter, request *http.Request) {
			if subtle.ConstantTimeCompare([]byte(request.Header.Get("Authorization")),
				[]byte("Bearer "+at.Secret)) != 1 {
				http.Error(w, ErrNotRunning.Error(), http.StatusUnauthorized)
			} else if err := r.control(flushing{w}, request); err != nil {
				http.Error(w, err.Error(), http.StatusConflict)
			}
		})}
	go server.Serve(listener) //nolint:errcheck // It ends when it is closed.
	return func() {
		_ = os.Remove(filepath.Join(r.dir, controlFile)) // A leftover leads to no runner, which Dial reports.
		server.Close()
	}, nil
}

// flushing passes each write on at once.
type flushing struct{ http.ResponseWriter }

func (f flushing) Write(data []byte) (int, error) {
	n, err := f.ResponseWriter.Write(data)
	return n, errors.Join(err, http.NewResponseController(f.ResponseWriter).Flush())
}

func (r *runner) control(out io.Writer, request *http.Request) error {
	ctx, query := request.Context(), request.URL.Query()
	switch request.URL.Path {
	case "/board":
		return r.board.watch(ctx, out)
	case "/answer":
		return r.board.answer(query.Get("id"), query.Get("yes") == "true")
	}
	a, err := r.board.agent(query.Get("id"))
	if err != nil {
		return err
	}
	box := a.running.Load()
	switch path := request.URL.Path; {
	case path == "/terminal":
		return a.screen.follow(ctx, out)
	case path == "/stop" && a.ctx.Err() == nil:
		a.stop(errStopped)
		return nil
	case path == "/type" && box != nil:
		return box.Type(ctx, request.Body)
	case path == "/resize" && box != nil:
		columns, _ := strconv.Atoi(query.Get("columns")) // Control writes numbers.
		rows, _ := strconv.Atoi(query.Get("rows"))
		return box.Resize(ctx, columns, rows)
	}
	return fmt.Errorf("the agent of the task %.80q is not running", a.taken.ID())
}

// watch writes a line of JSON at once, and another whenever the board differs.
func (b *board) watch(ctx context.Context, out io.Writer) error {
	for last := []byte(nil); ctx.Err() == nil; {
		now, changed := b.snapshot()
		line, err := json.Marshal(now)
		if err == nil && !bytes.Equal(line, last) {
			_, err = out.Write(append(line, '\n'))
		}
		if err != nil {
			return err
		}
		last = line
		select {
		case <-changed:
		case <-time.After(spendRefresh):
		case <-ctx.Done():
		}
	}
	return nil
}

// ErrNotRunning means that the crew has no runner at the moment.
var ErrNotRunning = errors.New("the crew is not running")

// Control acts on a runner. It is safe for concurrent use.
type Control struct{ at controlAddress }

// Dial finds the runner of the crew in dir. A runner that has died is found out on the first call.
func Dial(dir string) (*Control, error) {
	text, err := os.ReadFile(filepath.Join(dir, controlFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNotRunning
	} else if err != nil {
		return nil, err
	}
	control := new(Control)
	return control, json.Unmarshal(text, &control.at)
}

func (c *Control) open(ctx context.Context, path string, query url.Values, body []byte) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+c.at.Address+path+"?"+query.Encode(),
		bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.at.Secret)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), ErrNotRunning)
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusConflict {
		return nil, ErrNotRunning // Another program has the port of a runner that died.
	}
	reason, err := io.ReadAll(response.Body)
	return nil, errors.Join(errors.New(strings.TrimSpace(string(reason))), err)
}

func (c *Control) do(ctx context.Context, path string, query url.Values, body []byte) error {
	answer, err := c.open(ctx, path, query, body)
	if err != nil {
		return err
	}
	return answer.Close()
}

// Watch calls see with the board at once, and then on every change. It returns nil when
// ctx ends, and [ErrNotRunning] when the runner does.
func (c *Control) Watch(ctx context.Context, see func(Board)) error {
	lines, err := c.open(ctx, "/board", nil, nil)
	if err != nil {
		return err
	}
	defer lines.Close()
	for decoder := json.NewDecoder(lines); ctx.Err() == nil; {
		var now Board
		if err := decoder.Decode(&now); err == nil {
			see(now)
		} else if ctx.Err() == nil {
			return ErrNotRunning
		}
	}
	return nil
}

// Board returns the board as it is.
func (c *Control) Board(ctx context.Context) (now Board, err error) {
	once, cancel := context.WithCancel(ctx)
	defer cancel()
	err = c.Watch(once, func(seen Board) {
		now = seen
		cancel()
	})
	return now, cmp.Or(err, ctx.Err())
}

// Terminal returns an agent's recent output, and then what it writes until it ends. The bytes are the
// agent's own, so they must go through a terminal emulator, and never straight to a person's terminal.
func (c *Control) Terminal(ctx context.Context, agentID string) (io.ReadCloser, error) {
	return c.open(ctx, "/terminal", url.Values{"id": {agentID}}, nil)
}

// Type sends keys to an agent's terminal.
func (c *Control) Type(ctx context.Context, agentID string, keys []byte) error {
	return c.do(ctx, "/type", url.Values{"id": {agentID}}, keys)
}

// Resize sets the size of an agent's terminal.
func (c *Control) Resize(ctx context.Context, agentID string, columns, rows int) error {
	size := url.Values{"id": {agentID}, "columns": {strconv.Itoa(columns)}, "rows": {strconv.Itoa(rows)}}
	return c.do(ctx, "/resize", size, nil)
}

// Stop ends an agent. Its task fails, with whatever it has committed or changed so far.
func (c *Control) Stop(ctx context.Context, agentID string) error {
	return c.do(ctx, "/stop", url.Values{"id": {agentID}}, nil)
}

// Answer gives a person's yes or no to a request.
func (c *Control) Answer(ctx context.Context, requestID string, yes bool) error {
	return c.do(ctx, "/answer", url.Values{"id": {requestID}, "yes": {strconv.FormatBool(yes)}}, nil)
}
