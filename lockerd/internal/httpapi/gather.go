package httpapi

import (
	"net"
	"net/http"
)

// net/http sends a reply that outgrows its 4 KiB buffer in two writes. For a typical slice of
// 5 KB, sending it in one saves a fifth of the CPU time of the whole request.
const (
	smallestGathered = 3 << 10
	largestGathered  = freeReply
)

// Gathering wraps a TCP listener so that a server from [NewServer] sends each medium-sized
// reply in one write.
func Gathering(listener net.Listener) net.Listener { return gatheringListener{listener} }

type gatheringListener struct{ net.Listener }

func (l gatheringListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if tcp, ok := conn.(*net.TCPConn); ok {
		return &gatheringConn{TCPConn: tcp}, nil
	}
	return conn, err
}

// gatheringConn is written only by the goroutine of its one HTTP/1 request.
type gatheringConn struct {
	*net.TCPConn
	held *[]byte // nil when writes go straight out
}

func (c *gatheringConn) Write(data []byte) (int, error) {
	if c.held == nil {
		return c.TCPConn.Write(data)
	}
	*c.held = append(*c.held, data...)
	return len(data), nil
}

// writeGathered is w.Write, for a reply on conn.
func writeGathered(w http.ResponseWriter, conn net.Conn, body []byte) (int, error) {
	gatherer, ok := conn.(*gatheringConn)
	if !ok || len(body) < smallestGathered || len(body) > largestGathered {
		return w.Write(body)
	}
	buffer := takeBuffer()
	defer returnBuffer(buffer)
	gatherer.held = buffer
	n, err := w.Write(body)
	_ = http.NewResponseController(w).Flush() // It writes only to the buffer.
	gatherer.held = nil
	if _, err := conn.Write(*buffer); err != nil {
		conn.Close() // net/http believes that the reply went out.
		return 0, err
	}
	return n, err
}
