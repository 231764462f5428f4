package mcp

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"sync"

	mcpgo "github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"
)

// stdio carries one message a line. It stands in for mcp-go's own loop, which
// reads lines of any length, lets pipelined appends overtake each other, and
// cuts a deposit short when its input ends.
type stdio struct {
	protocol *server.MCPServer
	ordered  map[string]bool // by tool name

	writing sync.Mutex
	out     io.Writer

	calls *callQueue
}

func (s *stdio) serve(ctx context.Context, in io.Reader) error {
	session := server.NewInProcessSession("stdio", nil)
	if err := s.protocol.RegisterSession(ctx, session); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(s.protocol.WithContext(ctx, session))
	defer cancel()
	defer s.calls.unfinished.Wait()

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

func (s *stdio) dispatch(ctx context.Context, line []byte) {
	line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\ufeff")))
	if len(line) == 0 {
		return
	}
	frame, arguments := cutArguments(line)
	if len(frame) > maxFrameBytes {
		s.write(mcpgo.NewJSONRPCError(leadingID(line), mcpgo.INVALID_REQUEST, errFrameTooLong.Error(), nil))
		return
	}
	var message struct {
		ID     mcpgo.RequestId
		Method mcpgo.MCPMethod
		Params struct {
			Name      string
			RequestID mcpgo.RequestId
		}
	}
	_ = json.Unmarshal(frame, &message) // mcp-go answers what is malformed.
	answer := func(ctx context.Context) {
		reply := s.protocol.HandleMessage(context.WithValue(ctx, argumentsKey{}, arguments), frame)
		if !errors.Is(context.Cause(ctx), errCancelled) {
			s.write(reply)
		}
	}
	switch message.Method {
	case mcpgo.MethodToolsCall:
		s.calls.start(ctx, message.ID.String(), len(line), s.ordered[message.Params.Name], answer)
	case mcpgo.MethodNotificationCancelled:
		s.calls.cancel(message.Params.RequestID.String())
		answer(ctx)
	case "subscriptions/listen": // This lasts until it is cancelled.
		go answer(ctx)
	default:
		answer(ctx)
	}
}

// argumentsKey finds, in a call's context, the arguments that [cutArguments] kept from mcp-go.
type argumentsKey struct{}

// withArguments gives a handler those arguments back.
func withArguments(handler server.ToolHandlerFunc) server.ToolHandlerFunc {
	return func(ctx context.Context, request mcpgo.CallToolRequest) (*mcpgo.CallToolResult, error) {
		request.Params.RawArguments, _ = ctx.Value(argumentsKey{}).(json.RawMessage)
		return handler(ctx, request)
	}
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
