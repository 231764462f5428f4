//go:build unix

// Package testserver runs a scratch sshd, RabbitMQ or S3 server on loopback, for tests.
package testserver

import (
	"bytes"
	"net"
	"os/exec"
	"syscall"
	"testing"
	"time"
)

// serve runs a scratch server until the test ends, and returns once it listens on
// these loopback ports.
func serve(t testing.TB, server *exec.Cmd, ports ...string) {
	t.Helper()
	var log bytes.Buffer
	server.Stdout, server.Stderr, server.WaitDelay = &log, &log, time.Second
	server.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan struct{})
	go func() {
		_ = server.Wait() // an early exit is reported below, with the log
		close(exited)
	}()
	t.Cleanup(func() {
		_ = syscall.Kill(-server.Process.Pid, syscall.SIGKILL) // it may have exited already
		<-exited
	})
	for len(ports) > 0 {
		if conn, err := net.Dial("tcp", "127.0.0.1:"+ports[0]); err == nil {
			conn.Close()
			ports = ports[1:]
			continue
		}
		select {
		case <-exited:
			t.Fatalf("%s did not start:\n%s", server.Path, &log)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func freePort(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	return port
}
