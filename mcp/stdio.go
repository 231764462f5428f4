package mcp

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

	mcpgo "github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
)

const (
	maxMessageBytes  = 32 << 20
	maxCallsInFlight = 64
)

var errMessageTooLong = fmt.Errorf("the message exceeds %d MiB; put large content in a file and pass its path",
	maxMessageBytes>>20)

// stdio carries one message a line. It stands in for mcp-go's own loop, which
// reads lines of any length, lets pipelined appends overtake each other, and
// cuts a deposit short when its input ends.
type stdio struct {
	protocol *server.MCPServer
	ordered  map[string]bool // by tool name

	writing sync.Mutex
	out     io.Writer

	calls       sync.WaitGroup
	slots       chan struct{}
	lastOrdered chan struct{} // closed when the latest ordered call has ended
}

func (s *stdio) serve(ctx context.Context, in io.Reader) error {
	session := server.NewInProcessSession("stdio", nil)
	if err := s.protocol.RegisterSession(ctx, session); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(s.protocol.WithContext(ctx, session))
	defer cancel()
	defer s.calls.Wait()
	s.slots = make(chan struct{}, maxCallsInFlight)

	type received struct {
		line []byte
		err  error
	}
	lines := make(chan received)
	go func() { // a read cannot be interrupted, so nothing waits for this goroutine
		for reader := bufio.NewReaderSize(in, 64<<10); ctx.Err() == nil; {
			line, err := readLine(reader)
			select {
			case lines <- received{line, err}:
			case <-ctx.Done():
			}
		}
	}()
	for {
		select {
		case <-ctx.Done():
			return nil
		case next := <-lines:
			switch {
			case next.err == nil:
				s.dispatch(ctx, next.line)
			case errors.Is(next.err, errMessageTooLong):
				s.write(mcpgo.NewJSONRPCError(leadingID(next.line), mcpgo.INVALID_REQUEST, next.err.Error(), nil))
			case errors.Is(next.err, io.EOF):
				return nil
			default:
				return next.err
			}
		}
	}
}

// readLine skips the rest of a line that is too long, and returns its start.
func readLine(reader *bufio.Reader) ([]byte, error) {
	var line []byte
	for {
		piece, err := reader.ReadSlice('\n')
		if len(line) <= maxMessageBytes {
			line = append(line, piece...)
		}
		switch {
		case errors.Is(err, bufio.ErrBufferFull):
		case len(line) > maxMessageBytes:
			return line, errMessageTooLong
		case len(line) > 0:
			return line, nil
		default:
			return nil, err
		}
	}
}

// leadingID finds the id of a message that is cut short, if it precedes the cut.
func leadingID(start []byte) mcpgo.RequestId {
	var id mcpgo.RequestId
	decoder := json.NewDecoder(bytes.NewReader(start[:min(len(start), 1024)]))
	for name, err := decoder.Token(); err == nil; name, err = decoder.Token() {
		if name == "id" && decoder.Decode(&id) == nil {
			break
		}
	}
	return id
}

func (s *stdio) dispatch(ctx context.Context, line []byte) {
	if line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff"))); len(line) == 0 {
		return
	}
	var message struct {
		Method mcpgo.MCPMethod
		Params struct{ Name string }
	}
	_ = json.Unmarshal(line, &message) // mcp-go answers what is malformed
	answer := func() { s.write(s.protocol.HandleMessage(ctx, line)) }
	switch message.Method {
	case mcpgo.MethodToolsCall:
		s.startCall(s.ordered[message.Params.Name], answer)
	case "subscriptions/listen": // lasts until it is cancelled
		go answer()
	default:
		answer()
	}
}

func (s *stdio) startCall(ordered bool, answer func()) {
	var previous chan struct{}
	done := make(chan struct{})
	if ordered {
		previous, s.lastOrdered = s.lastOrdered, done
	}
	s.slots <- struct{}{}
	s.calls.Go(func() {
		defer func() { close(done); <-s.slots }()
		if previous != nil {
			<-previous
		}
		answer()
	})
}

// write drops a reply that the host no longer reads: its input then ends too.
func (s *stdio) write(message mcpgo.JSONRPCMessage) {
	if message == nil {
		return
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	_ = json.NewEncoder(s.out).Encode(message)
}
