package handoff_test

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/padlock-kit/padlock/client"
	"github.com/padlock-kit/padlock/handoff"
	"github.com/padlock-kit/padlock/lockerd"
)

// scratch gives an example a folder, and a client of a daemon of its own. A program would call client.FromEnv.
func scratch() (dir string, c *client.Client, stop func()) {
	dir, err := os.MkdirTemp("", "padlock")
	check(err)
	config := lockerd.DefaultConfig()
	config.Port, config.DBPath = 0, filepath.Join(dir, "locker.db")
	running, err := lockerd.Start(context.Background(), config)
	check(err)
	c, err = client.New(client.Config{URL: running.URL})
	check(err)
	return dir, c, func() { running.Close(); os.RemoveAll(dir) }
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// A planner sends a file, encrypted, and a worker who has only the link saves it.
func Example() {
	dir, c, stop := scratch()
	defer stop()
	ctx, plan := context.Background(), filepath.Join(dir, "plan.md")
	check(os.WriteFile(plan, []byte("Fix the session cookie.\n"), 0o600))

	var files handoff.Collector
	defer files.Close()
	check(files.AddPath(ctx, plan))
	draft, err := handoff.Brief{TaskID: "fix-login", From: "planner", To: "worker"}.Draft(files.Items)
	check(err)
	sender := handoff.Sender{Client: c, Protection: handoff.Protection{Encrypt: true}}
	sent, err := sender.Send(ctx, draft, handoff.SendOptions{Life: 7 * 24 * time.Hour})
	check(err)

	received, err := handoff.Receive(ctx, c, sent.Link, handoff.Policy{As: "worker"}, nil)
	check(err)
	defer received.Close()
	root, err := os.OpenRoot(dir)
	check(err)
	defer root.Close()
	saved, err := handoff.Save(ctx, root, "task", received.Items, handoff.SaveOptions{})
	check(err)
	fmt.Println(received.Envelope.TaskID, saved[0].Status, saved[0].Path)
	// Output: fix-login created task/plan.md
}

// An item of any size is sent from an open file or another [io.ReaderAt], and read back as a stream.
func ExampleItem_WithSource() {
	_, c, stop := scratch()
	defer stop()
	ctx, log := context.Background(), strings.NewReader("every test passed\n")

	item := handoff.Item{Path: "test.log"}.WithSource(log, log.Size())
	draft, err := handoff.Brief{TaskID: "fix-login", From: "worker", To: "planner"}.Draft([]handoff.Item{item})
	check(err)
	sent, err := handoff.Sender{Client: c}.Send(ctx, draft, handoff.SendOptions{})
	check(err)

	received, err := handoff.Receive(ctx, c, sent.Link, handoff.Policy{}, nil)
	check(err)
	defer received.Close()
	_, err = io.Copy(os.Stdout, received.Items[0].Open())
	check(err)
	// Output: every test passed
}
