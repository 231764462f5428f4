package httpapi

import (
	"context"
	"net"
	"net/http"
)

// net/http sends a reply that outgrows its 4 KiB buffer in two writes, and on a
// typical slice the second costs a fifth of the whole request.
const (
	smallestGathered = 3 << 10
	largestGathered  = freeReply
)

// Gathering wraps a listener so that a server from [NewServer] sends each
// medium-sized reply in one write.
func Gathering(listener net.Listener) net.Listener { return gatheringListener{listener} }

type gatheringListener struct{ net.Listener }

func (l gatheringListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &gatheringConn{Conn: conn}, nil
}

// gatheringConn is written only by the goroutine of its one HTTP/1 request.
type gatheringConn struct {
	net.Conn
	held *[]byte // nil when writes go straight out
}

func (c *gatheringConn) Write(data []byte) (int, error) {
	if c.held == nil {
		return c.Conn.Write(data)
	}
	*c.held = append(*c.held, data...)
	return len(data), nil
}

type connKey struct{}

func rememberConn(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, conn)
}

// writeWhole sends the rest of a reply. A client that has left needs no answer.
func (x *exchange) writeWhole(body []byte) {
	var conn *gatheringConn
	if smallestGathered <= len(body) && len(body) <= largestGathered {
		conn, _ = x.r.Context().Value(connKey{}).(*gatheringConn)
	}
	if conn == nil {
		_, _ = x.w.Write(body)
		return
	}
	buffer := takeBuffer()
	defer returnBuffer(buffer)
	conn.held = buffer
	_, _ = x.w.Write(body)
	_ = http.NewResponseController(x.w).Flush()
	conn.held = nil
	if _, err := conn.Write(*buffer); err != nil {
		conn.Close() // net/http believes that the reply went out
	}
}
