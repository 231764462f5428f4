// Package testdaemon runs the real lockerd for a test.
package testdaemon

import (
	"bytes"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/padlock-kit/padlock/internal/test/testbin"
)

// Daemon is a lockerd process, killed when the test ends.
type Daemon struct {
	URL    string
	DBPath string

	t      testing.TB
	env    []string
	cmd    *exec.Cmd
	exited chan struct{}
	log    logBuffer
}

// Start runs a daemon on a free port with a new store. Each setting is "NAME=value".
func Start(t testing.TB, settings ...string) *Daemon {
	t.Helper()
	d := &Daemon{t: t, DBPath: filepath.Join(t.TempDir(), "locker.db")}
	d.env = []string{"LOCKER_PORT=0", "LOCKER_DB_PATH=" + d.DBPath}
	t.Cleanup(d.Kill)
	d.Restart(settings...)
	return d
}

// Restart stops the daemon if it runs, and starts it on the same port and store.
// The settings add to the earlier ones.
func (d *Daemon) Restart(settings ...string) {
	d.t.Helper()
	d.Stop()
	d.env = append(d.env, settings...)
	for _, setting := range settings {
		if path, found := strings.CutPrefix(setting, "LOCKER_DB_PATH="); found {
			d.DBPath = path
		}
	}
	listening := d.log.expectURL()
	cmd, exited := d.Command(), make(chan struct{})
	cmd.Stderr = &d.log
	if err := cmd.Start(); err != nil {
		d.t.Fatal(err)
	}
	d.cmd, d.exited = cmd, exited
	go func() {
		_ = cmd.Wait() // Stop looks at the exit code
		close(exited)
	}()
	select {
	case address := <-listening:
		if d.URL == "" {
			d.URL = address
			parsed, _ := url.Parse(address)
			d.env = append(d.env, "LOCKER_PORT="+parsed.Port())
		}
	case <-exited:
		d.t.Fatalf("lockerd did not start:\n%s", d.Log())
	case <-time.After(time.Minute):
		d.t.Fatalf("lockerd did not listen within a minute:\n%s", d.Log())
	}
}

// Command prepares lockerd with the daemon's settings, and none from the caller's environment.
func (d *Daemon) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(testbin.Path(d.t, "lockerd"), args...)
	cmd.Env = slices.Clone(d.env)
	return cmd
}

// Kill ends the process with SIGKILL, and waits.
func (d *Daemon) Kill() { d.signal(os.Kill) }

// Stop ends the process gracefully, and waits.
func (d *Daemon) Stop() {
	d.t.Helper()
	if cmd := d.cmd; cmd != nil {
		if d.signal(syscall.SIGTERM); !cmd.ProcessState.Success() {
			d.t.Errorf("lockerd stopped with %s:\n%s", cmd.ProcessState, d.Log())
		}
	}
}

func (d *Daemon) signal(signal os.Signal) {
	if d.cmd != nil {
		_ = d.cmd.Process.Signal(signal) // it may have exited already
		<-d.exited
		d.cmd = nil
	}
}

// Log returns all that the daemon has logged, across restarts.
func (d *Daemon) Log() string {
	d.log.mu.Lock()
	defer d.log.mu.Unlock()
	return d.log.text.String()
}

var listeningLine = regexp.MustCompile(`"msg":"listening","url":"([^"]+)"`)

type logBuffer struct {
	mu        sync.Mutex
	text      bytes.Buffer
	since     int
	listening chan string
}

func (l *logBuffer) expectURL() <-chan string {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.since, l.listening = l.text.Len(), make(chan string, 1)
	return l.listening
}

func (l *logBuffer) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.text.Write(data)
	if l.listening != nil {
		if match := listeningLine.FindSubmatch(l.text.Bytes()[l.since:]); match != nil {
			l.listening <- string(match[1])
			l.listening = nil
		}
	}
	return len(data), nil
}
