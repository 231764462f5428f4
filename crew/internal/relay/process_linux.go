package relay

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/creack/pty"
)

const (
	// stopGrace is how long a command has to end once it is told to.
	stopGrace = 3 * time.Second
	// cannotStart is the exit code of a command that does not exist, as shells report it.
	cannotStart  = 127
	everyProcess = -1
)

// running is the one command of a container.
type running struct {
	terminal atomic.Pointer[os.File]
	ended    atomic.Bool
}

// run streams a command's output, and gives its exit code in a trailer. No process outlives the command.
func (p *running) run(w http.ResponseWriter, r *http.Request) error {
	var process Process
	if err := json.NewDecoder(r.Body).Decode(&process); err != nil {
		return err
	}
	input, err := inputFile(process.Input)
	if err != nil {
		return err
	}
	defer input.Close()
	cmd := exec.Command(process.Args[0], process.Args[1:]...)
	cmd.Dir, cmd.Stdin = Checkout, input
	cmd.Env = append(append(cmd.Environ(), "PATH="+BinDir+":"+os.Getenv("PATH")), process.Env...)
	output, commandsEnd, err := p.openOutput(cmd, process.Terminal)
	if err != nil {
		return err
	}
	defer output.Close()
	w.Header().Set("Trailer", headerExitCode)
	err = cmd.Start()
	commandsEnd.Close()
	if err != nil {
		fmt.Fprintln(w, "padlock:", err)
		w.Header().Set(headerExitCode, strconv.Itoa(cannotStart))
		return nil
	}
	exited := make(chan int, 1)
	go func() { exited <- p.reap(cmd.Process.Pid) }()
	flusher := http.NewResponseController(w)
	for buffer := make([]byte, 32<<10); err == nil; {
		_ = flusher.Flush() // If the runner has gone, this process is about to end.
		var n int
		n, err = output.Read(buffer)
		_, _ = w.Write(buffer[:n])
	}
	w.Header().Set(headerExitCode, strconv.Itoa(<-exited))
	return nil
}

func inputFile(content []byte) (*os.File, error) {
	const name = Home + "/input"
	if err := os.WriteFile(name, content, 0o600); err != nil {
		return nil, err
	}
	return os.Open(name)
}

func (p *running) openOutput(cmd *exec.Cmd, terminal bool) (ours, commands *os.File, err error) {
	if !terminal {
		ours, commands, err = os.Pipe()
		cmd.Stdout, cmd.Stderr = commands, commands
		return ours, commands, err
	}
	if ours, commands, err = pty.Open(); err != nil {
		return nil, nil, err
	}
	p.terminal.Store(ours)
	cmd.Stdout, cmd.Stderr = commands, commands
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true, Ctty: syscall.Stdout}
	return ours, commands, pty.Setsize(ours, &pty.Winsize{Rows: 40, Cols: 120})
}

// reap does the duty of process 1 until the command has ended, and then ends all that it left behind.
func (p *running) reap(command int) (exitCode int) {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(everyProcess, &status, 0, nil)
		switch {
		case errors.Is(err, syscall.ECHILD):
			p.ended.Store(true)
			return exitCode
		case pid != command:
			continue
		case status.Signaled():
			exitCode = 128 + int(status.Signal())
		default:
			exitCode = status.ExitStatus()
		}
		_ = syscall.Kill(everyProcess, syscall.SIGKILL) // It fails if there is none.
	}
}

func (p *running) stop(http.ResponseWriter, *http.Request) error {
	signalAll := func(signal syscall.Signal) {
		if !p.ended.Load() { // Afterwards, the only processes are the relay's own.
			_ = syscall.Kill(everyProcess, signal)
		}
	}
	signalAll(syscall.SIGTERM)
	time.AfterFunc(stopGrace, func() { signalAll(syscall.SIGKILL) })
	return nil
}

var errNoTerminal = errors.New("the agent has not started yet")

func (p *running) typeIn(_ http.ResponseWriter, r *http.Request) error {
	terminal := p.terminal.Load()
	if terminal == nil {
		return errNoTerminal
	}
	_, err := io.Copy(terminal, r.Body)
	return err
}

func (p *running) resize(_ http.ResponseWriter, r *http.Request) error {
	terminal, size := p.terminal.Load(), new(pty.Winsize)
	if terminal == nil {
		return errNoTerminal
	}
	if _, err := fmt.Fscan(r.Body, &size.Cols, &size.Rows); err != nil {
		return err
	}
	return pty.Setsize(terminal, size)
}
