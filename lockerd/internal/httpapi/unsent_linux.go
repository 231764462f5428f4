package httpapi

import (
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// limitUnsent stops the kernel from queueing megabytes for a reader that has stalled, which
// would count against a container's memory. It does not limit the bytes in flight.
func limitUnsent(conn net.Conn) {
	tcp, ok := conn.(syscall.Conn)
	if !ok {
		return
	}
	// A failure here only leaves the kernel's own limit in place.
	if socket, err := tcp.SyscallConn(); err == nil {
		_ = socket.Control(func(fd uintptr) {
			_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, 64<<10)
		})
	}
}
