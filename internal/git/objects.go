package git

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
)

// The reasons for which [Objects.Read] refuses an object.
var (
	ErrNoObject    = errors.New("is missing")
	ErrLargeObject = errors.New("is too large")
)

// Objects reads any number of objects through one git process, which starts at the first read.
// It serves one goroutine at a time.
type Objects struct {
	command  func() *exec.Cmd
	cmd      *exec.Cmd
	requests io.WriteCloser
	replies  *bufio.Reader
}

// Objects returns a reader of the repository's objects. Close it afterwards.
func (r Repo) Objects(ctx context.Context) *Objects {
	return &Objects{command: func() *exec.Cmd { return r.Command(ctx, "cat-file", "--batch") }}
}

func (o *Objects) start() error {
	cmd := o.command()
	requests, inErr := cmd.StdinPipe()
	replies, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("start git: %w", err)
	}
	o.cmd, o.requests, o.replies = cmd, requests, bufio.NewReader(replies)
	return nil
}

// Close ends the process. A later read starts another.
func (o *Objects) Close() {
	if o.cmd != nil {
		o.requests.Close()
		_ = o.cmd.Process.Kill() // It may be blocked on a reply that nobody reads.
		_ = o.cmd.Wait()
		o.cmd = nil
	}
}

// Read returns the content of the object with this full id, which must be of this kind, such as "blob",
// and hold at most limit bytes.
func (o *Objects) Read(kind, id string, limit int) (content []byte, err error) {
	if o.cmd == nil {
		if err := o.start(); err != nil {
			return nil, err
		}
	}
	defer func() {
		if err != nil {
			o.Close() // Part of the reply may be unread.
		}
	}()
	var header string
	if _, err = fmt.Fprintln(o.requests, id); err == nil {
		header, err = o.replies.ReadString('\n')
	}
	if err != nil {
		return nil, fmt.Errorf("git cat-file: %w", err)
	}
	var size int
	if _, err := fmt.Sscanf(header, id+" "+kind+" %d\n", &size); err != nil {
		return nil, fmt.Errorf("the %s %.12s %w", kind, id, ErrNoObject)
	} else if size > limit {
		return nil, fmt.Errorf("the %s %.12s %w", kind, id, ErrLargeObject)
	}
	content = make([]byte, size+len("\n"))
	_, err = io.ReadFull(o.replies, content)
	return content[:size], err
}
