package wire

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"golang.org/x/net/netutil"
)

const maxConnections = 512

// Listen opens a socket with the given permissions. It replaces one that a dead
// process left behind, and nothing else.
func Listen(socket string, mode fs.FileMode) (net.Listener, error) {
	if info, err := os.Lstat(socket); err == nil && info.Mode().Type() == fs.ModeSocket {
		if conn, err := dial(context.Background(), socket); err == nil {
			conn.Close()
			return nil, fmt.Errorf("another program listens on %s", socket)
		}
		if err := os.Remove(socket); err != nil {
			return nil, err
		}
	}
	address, release := shorten(socket)
	defer release()
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: address})
	if err != nil {
		return nil, fmt.Errorf("open the socket %s: %w", socket, err)
	}
	listener.SetUnlinkOnClose(address == socket)
	if err := os.Chmod(socket, mode); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return listener, nil
}

// Serve answers calls until ctx ends, and then gives those in hand a moment to finish.
func Serve(ctx context.Context, listener net.Listener, mux *http.ServeMux) error {
	server := http.Server{
		Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 10 * time.Second, MaxHeaderBytes: 4 << 10,
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(netutil.LimitListener(listener, maxConnections)) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if server.Shutdown(grace) != nil {
		server.Close()
	}
	if err := <-failed; !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func dial(ctx context.Context, socket string) (net.Conn, error) {
	address, release := shorten(socket)
	defer release()
	conn, err := new(net.Dialer).DialContext(ctx, "unix", address)
	if cause, ok := errors.AsType[*net.OpError](err); ok {
		return nil, fmt.Errorf("%w on %s (%w)", ErrUnreachable, socket, cause.Err)
	}
	return conn, err
}

// shorten gets a deep path under the kernel's limit of about 100 bytes for a
// socket's address, by going through its open folder.
func shorten(socket string) (address string, release func()) {
	if len(socket) > 100 && runtime.GOOS == "linux" {
		if folder, err := os.Open(filepath.Dir(socket)); err == nil {
			return fmt.Sprintf("/proc/self/fd/%d/%s", folder.Fd(), filepath.Base(socket)), func() { folder.Close() }
		}
	}
	return socket, func() {}
}
