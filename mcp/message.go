package mcp

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	mcpgo "github.com/mark3labs/mcp-go/mcp"
)

const (
	maxMessageBytes = 32 << 20
	// maxFrameBytes bounds what a message holds besides a call's arguments.
	maxFrameBytes = 1 << 20
)

var (
	errMessageTooLong = fmt.Errorf("the message exceeds %d MiB; put large content in a file and pass its path",
		maxMessageBytes>>20)
	errFrameTooLong = fmt.Errorf("the message is malformed, or holds over %d MiB besides a tool's arguments",
		maxFrameBytes>>20)
)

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

// cutArguments takes a call's arguments out of its message, and leaves {} in their place.
// mcp-go would decode them into maps that no tool reads, at up to ninety times their size.
func cutArguments(line []byte) (frame []byte, arguments json.RawMessage) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(line),
		jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	for decoder.InputOffset() < maxFrameBytes {
		token, err := decoder.ReadToken()
		if err != nil {
			break
		}
		if token.Kind() != '"' || decoder.StackDepth() != 2 || decoder.StackPointer() != "/params/arguments" {
			continue
		}
		value, err := decoder.ReadValue()
		if err != nil {
			break
		}
		end := int(decoder.InputOffset())
		start := end - len(value)
		return slices.Concat(line[:start], []byte("{}"), line[end:]), line[start:end]
	}
	return line, nil
}
