package main

import (
	"cmp"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"

	"github.com/padlock-kit/padlock/pad"
)

// agentRows sets what one agent does through MCP against the same work through the command line, or over HTTP.
func (b *bench) agentRows() error {
	buildErr := b.build("./cmd/padlock", "./cmd/lockermcp")
	daemon, err := b.startDaemon()
	if err := cmp.Or(buildErr, err); err != nil {
		return err
	}
	settings := []string{"LOCKER_URL=" + daemon.url, "LOCKER_TOOLS=pads,tasks", "PADLOCK_FROM=planner"}
	padlock := func(args ...string) error {
		_, err := b.output("padlock", settings, args...)
		return err
	}
	if err := cmp.Or(padlock("join", "planner"), padlock("join", "worker")); err != nil {
		return err
	}
	planner, err := b.startHost("project", settings, "--as", "planner")
	if err != nil {
		return err
	}
	defer planner.Close()
	worker, err := b.startHost("project", settings, "--as", "worker")
	if err != nil {
		return err
	}
	defer worker.Close()

	message := string(text(1024))
	tasks := func(run func(id string) error) func() (result, error) {
		return func() (result, error) { return repeat(20, timed(func() error { return run(rand.Text()) })) }
	}
	err = b.compare(row{name: "A task of 1 KiB through MCP: send, take and finish", against: "padlock"}, nil,
		tasks(func(id string) error {
			return cmp.Or(padlock("send", "--as=planner", "--to=worker", "--task", id, "-m", message),
				padlock("take", "--as=worker"), padlock("reply", id, "--as=worker", "--done", "-m", message))
		}),
		tasks(func(id string) error {
			return cmp.Or(planner.call("task_send", arguments{"to": "worker", "task": id, "text": message}, id, nil),
				worker.call("task_take", nil, id, nil),
				worker.call("task_finish", arguments{"task": id, "text": message}, `"state":"done"`, nil))
		}))
	for _, file := range []struct {
		name       string
		size, runs int
	}{{"1 KiB", 1 << 10, 20}, {"60 MiB", 60 << 20, 1}} {
		err = errors.Join(err, b.write("project/sent.txt", text(file.size)),
			b.compare(row{name: "Send and receive of " + file.name + " through MCP", against: "padlock"}, nil,
				b.transfer(daemon, "project/sent.txt", "--link-only"), b.transferThrough(planner, worker, file.runs)))
	}
	return errors.Join(err, b.compare(row{name: "Append through MCP", against: "HTTP, 1 client"}, nil,
		b.load(daemon, 1, appends(1024)), appendsThrough(planner)))
}

func (b *bench) transferThrough(sender, receiver host, runs int) func() (result, error) {
	return func() (result, error) {
		defer os.RemoveAll(filepath.Join(b.dir, "project", "out"))
		return repeat(runs, timed(func() error {
			var sent struct{ Link string }
			given := arguments{"paths": []string{"sent.txt"}, "task_id": "t", "to_agent": "worker"}
			if err := sender.call("locker_send", given, "link", &sent); err != nil {
				return err
			}
			return receiver.call("locker_receive", arguments{"link": sent.Link, "save_to": "out/" + rand.Text()},
				"trusted_head_match", nil)
		}))
	}
}

func appendsThrough(writer host) func() (result, error) {
	return func() (result, error) {
		const appends = 200
		var created pad.Created
		add := func(payload []byte) error {
			return writer.call("locker_append",
				arguments{"pad_id": created.PadID, "write_key": created.WriteKey, "payload": string(payload)},
				"curr_hash", nil)
		}
		if err := cmp.Or(writer.call("locker_create", arguments{"max_blocks": appends + 1}, "pad_id", &created),
			add(envelope)); err != nil {
			return result{}, err
		}
		payload := text(1024)
		return repeat(appends, timed(func() error { return add(payload) }))
	}
}
