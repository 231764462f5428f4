package main

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/padlock-kit/padlock/internal/durable"
	"github.com/padlock-kit/padlock/pad"
)

// output runs a program to its end, and requires that it succeeds.
func (b *bench) output(program string, settings []string, args ...string) ([]byte, error) {
	out, err := b.command(program, settings, args...).Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%s %s: %w: %s", program, args[0], err, failed.Stderr)
	}
	return bytes.TrimSpace(out), err
}

func (b *bench) runs(count int, program string, settings []string, args ...string) func() (result, error) {
	return func() (result, error) {
		return repeat(count, timed(func() error {
			_, err := b.output(program, settings, args...)
			return err
		}))
	}
}

func (b *bench) write(name string, data []byte) error {
	return os.WriteFile(filepath.Join(b.dir, name), data, 0o600)
}

const listTools = `{"jsonrpc":"2.0","id":1,"method":"initialize",` +
	`"params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}
{"jsonrpc":"2.0","id":2,"method":"tools/list"}
`

func (b *bench) timeToToolList() (took time.Duration, err error) {
	cmd := b.command("lockermcp", nil)
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	began := time.Now()
	if err := cmp.Or(inErr, outErr, cmd.Start()); err != nil {
		return 0, err
	}
	_, err = io.WriteString(in, listTools)
	for replies, line := bufio.NewReader(out), []byte{}; err == nil &&
		!bytes.Contains(line, []byte(`"name":"locker_deposit"`)); {
		line, err = replies.ReadBytes('\n')
	}
	return time.Since(began), errors.Join(err, in.Close(), cmd.Wait())
}

func (b *bench) commandRows() error {
	buildErr := b.build("./cmd/padlock", "./cmd/lockermcp", "./bench/empty")
	daemon, err := b.startDaemon()
	blocks, chain := chainOf((64<<20)/pad.MaxBlockBytes-1, pad.MaxBlockBytes)
	archive := pad.EncodeArchive(pad.Manifest{
		PadID: "bench", State: pad.Sealed, SealedAt: new(int64(1)), BlockCount: chain.Blocks, TotalBytes: chain.Bytes,
		HeadHash: chain.Head,
	}, blocks)
	if err := cmp.Or(buildErr, err, b.write("notes.txt", text(1024)), b.write("large.pad", archive),
		b.write("large.bin", archive[:60<<20])); err != nil {
		return err
	}
	b.table.add(row{
		name: "Daemon start-up, then idle", against: "itself", peakMB: daemon.peakMB(),
		work: result{1 / daemon.startUp.Seconds(), daemon.startUp, daemon.startUp},
		base: result{perSecond: 1 / daemon.startUp.Seconds()},
	})
	empty := b.runs(100, "empty", nil, "run")
	bareHash := func() (result, error) { return repeat(5, timed(func() error { sha256.Sum256(archive); return nil })) }
	return errors.Join(
		b.compare(row{name: "lockermcp to its tool list", against: "empty program", target: 0.1}, nil, empty,
			func() (result, error) { return repeat(50, b.timeToToolList) }),
		b.compare(row{name: "padlock send of 1 KiB", against: "empty program", target: 0.1}, nil, empty,
			b.runs(50, "padlock", []string{"LOCKER_URL=" + daemon.url}, "send", "--task", "t", "--from",
				"a", "--to", "b", "notes.txt")),
		b.compare(row{name: "padlock verify of 64 MiB", against: "bare SHA-256", target: 0.5}, nil, bareHash,
			b.runs(5, "padlock", nil, "verify", "large.pad", "--head", chain.Head.String())),
		b.compare(row{name: "padlock send and receive of 60 MiB", against: "synced copy and back", target: 1.0 / 8},
			daemon, b.copyAndBack("large.bin"), b.transfer(daemon, "large.bin")),
		b.compareFolder(daemon),
	)
}

func (b *bench) compareFolder(daemon *server) error {
	sh, err := exec.LookPath("sh")
	if err == nil {
		_, err = b.output(sh, nil, "-ec", manyFiles(100))
	}
	copies := func() (result, error) {
		defer os.RemoveAll(filepath.Join(b.dir, "there"))
		defer os.RemoveAll(filepath.Join(b.dir, "back"))
		return b.runs(1, sh, nil, "-ec", "cp -R files there; cp -R there back")()
	}
	return cmp.Or(err, b.compare(row{name: "padlock send and receive of 10,000 files", against: "copy and back"},
		daemon, copies, b.transfer(daemon, "files")))
}

// manyFiles is a line of shell that fills the folder "files" with so many folders of 100 small files.
func manyFiles(folders int) string {
	return fmt.Sprintf(
		`for d in $(seq %d); do mkdir -p files/$d; seq ${d}00000 ${d}19999 | split -l 200 - files/$d/; done`, folders)
}

// transfer times one send of a file, and its receipt into a new folder.
func (b *bench) transfer(daemon *server, file string, flags ...string) func() (result, error) {
	return func() (result, error) {
		out := "out" + pad.NewSecret()
		defer os.RemoveAll(filepath.Join(b.dir, out))
		return repeat(1, timed(func() error {
			link, err := b.output("padlock", []string{"LOCKER_URL=" + daemon.url, "PATH=" + os.Getenv("PATH")},
				append([]string{"send", "--task", "t", "--from", "a", "--to", "b", file}, flags...)...)
			if err == nil {
				_, err = b.output("padlock", nil, "receive", string(link), "--out="+out)
			}
			return err
		}))
	}
}

// copyAndBack times the least that a transfer could do: a synced copy of a file, and one of that copy.
func (b *bench) copyAndBack(file string) func() (result, error) {
	return func() (result, error) {
		source, there, back := filepath.Join(b.dir, file), filepath.Join(b.dir, "there"), filepath.Join(b.dir, "back")
		defer os.Remove(there)
		defer os.Remove(back)
		return repeat(1, timed(func() error { return cmp.Or(syncedCopy(source, there), syncedCopy(there, back)) }))
	}
}

func syncedCopy(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	return durable.Write(to, func(copied io.Writer) error {
		_, err := io.Copy(copied, source)
		return err
	})
}
