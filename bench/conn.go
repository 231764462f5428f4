package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http/httputil"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/padlock-kit/padlock/pad"
)

// conn is a keep-alive HTTP/1.1 client. The generator shares its cores with the
// server, and net/http's client would cost more than the server does.
type conn struct {
	socket  net.Conn
	replies *bufio.Reader
	host    string
	// request and reply are reused, so a reply is valid until the next call.
	request, reply []byte
}

type statusError struct {
	status int
	text   string
}

func (e *statusError) Error() string { return e.text }

func dial(url string, deadline time.Time) (*conn, error) {
	host, plain := strings.CutPrefix(strings.TrimRight(url, "/"), "http://")
	if !plain {
		return nil, fmt.Errorf("%q must look like http://host:port", url)
	}
	socket, err := net.DialTimeout("tcp", host, 5*time.Second)
	if err != nil {
		return nil, err
	}
	return &conn{socket: socket, replies: bufio.NewReaderSize(socket, 16<<10), host: host}, socket.SetDeadline(deadline)
}

// do sends "METHOD path" with header lines that each end in CRLF, and requires the status.
func (c *conn) do(status int, line, headers string, body []byte) ([]byte, error) {
	c.request = append(append(c.request[:0], line...), " HTTP/1.1\r\nHost: "...)
	c.request = append(append(append(c.request, c.host...), "\r\n"...), headers...)
	if body != nil {
		c.request = append(strconv.AppendInt(append(c.request, "Content-Length: "...), int64(len(body)), 10), "\r\n"...)
	}
	c.request = append(append(c.request, "\r\n"...), body...)
	if _, err := c.socket.Write(c.request); err != nil {
		return nil, err
	}
	got, err := c.readReply()
	if err == nil && got != status {
		err = &statusError{got, fmt.Sprintf("%s: want %d, got %d %.200q", line, status, got, c.reply)}
	}
	return c.reply, err
}

func (c *conn) readReply() (status int, err error) {
	line, err := c.replies.ReadSlice('\n')
	if err != nil || len(line) < len("HTTP/1.1 200") {
		return 0, errors.Join(errors.New("no status line"), err)
	}
	status, _ = strconv.Atoi(string(line[9:12]))
	length, err := c.readHeaders()
	if err != nil {
		return status, err
	}
	if length >= 0 {
		c.reply = slices.Grow(c.reply[:0], length)[:length]
		_, err = io.ReadFull(c.replies, c.reply)
		return status, err
	}
	body := bytes.NewBuffer(c.reply[:0])
	if _, err = body.ReadFrom(httputil.NewChunkedReader(c.replies)); err == nil {
		_, err = c.readHeaders() // the trailers
	}
	c.reply = body.Bytes()
	return status, err
}

// readHeaders returns the Content-Length, or -1.
func (c *conn) readHeaders() (length int, err error) {
	for length = -1; err == nil; {
		var line []byte
		if line, err = c.replies.ReadSlice('\n'); len(line) <= 2 {
			break
		}
		if name, value, _ := bytes.Cut(line, []byte(":")); bytes.EqualFold(name, []byte("Content-Length")) {
			length, err = strconv.Atoi(string(bytes.TrimSpace(value)))
		}
	}
	return length, err
}

func bearer(secret string) string { return "Authorization: Bearer " + secret + "\r\n" }

// keyed adds the idempotency key that the real client sends.
func keyed(headers string) string {
	return headers + "Idempotency-Key: " + pad.NewIdempotencyKey() + "\r\n"
}

// createHeaders lets the benchmark aim at a daemon that needs a token.
func createHeaders() string {
	if token := os.Getenv("LOCKER_CREATE_TOKEN"); token != "" {
		return bearer(token)
	}
	return ""
}
