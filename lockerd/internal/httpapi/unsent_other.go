//go:build !linux

package httpapi

import "net"

// limitUnsent leaves the kernel's own limit on queued bytes in place.
func limitUnsent(net.Conn) {}
