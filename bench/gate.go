package main

import (
	"bufio"
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/padlock-kit/padlock/gate"
)

const needle = "connection reset by upstream"

// gateRows sets an agent's reads of a log, through MCP and a real gate, against grep on the same file.
func (b *bench) gateRows() error {
	grep, grepErr := exec.LookPath("grep")
	logs := filepath.Join(b.dir, "logs")
	if err := cmp.Or(grepErr, b.build("./cmd/padlock", "./cmd/lockermcp"), os.Mkdir(logs, 0o755)); err != nil {
		return err
	}
	agent, closeGate, err := b.startGate(logs)
	if err != nil {
		return err
	}
	defer closeGate()
	for _, megabytes := range []int{2, 200} {
		name := fmt.Sprint(megabytes, ".log")
		lines, err := writeLog(filepath.Join(logs, name), megabytes*1e6)
		compare := func(work string, target float64, runs int, tool string, given arguments) error {
			given["profile"], given["path"] = "logs", name
			if megabytes < 200 {
				target = 0
			}
			return b.compare(row{name: fmt.Sprintf("%s, %d MB log", work, megabytes), against: "grep", target: target},
				nil, b.runs(5, grep, nil, "-n", needle, filepath.Join(logs, name)), func() (result, error) {
					return repeat(runs, timed(func() error { return agent.call(tool, given, needle, nil) }))
				})
		}
		if err := errors.Join(err,
			compare("Search through the gate", 1.0/20, 5, "file_search", arguments{"pattern": needle}),
			compare("Read of the last line", 1.0/20, 5, "file_read", arguments{"line": lines}),
			// Any line might hold this pseudonym once it is masked.
			compare("Search that masks every line", 0, 1, "file_search", arguments{"pattern": needle + "|⟦ip:a{12}⟧"}),
		); err != nil {
			return err
		}
	}
	return nil
}

// startGate runs a headless gate on a folder of logs, and returns an agent whose first request it has approved.
func (b *bench) startGate(logs string) (agent host, closeGate func(), err error) {
	// A socket's path must be short, which the section's folder may not be.
	dir, err := os.MkdirTemp("", "gate")
	if err != nil {
		return agent, nil, err
	}
	settings := []string{"PADLOCK_GATE_DIR=" + dir, gate.TokenVariable + "=" + rand.Text()}
	padlock := func(args ...string) error {
		_, err := b.output("padlock", settings, append([]string{"gate"}, args...)...)
		return err
	}
	hub := &server{process: b.command("padlock", settings, "gate", "run", "--headless")}
	if err := cmp.Or(padlock("init"), padlock("add", "log", "logs", "--root", logs), hub.process.Start()); err != nil {
		return agent, nil, errors.Join(err, os.RemoveAll(dir))
	}
	agent, err = b.startHost("project", settings[:1], "--tools=gate")
	closeGate = func() {
		if agent.ClientSession != nil {
			agent.Close()
		}
		hub.stop()
		_ = os.RemoveAll(dir) // It is in the temporary folder.
	}
	if err == nil {
		err = approveFirst(agent, padlock)
	}
	if err != nil {
		closeGate()
	}
	return agent, closeGate, err
}

// approveFirst tries for a while, since the hub and its console are still starting.
func approveFirst(agent host, padlock func(...string) error) (err error) {
	var first struct{ Ticket string }
	for began := time.Now(); time.Since(began) < 10*time.Second; time.Sleep(50 * time.Millisecond) {
		if first.Ticket == "" {
			err = agent.call("file_list", arguments{"profile": "logs", "wait_seconds": 0}, "pending", &first)
		} else if err = padlock("approve", first.Ticket); err == nil {
			return agent.call("gate_result", arguments{"ticket": first.Ticket}, "", nil)
		}
	}
	return err
}

// writeLog writes a mail server's log, of which two lines in three hold personal data, and the last one the needle.
func writeLog(name string, size int) (lines int, _ error) {
	file, err := os.Create(name)
	if err != nil {
		return 0, err
	}
	out := bufio.NewWriter(file)
	formats := []string{
		"smtpd[%[1]d]: connect from mail-%[2]d.example.net[203.0.113.%[2]d]",
		"qmgr[%[2]d]: %[1]X: removed after %[2]d.41 s, status=sent, dsn=2.0.0",
		"smtp[%[1]d]: %[1]X: to=<customer%[1]d@example.com>, relay=mx.example.com, delay=0.%[2]d",
	}
	for written := 0; written < size; lines++ {
		n, _ := fmt.Fprintf(out, "Jan  2 10:02:01 relay postfix/"+formats[lines%3]+"\n", lines, lines%251)
		written += n
	}
	fmt.Fprintln(out, "Jan  2 10:02:02 relay postfix/smtp[1]: "+needle)
	return lines + 1, errors.Join(out.Flush(), file.Close())
}
