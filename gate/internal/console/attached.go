package console

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"

	"github.com/gofrs/flock"

	"github.com/padlock-kit/padlock/gate/internal/folder"
	"github.com/padlock-kit/padlock/gate/internal/profile"
)

// An attached console is the child of a hub, and prints one of these lines when it
// starts. It stops when its input ends, which happens even if the hub is killed.
const saidReady, saidNotNeeded = "ready\n", "not needed\n"

// Attach starts child, which calls [ServeAttached], and returns once a console
// is serving. Wait returns nil when ctx has ended and the child has stopped, or
// an error if the child fails.
func Attach(ctx context.Context, child *exec.Cmd) (wait func() error, err error) {
	var complaints strings.Builder
	child.Stderr = &complaints
	input, inputErr := child.StdinPipe()
	output, outputErr := child.StdoutPipe()
	if err := errors.Join(inputErr, outputErr); err != nil {
		return nil, err
	}
	if err := child.Start(); err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { input.Close() })
	said, _ := bufio.NewReader(output).ReadString('\n')
	wait = func() error {
		if err := child.Wait(); err != nil {
			return fmt.Errorf("the console stopped (%w): %s",
				err, strings.TrimSpace(strings.TrimPrefix(complaints.String(), "padlock: ")))
		}
		if said == saidNotNeeded {
			<-ctx.Done()
		}
		return nil
	}
	if said == "" {
		err = wait()
		return func() error { return nil }, err
	}
	return wait, nil
}

// ServeAttached runs a console until input ends, unless one was started apart.
func ServeAttached(ctx context.Context, store profile.Store, socket string, input io.Reader, output io.Writer) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		_, _ = io.Copy(io.Discard, input)
		stop()
	}()
	// The console of a hub that has just died may still be stopping. Wait for it, or
	// it would be taken for a console that a person started apart.
	turn := flock.New(store.Dir.Path(folder.Console, "attached.lock"))
	if _, err := turn.TryLockContext(ctx, hubRetry/10); err != nil {
		return err
	}
	defer turn.Close()
	c, err := Open(store, socket)
	if errors.Is(err, folder.ErrRunning) {
		_, err = io.WriteString(output, saidNotNeeded)
		return err
	} else if err != nil {
		return err
	}
	if _, err := io.WriteString(output, saidReady); err != nil {
		stop()
	}
	return c.Serve(ctx)
}
