package client

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/padlock-kit/padlock/internal/pause"
	"github.com/padlock-kit/padlock/pad"
)

// A daemon may refuse a deposit on seeing its opening lines. If bytes are still pouring in, the
// connection is then reset and the refusal can be lost. So after an upload has been cut, the
// next one pauses for a moment, once it has sent enough to get through any buffer on the way.
const (
	bytesBeforePause = 2 * pad.MaxBlockBytes
	uploadPause      = 400 * time.Millisecond // A busy daemon drops a peer that pauses for half a second.
)

var errUploadEnded = errors.New("the upload was ended")

// upload is one attempt's streamed body. The transport reads it in a goroutine of its own.
type upload struct {
	ctx    context.Context
	pauses bool

	mu         sync.Mutex
	source     io.Reader // nil once the upload has ended
	sent, size int64
	unreadable error
}

func (u *upload) Read(data []byte) (int, error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.pauses && u.sent >= bytesBeforePause {
		u.pauses = false
		u.mu.Unlock()
		pause.For(u.ctx, uploadPause)
		u.mu.Lock()
	}
	if u.source == nil {
		return 0, errUploadEnded
	}
	n, err := u.source.Read(data)
	u.sent += int64(n)
	if !errors.Is(err, io.EOF) {
		u.unreadable = err
	}
	return n, err
}

// end lets no more bytes out, so a daemon can never store an upload that was cut short.
// It also returns any failure to read the source.
func (u *upload) end() (cutShort bool, unreadable error) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.source = nil
	return u.sent < u.size, u.unreadable
}
